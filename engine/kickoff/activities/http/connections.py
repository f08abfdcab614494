"""Connections that are kept for the next call of a burst, and that another thread can cut."""

import logging
import os
import socket
import ssl
import threading
import time
from contextlib import suppress
from functools import cached_property, lru_cache
from http import HTTPStatus
from http.client import HTTPResponse
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from requests.utils import DEFAULT_CA_BUNDLE_PATH, get_environ_proxies
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.util import create_urllib3_context

from kickoff.model.context import Context
from kickoff.model.errors import Fault

# A call that meets a connection just as the server closes it may have been made, so it cannot be sent again.
# Servers wait longer than this before they close an idle one.
MAX_IDLE_SECONDS = 0.5
CONNECT_SECONDS = 30

_thread = threading.local()
_handover = threading.Lock()

# These log the whole URL, which may hold a secret; one does so as a warning, for any malformed header.
for _name in ("urllib3.connection", "urllib3.connectionpool"):
    logging.getLogger(_name).addFilter(lambda record: getattr(_thread, "lease", None) is None)


class Lease:
    """One call's hold on whichever connection it is using, which is cut if the call is cancelled."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._connection: _Connection | None = None
        self._socket: Any = None
        context.on_cancel(self._cut)

    def hold(self, connection: "_Connection") -> None:
        with _handover:
            connection.holder = id(self)
            self._connection, self._socket = connection, connection.sock
        self._context.raise_if_cancelled()

    def _cut(self) -> None:
        with _handover, suppress(OSError):
            if self._connection and self._socket and self._connection.holder == id(self):
                # By its number, since TLS may have wrapped it once or twice.
                with socket.fromfd(self._socket.fileno(), socket.AF_INET, socket.SOCK_STREAM) as plain:
                    plain.shutdown(socket.SHUT_RDWR)


class _Response(HTTPResponse):
    def begin(self) -> None:
        super().begin()
        # http.client reads past 100 alone. It would take 102 or 103 for the answer, and leave that to the next call.
        while HTTPStatus.PROCESSING <= self.status < HTTPStatus.OK:
            self.headers = None  # type: ignore[assignment]
            super().begin()


class _Connection(HTTPConnection):
    response_class = _Response
    holder = 0
    answered_at = 0.0

    @property
    def is_connected(self) -> bool:
        """The pool asks this before it hands a connection out again."""
        return time.monotonic() - self.answered_at < MAX_IDLE_SECONDS and super().is_connected

    def connect(self) -> None:
        super().connect()
        _thread.lease.hold(self)

    def request(self, *arguments: Any, **options: Any) -> None:
        _thread.lease.hold(self)
        super().request(*arguments, **options)

    def getresponse(self) -> Any:
        response = super().getresponse()
        self.answered_at = time.monotonic()
        return response


class _SecureConnection(_Connection, HTTPSConnection):
    pass


_OURS = {HTTPConnection: _Connection, HTTPSConnection: _SecureConnection}


class Connections(HTTPAdapter):
    """Used without a session, so there are no cookies and no .netrc, and the environment is read only once."""

    def __init__(self) -> None:
        super().__init__(pool_connections=32, pool_maxsize=100)
        self._proxies = lru_cache(maxsize=1024)(get_environ_proxies)

    def open(self, request: requests.PreparedRequest, lease: Lease, read_seconds: float) -> requests.Response:
        """Send `request` once, and return when the reply's headers have come."""
        url = urlsplit(request.url or "")
        proxies = self._proxies(f"{url.scheme}://{url.netloc}")
        timeout = (min(CONNECT_SECONDS, read_seconds), read_seconds)
        _thread.lease = lease
        try:
            return self.send(request, stream=True, timeout=timeout, proxies=proxies)
        finally:
            _thread.lease = None

    def get_connection_with_tls_context(self, *arguments: Any, **options: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*arguments, **options)
        pool.ConnectionCls = _OURS.get(pool.ConnectionCls, pool.ConnectionCls)
        return pool

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, options = super().build_connection_pool_key_attributes(request, verify, cert)
        return host, {**options, "ssl_context": self._tls} if host["scheme"] == "https" else options

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        if proxy.startswith("https:"):
            options |= {"proxy_ssl_context": self._tls, "ssl_context": self._tls}
        return super().proxy_manager_for(proxy, **options)

    def cert_verify(self, conn: Any, url: str, verify: Any, cert: Any) -> None:
        """`_tls` does that. Left to itself, requests would read all certificates anew for each connection."""

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        context = create_urllib3_context()
        names = [name for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE") if os.environ.get(name)][:1]
        names = names or [name for name in ("SSL_CERT_FILE", "SSL_CERT_DIR") if os.environ.get(name)]
        for name, path in {name: os.environ[name] for name in names}.items() or [("certifi", DEFAULT_CA_BUNDLE_PATH)]:
            try:
                context.load_verify_locations(*((None, path) if os.path.isdir(path) else (path,)))  # noqa: PTH112
            except OSError as error:
                raise Fault("tlsError", f"cannot read the certificates of {name}, {path}: {error.strerror}") from None
        return context
