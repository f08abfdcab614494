"""Instants, which are integer UTC microseconds, and the clock that tells them."""

import time
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache

Instant = int

MILLISECOND = 1000
SECOND = 1000 * MILLISECOND
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
# Less than this may be the difference between two nodes' clocks.
SET_BACK = MINUTE

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)


def to_instant(moment: datetime) -> Instant:
    return (moment - EPOCH) // MICROSECOND


def to_datetime(instant: Instant) -> datetime:
    return EPOCH + instant * MICROSECOND


def zone_name(zone: tzinfo) -> str:
    return str(zone).removeprefix("UTC") or "UTC"


# A firing converts the same few instants several times over.
@lru_cache(maxsize=4096)
def to_iso(instant: Instant) -> str:
    return to_datetime(instant).isoformat()[:-6] + "Z"


@lru_cache(maxsize=4096)
def from_iso(text: str) -> Instant:
    """Read back a date-time with an offset. What people type goes through `timing.moments` instead."""
    return to_instant(datetime.fromisoformat(text))


class FromNow(Instant):
    """An instant that was worked out by adding a length to the clock's time."""


class Clock:
    """The system's time. Once it has been compared with a database server's, a step of the system's changes nothing."""

    TOLERATED_SKEW = SECOND // 2

    def __init__(self) -> None:
        self._offset: int | None = None
        """From the monotonic clock to the server's."""
        self._system_offset = 0
        self._certain: tuple[Instant, float] | None = None

    def now(self) -> Instant:
        return time.time_ns() // 1000 if self._offset is None else time.monotonic_ns() // 1000 + self._offset

    def monotonic(self) -> float:
        """Seconds that only move forward, for timeouts and leases."""
        return time.monotonic()

    @property
    def needs_aligning(self) -> bool:
        """Whether the system's clock has been stepped, or the machine has slept, since the last `align`."""
        return self._offset is not None and abs(_system_offset() - self._system_offset) > self.TOLERATED_SKEW

    def align(self, before: float, reference: Instant) -> None:
        """Follow `reference`, a reading of the server's clock taken since `monotonic` gave `before`."""
        self._system_offset = _system_offset()
        earliest, latest = reference - time.monotonic_ns() // 1000, reference - int(before * SECOND)
        # The system's clock is the more exact, as long as the server bears it out.
        agrees = earliest - self.TOLERATED_SKEW <= self._system_offset <= latest + self.TOLERATED_SKEW
        self._offset = self._system_offset if agrees else earliest

    def certain(self) -> Instant:
        """A time that has surely come, even if `now` has leapt. Pruning and expiry go by it."""
        if self._certain is None:
            return self.now()
        instant, since = self._certain
        return min(self.now(), instant + round((self.monotonic() - since) * SECOND))

    def vouch_for(self, instant: Instant) -> None:
        self._certain = instant, self.monotonic()


def _system_offset() -> int:
    return (time.time_ns() - time.monotonic_ns()) // 1000
