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


class Clock:
    """The system's time, corrected by the database server's when the two disagree."""

    TOLERATED_SKEW = SECOND // 2

    def __init__(self) -> None:
        self.skew = 0

    def now(self) -> Instant:
        return time.time_ns() // 1000 + self.skew

    def monotonic(self) -> float:
        """Seconds that only move forward, for timeouts and leases."""
        return time.monotonic()

    def align(self, before: Instant, reference: Instant) -> None:
        """Follow `reference`, a reading of the database's clock taken between `before` and now."""
        after = self.now()
        if not before - self.TOLERATED_SKEW <= reference <= after + self.TOLERATED_SKEW:
            self.skew += reference - after
