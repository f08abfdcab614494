"""Whether the schedules that a slot runs after have done their part."""

from kickoff.model.clock import Instant
from kickoff.model.errors import quoted
from kickoff.model.values import readable, shorten
from kickoff.store import dependencies, schedules, slot_outcomes
from kickoff.store.database import Transaction
from kickoff.store.history import Record
from kickoff.store.schedules import Schedule
from kickoff.timing.dependencies import name_slot
from kickoff.timing.rule import Rule


def awaited(tx: Transaction, schedule: Schedule, slot: Instant, *, is_backfill: bool = False) -> str | None:
    """What the slot still waits for, in words."""
    rule = Rule(schedule.resolved_fields)
    found, lacking = schedules.named(tx, rule.schedule.get("after", ())), []
    for name in rule.schedule.get("after", ()):
        if name not in found or not found[name].resolved_fields:
            lacking.append(f"{quoted(name)}, which is not a schedule that can be read")
        elif unmet := _unmet(tx, found[name], slot, is_backfill):
            # One group's people may not read another's faults.
            standing = unmet[1] if schedule.group_name in (None, found[name].group_name) else "has not succeeded"
            lacking.append(f"{name_slot(name, unmet[0], rule)}, which {standing}")
    return shorten("; and for ".join(lacking)) or None


def standing_of(tx: Transaction, schedule: Schedule, slot: Instant) -> str | None:
    """How a slot stands that has not succeeded, such as "is running". None if nothing is known of it."""
    if run := dependencies.live_run(tx, schedule.id, slot):
        return "is blocked" if run.status == "blocked" else "is running" if run.has_begun else "is about to run"
    if (current := schedule.current) and current.slot is not None and current.slot <= slot:
        if schedule.is_blocked or (schedule.status == "paused" and not current.has_begun):
            return f"has not run, since the schedule is {'blocked' if schedule.is_blocked else 'paused'}"
        return "is running" if current.has_begun and current.slot == slot else "has not run yet"
    record = slot_outcomes.own_record(tx, schedule.id, slot)
    return _ending(record) if record and last_slot_of(record) >= slot else None


def last_slot_of(record: Record) -> Instant:
    last = readable(record.detail).get("lastSlot") if record.outcome == "skipped" else None
    return last or record.slot or 0


def _unmet(tx: Transaction, upstream: Schedule, slot: Instant, is_backfill: bool) -> tuple[Instant, str] | None:
    """The latest slot of `upstream` up to `slot`, and how it stands, unless it has succeeded."""
    rule = Rule(upstream.resolved_fields)
    needed = (rule.for_the_past() if is_backfill else rule).last_run(slot)
    if needed is not None:
        if _has_succeeded(tx, upstream, needed):
            return None
        if standing := standing_of(tx, upstream, needed):
            return needed, standing
        if is_backfill and needed < upstream.created_at:
            return needed, "has never run; backfill it"
        if upstream.status == "aborted":
            return needed, "will not run, since the schedule is aborted"
    # The rule was another then, its count was used up, or the history is pruned. So what it last had is what counts.
    current, record = upstream.current, slot_outcomes.last_accounted(tx, upstream.id, slot)
    last = current.slot if current and current.has_begun else None
    if last is None or last > slot:
        last = record and last_slot_of(record)
    if last is None or last > slot or _has_succeeded(tx, upstream, last):
        return None
    return last, standing_of(tx, upstream, last) or "has not succeeded"


def _has_succeeded(tx: Transaction, schedule: Schedule, slot: Instant) -> bool:
    """A slot that is being run again is waited for, so that backfills keep their order."""
    is_run_again = schedule.has_runs and dependencies.live_run(tx, schedule.id, slot)
    return not is_run_again and slot_outcomes.success(tx, schedule.id, slot) is not None


def _ending(record: Record) -> str:
    if record.outcome == "skipped":
        return f"was skipped ({record.reason})"
    return f"faulted with {record.reason}" if record.outcome == "faulted" else "was stopped"
