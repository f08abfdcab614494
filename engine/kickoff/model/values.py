"""JSON values: the only kind that Kickoff stores."""

from collections.abc import Callable, Iterable
from typing import Any

import orjson

from kickoff.model.errors import InvalidInput

Json = Any
Fields = dict[str, Any]

MAX_VALUE_BYTES = 1024 * 1024
MAX_DEPTH = 200
WHOLE_NUMBERS = range(-(2**63), 2**64)
"""Those that the encoder takes."""
EXCERPT_LENGTH = 2000
_ENCODER_DEPTH = 254
_FEW_FIELDS = 6


def dumps(value: Json) -> str:
    return orjson.dumps(value).decode()


def loads(text: str | bytes) -> Json:
    """Parse JSON that came from outside."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise InvalidInput(f"malformed JSON at line {error.lineno}, column {error.colno}: {error.msg}") from None


def storable(value: object) -> Json:
    """A copy of `value` as it would come back from the database."""
    try:
        encoded = orjson.dumps(value, default=_plain, option=orjson.OPT_NON_STR_KEYS | orjson.OPT_UTC_Z)
    except orjson.JSONEncodeError as error:
        raise InvalidInput(f"cannot be stored as JSON: {error.__cause__ or error}") from None
    if len(encoded) > MAX_VALUE_BYTES:
        raise InvalidInput(f"takes {len(encoded):,} bytes as JSON; the limit is {MAX_VALUE_BYTES:,}")
    copy = orjson.loads(encoded)
    if len(encoded) > 2 * MAX_DEPTH and encoded.count(b"[") + encoded.count(b"{") > MAX_DEPTH:
        _check_depth(copy)
    return copy


def _check_depth(value: Json) -> None:
    """The encoder must have levels to spare for the state that holds the value. It measures faster than Python can."""
    for _ in range(_ENCODER_DEPTH - MAX_DEPTH):
        value = [value]
    try:
        orjson.dumps(value)
    except orjson.JSONEncodeError:
        raise InvalidInput(f"is nested more than {MAX_DEPTH} deep") from None


def _plain(value: object) -> Json:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, bytes) else str(value)


def map_text(value: Json, change: Callable[[str], str]) -> Json:
    """`value` with `change` applied to every string in it."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {key: map_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_text(item, change) for item in value]
    return value


def clean(text: str) -> str:
    """Text that every database takes: no NUL and no lone surrogate."""
    return text.replace("\0", "\N{REPLACEMENT CHARACTER}").encode(errors="replace").decode()


def shorten(text: str, length: int = EXCERPT_LENGTH) -> str:
    return text if len(text) <= length else f"{text[:length]}\N{HORIZONTAL ELLIPSIS}"


def excerpt(value: Json) -> Json:
    """The start of a value, small enough to keep in the history."""
    short = map_text(value, shorten)
    if isinstance(short, dict) and len(short) <= _FEW_FIELDS:
        # A reply's status stays a field of its own beside a body that is too large.
        return {shorten(field): _unless_large(item) for field, item in short.items()}
    return _unless_large(short)


def _unless_large(value: Json) -> Json:
    text = dumps(value)
    return value if isinstance(value, str) or len(text) <= 4 * EXCERPT_LENGTH else shorten(text)
