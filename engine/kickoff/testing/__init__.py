"""Test schedules and processes without waiting: a clock that you move, and a real node that follows it."""

from kickoff.testing.clock import ManualClock
from kickoff.testing.simulation import simulate
from kickoff.testing.timeline import Timeline

__all__ = ["ManualClock", "Timeline", "simulate"]
