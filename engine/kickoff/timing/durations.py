"""ISO 8601 durations, and the short forms that people type."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from functools import lru_cache

import isodate

from kickoff.model.clock import DAY, HOUR, MICROSECOND, MILLISECOND, MINUTE, SECOND
from kickoff.model.errors import InvalidInput, quoted

AVERAGE_MONTH = 2_629_746 * SECOND
LONGEST = 1000 * 12 * AVERAGE_MONTH

_UNITS = {
    "y|yrs?|years?": Decimal(12),
    "mo|months?": Decimal(1),
    "w|wks?|weeks?": Decimal(7),
    "d|days?": Decimal(1),
    "h|hrs?|hours?": Decimal(HOUR),
    "m|mins?|minutes?": Decimal(MINUTE),
    "s|secs?|seconds?": Decimal(SECOND),
    "ms|msecs?|millis|milliseconds?": Decimal(MILLISECOND),
}
_SHORT_FORM = re.compile(
    "".join(rf"(?:(\d+(?:\.\d+)?) ?(?:{unit})(?![a-z]),? ?(?:and )?)?" for unit in _UNITS), re.ASCII | re.IGNORECASE
)
_EXAMPLES = "write it like PT30M, P1D, 30m or 2 hours"


@dataclass(frozen=True, slots=True)
class Duration:
    """Months and days move the wall clock; `elapsed` is real time, in microseconds."""

    months: int = 0
    days: int = 0
    elapsed: int = 0

    @property
    def length(self) -> int:
        """In microseconds, with days of 24 hours and months of average length."""
        return self.months * AVERAGE_MONTH + self.days * DAY + self.elapsed

    def move_wall_clock(self, moment: datetime, times: int = 1) -> datetime:
        """Add the date part. A day that the month lacks becomes its last."""
        if self.months:
            moment += isodate.Duration(months=self.months * times)
        return moment + timedelta(days=self.days * times)

    def amounts(self) -> dict[str, Decimal]:
        """The parts that are not zero, by their unit's English name."""
        years, months = divmod(self.months, 12)
        hours, rest = divmod(self.elapsed, HOUR)
        minutes, rest = divmod(rest, MINUTE)
        whole = {"year": years, "month": months, "day": self.days, "hour": hours, "minute": minutes}
        amounts = {unit: Decimal(amount) for unit, amount in whole.items()} | {"second": Decimal(rest) / SECOND}
        return {unit: amount for unit, amount in amounts.items() if amount}

    def __str__(self) -> str:
        parts = {unit: f"{amount:f}{unit[0].upper()}" for unit, amount in self.amounts().items()}
        date = "".join(parts.pop(unit, "") for unit in ("year", "month", "day"))
        time = "".join(parts.values())
        return f"P{date}T{time}" if time else f"P{date or '0D'}"


@lru_cache(maxsize=4096)
def parse_duration(text: str) -> Duration:
    """Read a duration of zero or more."""
    text = " ".join(text.split())
    if text.startswith(("-", "\N{MINUS SIGN}")):
        raise InvalidInput(f"{quoted(text)} is negative")
    if re.fullmatch(r"[\d.,]+", text):
        raise InvalidInput(f"{quoted(text)} has no unit, so it could be seconds or milliseconds; {_EXAMPLES}")
    if re.fullmatch(r"[\d.]+ ?M|\d+ ?(?i:y[a-z]*,? ?\d+ ?m)", text):
        raise InvalidInput(f"{quoted(text)} could be minutes or months; {_EXAMPLES}")
    try:
        if len(text) > 100 or not text:
            raise ValueError
        months, days, elapsed = _read_iso(text.upper()) if text[0] in "Pp" else _read_short_form(text)
    except OverflowError:
        months, days, elapsed = Decimal(0), Decimal(0), Decimal(LONGEST + 1)
    except ValueError:
        raise InvalidInput(f"{quoted(text)} is not a duration; {_EXAMPLES}") from None
    duration = Duration(int(months), int(days), round(elapsed))
    if months % 1 or days % 1:
        raise InvalidInput(
            f"{quoted(text)} has a fraction of a month or a day, whose length varies; use a smaller unit"
        )
    if duration.length > LONGEST:
        raise InvalidInput(f"{quoted(text)} is longer than 1,000 years")
    return duration


def parse_positive(text: str) -> Duration:
    duration = parse_duration(text)
    if duration.length < MILLISECOND:
        raise InvalidInput(f"{quoted(text)} is too short; it must be longer than zero, and at least a millisecond")
    return duration


def _read_iso(text: str) -> tuple[Decimal, Decimal, Decimal]:
    # isodate forgets whether it read P1D or PT24H, and takes PT, so it gets the two parts one by one.
    date, has_time, time = text[1:].replace(",", ".").partition("T")
    if not (time if has_time else date)[-1:].isalpha():
        raise ValueError
    calendar = isodate.parse_duration(f"P{date or '0D'}", as_timedelta_if_possible=False)
    elapsed = isodate.parse_duration(f"PT{time or '0S'}")
    days = Decimal(calendar.tdelta // MICROSECOND) / DAY
    return calendar.years * 12 + calendar.months, days, Decimal(elapsed // MICROSECOND)


def _read_short_form(text: str) -> tuple[Decimal, Decimal, Decimal]:
    match = _SHORT_FORM.fullmatch(text)
    if not match:
        raise ValueError
    years, months, weeks, days, *elapsed = (
        Decimal(amount or 0) * factor for amount, factor in zip(match.groups(), _UNITS.values(), strict=True)
    )
    return years + months, weeks + days, sum(elapsed, Decimal(0))
