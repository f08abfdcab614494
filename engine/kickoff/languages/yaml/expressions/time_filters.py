"""The timing rules as Jinja filters. In a process, a moment is ISO 8601 text."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from kickoff.interpreter.scheduling import to_inputs
from kickoff.model.clock import Instant, from_iso, to_datetime, to_instant, to_iso
from kickoff.model.values import Fields
from kickoff.timing import catch_up
from kickoff.timing.durations import parse_duration
from kickoff.timing.moments import find_zone, read_moment
from kickoff.timing.rule import Rule


def later(instant: Instant, duration: str, zone: str = "UTC", times: int = 1) -> Instant:
    step = parse_duration(duration)
    if step.months or step.days:
        instant = to_instant(step.move_wall_clock(to_datetime(instant).astimezone(find_zone(zone)), times))
    return instant + times * step.elapsed


def _aware(moment: str, zone: str) -> datetime:
    parsed = read_moment(moment)
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=find_zone(zone))


def _plus(moment: str, duration: str, zone: str = "UTC") -> str:
    return to_iso(later(to_instant(_aware(moment, zone)), duration, zone))


def _minus(moment: str, duration: str, zone: str = "UTC") -> str:
    return to_iso(later(to_instant(_aware(moment, zone)), duration, zone, -1))


def _strftime(moment: str, pattern: str, zone: str = "UTC") -> str:
    return _aware(moment, zone).astimezone(find_zone(zone)).strftime(pattern)


def _timestamp(moment: str) -> float:
    return _aware(moment, "UTC").astimezone(UTC).timestamp()


def _jittered(slot: str, schedule: Fields) -> str:
    return (
        to_iso(catch_up.wake_time(schedule, from_iso(slot))) if "jitter" in schedule or "calendar" in schedule else slot
    )


def _too_late(slot: str, schedule: Fields, now: str) -> bool:
    return catch_up.must_skip(schedule, from_iso(slot), from_iso(now))


def _skip(slot: str, schedule: Fields, runs: int, began: str, now: str) -> Fields:
    return to_inputs(catch_up.after_skipping(Rule(schedule), from_iso(slot), runs, from_iso(began), from_iso(now)))


def _catch_up(slot: str, schedule: Fields, runs: int, began: str, now: str) -> Fields:
    return to_inputs(catch_up.after_running(Rule(schedule), from_iso(slot), runs, from_iso(began), from_iso(now)))


FILTERS: dict[str, Callable[..., Any]] = {
    "plus": _plus,
    "minus": _minus,
    "strftime": _strftime,
    "timestamp": _timestamp,
    "jittered": _jittered,
    "skip": _skip,
    "catch_up": _catch_up,
}
TESTS: dict[str, Callable[..., bool]] = {"too_late": _too_late}
