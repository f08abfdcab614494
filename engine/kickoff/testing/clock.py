"""A clock that stands still until it is moved."""

from datetime import UTC, datetime, timedelta

from kickoff.languages.yaml.expressions import time_filters
from kickoff.model.clock import MICROSECOND, SECOND, Clock, Instant, to_instant
from kickoff.timing.moments import parse_moment

Moment = str | datetime
Length = str | timedelta


def instant_of(moment: Moment) -> Instant:
    """Without an offset, a moment is in UTC."""
    return to_instant(parse_moment(str(moment), UTC, Clock().now()))


def later(instant: Instant, length: Length) -> Instant:
    """Months and years follow the calendar, in UTC."""
    return instant + length // MICROSECOND if isinstance(length, timedelta) else time_filters.later(instant, length)


class ManualClock(Clock):
    def __init__(self, start: Moment = "now") -> None:
        super().__init__()
        self._now = instant_of(start)
        self._elapsed = 0

    def now(self) -> Instant:
        return self._now

    def monotonic(self) -> float:
        return self._elapsed / SECOND

    def align(self, before: float, reference: Instant) -> None:
        """It follows nobody."""

    def advance(self, length: Length) -> None:
        """Let time pass."""
        self.advance_to(later(self._now, length))

    def advance_to(self, instant: Instant) -> None:
        passed = max(0, instant - self._now)
        self._elapsed += passed
        self._now += passed

    def set(self, moment: Moment) -> None:
        """Step the wall clock either way, as NTP or a sleeping host does. Timeouts and leases do not notice."""
        self._now = instant_of(moment)
