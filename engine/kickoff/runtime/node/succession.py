"""Works out the instance that follows another in its chain."""

from typing import NamedTuple

from kickoff.interpreter import scheduling
from kickoff.model.clock import Instant
from kickoff.model.values import Fields
from kickoff.runtime import new_instances
from kickoff.runtime.catalog import Catalog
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
    slot, runs, passed_over = position
    skipped = tuple(new_instances.skipped_records(row.key, row.definition, position, now)) if passed_over else ()
    if slot is None:
        return Succession(None, runs, has_run, skipped)
    root = schedule.uid if schedule else state.lineage.root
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
