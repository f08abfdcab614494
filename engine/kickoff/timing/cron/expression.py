"""Cron slots. Matches are found on the naive wall clock, and the rule for clock changes is put on top.

Inside this module, moments and wall times are whole seconds since 1970. croniter's own stepping would cost
more than all the rest of a firing.
"""

from bisect import bisect_left
from collections.abc import Iterator
from datetime import date, timedelta, tzinfo
from functools import lru_cache
from typing import NamedTuple

from kickoff.model.clock import SECOND, Instant, to_datetime
from kickoff.timing.cron import fields
from kickoff.timing.cron.days import parse_days
from kickoff.timing.cron.fields import Expression, expand, split
from kickoff.timing.cron.words import describe_cron
from kickoff.timing.series import END_OF_TIME, MAX_COUNTED_DAYS, Repeating, Series, Span

__all__ = ["describe_cron", "parse_cron"]

_DAY = 86_400
_LOOK_AHEAD = 3 * _DAY
_LARGEST_CHANGE = 26 * 3600
_FOR_EVER = 2**62


@lru_cache(maxsize=32_768)
def parse_cron(expression: str, zone: tzinfo) -> Repeating:
    return Cron(split(expression), zone)


class WallClock:
    """The wall times that an expression matches, on a clock that never changes."""

    __slots__ = ("_days", "_hours", "_minutes", "_seconds")

    def __init__(self, cron: Expression) -> None:
        self._seconds = expand(fields.SECOND, cron.second, cron.quartz)
        self._minutes = expand(fields.MINUTE, cron.minute, cron.quartz)
        self._hours = expand(fields.HOUR, cron.hour, cron.quartz)
        self._days = parse_days(cron.day, cron.month, cron.weekday, cron.year, cron.quartz)

    @property
    def matches_every_hour(self) -> bool:
        return len(self._hours) == 24

    def first_from(self, wall: int) -> int:
        """`wall` itself if it matches, or else the next time that does, or `_FOR_EVER`."""
        today, time = divmod(wall, _DAY)
        hour, rest = divmod(self._matches_before(time), len(self._minutes) * len(self._seconds))
        day = self._days.first_from(today + (hour == len(self._hours)))
        if day is None:
            return _FOR_EVER
        if day > today:
            hour = rest = 0
        minute, second = divmod(rest, len(self._seconds))
        return day * _DAY + self._hours[hour] * 3600 + self._minutes[minute] * 60 + self._seconds[second]

    def matches(self, start: int, end: int) -> Iterator[int]:
        while (start := self.first_from(start)) < end:
            yield start
            start += 1

    def count(self, start: int, end: int) -> int:
        """How many matches lie from `start` to just before `end`."""
        return sum(
            self._matches_before(min(end - day * _DAY, _DAY)) - self._matches_before(max(start - day * _DAY, 0))
            for day in range(start // _DAY, (end - 1) // _DAY + 1)
            if self._days.first_from(day) == day
        )

    def _matches_before(self, time: int) -> int:
        """On a day that matches."""
        hour, minute = time // 3600, time // 60 % 60
        minutes = bisect_left(self._hours, hour) * len(self._minutes)
        if hour not in self._hours:
            return minutes * len(self._seconds)
        seconds = (minutes + bisect_left(self._minutes, minute)) * len(self._seconds)
        return seconds + bisect_left(self._seconds, time % 60) if minute in self._minutes else seconds


class Stretch(NamedTuple):
    """From `start` to just before `end`, a moment is a slot if it matches under any of these offsets from UTC."""

    start: int
    end: int
    offsets: tuple[int, ...]


class Cron:
    __slots__ = ("_expression", "_hourly", "_wall", "_zone")

    def __init__(self, expression: Expression, zone: tzinfo) -> None:
        self._expression = expression
        self._wall = WallClock(expression)
        self._zone = zone
        self._hourly = self._wall.matches_every_hour

    def after(self, moment: Instant) -> Instant | None:
        slot = self._first_from(moment // SECOND + 1) * SECOND
        return slot if slot < END_OF_TIME else None

    def span(self, first: Instant, until: Instant) -> Span:
        slot, end, slots = first // SECOND, min(until, END_OF_TIME - 1) // SECOND + 1, 0
        for _ in range(MAX_COUNTED_DAYS):
            counted_from, midnight = slot, slot - slot % _DAY + _DAY
            slots += self._count(slot, min(midnight, end))
            if midnight >= end or (slot := self._first_from(midnight)) >= end:
                return Span(first, self._last(counted_from, min(midnight, end)) * SECOND, slots)
        return Span(first, self._last(slot, end) * SECOND, slots + 1, at_least=True)

    def moved(self, days: list[date], target: date) -> Series:
        return Cron(self._expression._replace(day="*", month="*", weekday="*", year="*"), self._zone)

    def _first_from(self, moment: int) -> int:
        while moment * SECOND < END_OF_TIME:
            day, slot = moment // _DAY, _FOR_EVER
            for start, end, offsets in _stretches(self._zone, day, self._hourly):
                for offset in offsets:
                    match = self._wall.first_from(max(moment, start) + offset) - offset
                    if match < end and match < slot:
                        slot = match
            if slot < day * _DAY + _LOOK_AHEAD:
                return slot
            # The offset may be another by then, so look again from shortly before.
            moment = slot - _LARGEST_CHANGE
        return _FOR_EVER

    def _count(self, since: int, before: int) -> int:
        """Both lie in one day."""
        total = 0
        for stretch in _stretches(self._zone, since // _DAY, self._hourly):
            start, end, offsets = max(since, stretch.start), min(before, stretch.end), stretch.offsets
            if start < end and len(offsets) == 1:
                total += self._wall.count(start + offsets[0], end + offsets[0])
            elif start < end:
                total += len({wall - by for by in offsets for wall in self._wall.matches(start + by, end + by)})
        return total

    def _last(self, slot: int, end: int) -> int:
        """The last slot before `end`, by bisection from a known one."""
        while self._first_from(slot + 1) < end:
            middle = (slot + end + 1) // 2
            later = self._first_from(middle)
            slot, end = (later, end) if later < end else (slot, middle)
        return slot


@lru_cache(maxsize=8192)
def _stretches(zone: tzinfo, day: int, hourly: bool) -> tuple[Stretch, ...]:
    """The rule for clock changes, as it holds from the start of `day` for `_LOOK_AHEAD`."""

    def offset_at(moment: int) -> int:
        return (to_datetime(moment * SECOND).astimezone(zone).utcoffset() or timedelta()) // timedelta(seconds=1)

    window = range((day - 1) * _DAY, day * _DAY + _LOOK_AHEAD)
    old, new = offset_at(window[0]), offset_at(window[-1])
    if old == new:
        return (Stretch(-_FOR_EVER, 2 * _FOR_EVER, (old,)),)
    change = window[bisect_left(window, True, key=lambda moment: offset_at(moment) != old)]
    normal_again = change if hourly else change + abs(new - old)
    # Times in a gap run shifted, beside those that really follow it. The second pass of repeated times is silent.
    meanwhile = (old, new) if new > old else ()
    return (
        Stretch(-_FOR_EVER, change, (old,)),
        Stretch(change, normal_again, meanwhile),
        Stretch(normal_again, 2 * _FOR_EVER, (new,)),
    )
