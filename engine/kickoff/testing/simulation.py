"""What if: play schedules over a date range with outages, touching nothing."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime

from pydantic.alias_generators import to_camel

from kickoff.model.clock import MICROSECOND, Instant, to_datetime
from kickoff.model.errors import InvalidInput, quoted, within
from kickoff.model.schedule import Schedule, Timing
from kickoff.model.values import Fields
from kickoff.model.views import HistoryItem
from kickoff.testing.clock import Moment, instant_of
from kickoff.testing.timeline import Timeline
from kickoff.timing.resolve import resolve
from kickoff.timing.rule import Rule

MAX_SLOTS = 20_000

_TIMING_FIELDS = {*Timing.model_fields, *map(to_camel, Timing.model_fields)}


def simulate(
    schedules: Mapping[str, Fields], start: Moment, end: Moment, outages: Sequence[tuple[Moment, Moment]] = ()
) -> list[HistoryItem]:
    """What would run and be skipped, oldest first, if the schedules were made at `start`. No activity is performed."""
    with within("from"):
        first = _moment(start)
    with within("outage"):
        downtimes = sorted((_moment(down), _moment(up)) for down, up in outages)
        if any(up <= down for down, up in downtimes):
            raise InvalidInput("must end after it begins")
    with within("to"):
        if (last := _moment(end)) <= first:
            raise InvalidInput("must lie after the start")
    timings = {name: _timing_only(fields) for name, fields in schedules.items()}
    slots = Counter({name: _count_slots(it, instant_of(first), instant_of(last)) for name, it in timings.items()})
    if slots.total() > MAX_SLOTS:
        [(busiest, _)] = slots.most_common(1)
        remedy = f"choose a shorter one, or leave out {quoted(busiest)}, which has the most"
        raise InvalidInput(f"more than {MAX_SLOTS:,} slots lie in that range; {remedy}", "to")
    with Timeline(first) as timeline:
        timeline.engine.schedule_all({name: timings[name] | _among(it, schedules) for name, it in schedules.items()})
        for down, up in downtimes:
            if timeline.engine.now() < down <= last:
                timeline.advance_to(down - MICROSECOND)
            if down <= last < up:
                return timeline.history()
            if up <= last:
                timeline.outage(until=up)
        timeline.advance_to(last)
        return timeline.history()


def _count_slots(fields: Fields, first: Instant, last: Instant) -> int:
    rule = Rule(resolve(Timing.parse(fields).declared(), first))
    span = rule.span(rule.first(first) if fields.get("catchUp") == "all" else rule.after(first), last)
    return 0 if span is None else min(span.slots, rule.count or span.slots)


def _moment(moment: Moment) -> datetime:
    return to_datetime(instant_of(moment))


def _among(fields: Fields, played: Mapping[str, Fields]) -> Fields:
    """A schedule waits only for those that are played with it."""
    after = Schedule.parse({"after": fields.get("after")}).after or ()
    return {"after": [name for name in after if name in played]}


def _timing_only(fields: Fields) -> Fields:
    return {field: value for field, value in fields.items() if field in _TIMING_FIELDS}
