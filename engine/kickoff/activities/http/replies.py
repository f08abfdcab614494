"""An HTTP reply as a value. It arrives whole and unchanged, or not at all."""

import codecs
import math
import re
import time
from base64 import b64encode
from contextlib import suppress
from email.message import Message
from email.utils import mktime_tz, parsedate_tz
from functools import lru_cache
from http import HTTPStatus

import orjson
import requests

from kickoff.model.context import Unkept
from kickoff.model.errors import Fault, InvalidInput
from kickoff.model.values import MAX_VALUE_BYTES, Fields, loads

_BYTE_ORDER_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_XML_ENCODING = re.compile(rb"""\s{0,99}<\?xml\s[^>]{0,99}?encoding\s*=\s*["']([\w.:-]{1,40})["']""")
_NO_CHARSETS = ("idna", "punycode", "unicode-escape", "raw-unicode-escape")
_BUSY = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)


def read_content(response: requests.Response) -> bytes | None:
    """None if there is more than a value can hold."""
    content = bytearray()
    for chunk in response.iter_content(64 * 1024):
        content += chunk
        if len(content) > MAX_VALUE_BYTES:
            return None
    return bytes(content)


def result_of(response: requests.Response, content: bytes | None) -> Fields | Unkept:
    headers = {name.lower(): value for name, value in response.headers.items()}
    headers.pop("set-cookie", None)
    head: Fields = {"status": response.status_code, "headers": headers}
    if response.status_code in _BUSY and (seconds := _retry_after(headers)) is not None:
        head["retryAfter"] = seconds
    reply = None if content is None else _within_limit(head | _body(content, headers.get("content-type", "")), content)
    if response.status_code >= HTTPStatus.BAD_REQUEST:
        raise Fault("httpError", f"{response.status_code} {response.reason}".strip(), reply or head)
    return reply or Unkept(f"the reply, of status {response.status_code}, takes more than {MAX_VALUE_BYTES:,} bytes")


def _body(content: bytes, content_type: str) -> Fields:
    is_json, charset = _media(content_type)
    marked = _BYTE_ORDER_MARKS.get(content[:3]) or _BYTE_ORDER_MARKS.get(content[:2])
    declared = (match := _XML_ENCODING.match(content)) and _codec(match[1].decode())
    try:
        text = content.decode(marked or charset or declared or "utf-8").removeprefix("\N{BYTE ORDER MARK}")
    except UnicodeError:
        return {"base64": b64encode(content).decode()}
    try:
        return {"body": text, "json": loads(text)} if is_json and text else {"body": text}
    except InvalidInput as error:
        return {"body": text, "jsonError": str(error)}


def _within_limit(reply: Fields, content: bytes) -> Fields | None:
    """JSON is there twice, as text and parsed. If only one of them fits, the text goes."""
    if len(content) < MAX_VALUE_BYTES // 16 or len(orjson.dumps(reply)) <= MAX_VALUE_BYTES:
        return reply
    if "json" in reply and "body" in reply:
        return _within_limit({name: value for name, value in reply.items() if name != "body"}, content)
    return None


@lru_cache(maxsize=256)
def _media(content_type: str) -> tuple[bool, str | None]:
    """Whether it is JSON, and its charset."""
    header = Message()
    header["Content-Type"] = content_type
    return header.get_content_type().endswith(("/json", "+json")), _codec(header.get_content_charset(""))


def _codec(charset: str) -> str | None:
    with suppress(LookupError, ValueError):
        b"?".decode(charset, "replace")
        if (name := codecs.lookup(charset).name) not in _NO_CHARSETS:
            return name
    return None


def _retry_after(headers: dict[str, str]) -> int | None:
    """It is given in seconds, or as a date by the server's own clock."""
    with suppress(ValueError, OverflowError):
        if until := parsedate_tz(value := headers.get("retry-after", "")):
            sent = parsedate_tz(headers.get("date", ""))
            return max(0, math.ceil(mktime_tz(until) - (mktime_tz(sent) if sent else time.time())))
        if 0 <= (seconds := float(value)) < 2**32:
            return math.ceil(seconds)
    return None
