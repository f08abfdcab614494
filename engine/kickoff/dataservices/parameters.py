"""Converting and checking the values that a query is given."""

import re
from base64 import b64decode
from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from kickoff.dataservices.model import Parameter, ValueType
from kickoff.model.errors import InvalidInput, quoted
from kickoff.model.values import clean, dumps

MAX_LIST_LENGTH = 10_000

_BOOLEANS = {"true": True, "false": False, "1": True, "0": False}


def as_text(value: object) -> str:
    if isinstance(value, dict | list | bool):
        return dumps(value)
    return value.isoformat() if isinstance(value, date | time) else str(value)


def _decimal(value: object) -> Decimal:
    number = Decimal(str(value))
    if not number.is_finite() or abs(number.adjusted()) > 308:
        raise ValueError
    return number


def _integer(value: object) -> int:
    number = _decimal(value)
    if number != int(number):
        raise ValueError
    return int(number)


def _date(value: object) -> date:
    """XML Schema lets a date carry a zone, and a database may give a date as its midnight."""
    return date.fromisoformat(re.sub(r"(?<=^\d{4}-\d\d-\d\d)([T ]00:00:00)?(Z|[+-]\d\d:\d\d)?$", "", as_text(value)))


_TYPES: dict[ValueType, tuple[Callable[[Any], Any], str]] = {
    "string": (as_text, "text"),
    "integer": (_integer, "a whole number"),
    "number": (lambda value: float(_decimal(value)), "a number, like 12.5"),
    "decimal": (_decimal, "a number, like 12.5"),
    "boolean": (lambda value: _BOOLEANS[str(value).lower()], "true or false"),
    "date": (_date, "a date, like 2027-01-31"),
    "time": (lambda value: time.fromisoformat(as_text(value)), "a time, like 09:30:00"),
    "timestamp": (lambda value: datetime.fromisoformat(as_text(value)), "a date and time, like 2027-01-31T09:30:00"),
    "binary": (lambda value: value if isinstance(value, bytes) else b64decode(value, validate=True), "Base64"),
}


def convert(value: Any, type: ValueType | None) -> Any:
    if value is None or type is None:
        return value
    converter, expected = _TYPES[type]
    try:
        return converter(value.strip() if isinstance(value, str) and type != "string" else value)
    except (ValueError, TypeError, KeyError, ArithmeticError):
        raise InvalidInput(f"{quoted(value)} should be {expected}") from None


def accept(parameter: Parameter, value: Any) -> Any:
    """`value` in the parameter's type, if it passes the parameter's checks."""
    is_list = isinstance(value, list | tuple | set)
    if is_list and parameter.type and not parameter.is_list:
        raise InvalidInput("takes one value, not a list")
    if is_list and len(value) > MAX_LIST_LENGTH:
        raise InvalidInput(f"has {len(value):,} items; the limit is {MAX_LIST_LENGTH:,}")
    if is_list or (parameter.is_list and value is not None):
        return [_accept_one(parameter, item) for item in (value if is_list else [value])]
    return _accept_one(parameter, value)


def _accept_one(parameter: Parameter, value: Any) -> Any:
    value = convert(value, parameter.type)
    if value is None:
        return None
    if isinstance(value, str) and clean(value) != value:
        raise InvalidInput("may not hold a NUL character or half of a surrogate pair")
    if parameter.minimum is not None or parameter.maximum is not None:
        _check_range(convert(value, "decimal"), parameter.minimum, parameter.maximum, quoted(value))
    if parameter.min_length is not None or parameter.max_length is not None:
        _check_range(len(as_text(value)), parameter.min_length, parameter.max_length, f"the length of {quoted(value)}")
    if parameter.pattern and not re.fullmatch(parameter.pattern, as_text(value), re.ASCII):
        raise InvalidInput(f"{quoted(value)} does not match the pattern {quoted(parameter.pattern)}")
    return value


def _check_range(number: Decimal | int, least: float | None, most: float | None, subject: str) -> None:
    if least is not None and number < Decimal(str(least)):
        raise InvalidInput(f"{subject} should be at least {least}")
    if most is not None and number > Decimal(str(most)):
        raise InvalidInput(f"{subject} should be at most {most}")


def check_pattern(pattern: str) -> str:
    try:
        re.compile(pattern, re.ASCII)
    except (re.error, ValueError, OverflowError, RecursionError) as error:
        raise InvalidInput(f"{quoted(pattern)} is not a regular expression that Python reads: {error}") from None
    return pattern
