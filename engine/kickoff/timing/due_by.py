"""When a slot is due to have succeeded: at a time of day, or a duration after it."""

import re
from datetime import datetime, time, timedelta

from kickoff.model.clock import Instant, to_datetime, to_instant
from kickoff.model.errors import InvalidInput, quoted
from kickoff.timing.durations import parse_duration, parse_positive
from kickoff.timing.moments import day_of
from kickoff.timing.rule import Rule

_TIME_OF_DAY = re.compile(r"(\d\d?)(?::([0-5]\d)(?::([0-5]\d))?)? ?(AM|PM)?", re.ASCII | re.IGNORECASE)
_EXAMPLES = 'write a time of day in quotes, like "06:00", or a duration, like PT4H'


def resolve_due_by(typed: str) -> str:
    """Check it, and give it in one spelling."""
    found = _TIME_OF_DAY.fullmatch(typed.strip())
    if found and (found[2] or found[4]):
        hour, minute, second = (int(part or 0) for part in found.groups()[:3])
        if hour > (12 if found[4] else 24) or (hour == 24 and minute + second):
            raise InvalidInput(f"{quoted(typed)} is not a time of day; {_EXAMPLES}")
        hour = hour % 12 + 12 * (found[4].upper() == "PM") if found[4] else hour % 24
        return time(hour, minute, second).isoformat("seconds" if second else "minutes")
    if ":" in typed or re.fullmatch(r"[\d.,]+", typed.strip()):
        raise InvalidInput(f"{quoted(typed)} is neither a time of day nor a duration; {_EXAMPLES}")
    return str(parse_positive(typed))


def next_due(rule: Rule, slot: Instant | None) -> tuple[Instant | None, Instant | None]:
    """The first slot from `slot` on that is to run, and when it is due, if the schedule has a `dueBy`."""
    slot = rule.next_run(slot) if "dueBy" in rule.schedule else None
    return slot, None if slot is None else _due_time(rule, slot)


def _due_time(rule: Rule, slot: Instant) -> Instant:
    """A time of day means the first after the slot, in the schedule's zone."""
    due_by: str = rule.schedule["dueBy"]
    if ":" not in due_by:
        length = parse_duration(due_by)
        if length.months or length.days:
            slot = to_instant(length.move_wall_clock(to_datetime(slot).astimezone(rule.zone)))
        return slot + length.elapsed
    days = (day_of(slot, rule.zone) + timedelta(ahead) for ahead in range(3))
    moments = (to_instant(datetime.combine(day, time.fromisoformat(due_by), rule.zone)) for day in days)
    return next(moment for moment in moments if moment > slot)
