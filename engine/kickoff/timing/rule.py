"""A settled schedule's timing, ready for arithmetic."""

from datetime import datetime
from functools import lru_cache

from kickoff.model.clock import Instant, from_iso
from kickoff.model.values import Fields
from kickoff.timing.durations import parse_duration
from kickoff.timing.moments import find_zone
from kickoff.timing.series import END_OF_TIME, Every, Once, Series, Span

# A change to one of these moves the slots. A change to any other field keeps the pending one.
GRID_FIELDS = ("startDate", "interval", "cron", "timezone")


class Rule:
    """The slots of a schedule: its series, between its start and its end."""

    __slots__ = ("_series", "count", "end", "schedule")

    def __init__(self, schedule: Fields) -> None:
        self.schedule = schedule
        self.end: Instant = from_iso(schedule["endDate"]) if "endDate" in schedule else END_OF_TIME
        self.count: int | None = schedule.get("count")
        self._series = _series(*map(schedule.get, GRID_FIELDS))

    def first(self, now: Instant) -> Instant | None:
        """Where a new schedule begins. Only a cron passes over slots that are already past."""
        if "startDate" not in self.schedule:
            return None
        start = from_iso(self.schedule["startDate"])
        return self.after((max(start, now) if "cron" in self.schedule else start) - 1)

    def after(self, moment: Instant) -> Instant | None:
        if "cron" in self.schedule:
            moment = max(moment, from_iso(self.schedule["startDate"]) - 1)
        slot = self._series.after(moment)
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


def same_grid(one: Fields, other: Fields) -> bool:
    return all(one.get(field) == other.get(field) for field in GRID_FIELDS)


@lru_cache(maxsize=32_768)
def _series(start: str | None, interval: str | None, cron: str | None, zone: str) -> Series:
    if cron is not None:
        from kickoff.timing.cron.expression import parse_cron

        return parse_cron(cron, find_zone(zone))
    if start is not None and interval is not None:
        return Every(datetime.fromisoformat(start), parse_duration(interval), find_zone(zone))
    return Once(None if start is None else from_iso(start))
