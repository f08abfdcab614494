"""Which days a calendar works."""

from calendar import monthrange
from datetime import date, timedelta
from functools import lru_cache

import orjson

from kickoff.model.errors import InvalidInput, quoted, suggestion, within
from kickoff.model.values import Fields
from kickoff.timing.calendars import public_holidays
from kickoff.timing.moments import read_moment

WEEKEND = "weekend"

_WEEKDAYS = ("MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY", "SUNDAY")
_SHORT_WEEKDAYS = [name[:3] for name in _WEEKDAYS]


class WorkingDays:
    def __init__(self, calendar: Fields) -> None:
        """`calendar` comes from `resolve_calendar`."""
        self._place = (calendar.get("country"), calendar.get("subdivision"), calendar.get("market"))
        self._holidays = set(map(date.fromisoformat, calendar.get("holidays", ())))
        self._extra_workdays = set(map(date.fromisoformat, calendar.get("extraWorkdays", ())))
        weekend = calendar.get("weekend", None if any(self._place) else ["SAT", "SUN"])
        self._weekend = None if weekend is None else set(map(_SHORT_WEEKDAYS.index, weekend))

    def day_off(self, day: date) -> str | None:
        """The holiday's name, or `WEEKEND`. None for a working day."""
        if day in self._extra_workdays:
            return None
        public = public_holidays.holidays_in(*self._place, day.year) if any(self._place) else None
        if public is not None and (name := public.get(day)):
            return str(name)
        if day in self._holidays:
            return "a holiday of the calendar"
        if public is not None and self._weekend is None:
            # The library knows each country's weekend, and the Saturdays that some work in exchange for a holiday.
            return None if public.is_working_day(day) else WEEKEND
        return WEEKEND if day.weekday() in (self._weekend or ()) else None

    def nearest(self, day: date, step: int) -> date:
        """`day` if it is worked, or else the first working day from there in steps of 1 or -1."""
        while self.day_off(day):
            day += timedelta(step)
        return day

    def of_month(self, day: date, number: int) -> date | None:
        """The working day of that number in `day`'s month, counted from 1, or back from -1."""
        worked = [it for it in days_of_month(day) if not self.day_off(it)]
        return worked[number - (number > 0)] if abs(number) <= len(worked) else None


def days_of_month(day: date) -> list[date]:
    return [day.replace(day=number + 1) for number in range(monthrange(day.year, day.month)[1])]


def working_days(calendar: Fields) -> WorkingDays:
    """The same object for the same fields, so that it can be part of a cache's key."""
    return _working_days(orjson.dumps(calendar))


@lru_cache(maxsize=256)
def _working_days(calendar: bytes) -> WorkingDays:
    return WorkingDays(orjson.loads(calendar))


def resolve_calendar(declared: Fields) -> Fields:
    """Check a `Calendar`'s fields, and give them in one spelling."""
    calendar = dict(declared)
    for field, read in {
        "country": public_holidays.country_code,
        "market": public_holidays.market_code,
        "subdivision": lambda typed: public_holidays.subdivision_code(calendar["country"], typed),
        "holidays": lambda days: sorted(set(map(_day, days))),
        "extraWorkdays": lambda days: sorted(set(map(_day, days))),
        "weekend": lambda names: sorted(set(map(_weekday, names)), key=_SHORT_WEEKDAYS.index),
    }.items():
        if field in declared:
            with within(field):
                calendar[field] = read(declared[field])  # type: ignore[no-untyped-call]
    if both := {*calendar.get("holidays", ())} & {*calendar.get("extraWorkdays", ())}:
        raise InvalidInput(f"{min(both)} is among the holidays too", "extraWorkdays")
    if not has_working_week(calendar) and not calendar.get("extraWorkdays"):
        raise InvalidInput("takes in the whole week, so the calendar has no working day", "weekend")
    return calendar


def has_working_week(calendar: Fields) -> bool:
    return len(calendar.get("weekend", ())) < len(_WEEKDAYS)


def _day(typed: str) -> str:
    moment = read_moment(typed)
    if moment.hour or moment.minute:
        raise InvalidInput(f"{quoted(typed)} has a time of day; a calendar knows only whole days, like 2027-12-24")
    return moment.date().isoformat()


def _weekday(typed: str) -> str:
    for name in _WEEKDAYS:
        if len(typed) > 1 and name.startswith(typed.upper()):
            return name[:3]
    raise InvalidInput(f"{quoted(typed)} is not a weekday{suggestion(typed, _WEEKDAYS) or '; write it like SAT'}")
