"""Giving a name's permanent row a first instance, or another one."""

from kickoff.management.core import Core, find_head
from kickoff.model.clock import Instant
from kickoff.model.errors import Conflict, quoted
from kickoff.model.values import Fields
from kickoff.runtime import family, rows
from kickoff.runtime.catalog import Deployed
from kickoff.store import alerts, chains, history
from kickoff.store.chains import Chain
from kickoff.store.database import Transaction
from kickoff.timing.catch_up import Position


def begin_chain(core: Core, name: str | None, columns: Fields, now: Instant) -> Chain:
    """Give a first instance its row: a new one, or the head of an ended chain of that name."""
    row = core.insert(new_row(name, columns, now))
    return row or core.write(lambda tx, now: begin_chain_in(tx, name, columns, now))


def begin_chain_in(tx: Transaction, name: str | None, columns: Fields, now: Instant) -> Chain:
    row = chains.insert(tx, new_row(name, columns, now))
    return row or take_name(tx, find_head(tx, str(name), lock=True), columns, now)


def new_row(name: str | None, columns: Fields, now: Instant) -> Fields:
    return {**columns, "name": name, "created_at": now}


def take_name(tx: Transaction, head: Chain, columns: Fields, now: Instant) -> Chain:
    if head.is_live:
        cause = "is in use by a live instance; abort that first, or choose another name"
        raise Conflict(f"name: {quoted(head.name)} {cause}")
    if head.given is not None and "given" not in columns:
        # Its fields would be lost, and its file would then bring it back as a new schedule.
        raise Conflict(f"name: {quoted(head.name)} belongs to a schedule; choose another name")
    restart(tx, head, columns, now)
    return head


def restart(tx: Transaction, head: Chain, columns: Fields, now: Instant) -> None:
    """Begin an ended chain again. Its history stays; its count and its troubles do not."""
    forgotten = {**rows.CLEARED, "reason": None, "failing_since": None, "runs": 0}
    renewed = {"status": "active", "generation": rows.next_generation(head), "created_at": now}
    chains.change(tx, head, {**forgotten, **renewed, **columns})
    alerts.close_once(tx, head.id)
    if head.has_runs:
        family.admit(tx, head.id, now)


def move(
    tx: Transaction, head: Chain, deployed: Deployed, schedule: Fields, position: Position, now: Instant, also: Fields
) -> None:
    """Swap a head's waiting instance for one at `position`. A paused schedule stays so unless `also` says otherwise."""
    history.append(tx, rows.skipped_records(head, position, now))
    status = {"status": "paused"} if head.status == "paused" else {"status": "active", "reason": None}
    columns = {**rows.CLEARED, **status, **also, **rows.for_slot(deployed, schedule, position, now)}
    if position.slot is not None and (head.state is None or head.has_begun):
        columns["generation"] = rows.next_generation(head)
    else:
        columns["last_generation"] = head.last_generation
    if position.slot == head.slot:
        columns["queued_at"] = head.queued_at
    if columns["status"] == "paused":
        columns["wake_at"] = None
    chains.change(tx, head, columns)
    if head.has_runs:
        family.admit(tx, head.id, now)


def process_of(core: Core, head: Chain) -> Deployed:
    """TimerKickoff, or the user's copy of it that this schedule was started with."""
    return core.catalog.newest_like(head.process, head.definition)
