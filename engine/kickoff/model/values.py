"""JSON values: the only kind that Kickoff stores."""

import json
import math
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import Decimal
from hashlib import blake2b
from typing import Any

import orjson

from kickoff.model.errors import InvalidInput, Path, quoted
from kickoff.model.json_form import MAX_DEPTH as MAX_DEPTH
from kickoff.model.json_form import WHOLE_NUMBERS as WHOLE_NUMBERS
from kickoff.model.json_form import json_form

Json = Any
Fields = dict[str, Any]

MAX_VALUE_BYTES = 8 * 1024 * 1024
EXCERPT_LENGTH = 2000
_ENCODER_DEPTH = 254
_PLAIN_ONLY = orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_PASSTHROUGH_DATETIME | orjson.OPT_PASSTHROUGH_SUBCLASS


def dumps(value: Json) -> str:
    return orjson.dumps(value).decode()


class NotJson(InvalidInput):
    """Text that is not JSON at all."""


def digest(value: Json) -> str:
    """The same for equal values, in whatever order their fields stand."""
    return blake2b(orjson.dumps(value, option=orjson.OPT_SORT_KEYS), digest_size=16).hexdigest()


def loads(text: str | bytes) -> Json:
    """Parse JSON that came from outside. What would arrive changed is refused, as `storable` refuses it."""
    try:
        # Not orjson, which rounds a long whole number and keeps the last of two equal keys.
        value = json.loads(text, object_pairs_hook=_without_duplicates, parse_float=unrounded)
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        raise NotJson(f"malformed JSON at line {error.lineno}, column {error.colno}: {cause}") from None
    except UnicodeDecodeError as error:
        raise NotJson(f"malformed JSON at byte {error.start}: it is not UTF-8") from None
    except RecursionError:
        raise InvalidInput(f"is nested more than {MAX_DEPTH} deep") from None
    except ValueError:
        raise InvalidInput("holds a whole number of more than 64 bits; give it as text") from None
    return storable(value, limit=sys.maxsize)


def unrounded(text: str) -> float:
    """Some programs write every float with 17 digits, so that spelling is the float's own too."""
    number = float(text)
    if (shortest := repr(number)) == text or not math.isfinite(number):
        return number
    with suppress(ArithmeticError):  # an exponent that not even a Decimal holds
        if Decimal(text) in (Decimal(shortest), Decimal(f"{number:.17g}")):
            return number
    raise InvalidInput(f"the number {quoted(text)} would be rounded to {shortest}; give it as text")


def _without_duplicates(pairs: list[tuple[str, Json]]) -> Fields:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise InvalidInput(f"the key {quoted(key)} is given twice in one object")
    return fields


def storable(value: object, limit: int = MAX_VALUE_BYTES) -> Json:
    """A copy of `value` in its JSON form. Raises `InvalidInput`, naming the place, for what would not come back."""
    try:
        encoded = orjson.dumps(value, option=_PLAIN_ONLY)
    except orjson.JSONEncodeError:
        return storable(json_form(value, limit), limit)
    if len(encoded) > limit:
        raise InvalidInput(f"takes {len(encoded):,} bytes as JSON; the limit is {limit:,}")
    copy = orjson.loads(encoded)
    if len(encoded) > 2 * MAX_DEPTH and encoded.count(b"[") + encoded.count(b"{") > MAX_DEPTH:
        _check_depth(copy)
    # The encoder writes infinity and NaN as null.
    return json_form(value, limit) if copy != value and b"null" in encoded else copy


def _check_depth(value: Json) -> None:
    """The encoder must have levels to spare for the state that holds the value. It measures faster than Python can."""
    for _ in range(_ENCODER_DEPTH - MAX_DEPTH):
        value = [value]
    try:
        orjson.dumps(value)
    except orjson.JSONEncodeError:
        raise InvalidInput(f"is nested more than {MAX_DEPTH} deep") from None


def map_text(value: Json, change: Callable[[str], str]) -> Json:
    """`value` with `change` applied to every string in it."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {key: map_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_text(item, change) for item in value]
    return value


def parts_of(value: Json, *path: str | int) -> Iterator[tuple[Path, Json]]:
    """`value` and all that it holds, in order, each with its path."""
    yield path, value
    if isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from parts_of(part, *path, key)


def texts_in(value: Json) -> Iterator[str]:
    """Every string in `value`, but for keys."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)


def clean(text: str) -> str:
    """Text that every database takes: no NUL and no lone surrogate."""
    return text.replace("\0", "\N{REPLACEMENT CHARACTER}").encode(errors="replace").decode()


def shorten(text: str, length: int = EXCERPT_LENGTH) -> str:
    return text if len(text) <= length else f"{text[:length]}\N{HORIZONTAL ELLIPSIS}"


def readable(stored: str | None) -> Fields:
    """Stored JSON, or nothing if it is damaged: a row that cannot be run must still be shown."""
    try:
        value = orjson.loads(stored or "{}")
    except orjson.JSONDecodeError:
        return {}
    return value if isinstance(value, dict) else {}
