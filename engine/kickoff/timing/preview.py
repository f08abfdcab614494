"""A rule's coming slots, with the clock changes and days off between them marked."""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from itertools import islice, pairwise

from kickoff.model.clock import DAY, MICROSECOND, MILLISECOND, Instant, to_datetime, to_instant
from kickoff.model.errors import within
from kickoff.model.insight import ComingSlot, Outlook
from kickoff.model.schedule import Schedule
from kickoff.model.values import Fields
from kickoff.timing.calendars.public_holidays import YearNotCovered
from kickoff.timing.calendars.working_days import WEEKEND
from kickoff.timing.durations import Duration
from kickoff.timing.moments import day_of, is_now, parse_moment
from kickoff.timing.resolve import NO_CALENDARS, resolve
from kickoff.timing.rule import Rule
from kickoff.timing.trigger import slots_from
from kickoff.timing.words import describe, name_day, spell

_MOST_DAYS_NAMED = 4


def preview(
    fields: object, now: Instant, limit: int, after: str = "now", calendars: Mapping[str, Fields] = NO_CALENDARS
) -> Outlook:
    """What a schedule with these fields would run, if it were made at `after`."""
    declared = Schedule.parse(fields).declared()
    if not is_now(after):
        zone = Rule(resolve(declared, now, calendars)).zone
        with within("after"):
            now = to_instant(parse_moment(after, zone, now))
    rule = Rule(resolve(declared, now, calendars))
    return outlook(rule.schedule, rule.first(now), 0, now, limit)


def outlook(
    schedule: Fields, pending: Instant | None, runs: int, now: Instant, limit: int, only_future: bool = False
) -> Outlook:
    """The slots from `pending` on, less those that catching up would skip."""
    rule = Rule(schedule)
    slots, overdue = _some(slots_from(rule, pending, runs), limit), None
    if slots and slots[0] < now - MILLISECOND and (only_future or schedule.get("catchUp") != "all"):
        overdue = None if only_future or "catchUp" in schedule else slots[0]
        later = _some(slots_from(rule, rule.after(now), runs + (overdue is not None)), limit)
        slots = [*([] if overdue is None else [overdue]), *later][:limit]
    coming: list[ComingSlot] = []
    for previous, slot in pairwise([now, *slots]):
        if slot == overdue:
            notes = ["overdue, so it runs at once"]
        else:
            since = max(previous, now) if overdue else previous
            clock_since = since if coming else max(now, slot - DAY)
            notes = [_clock_change(rule, clock_since, slot), _left_out(rule, since, slot), moved_from(rule, slot)]
        coming.append(
            ComingSlot(at=to_datetime(slot).astimezone(rule.zone), note="; ".join(filter(None, notes)) or None)
        )
    return Outlook(rule=describe(schedule), timezone=schedule["timezone"], slots=coming)


def moved_from(rule: Rule, slot: Instant) -> str:
    """Which days off's slots this one stands for, in words."""
    if rule.days is None or "businessDay" in rule.schedule:
        return ""
    sources = rule.sources(slot)
    days_off = [name_day(day, name) for day in sources if (name := rule.days.day_off(day))]
    how = "moved from" if len(days_off) == len(sources) else "also for"
    return f"{how} {_listed(days_off)}" if days_off else ""


def days_off_in(rule: Rule, first: Instant, last: Instant) -> str | None:
    """What the calendar does to the slots of a range, in words."""
    if rule.days is None or "businessDay" in rule.schedule:
        return None
    plain = rule.unmoved()
    days = _days_off(plain, plain.after(first - 1), last)
    return f"{'Moved from' if 'onHoliday' in rule.schedule else 'Left out:'} {days}" if days else None


def _left_out(rule: Rule, since: Instant, slot: Instant) -> str:
    days = rule.days and _days_off(rule, rule.after(since), slot)
    return f"after leaving out {days}" if days else ""


def _days_off(rule: Rule, first: Instant | None, until: Instant) -> str:
    stretches = rule.stretches(first, until)
    return _listed([name_day(day_of(span.first, rule.zone), name) for name, span in stretches if name])


def _listed(days: list[str]) -> str:
    """Of many, holidays are worth naming before weekends."""
    named = sorted(days, key=lambda day: day.endswith(f"({WEEKEND})"))[:_MOST_DAYS_NAMED]
    more = len(days) - len(named)
    return ", ".join(day for day in days if day in named) + (f" and {more:,} more" if more else "")


def _clock_change(rule: Rule, since: Instant, slot: Instant) -> str:
    before, after = (to_datetime(moment).astimezone(rule.zone).utcoffset() or timedelta() for moment in (since, slot))
    shift = (after - before) // MICROSECOND
    way = "forward" if shift > 0 else "back"
    return f"clocks have gone {way} {spell(Duration(elapsed=abs(shift)))}" if shift else ""


def _some(slots: Iterator[Instant], limit: int) -> list[Instant]:
    """The list ends where the calendar does, unless that leaves nothing."""
    found: list[Instant] = []
    try:
        found.extend(islice(slots, limit))
    except YearNotCovered:
        if not found:
            raise
    return found
