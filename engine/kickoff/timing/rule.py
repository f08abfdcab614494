"""A resolved schedule's timing, ready for arithmetic. All of `timing` takes its dates and its zone from here."""

from collections.abc import Callable, Iterator
from datetime import date, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import NamedTuple

from kickoff.model.clock import DAY, Instant, from_iso, to_instant, to_iso
from kickoff.model.values import Fields
from kickoff.timing.calendars.moved import YEARS_SEARCHED, Moved
from kickoff.timing.calendars.public_holidays import YearNotCovered
from kickoff.timing.calendars.working_days import working_days
from kickoff.timing.durations import Duration, parse_duration
from kickoff.timing.moments import day_of, find_zone, start_of
from kickoff.timing.series import (
    BEGINNING_OF_TIME,
    END_OF_TIME,
    MAX_COUNTED_DAYS,
    Every,
    Listed,
    Series,
    Span,
    last_until,
)

# A change to one of these gives new slots. One to the calendar's moves the pending slot, and any other keeps it.
GRID_FIELDS = ("startDate", "interval", "cron", "timezone")
CALENDAR_FIELDS = ("calendar", "onHoliday", "businessDay")


class Rule:
    """The slots of a schedule: its series, between its start and its end.

    A slot that the calendar leaves out is still a slot, since it has to be accounted for. `holiday` tells which.
    """

    __slots__ = ("_series", "count", "cron", "days", "end", "interval", "schedule", "start", "zone")

    def __init__(self, schedule: Fields) -> None:
        self.schedule = schedule
        self.start, self.interval, self.cron, self.zone, self._series = _read_grid(*map(schedule.get, GRID_FIELDS))
        self.end = end_of(schedule)
        self.count: int | None = schedule.get("count")
        self.days = working_days(schedule["calendar"]) if "calendar" in schedule else None
        if self.days and ("onHoliday" in schedule or "businessDay" in schedule):
            step = -1 if schedule.get("onHoliday") == "before" else 1
            self._series = _moved(self._series, self.zone, self.days, step, schedule.get("businessDay"))

    def first(self, now: Instant) -> Instant | None:
        """Where a new schedule begins. Only a cron passes over slots that are already past."""
        if self.start is None:
            return None
        return self.after((max(self._earliest(), now) if self.cron else self._earliest()) - 1)

    def after(self, moment: Instant) -> Instant | None:
        if self.start is None:
            return None
        try:
            slot = self._series.after(moment if moment >= self.start else max(moment, self._earliest() - 1))
        except YearNotCovered as error:
            if error.year <= day_of(self.end, self.zone).year:
                raise
            return None
        return slot if slot is not None and slot <= self.end else None

    def span(self, first: Instant | None, until: Instant) -> Span | None:
        """The slots from `first` up to and including `until`, if there are any."""
        until = min(until, self.end)
        return None if first is None or first > until else self._series.span(first, until)

    def without_limits(self) -> "Rule":
        return Rule({field: value for field, value in self.schedule.items() if field not in ("endDate", "count")})

    def unmoved(self) -> "Rule":
        """With the slots of days off where they would lie."""
        return Rule({field: value for field, value in self.schedule.items() if field != "onHoliday"})

    def for_the_past(self) -> "Rule":
        """The rule that a backfill follows. A cron's slots are just as well defined before the schedule was made."""
        return Rule({**self.schedule, "startDate": to_iso(BEGINNING_OF_TIME)}) if self.cron else self

    def allows(self, slot: Instant | None, runs: int) -> bool:
        """Whether `slot` may still run after `runs` runs."""
        return slot is not None and slot <= self.end and (self.count is None or runs < self.count)

    def holiday(self, slot: Instant) -> str | None:
        """The name of the day off, if the calendar leaves this slot out."""
        if self.days is None or isinstance(self._series, Moved):
            return None
        return self.days.day_off(day_of(slot, self.zone))

    def next_run(self, slot: Instant | None) -> Instant | None:
        """`slot`, or the first after it that the calendar does not leave out."""
        give_up = (slot or 0) + YEARS_SEARCHED * 366 * DAY
        while slot is not None and self.holiday(slot):
            slot = self.after(self.end_of_day(slot)) if slot < give_up else None
        return slot

    def last_run(self, moment: Instant) -> Instant | None:
        """The latest slot at or before `moment` that the calendar does not leave out."""
        if self.start is None:
            return None
        slot = last_until(self._series, min(moment, self.end), self._earliest())
        while slot is not None and self.holiday(slot):
            slot = last_until(self._series, start_of(day_of(slot, self.zone), self.zone) - 1, self._earliest())
        return slot

    def stretches(self, first: Instant | None, until: Instant) -> Iterator[tuple[str | None, Span]]:
        """`span` in parts: each day off's slots under its name, and those between under None. Takes bounded time."""
        slot = first
        for _ in range(MAX_COUNTED_DAYS if self.days else 0):
            if slot is None or slot > until:
                break
            following = self.after(self.end_of_day(slot))
            if (holiday := self.holiday(slot)) and (day := self.span(slot, min(until, self.end_of_day(slot)))):
                if worked := self.span(first, slot - 1):
                    yield None, worked
                yield holiday, day
                first = following
            slot = following
        if rest := self.span(first, until):
            yield None, rest

    def end_of_day(self, moment: Instant) -> Instant:
        return start_of(day_of(moment, self.zone) + timedelta(1), self.zone) - 1

    def sources(self, slot: Instant) -> list[date]:
        """The days from which the calendar has moved slots to this one's, which is among them if it has its own."""
        day = day_of(slot, self.zone)
        return self._series.sources(day) if isinstance(self._series, Moved) else [day]

    def slot_for(self, day: date) -> Instant | None:
        """The first slot on the day to which the calendar moves that day's slots, or after it."""
        target = self._series.target(day) if isinstance(self._series, Moved) else day
        return self.after(start_of(target or day, self.zone) - 1)

    def _earliest(self) -> Instant:
        """A calendar may move an interval's first slot to before its start."""
        start = self.start or 0
        if self.interval and isinstance(self._series, Moved) and (day := self._series.target(day_of(start, self.zone))):
            return min(start, start_of(day, self.zone))
        return start


def end_of(schedule: Fields) -> Instant:
    return from_iso(schedule["endDate"]) if "endDate" in schedule else END_OF_TIME


def same_grid(one: Fields, other: Fields) -> bool:
    return all(one.get(field) == other.get(field) for field in GRID_FIELDS)


def same_calendar(one: Fields, other: Fields) -> bool:
    return all(one.get(field) == other.get(field) for field in CALENDAR_FIELDS)


class _Grid(NamedTuple):
    start: Instant | None
    """None for a schedule that runs only by hand."""
    interval: Duration | None
    cron: str | None
    zone: tzinfo
    series: Series


@lru_cache(maxsize=32_768)
def _read_grid(start_date: str | None, every: str | None, cron: str | None, timezone: str) -> _Grid:
    zone, interval = find_zone(timezone), parse_duration(every) if every else None
    if start_date is None:
        return _Grid(None, None, None, zone, Listed([]))
    start = datetime.fromisoformat(start_date)
    series: Series
    if cron is not None:
        from kickoff.timing.cron.expression import parse_cron

        series = parse_cron(cron, zone)
    else:
        series = Every(start, interval, zone) if interval else Listed([to_instant(start)])
    return _Grid(to_instant(start), interval, cron, zone, series)


_moved: Callable[..., Moved] = lru_cache(maxsize=4096)(Moved)
