"""A rule's coming slots, with the clock changes between them marked."""

from itertools import islice

from kickoff.model.clock import DAY, MICROSECOND, MILLISECOND, Instant, to_datetime, to_instant
from kickoff.model.errors import within
from kickoff.model.insight import ComingSlot, Outlook
from kickoff.model.schedule import Schedule
from kickoff.model.values import Fields
from kickoff.timing.durations import Duration
from kickoff.timing.moments import is_now, parse_moment
from kickoff.timing.rule import Rule
from kickoff.timing.settle import settle
from kickoff.timing.trigger import slots_from
from kickoff.timing.words import describe, spell


def preview(fields: object, now: Instant, limit: int, after: str = "now") -> Outlook:
    """What a schedule with these fields would run, if it were made at `after`."""
    given = Schedule.parse(fields).given()
    if not is_now(after):
        zone = Rule(settle(given, now)).zone
        with within("after"):
            now = to_instant(parse_moment(after, zone, now))
    rule = Rule(settle(given, now))
    return outlook(rule.schedule, rule.first(now), 0, now, limit)


def outlook(
    schedule: Fields, pending: Instant | None, runs: int, now: Instant, limit: int, only_future: bool = False
) -> Outlook:
    """The slots from `pending` on, less those that catching up would skip."""
    rule = Rule(schedule)
    zone = rule.zone
    slots, overdue = list(islice(slots_from(rule, pending, runs), limit)), None
    if slots and slots[0] < now - MILLISECOND and (only_future or schedule.get("catchUp") != "all"):
        overdue = None if only_future or "catchUp" in schedule else slots[0]
        later = islice(slots_from(rule, rule.after(now), runs + (overdue is not None)), limit)
        slots = [*([] if overdue is None else [overdue]), *later][:limit]
    coming = []
    offset = to_datetime(max(now, slots[0] - DAY) if slots else now).astimezone(zone).utcoffset()
    for slot in slots:
        local = to_datetime(slot).astimezone(zone)
        if slot == overdue:
            coming.append(ComingSlot(at=local, note="overdue, so it runs at once"))
            continue
        shift = (local.utcoffset() - offset) // MICROSECOND  # type: ignore[operator]
        note = f"clocks have gone {'forward' if shift > 0 else 'back'} {spell(Duration(elapsed=abs(shift)))}"
        coming.append(ComingSlot(at=local, note=note if shift else None))
        offset = local.utcoffset()
    return Outlook(rule=describe(schedule), timezone=schedule["timezone"], slots=coming)
