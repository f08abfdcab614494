"""A resolved schedule's timing, ready for arithmetic. Its stored text is read here, and nowhere else in `timing`."""

from datetime import datetime, tzinfo
from functools import lru_cache
from typing import NamedTuple

from kickoff.model.clock import Instant, from_iso, to_instant
from kickoff.model.values import Fields
from kickoff.timing.durations import Duration, parse_duration
from kickoff.timing.moments import find_zone
from kickoff.timing.series import END_OF_TIME, Every, Once, Series, Span

# A change to one of these moves the slots. A change to any other field keeps the pending one.
GRID_FIELDS = ("startDate", "interval", "cron", "timezone")


class Rule:
    """The slots of a schedule: its series, between its start and its end."""

    __slots__ = ("_series", "count", "cron", "end", "interval", "schedule", "start", "zone")

    def __init__(self, schedule: Fields) -> None:
        self.schedule = schedule
        self.start, self.interval, self.cron, self.zone, self._series = _read_grid(*map(schedule.get, GRID_FIELDS))
        self.end = end_of(schedule)
        self.count: int | None = schedule.get("count")

    def first(self, now: Instant) -> Instant | None:
        """Where a new schedule begins. Only a cron passes over slots that are already past."""
        if self.start is None:
            return None
        return self.after((max(self.start, now) if self.cron else self.start) - 1)

    def after(self, moment: Instant) -> Instant | None:
        if self.start is None:
            return None
        slot = self._series.after(max(moment, self.start - 1))
        return slot if slot is not None and slot <= self.end else None

    def span(self, first: Instant | None, until: Instant) -> Span | None:
        """The slots from `first` up to and including `until`, if there are any."""
        until = min(until, self.end)
        return None if first is None or first > until else self._series.span(first, until)

    def without_limits(self) -> "Rule":
        return Rule({field: value for field, value in self.schedule.items() if field not in ("endDate", "count")})

    def allows(self, slot: Instant | None, runs: int) -> bool:
        """Whether `slot` may still run after `runs` runs."""
        return slot is not None and slot <= self.end and (self.count is None or runs < self.count)


def end_of(schedule: Fields) -> Instant:
    return from_iso(schedule["endDate"]) if "endDate" in schedule else END_OF_TIME


def same_grid(one: Fields, other: Fields) -> bool:
    return all(one.get(field) == other.get(field) for field in GRID_FIELDS)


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
        return _Grid(None, None, None, zone, Once(None))
    start = datetime.fromisoformat(start_date)
    series: Series
    if cron is not None:
        from kickoff.timing.cron.expression import parse_cron

        series = parse_cron(cron, zone)
    else:
        series = Every(start, interval, zone) if interval else Once(to_instant(start))
    return _Grid(to_instant(start), interval, cron, zone, series)
