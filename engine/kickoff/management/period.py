"""The stretch of time that a typed time stands for."""

import re
from datetime import datetime, time, timedelta, tzinfo
from typing import NamedTuple

from kickoff.model.clock import MINUTE, SECOND, Instant, to_datetime, to_instant
from kickoff.model.errors import InvalidInput, quoted
from kickoff.timing.moments import is_now, parse_moment

_TIME_OF_DAY = re.compile(r"(\d\d?):(\d\d)(?::(\d\d))?")
_WITH_SECONDS = re.compile(r"(^|[T ])\d\d?:\d\d:\d\d")


class Period(NamedTuple):
    typed: datetime
    zone: tzinfo
    start: Instant
    end: Instant
    """Its last microsecond."""

    def holds(self, moment: Instant | None) -> bool:
        return moment is not None and self.start <= moment <= self.end

    @property
    def lies_in_a_gap(self) -> bool:
        """Whether the clocks jumped over the time that was typed."""
        real = to_datetime(self.start).astimezone(self.zone)
        return self.typed.tzinfo is self.zone and self.typed.utcoffset() != real.utcoffset()


def read_period(text: str, zone: tzinfo, now: Instant) -> Period:
    """A whole second, minute or day, whichever is as exact as the text."""
    typed = _read_time(text.strip(), zone, now)
    start = to_instant(typed)
    if _WITH_SECONDS.search(text):
        end = start + SECOND - 1
    elif ":" in text or is_now(text):
        end = start + MINUTE - 1
    else:
        end = max(to_instant(parse_moment(text, zone, now, end_of_day=True)), start + MINUTE - 1)
    return Period(typed, zone, start, end)


def _read_time(text: str, zone: tzinfo, now: Instant) -> datetime:
    """A time of day alone means the last time that the clock showed it."""
    if not (match := _TIME_OF_DAY.fullmatch(text)):
        return parse_moment(text, zone, now)
    hour, minute, second = map(int, match.groups("0"))
    try:
        today = datetime.combine(to_datetime(now).astimezone(zone), time(hour, minute, second), zone)
    except ValueError as error:
        raise InvalidInput(f"{quoted(text)} is not a time of day; {error}") from None
    return today if to_instant(today) <= now else today - timedelta(days=1)
