"""A series whose slots a calendar moves to other days, where they keep their time of day."""

from collections.abc import Iterator
from datetime import date, timedelta, tzinfo
from functools import lru_cache
from typing import NamedTuple

from kickoff.model.clock import Instant
from kickoff.timing.calendars.working_days import WorkingDays, days_of_month
from kickoff.timing.moments import day_of, start_of
from kickoff.timing.series import MAX_COUNTED_DAYS, Repeating, Series, Span, last_until

YEARS_SEARCHED = 30
"""Weekdays and dates repeat within 28 years, so a rule with no slot for this long has none at all."""

_ONE_DAY = timedelta(1)


class _Day(NamedTuple):
    """A working day on which slots lie: those of `slots` from `first` to `end`."""

    first: Instant
    end: Instant
    slots: Series


class Moved:
    def __init__(self, series: Repeating, zone: tzinfo, days: WorkingDays, step: int, business_day: int | None) -> None:
        """A day off's slots go to the working day before (`step` -1) or after (1); or each month's to one day."""
        self._series = series
        self._zone = zone
        self._days = days
        self._step = step
        self._business_day = business_day
        self._day = lru_cache(maxsize=8)(self._gather)

    def after(self, moment: Instant) -> Instant | None:
        for day in self._days_from(moment):
            slot = day.slots.after(max(moment, day.first - 1))
            if slot is not None and slot <= day.end:
                return slot
        return None

    def span(self, first: Instant, until: Instant) -> Span:
        last, slots = first, 0
        for counted, day in enumerate(self._days_from(first)):
            if day.end < first:
                continue
            if day.first > until:
                break
            if counted == MAX_COUNTED_DAYS:
                return Span(first, last_until(self, until, first) or last, slots + 1, at_least=True)
            part = day.slots.span(max(first, day.first), min(until, day.end))
            last, slots = part.last, slots + part.slots
        return Span(first, last, slots)

    def target(self, day: date) -> date | None:
        """The working day to which a day's slots go."""
        if self._business_day:
            return self._days.of_month(day, self._business_day)
        return self._days.nearest(day, self._step)

    def sources(self, target: date) -> list[date]:
        """The days whose slots lie on this working day, in order."""
        days = [day for day in self._days_beside(target) if self._has_slots(day)]
        if self._business_day:
            return [target] if target in days else days[:1]
        return days

    def _days_beside(self, day: date) -> list[date]:
        """All that have the same target as `day`."""
        if self._business_day:
            return days_of_month(day)
        target = self._days.nearest(day, self._step)
        other = self._days.nearest(target - timedelta(self._step), -self._step)
        return sorted(target - timedelta(n * self._step) for n in range(abs((other - target).days)))

    def _has_slots(self, day: date) -> bool:
        slot = self._series.after(start_of(day, self._zone) - 1)
        return slot is not None and day_of(slot, self._zone) == day

    def _days_from(self, moment: Instant) -> Iterator[_Day]:
        """They may begin with one that is over by `moment`."""
        source, found_in = self._days_beside(day_of(moment, self._zone))[0], None
        while (slot := self._series.after(start_of(source, self._zone) - 1)) is not None:
            source = day_of(slot, self._zone)
            if target := self.target(source):
                found_in = source.year
                yield self._day(target)
            elif source.year > (found_in := found_in or source.year) + YEARS_SEARCHED:
                return
            source = self._days_beside(source)[-1] + _ONE_DAY

    def _gather(self, target: date) -> _Day:
        sources, start = self.sources(target), start_of(target, self._zone)
        slots = self._series if sources == [target] else self._series.moved(sources, target)
        return _Day(slots.after(start - 1) or start, start_of(target + _ONE_DAY, self._zone) - 1, slots)
