"""The activity `url`."""

from base64 import b64encode
from contextlib import closing, suppress
from email.message import Message
from functools import lru_cache
from typing import Any
from urllib.parse import unquote_to_bytes, urljoin, urlsplit

import orjson
import requests
from requests.sessions import SessionRedirectMixin
from requests.structures import CaseInsensitiveDict
from requests.utils import urldefragauth

from kickoff.activities import Performer
from kickoff.activities.http.connections import Connections, Line
from kickoff.activities.http.faults import explain
from kickoff.model.clock import DAY, SECOND, to_iso
from kickoff.model.context import Context, Host
from kickoff.model.errors import Fault, quoted
from kickoff.model.values import Fields, clean, shorten
from kickoff.timing.durations import parse_duration

READ_TIMEOUT = "PT30S"
# A quarter of what a value may take, since a JSON reply is kept both as text, escaped, and parsed.
MAX_REPLY_BYTES = 256 * 1024
MAX_REDIRECTS = 10

_LONGEST_SOCKET_TIMEOUT = 20 * DAY
_USUAL_HEADERS = {"User-Agent": "Kickoff", "Accept": "*/*", "Accept-Encoding": "gzip, deflate"}
_redirects = SessionRedirectMixin()


class HttpCall(Performer):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._connections = Connections()

    def perform(self, request: Fields, context: Context) -> Fields:
        """Another activity may give `maxReplyBytes`. A longer reply is cut off there, and says `truncated`."""
        call = _Call(request, context)
        # What must not happen twice is never sent on a connection that might need a second try.
        line = Line(context, fresh="onCrash" in request)
        patience = min(parse_duration(request.get("timeout") or READ_TIMEOUT).length, _LONGEST_SOCKET_TIMEOUT) / SECOND
        limit = request.get("maxReplyBytes", MAX_REPLY_BYTES)
        for _ in range(MAX_REDIRECTS + 1):
            prepared = call.prepare()
            try:
                with closing(self._connections.open(prepared, line, patience)) as response:
                    content = _read(response, limit)
            except (requests.RequestException, ValueError) as error:
                raise explain(error, urlsplit(call.url).netloc, patience) from None
            finally:
                # A cut connection can look like an error, or like the reply's end.
                context.raise_if_cancelled()
            if not call.follow(response):
                reply = _reply(response, content, limit)
                if response.status_code >= 400:
                    raise Fault("httpError", f"{response.status_code} {response.reason}".strip(), reply)
                return reply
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
        try:
            location = _redirects.get_redirect_target(response)
            if not location:
                return False
            target = urljoin(self.url, location)
            _normal_url(target)
            if _redirects.should_strip_auth(self.url, target):  # type: ignore[no-untyped-call]
                self._private.clear()
        except ValueError:
            raise Fault("invalidRedirect", "the reply redirects to something that is not an HTTP URL") from None
        self.url = target
        if response.status_code in (302, 303) and self._method != "HEAD":
            self._method, self._body = "GET", None
            self._public.pop("Content-Type", None)
        return True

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


def _read(response: requests.Response, limit: int) -> bytearray:
    """Stops soon after `limit`."""
    content = bytearray()
    for chunk in response.iter_content(64 * 1024):
        content += chunk
        if len(content) > limit:
            break
    return content


def _reply(response: requests.Response, content: bytearray, limit: int) -> Fields:
    headers = {name.lower(): shorten(value) for name, value in response.headers.items()}
    headers.pop("set-cookie", None)
    is_json, charset = _media(headers.get("content-type", ""))
    body = clean(content[:limit].decode(charset, "replace")).removeprefix("\N{BYTE ORDER MARK}")
    reply = {"status": response.status_code, "body": body, "headers": headers}
    if len(content) > limit:
        reply["truncated"] = True
    elif is_json:
        with suppress(orjson.JSONDecodeError):
            reply["json"] = orjson.loads(body)
    return reply


@lru_cache(maxsize=256)
def _media(content_type: str) -> tuple[bool, str]:
    """Whether it is JSON, and its charset."""
    header = Message()
    header["Content-Type"] = content_type
    charset = header.get_content_charset("utf-8")
    try:
        b"?".decode(charset, "replace")
    except (LookupError, ValueError):
        charset = "utf-8"
    return header.get_content_type().endswith(("/json", "+json")), charset
