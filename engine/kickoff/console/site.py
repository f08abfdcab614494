"""Where the console is reached: its host names, and its address outside a proxy."""

import os
import socket
from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Self
from urllib.parse import SplitResult, unquote, urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug.middleware.proxy_fix import ProxyFix

from kickoff.model.errors import InvalidInput, quoted

HOST_AS_SENT = "kickoff.host"


@dataclass(frozen=True)
class Site:
    names: frozenset[str]
    """The hosts that it answers for. `.example.com` stands for a whole domain, and `*` for any."""
    is_open: bool
    """Whether it listens on more than loopback."""
    public_url: SplitResult | None
    proxies: int
    """How many proxies in front of it add to X-Forwarded-For."""

    @classmethod
    def from_environment(cls, bound_to: str) -> Self:
        public_url, is_open = _public_url(), not is_loopback(bound_to)
        names = {".localhost", bound_to, *os.environ.get("KICKOFF_ALLOWED_HOSTS", "").replace(",", " ").split()}
        if public_url:
            names.add(public_url.netloc)
        if is_open:
            names |= {socket.gethostname(), f"{socket.gethostname()}.local"}
        proxies = os.environ.get("KICKOFF_PROXIES", "").strip() or "0"
        if not proxies.isdecimal():
            raise InvalidInput(f"{quoted(proxies)} should be the number of proxies, such as 1", "KICKOFF_PROXIES")
        hosts = {_host_of(name.replace("*.", ".")) for name in names} - {""}
        return cls(frozenset(hosts), is_open, public_url, int(proxies))

    def answers_for(self, host_header: str) -> bool:
        """A page on a stranger's domain, pointed at this machine, must not reach the console through a browser."""
        host = _host_of(host_header)
        if "*" in self.names or host in self.names or is_loopback(host):
            return True
        # No stranger can own an address, or a name without a dot such as a container's.
        if self.is_open and host and (_is_address(host) or "." not in host):
            return True
        return any(name.startswith(".") and f".{host}".endswith(name) for name in self.names)

    def wrap(self, app: WSGIApplication) -> WSGIApplication:
        """Make each request look as it did outside the proxy, which may or may not have taken the prefix off."""
        public_url = self.public_url

        def as_seen_from_outside(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
            environ[HOST_AS_SENT] = environ.get("HTTP_HOST", "localhost")
            if public_url:
                environ["wsgi.url_scheme"], environ["HTTP_HOST"] = public_url.scheme, public_url.netloc.lower()
                if prefix := unquote(public_url.path, "latin-1").rstrip("/"):
                    path = environ.get("PATH_INFO", "")
                    environ["SCRIPT_NAME"] = prefix
                    environ["PATH_INFO"] = path.removeprefix(prefix) if f"{path}/".startswith(f"{prefix}/") else path
            return app(environ, start_response)

        return ProxyFix(as_seen_from_outside, x_for=self.proxies, x_proto=0)


def _public_url() -> SplitResult | None:
    if not (text := os.environ.get("KICKOFF_PUBLIC_URL", "").strip()):
        return None
    if not (text.lower().startswith(("http://", "https://")) and text.isascii() and _host_of(text)) or {*text} & {
        *"@?#"
    }:
        raise InvalidInput("should be an address like https://example.com/kickoff", "KICKOFF_PUBLIC_URL")
    return urlsplit(text)


def _host_of(text: str) -> str:
    """The host in a URL or in `host:port`, or nothing if there is none."""
    try:
        return (urlsplit(text if "://" in text else f"//{text}").hostname or "").rstrip(".")
    except ValueError:
        return ""


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


def is_loopback(host: str) -> bool:
    return host == "localhost" or (_is_address(host) and ip_address(host).is_loopback)
