"""The activity `url`."""

from base64 import b64encode
from contextlib import closing
from functools import lru_cache
from http import HTTPStatus
from typing import Any
from urllib.parse import unquote_to_bytes, urljoin, urlsplit

import orjson
import requests
from requests.sessions import SessionRedirectMixin
from requests.structures import CaseInsensitiveDict
from requests.utils import urldefragauth

from kickoff.activities import Performer
from kickoff.activities.http.connections import Connections, Lease
from kickoff.activities.http.faults import explain
from kickoff.activities.http.replies import read_content, result_of
from kickoff.model.clock import DAY, SECOND, to_iso
from kickoff.model.context import Context, Host, Unkept
from kickoff.model.errors import Fault, quoted
from kickoff.model.values import Fields
from kickoff.timing.durations import parse_duration

READ_TIMEOUT = "PT30S"
MAX_REDIRECTS = 10

_LONGEST_SOCKET_TIMEOUT = 20 * DAY
_USUAL_HEADERS = {"User-Agent": "Kickoff", "Accept": "*/*", "Accept-Encoding": "gzip, deflate"}
_REDIRECTS = (301, 302, 303, 307, 308)
_redirects = SessionRedirectMixin()


class HttpCall(Performer):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._connections = Connections()

    def perform(self, request: Fields, context: Context) -> Fields | Unkept:
        call, lease = _Call(request, context), Lease(context)
        patience = min(parse_duration(request.get("timeout") or READ_TIMEOUT).length, _LONGEST_SOCKET_TIMEOUT) / SECOND
        for _ in range(MAX_REDIRECTS + 1):
            prepared = call.prepare()
            try:
                with closing(self._connections.open(prepared, lease, patience)) as response:
                    content = read_content(response)
            except (requests.RequestException, ValueError) as error:
                raise explain(error, urlsplit(call.url).netloc, patience) from None
            finally:
                # A cut connection can look like an error, or like the reply's end.
                context.raise_if_cancelled()
            if not call.follow(response):
                return result_of(response, content)
        raise Fault("tooManyRedirects", f"the reply was still a redirect after {MAX_REDIRECTS} of them")

    def close(self) -> None:
        self._connections.close()


class _Call:
    """What is to be sent, as redirects change it."""

    def __init__(self, request: Fields, context: Context) -> None:
        body = request.get("body")
        self.url: str = request["url"]
        self._method: str = request.get("method") or ("GET" if body is None else "POST")
        self._body = None if body is None else body.encode() if isinstance(body, str) else orjson.dumps(body)
        key = request.get("key", context.idempotency_key)
        self._public = CaseInsensitiveDict({**_USUAL_HEADERS, "Idempotency-Key": key})
        if context.traceparent:
            self._public["traceparent"] = context.traceparent
        if context.instance.slot is not None:
            self._public["Kickoff-Slot"] = to_iso(context.instance.slot)
        if body is not None:
            self._public["Content-Type"] = "text/plain; charset=utf-8" if isinstance(body, str) else "application/json"
        # These go only to the host that they were written for.
        self._private = CaseInsensitiveDict[Any]()
        for name, value in (request.get("headers") or {}).items():
            (self._public if name.lower() == "content-type" else self._private)[name] = value.strip()

    def prepare(self) -> requests.PreparedRequest:
        prepared = requests.PreparedRequest()
        prepared.prepare_method(self._method)
        try:
            self._take_login_from_url()
            prepared.url = _normal_url(self.url)
        except ValueError:
            raise Fault("invalidRequest", "the URL should begin with http:// or https:// and a host") from None
        headers = self._public.copy()
        headers.update(self._private)
        for name, value in headers.items():
            if not value.isprintable():
                raise Fault("invalidRequest", f"the header {quoted(name)} holds a line break or a control character")
        prepared.prepare_headers(
            {name: value if value.isascii() else value.encode() for name, value in headers.items()}
        )
        prepared.prepare_body(self._body, None)
        return prepared

    def follow(self, response: requests.Response) -> bool:
        """Turn to where `response` redirects, if it does."""
        if response.status_code not in _REDIRECTS:
            return False
        try:
            if not (location := _redirects.get_redirect_target(response)):
                raise ValueError
            target = urljoin(self.url, location)
            _normal_url(target)
            if _redirects.should_strip_auth(self.url, target):  # type: ignore[no-untyped-call]
                self._private.clear()
        except ValueError:
            raise Fault("invalidRedirect", "the reply redirects to something that is not an HTTP URL") from None
        if self._is_answered_at(target, response.status_code):
            self._method, self._body = "GET", None
            self._public.pop("Content-Type", None)
        self.url = target
        return True

    def _is_answered_at(self, target: str, status: int) -> bool:
        """Whether the call has been made and `target` has its result, or else is yet to be made there."""
        if status == HTTPStatus.FOUND and self._method == "POST":
            # By custom that is so after a POST, but not if the same path has moved, as from http to https.
            old, new = urlsplit(self.url), urlsplit(target)
            return old[:3] == new[:3] or (old.path.rstrip("/"), old.query) != (new.path.rstrip("/"), new.query)
        return status == HTTPStatus.SEE_OTHER and self._method != "HEAD"

    def _take_login_from_url(self) -> None:
        parts = urlsplit(self.url)
        if parts.username is not None:
            login = b64encode(unquote_to_bytes(f"{parts.username}:{parts.password or ''}")).decode()
            self._private.setdefault("Authorization", f"Basic {login}")
            self.url = urldefragauth(self.url)


@lru_cache(maxsize=1024)
def _normal_url(url: str) -> str | None:
    if urlsplit(url).scheme not in ("http", "https"):
        raise ValueError
    prepared = requests.PreparedRequest()
    prepared.prepare_url(url, None)
    return prepared.url
