"""Alerts when a slot has not succeeded by its schedule's `dueBy`."""

from functools import partial

from kickoff.management import attention, views, waiting
from kickoff.management.core import Core
from kickoff.model.clock import Instant, to_datetime
from kickoff.model.errors import InvalidInput
from kickoff.runtime import upstream
from kickoff.runtime.alerts import Alerts
from kickoff.runtime.node.node import Node
from kickoff.store import dependencies, instances, schedules, slot_outcomes
from kickoff.store.database import Transaction
from kickoff.store.schedules import Schedule
from kickoff.timing.due_by import next_due
from kickoff.timing.rule import Rule

_BATCH = 200
_SLOTS_AT_ONCE = 100


def add_housekeeping(core: Core, node: Node) -> None:
    node.housekeeping.every(2, partial(_look, core))


def watch(tx: Transaction, schedule: Schedule, now: Instant) -> None:
    """A locked schedule has new fields. A past slot that is yet to be looked at stays so."""
    past = schedule.due_slot if schedule.due_slot is not None and schedule.due_slot <= now else None
    has_looked = schedule.due_slot is not None and past is None and schedule.slot is not None and schedule.slot <= now
    rule = Rule(schedule.resolved_fields)
    schedule.due_slot, schedule.due_at = next_due(rule, rule.after(now) if has_looked else past or schedule.slot)
    schedules.save(tx, schedule)


def _look(core: Core) -> bool:
    with core.database.reading() as tx:
        due = schedules.where(tx, f"s.due_at <= ? ORDER BY s.due_at LIMIT {_BATCH}", core.clock.now())
    for schedule in due:
        core.write(partial(_judge, core, schedule.id))
    return len(due) == _BATCH


def _judge(core: Core, id: int, tx: Transaction, now: Instant) -> None:
    """Slots that are found late together, as after an outage, share one alert."""
    if (schedule := schedules.get(tx, id, lock=True)) is None:
        return
    late: list[str] = []
    try:
        rule = Rule(schedule.resolved_fields)
        for looked_at in range(_SLOTS_AT_ONCE):
            if (slot := schedule.due_slot) is None or (due := schedule.due_at) is None or due > now:
                break
            if cause := _cause(tx, schedule, slot, due, now):
                own, limit = (f"{to_datetime(it).astimezone(rule.zone):%Y-%m-%d %H:%M:%S %Z}" for it in (slot, due))
                late.append(f"its slot of {own} was due by {limit}, but {cause}")
            following = rule.after(slot if looked_at < _SLOTS_AT_ONCE - 1 else max(slot, now - (due - slot)))
            schedule.due_slot, schedule.due_at = next_due(
                rule, following if schedule.is_live or (following or 0) <= due else None
            )
    except (InvalidInput, LookupError):  # its fields are damaged or its calendar has ended, which blocks it
        schedule.due_slot = schedule.due_at = None
    schedules.save(tx, schedule)
    if late:
        alerts = Alerts(core.catalog, now)
        alerts.tell_of(schedule, "late", f"is late: {late[0]}" + (". So are later slots" if late[1:] else ""))
        instances.create(tx, alerts.messages)


def _cause(tx: Transaction, schedule: Schedule, slot: Instant, due: Instant, now: Instant) -> str | None:
    """Why the slot is late. None if it is not, or if an operator has held it back."""
    if success := slot_outcomes.success(tx, schedule.id, slot):
        return None if success.ended_at <= due else "it completed only later"
    current = schedule.current
    row = dependencies.live_run(tx, schedule.id, slot) or (current if current and current.slot == slot else None)
    if schedule.status == "aborted" or (schedule.status == "paused" and not (row and row.has_begun)):
        return None
    if row and row.status != "blocked":
        if reason := waiting.in_pool(tx, row, now) or views.instance_reason(row):
            return reason
        return "it is still running" if row.has_begun else attention.hold_up(row, attention.live_nodes(tx, now))
    standing = upstream.standing_of(tx, schedule, slot)
    return f"it {standing}" if standing and standing != "was skipped (paused)" else None
