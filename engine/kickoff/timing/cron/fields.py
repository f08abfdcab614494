"""The fields of a cron expression, and the values that each stands for."""

import re
from functools import lru_cache
from typing import NamedTuple

from croniter import CroniterError, croniter

from kickoff.model.errors import InvalidInput, quoted, suggestion

MAX_LENGTH = 1000

_NICKNAMES = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_LONG_NAME = re.compile(
    r"(?<=JAN)UARY|(?<=FEB)RUARY|(?<=MAR)CH|(?<=APR)IL|(?<=JUN)E|(?<=JUL)Y|(?<=AUG)UST|(?<=SEP)T(?:EMBER)?|(?<=OCT)OBER"
    r"|(?<=NOV|DEC)EMBER|(?<=SUN|MON|FRI)DAY|(?<=TUE)S(?:DAY)?|(?<=WED)NESDAY|(?<=THU)RS?(?:DAY)?"
    r"|(?<=SAT)URDAY"
)
_VALUE = r"[0-9]{1,4}|[A-Z]{3}"
_TERM = re.compile(rf"(?:\*|(?=/)|(?P<low>{_VALUE})(?:-(?P<high>{_VALUE}))?)(?:/(?P<step>[0-9]{{1,4}}))?")


class Field(NamedTuple):
    name: str
    column: int
    """Where croniter expects it."""
    values: range
    hint: str


SECOND = Field("second", 5, range(60), "0-59")
MINUTE = Field("minute", 0, range(60), "0-59")
HOUR = Field("hour", 1, range(24), "0-23")
DAY = Field("day of the month", 2, range(1, 32), "1-31, L, L-3, LW or 15W")
MONTH = Field("month", 3, range(1, 13), "1-12 or JAN-DEC")
WEEKDAY = Field("weekday", 4, range(7), "SUN-SAT, FRIL or FRI#2; Sunday is 0 or 7 in five fields, and 1 in six")
YEAR = Field("year", 6, range(1970, 2100), "1970-2099")


class Expression(NamedTuple):
    """Upper case, with `*` for `?` and for the fields that were left out."""

    second: str
    minute: str
    hour: str
    day: str
    month: str
    weekday: str
    year: str
    quartz: bool


def split(text: str) -> Expression:
    """Five fields are Unix. Six or seven are Quartz."""
    if len(text) > MAX_LENGTH:
        raise InvalidInput(f"has {len(text):,} characters; the limit is {MAX_LENGTH:,}")
    nickname = text.strip().lower()
    if nickname.startswith("@") and nickname not in _NICKNAMES:
        hint = suggestion(nickname, _NICKNAMES) or f"; known are {', '.join(_NICKNAMES)}"
        raise InvalidInput(f"{quoted(text)} is not a known nickname{hint}")
    fields = _LONG_NAME.sub("", re.sub(r",\s+(?=\w)", ",", _NICKNAMES.get(nickname, text)).upper()).split()
    if len(fields) not in (5, 6, 7):
        raise InvalidInput(
            f"{quoted(text)} has {len(fields)} field{'s' * (len(fields) != 1)}; write five (minute hour day month "
            "weekday), or Quartz's six or seven, with the second first and the year last"
        )
    quartz = len(fields) > 5
    second, minute, hour, day, month, weekday, year = [*([] if quartz else ["0"]), *fields, "*"][:7]
    if quartz:
        if "?" in (hour, month):
            raise InvalidInput(f"{quoted(text)} lacks the second, which comes first when there are six or seven fields")
        _check_quartz_days(day, weekday)
    day, weekday = ("*" if field == "?" else field for field in (day, weekday))
    return Expression(second, minute, hour, day, month, weekday, year, quartz)


def _check_quartz_days(day: str, weekday: str) -> None:
    if day == weekday == "?":
        raise InvalidInput("has ? for both the day of the month and the weekday; make one of them *")
    if day not in ("*", "?") and weekday not in ("*", "?"):
        raise InvalidInput(
            f"gives both a day of the month, {quoted(day)}, and a weekday, {quoted(weekday)}; with six or seven "
            "fields the second comes first, and one of these two must be ?"
        )
    if day == "*" and re.search(r"(?<![#\d])\d", re.sub(r"(?<=[A-Z])/\d+", "", weekday)):
        raise InvalidInput(
            f"the weekday {quoted(weekday)} is ambiguous, since Sunday is 1 in Quartz but 0 in Spring; "
            "write names such as MON, or ? for the day of the month to count as Quartz does"
        )


@lru_cache(maxsize=4096)
def expand(field: Field, text: str, quartz: bool) -> tuple[int, ...]:
    """The values of a list of terms such as 5, 9-17 and */10, in order. Sunday comes out as 0 in both dialects."""
    return tuple(sorted({value for term in text.split(",") for value in _expand_term(field, term, quartz)}))


def refusal(field: Field, term: str) -> InvalidInput:
    return InvalidInput(f"{quoted(term)} is not a valid {field.name}; write {field.hint}")


def _expand_term(field: Field, term: str, quartz: bool) -> list[int]:
    match = _TERM.fullmatch(term)
    if not match:
        raise refusal(field, term)
    low, high, step = match.groups()
    if quartz and high and low.isdigit() != high.isdigit():
        raise InvalidInput(f"the {field.name} range {quoted(term)} mixes a name and a number")
    try:
        first = _value(field, low, quartz) if low else field.values[0]
        last = _value(field, high, quartz) if high else first if low and not step else field.values[-1]
    except CroniterError:
        raise refusal(field, term) from None
    if field is YEAR and last < first:
        raise InvalidInput(f"the years {quoted(term)} run backwards")
    stride = int(step or 1)
    longest = field.values[-1] if quartz and field is not WEEKDAY else len(field.values)
    if stride == 0 or (stride > longest and not high):
        raise InvalidInput(f"the step in the {field.name} {quoted(term)} should be 1 to {longest}; or use an interval")
    # croniter reads 5-5 as every value and loses the step where a range wraps, so it gets only the two ends.
    whole_week = field is WEEKDAY and not quartz and low in ("0", "00", "SUN") and high in ("7", "07")
    length = 7 if whole_week else (last - first) % len(field.values) + 1
    return [*field.values, *field.values][field.values.index(first) :][:length:stride]


@lru_cache(maxsize=1024)
def _value(field: Field, word: str, quartz: bool) -> int:
    """One number or name, checked against the field's range."""
    if word.isdigit():
        if quartz and field is WEEKDAY:
            word = str(int(word) - 1) if 1 <= int(word) <= 7 else "-1"
        elif int(word) < field.values[0]:
            raise CroniterError(word)
    columns = ["*"] * (7 if field in (SECOND, YEAR) else 5)
    columns[field.column] = word
    return int(croniter.expand(" ".join(columns))[0][field.column][0])
