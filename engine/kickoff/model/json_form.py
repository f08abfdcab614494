"""Python values in their JSON form, as pydantic writes it. What that form would lose is refused instead."""

import dataclasses
import math
from collections import UserString
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence, Set, ValuesView
from contextlib import suppress
from enum import Enum
from fractions import Fraction
from pathlib import PurePath
from typing import Any
from zoneinfo import ZoneInfo

import orjson
from pydantic import Secret, SecretBytes, SecretStr
from pydantic_core import to_jsonable_python

from kickoff.model.errors import InvalidInput, quoted, within

MAX_DEPTH = 200
WHOLE_NUMBERS = range(-(2**63), 2**64)
"""Those that the encoder takes."""

_NUMPY_TYPES = {*"?bBhHiIlLqQefdU"}
"""Booleans, numbers and text, which `tolist` gives exactly."""
_SECRETS = (Secret, SecretStr, SecretBytes)
_SECRET_REFUSED = "is a secret, whose JSON form is only asterisks; use ${env:NAME}"


def json_form(value: object, limit: int) -> Any:
    """`value` as plain lists, dicts, text, numbers, booleans and None. Gives up once it must be over `limit` bytes."""
    return _Converter(limit).convert(value, 0)


class _TooMuch(InvalidInput):
    """Concerns the value as a whole, so it names no place."""


class _Converter:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._items = 0

    def convert(self, value: Any, depth: int) -> Any:
        if value is None or type(value) is bool:
            return value
        if isinstance(value, Enum):
            return self.convert(value.value, depth)
        if isinstance(value, str | bytes | bytearray | memoryview):
            return _text(value)
        if isinstance(value, int | float):
            return _number(value)
        if hasattr(type(value), "__pydantic_serializer__"):
            return self._model(value, depth)
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        if isinstance(value, Mapping):
            keys = self._keys(value, depth)
            return dict(zip(keys, self._each(keys, value.values(), depth), strict=True))
        if isinstance(value, UserString | PurePath | Fraction | ZoneInfo):
            return _text(str(value))
        if isinstance(value, Sequence | Set | ValuesView):
            items = self._each(range(len(value)), value, depth)
            return _in_order(items) if isinstance(value, set | frozenset) else items
        if type(value).__module__ == "numpy" and getattr(getattr(value, "dtype", None), "char", "") in _NUMPY_TYPES:
            return self.convert(value.tolist(), depth)
        return self.convert(_scalar(value), depth)

    def _each(self, places: Sequence[str | int], items: Any, depth: int) -> list[Any]:
        self._items += len(places)
        if depth >= MAX_DEPTH:
            raise _TooMuch(f"is nested more than {MAX_DEPTH} deep, or holds itself")
        if 2 * self._items > self._limit:
            raise _TooMuch(f"takes too many bytes as JSON; the limit is {self._limit:,}")
        converted = []
        for place, item in zip(places, items, strict=True):
            try:
                converted.append(self.convert(item, depth + 1))
            except InvalidInput as error:
                error.path = () if isinstance(error, _TooMuch) else (place, *error.path)
                raise
        return converted

    def _keys(self, mapping: Mapping[Any, Any], depth: int) -> list[str]:
        names: dict[str, None] = {}
        for key in mapping:
            try:
                form = self.convert(key, depth + 1)
            except InvalidInput as error:
                raise InvalidInput(f"has a key that {error.cause}") from None
            if isinstance(form, list | dict):
                raise InvalidInput(f"has the key {quoted(key)}; a key must be text, a number or a date")
            name = form if isinstance(form, str) else orjson.dumps(form).decode()
            if name in names:
                raise InvalidInput(f"has two keys that are both {quoted(name)} as JSON")
            names[name] = None
        return list(names)

    def _model(self, model: Any, depth: int) -> Any:
        """A pydantic model or dataclass chooses its own form."""
        dump = model.__pydantic_serializer__.to_python
        fields = None
        with suppress(TypeError, ValueError):  # a set of models has a JSON form, but no Python one
            fields = dump(model, by_alias=True, warnings=False)
        try:
            form = dump(model, mode="json", by_alias=True, warnings=False)
        except (TypeError, ValueError) as error:
            self.convert(fields, depth)  # names the place, if it can
            raise InvalidInput(f"has no JSON form: {error}") from None
        _check_nothing_lost(fields, form)
        return self.convert(form, depth)


def _check_nothing_lost(field: Any, form: Any) -> None:
    """pydantic writes infinity as null, a secret as asterisks, and one of two keys that read alike."""
    if isinstance(field, float) and form is None:
        _number(field)
    elif isinstance(field, _SECRETS) and form == str(field):
        raise InvalidInput(_SECRET_REFUSED)
    elif isinstance(field, dict) and isinstance(form, dict):
        if len(form) < len(field):
            json_form(dict.fromkeys(field), limit=2 * len(field))
        for item, (key, item_form) in zip(field.values(), form.items(), strict=False):
            with within(key):
                _check_nothing_lost(item, item_form)
    elif isinstance(field, Sequence | Set) and isinstance(form, list):
        for place, (item, item_form) in enumerate(zip(field, form, strict=False)):
            with within(place):
                _check_nothing_lost(item, item_form)


def _text(value: str | bytes | bytearray | memoryview) -> str:
    try:
        return (str.encode(value) if isinstance(value, str) else bytes(value)).decode()
    except UnicodeEncodeError as error:
        raise InvalidInput(f"holds half of a surrogate pair at character {error.start}, which is not text") from None
    except UnicodeDecodeError:
        raise InvalidInput("is bytes that are not UTF-8 text; encode them, for example as Base64") from None


def _number(value: int | float) -> int | float:
    if isinstance(value, float):
        if not math.isfinite(value):
            raise InvalidInput(f"is {float(value)}, which JSON has no number for")
        return float(value)
    if int(value) not in WHOLE_NUMBERS:
        raise InvalidInput("is a whole number of more than 64 bits; give it as text")
    return int(value)


def _in_order(members: list[Any]) -> list[Any]:
    """A set's own order differs from one process to the next."""
    try:
        return sorted(members)
    except TypeError:
        return sorted(members, key=orjson.dumps)


def _scalar(value: object) -> Any:
    """A date, a decimal, a UUID and the like."""
    kind = type(value).__name__
    if isinstance(value, _SECRETS):
        raise InvalidInput(_SECRET_REFUSED)
    if isinstance(value, Iterator | AsyncIterator):
        raise InvalidInput(f"is an iterator ({kind}), which can be read only once; make a list of it")
    try:
        return to_jsonable_python(value)
    except (TypeError, ValueError):
        raise InvalidInput(f"is an object of the class {kind}, which has no JSON form") from None
