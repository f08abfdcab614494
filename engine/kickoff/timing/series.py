"""Series of slots: one, or one every interval. `cron` has the third kind."""

from datetime import datetime, tzinfo
from typing import NamedTuple, Protocol

from kickoff.model.clock import DAY, Instant, from_iso, to_instant
from kickoff.timing.durations import Duration

BEGINNING_OF_TIME = from_iso("1800-01-01T00:00:00Z")
END_OF_TIME = from_iso("9000-01-01T00:00:00Z")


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


class Once(NamedTuple):
    slot: Instant | None

    def after(self, moment: Instant) -> Instant | None:
        return self.slot if self.slot is not None and moment < self.slot else None

    def span(self, first: Instant, until: Instant) -> Span:
        return Span(first, first, 1)


class Every:
    """`start + n * interval`, always computed from the start, so that neither short months nor late runs shift it."""

    __slots__ = ("_interval", "_length", "_start", "_wall_start")

    def __init__(self, start: datetime, interval: Duration, zone: tzinfo) -> None:
        self._start = to_instant(start)
        self._interval = interval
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
