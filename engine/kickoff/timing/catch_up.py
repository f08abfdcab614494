"""When a slot is due, whether it is too late, and which slot comes next."""

from typing import Literal, NamedTuple
from zlib import crc32

from kickoff.model.clock import MINUTE, Instant
from kickoff.model.values import Fields
from kickoff.timing.durations import parse_duration
from kickoff.timing.moments import day_of
from kickoff.timing.rule import Rule, end_of, same_calendar, same_grid
from kickoff.timing.series import Span

GRACE = MINUTE

Reason = Literal["outage", "overlap", "paused", "ended", "holiday", "dependency"]


class Skipped(NamedTuple):
    reason: Reason
    span: Span
    note: str | None = None
    """The holiday's name, or what the slot was waiting for."""


class Position(NamedTuple):
    """Where a chain goes on, and the slots that it passes over on the way. With no slot, it is finished."""

    slot: Instant | None
    runs: int
    skipped: tuple[Skipped, ...] = ()


def jitter(schedule: Fields, slot: Instant) -> int:
    if "jitter" not in schedule:
        return 0
    share = crc32(f"{slot}:{schedule.get('name')}".encode())
    return parse_duration(schedule["jitter"]).length * share >> 32


def wake_time(schedule: Fields, slot: Instant) -> Instant:
    """When a pending slot is looked at. A day off's slots are recorded together, once the last of them has come."""
    if "calendar" in schedule and (rule := Rule(schedule)).holiday(slot):
        day = rule.span(slot, rule.end_of_day(slot))
        return day.last if day else slot
    return slot + jitter(schedule, slot)


def too_late(schedule: Fields, slot: Instant, now: Instant) -> Reason | None:
    """Why a slot that is found at `now` must not run, if it must not."""
    if "calendar" in schedule and Rule(schedule).holiday(slot):
        return "holiday"
    policy = schedule.get("catchUp")
    if policy == "all" or (policy is None and "endDate" not in schedule):
        return None
    limit = now - jitter(schedule, slot) - GRACE
    if end_of(schedule) < limit:
        return "ended"
    return "outage" if policy == "none" and slot < limit else None


def must_skip(schedule: Fields, slot: Instant, now: Instant) -> bool:
    """What a schedule's process asks. A slot that runs `after` others was judged before it began to wait for them."""
    reason = too_late(schedule, slot, now)
    return reason is not None and (reason == "holiday" or "after" not in schedule)


def after_giving_up(rule: Rule, slot: Instant, runs: int, waiting_since: Instant, awaited: str) -> Position:
    """Pass over a slot that has waited for other schedules in vain, and those that were past when it began to."""
    position = Position(rule.after(slot), runs, (Skipped("dependency", Span(slot, slot, 1), awaited),))
    return skip(rule, position, waiting_since, "outage")


def after_skipping(rule: Rule, slot: Instant, runs: int, began: Instant, now: Instant) -> Position:
    """Pass over a slot that is too late, and all others up to now except a last one that is still in time."""
    if rule.holiday(slot):
        return skip(rule, Position(slot, runs), min(now, rule.end_of_day(slot)), "holiday")
    # A slot that was in time when it `began` has been queueing behind other runs since.
    reason = too_late(rule.schedule, slot, began) or "overlap"
    missed = rule.span(slot, now)
    latest_in_time = missed and missed.last > slot and not too_late(rule.schedule, missed.last, now)
    return skip(rule, Position(slot, runs), missed.last - 1 if missed and latest_in_time else now, reason)


def after_running(rule: Rule, slot: Instant, runs: int, began: Instant, now: Instant) -> Position:
    """Go on from a slot whose run lasted from `began` until `now`."""
    delay = jitter(rule.schedule, slot)
    return _catch_up(rule, Position(rule.after(slot), runs + 1), began - delay, now - delay)


def after_edit(
    old: Rule, new: Rule, pending: Position, edited: Instant, now: Instant, began: Instant | None
) -> Position:
    """Go on under a new rule. `began` is given if the edit came during a run, which has just ended."""
    if not same_grid(old.schedule, new.schedule):
        if old.allows(pending.slot, pending.runs):
            pending = _pass_over(old, pending, began or edited, edited)
        pending = pending._replace(slot=new.after(edited))
    elif not same_calendar(old.schedule, new.schedule):
        pending = pending._replace(slot=_under_new_calendar(old, new, pending, edited))
    if began is not None:
        return _catch_up(new, pending, began, now)
    return pending if new.allows(pending.slot, pending.runs) else pending._replace(slot=None)


def _under_new_calendar(old: Rule, new: Rule, pending: Position, edited: Instant) -> Instant | None:
    """Where the pending slot lies now. A run that is moved across the present is neither lost nor made twice."""
    slot = pending.slot
    if slot is None:
        return new.after(edited)
    moved = new.slot_for(next(iter(old.sources(slot)), day_of(slot, old.zone)))
    if moved is not None and moved <= edited and old.after(moved - 1) != moved:
        return moved
    following = new.after(min(edited, slot - 1))
    if following is not None and pending.runs and following < slot and len(sources := new.sources(following)) == 1:
        had = old.slot_for(sources[0])
        if had is not None and had <= edited and len(old.sources(had)) == 1 and old.end_of_day(had) < following:
            return new.after(new.end_of_day(following))
    return following


def _catch_up(rule: Rule, position: Position, began: Instant, now: Instant) -> Position:
    if position.slot is None or not rule.allows(position.slot, position.runs):
        return position._replace(slot=None)
    if position.slot > now or rule.schedule.get("catchUp") == "all":
        return position
    return _pass_over(rule, position, began, now)


def _pass_over(rule: Rule, position: Position, began: Instant, until: Instant) -> Position:
    return skip(rule, skip(rule, position, min(began, until), "outage"), until, "overlap")


def skip(rule: Rule, position: Position, until: Instant, reason: Reason) -> Position:
    """Pass over every slot from `position` up to and including `until`."""
    skipped = [
        Skipped("holiday" if name else reason, span, name) for name, span in rule.stretches(position.slot, until)
    ]
    return Position(rule.after(until), position.runs, (*position.skipped, *skipped)) if skipped else position
