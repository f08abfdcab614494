"""Which of the slots that a node has just claimed may begin. The others are put back in the same transaction."""

from kickoff.model.clock import SECOND, Instant
from kickoff.runtime import chains, upstream
from kickoff.runtime.catalog import Catalog
from kickoff.runtime.node.claimed import ITS_OWN_FAULT
from kickoff.store import instances, schedules
from kickoff.store.database import Transaction
from kickoff.store.instances import Claim, Instance
from kickoff.store.moves import Awaiting, Blocked, NoLongerAwaiting, Queued
from kickoff.store.schedules import Schedule
from kickoff.timing.catch_up import after_giving_up, after_skipping, too_late
from kickoff.timing.dependencies import gives_up_at
from kickoff.timing.rule import Rule


def admit(tx: Transaction, catalog: Catalog, rows: list[Claim], now: Instant) -> list[Claim]:
    """A slot waits for the schedules that it runs after, and then for a place among its schedule's other runs."""
    new = {row.id: row for row in rows if row.needs_schedule and not (row.run_of or row.has_begun)}
    held_back = set()
    for schedule in schedules.by_id(tx, new):
        if (current := schedule.current) is None:
            continue
        if schedule.has_upstream and _waits_for_upstream(tx, catalog, schedule, current, now):
            held_back.add(current.id)
        elif chains.has_no_room(tx, schedule):
            instances.move(tx, current, Queued(current.queued_at or now))
            held_back.add(current.id)
        elif current.reason:
            instances.move(tx, current, NoLongerAwaiting())
            new[current.id].revision = current.revision
    return [row for row in rows if row.id not in held_back] if held_back else rows


def _waits_for_upstream(tx: Transaction, catalog: Catalog, schedule: Schedule, current: Instance, now: Instant) -> bool:
    slot, since = current.slot or 0, current.queued_at
    try:
        rule = Rule(schedule.resolved_fields)
        if rule.holiday(slot):
            return False
        # Only a slot that is first found too late is so. Time spent waiting for others does not count.
        if since is None and too_late(rule.schedule, slot, now):
            position = after_skipping(rule, slot, current.runs, now, now)
        elif (awaited := upstream.awaited(tx, schedule, slot)) is None:
            return False
        elif (limit := gives_up_at(rule, slot, since or now)) is None or limit > now:
            instances.move(tx, current, Awaiting(f"it waits for {awaited}", limit, since or now))
            return True
        else:
            position = after_giving_up(rule, slot, current.runs, since or now, f"it waited for {awaited}")
    except ITS_OWN_FAULT as error:
        instances.move(tx, current, Blocked(f"what it runs after cannot be worked out: {error}"))
        return True
    # Schedules are locked before instances, so this lock cannot be waited for.
    if locked := schedules.lock_if_free(tx, schedule.id):
        locked.current = current
        chains.move_to(tx, locked, chains.process_of(catalog, locked), rule.schedule, position, now)
    else:
        instances.move(tx, current, Awaiting(current.reason, now + SECOND // 100, since))
    return True
