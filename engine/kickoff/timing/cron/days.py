"""The days on which a cron fires. A day is a number, counted from 1 January 1970."""

import re
from bisect import bisect_left
from calendar import monthrange
from collections.abc import Callable, Iterable
from datetime import date
from functools import lru_cache

from kickoff.model.errors import InvalidInput
from kickoff.timing.cron.fields import DAY, MONTH, WEEKDAY, YEAR, expand, refusal

_EPOCH = date(1970, 1, 1).toordinal()
_YEARS = range(1, 9000)
_SUNDAY, _SATURDAY = 0, 6
_SPECIAL_DAY = re.compile(r"L(?:-(?P<back>\d\d?))?W?|(?P<day>\d\d?)W", re.ASCII)
_SPECIAL_WEEKDAY = re.compile(r"(?P<weekday>\d|[A-Z]{3})(?:L|#(?P<nth>[1-5]))", re.ASCII)

Month = dict[int, int]
"""The weekday of each of its days."""
Picker = Callable[[Month], Iterable[int]]


class NeverFires(InvalidInput):
    """A rule whose days do not exist, such as 31 February."""


class Days:
    __slots__ = ("_by_day", "_by_shape", "_by_weekday", "_either", "_months", "_years")

    def __init__(self, day: str, month: str, weekday: str, year: str, quartz: bool) -> None:
        self._by_day = [_day_picker(term, quartz) for term in day.split(",")]
        self._by_weekday = [_weekday_picker(term, quartz) for term in weekday.split(",")]
        # As in crontab(5), one of the two fields is enough unless either begins with a star.
        self._either = not day.startswith("*") and not weekday.startswith("*")
        self._months = expand(MONTH, month, quartz)
        self._years = _YEARS if year == "*" else expand(YEAR, year, quartz)
        self._by_shape: dict[tuple[int, int], list[int]] = {}
        # The calendar repeats within 28 years, as long as no century is in the way.
        years = range(2001, 2029) if year == "*" else self._years
        if not any(self._days_of(*_shape(year, month)) for year in years for month in self._months):
            raise NeverFires("never fires, since none of its months has such a day")

    def first_from(self, day: int) -> int | None:
        """`day` itself if it matches, or else the next that does."""
        start = date.fromordinal(day + _EPOCH)
        for index in range(bisect_left(self._years, start.year), len(self._years)):
            year = self._years[index]
            for month in self._months[bisect_left(self._months, start.month) if year == start.year else 0 :]:
                days = self._days_of(*_shape(year, month))
                skip = bisect_left(days, start.day) if month == start.month and year == start.year else 0
                if skip < len(days):
                    return date(year, month, days[skip]).toordinal() - _EPOCH
        return None

    def _days_of(self, first_weekday: int, length: int) -> list[int]:
        days = self._by_shape.get((first_weekday, length))
        if days is None:
            month = {day: (first_weekday + day - 1) % 7 for day in range(1, length + 1)}
            by_day = {day for pick in self._by_day for day in pick(month) if day in month}
            by_weekday = {day for pick in self._by_weekday for day in pick(month)}
            days = sorted(by_day | by_weekday if self._either else by_day & by_weekday)
            self._by_shape[first_weekday, length] = days
        return days


parse_days = lru_cache(maxsize=4096)(Days)


@lru_cache(maxsize=1024)
def _shape(year: int, month: int) -> tuple[int, int]:
    """The weekday on which a month begins, and its length."""
    weekday_from_monday, length = monthrange(year, month)
    return (weekday_from_monday + 1) % 7, length


def _day_picker(term: str, quartz: bool) -> Picker:
    special = _SPECIAL_DAY.fullmatch(term)
    if not special:
        days = expand(DAY, term, quartz)
        return lambda month: days
    fixed, back = int(special["day"] or 0), int(special["back"] or 0)
    if back > 30 or (special["day"] and fixed not in DAY.values):
        raise refusal(DAY, term)

    def pick(month: Month) -> list[int]:
        day = fixed or len(month) - back
        return [_nearest_working_day(month, day) if term.endswith("W") else day]

    return pick


def _nearest_working_day(month: Month, day: int) -> int:
    """It never leaves the month."""
    if month.get(day) == _SATURDAY:
        return day - 1 if day > 1 else day + 2
    if month.get(day) == _SUNDAY:
        return day + 1 if day < len(month) else day - 2
    return day


def _weekday_picker(term: str, quartz: bool) -> Picker:
    special = _SPECIAL_WEEKDAY.fullmatch(term)
    weekdays = expand(WEEKDAY, special["weekday"] if special else "SAT" if term == "L" else term, quartz)
    which = slice(None)
    if special:
        which = slice(int(special["nth"]) - 1, int(special["nth"])) if special["nth"] else slice(-1, None)
    return lambda month: [day for day, weekday in month.items() if weekday in weekdays][which]
