"""Works out the instance that follows another in its chain."""

from typing import NamedTuple

from kickoff.interpreter import scheduling
from kickoff.model.clock import Instant
from kickoff.model.values import Fields
from kickoff.runtime import new_instances
from kickoff.runtime.catalog import Catalog, Deployed
from kickoff.runtime.node.claimed import ClaimedInstance
from kickoff.store.history import Record
from kickoff.store.instances import Claim
from kickoff.store.moves import Created
from kickoff.store.schedules import Schedule
from kickoff.timing.catch_up import Position, after_edit
from kickoff.timing.rule import Rule


class Succession(NamedTuple):
    successor: Created | None
    """None if the chain is at its end."""
    runs: int
    has_run: bool = True
    """False if the instance only passed over its slot."""
    skipped: tuple[Record, ...] = ()


def succeed(
    catalog: Catalog, claimed: ClaimedInstance, row: Claim, schedule: Schedule | None, changed: Fields, now: Instant
) -> Succession:
    """The instance has re-instantiated itself, with these inputs `changed`."""
    state, deployed = claimed.state, catalog.newest_like(claimed.process.name, row.definition)
    if not claimed.process.is_schedule:
        input, runs = changed if claimed.process.function else {**state.input, **changed}, row.runs + 1
        lineage = state.lineage.passed_on("successor", None)
        new = new_instances.for_input(deployed, input, lineage, now, row.name, state.secrets)
        return Succession(new._replace(runs=runs, pinned=row.pinned), runs)
    fields, position, has_run = wanted = scheduling.next_slot(state.input, changed)
    if schedule and schedule.edited_at is not None:
        fields, position = schedule.resolved_fields, _after_edit(claimed, wanted, schedule, now)
    root = schedule.uid if schedule else state.lineage.root
    return _at_position(deployed, row, fields, root, position, has_run, now)


def mended(
    catalog: Catalog, claimed: ClaimedInstance, row: Claim, schedule: Schedule | None, now: Instant
) -> Succession | None:
    """A run that waits for its code has done nothing, so an edit of its schedule, perhaps of a typo, applies to it."""
    deployed, state = catalog.timer_kickoff, claimed.state
    is_waiting = claimed.process.name == deployed.process.name and not (state.outcome or row.run_of)
    if not (is_waiting and schedule and schedule.edited_at is not None):
        return None
    old, new = Rule(scheduling.schedule_in(state.input)), Rule(schedule.resolved_fields)
    position = after_edit(old, new, Position(claimed.own_slot, row.runs), schedule.edited_at, now, None)
    return _at_position(deployed, row, schedule.resolved_fields, schedule.uid, position, False, now)


def _at_position(
    deployed: Deployed, row: Claim, fields: Fields, root: str, position: Position, has_run: bool, now: Instant
) -> Succession:
    slot, runs, passed_over = position
    skipped = tuple(new_instances.skipped_records(row.key, row.definition, position, now)) if passed_over else ()
    if slot is None:
        return Succession(None, runs, has_run, skipped)
    successor = new_instances.for_slot(deployed, fields, root, slot, runs, now, is_named=bool(row.name))
    return Succession(successor, runs, has_run, skipped)


def blocked_successor(catalog: Catalog, claimed: ClaimedInstance, row: Claim, reason: str, now: Instant) -> Succession:
    """The instance has failed before it could re-instantiate. Its successor gets the same input, and waits."""
    state, deployed = claimed.state, catalog.newest_like(claimed.process.name, row.definition)
    slot = claimed.own_slot
    lineage = state.lineage if slot is not None else state.lineage.passed_on("successor", None)
    new = new_instances.for_input(deployed, state.input, lineage, now, row.name, state.secrets)
    blocked = new._replace(slot=slot, runs=row.runs, pinned=row.pinned, wake_at=None, status="blocked", reason=reason)
    return Succession(blocked, row.runs)


def _after_edit(claimed: ClaimedInstance, wanted: scheduling.NextSlot, edited: Schedule, now: Instant) -> Position:
    old, new, slot = Rule(wanted.schedule), Rule(edited.resolved_fields), claimed.identity.slot or 0
    pending = Position(old.without_limits().after(slot) if wanted.has_run else slot, wanted.position.runs)
    return after_edit(old, new, pending, edited.edited_at or now, now, claimed.identity.began)
