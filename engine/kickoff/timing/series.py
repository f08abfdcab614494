"""Series of slots: a list, or one every interval. `cron` has the third kind."""

from bisect import bisect_right
from datetime import date, datetime, timedelta, tzinfo
from typing import NamedTuple, Protocol

from kickoff.model.clock import DAY, Instant, from_iso, to_datetime, to_instant
from kickoff.timing.durations import Duration
from kickoff.timing.moments import start_of

BEGINNING_OF_TIME = from_iso("1800-01-01T00:00:00Z")
END_OF_TIME = from_iso("9000-01-01T00:00:00Z")
MAX_COUNTED_DAYS = 1000


class Span(NamedTuple):
    """Consecutive slots."""

    first: Instant
    last: Instant
    slots: int
    at_least: bool = False
    """True if there were too many to count."""


class Series(Protocol):
    def after(self, moment: Instant) -> Instant | None:
        """The first slot strictly later than `moment`."""

    def span(self, first: Instant, until: Instant) -> Span:
        """The slots from `first`, which is one, up to and including the instant `until`. Takes bounded time."""


class Repeating(Series, Protocol):
    def moved(self, days: list[date], target: date) -> Series:
        """A series that has, on `target`, a slot at each time of day at which this one has one on any of `days`."""


class Listed(NamedTuple):
    slots: list[Instant]

    def after(self, moment: Instant) -> Instant | None:
        index = bisect_right(self.slots, moment)
        return self.slots[index] if index < len(self.slots) else None

    def span(self, first: Instant, until: Instant) -> Span:
        later = self.slots[bisect_right(self.slots, first) : bisect_right(self.slots, until)]
        return Span(first, later[-1] if later else first, 1 + len(later))


def last_until(series: Series, moment: Instant, earliest: Instant) -> Instant | None:
    """The last slot from `earliest` up to and including `moment`."""
    reach = DAY
    while (slot := series.after(max(moment - reach, earliest - 1))) is None or slot > moment:
        if moment - reach < earliest:
            return None
        reach *= 2
    return series.span(slot, moment).last


class Every:
    """`start + n * interval`, always computed from the start, so that neither short months nor late runs shift it."""

    __slots__ = ("_interval", "_length", "_start", "_wall_start", "_zone")

    def __init__(self, start: datetime, interval: Duration, zone: tzinfo) -> None:
        self._start = to_instant(start)
        self._interval = interval
        self._zone = zone
        self._length = interval.length
        self._wall_start = _on_wall_clock(start, zone) if interval.months or interval.days else None

    def after(self, moment: Instant) -> Instant | None:
        slot = self._slot(self._count_until(moment))
        return slot if slot < END_OF_TIME else None

    def span(self, first: Instant, until: Instant) -> Span:
        total = self._count_until(until)
        last, slots = self._slot(total - 1), total - self._count_until(first - 1)
        if self._length == DAY:
            # Where a zone has crossed the date line and lost a day, two slots are one instant.
            slots = min(slots, round((last - first) / DAY) + 1)
        return Span(first, last, slots)

    def moved(self, days: list[date], target: date) -> Series:
        if self._wall_start is not None and not self._interval.elapsed:
            # The time as it was typed, although a gap may have shifted it on one of these days.
            times = {self._wall_start.time()}
        else:
            bounds = ([self._count_until(start_of(day + timedelta(n), self._zone) - 1) for n in (0, 1)] for day in days)
            slots = (self._slot(n) for first, end in bounds for n in range(first, end))
            times = {to_datetime(slot).astimezone(self._zone).time() for slot in slots}
        return Listed(sorted({to_instant(datetime.combine(target, time, self._zone)) for time in times}))

    def _slot(self, n: int) -> Instant:
        if self._wall_start is None or n == 0 or self._start + n * self._length > END_OF_TIME:
            return self._start + n * self._length
        # With fold=0, a wall time in a gap is shifted by the gap, and a repeated one means its first pass.
        return to_instant(self._interval.move_wall_clock(self._wall_start, n)) + n * self._interval.elapsed

    def _count_until(self, moment: Instant) -> int:
        """How many slots lie at or before `moment`."""
        count = max(0, (moment - self._start) // self._length + 1)
        if self._wall_start is not None:
            while count and self._slot(count - 1) > moment:
                count -= 1
            while self._slot(count) <= moment:
                count += 1
        return count


def _on_wall_clock(start: datetime, zone: tzinfo) -> datetime:
    # A start that was typed as a time inside a gap keeps that time on the following days.
    as_typed = start.replace(tzinfo=zone, fold=0)
    return as_typed if as_typed.utcoffset() == start.utcoffset() else start.astimezone(zone).replace(fold=0)
