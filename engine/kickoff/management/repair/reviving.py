"""Gives an instance that is resumed its row again."""

from typing import Literal

from kickoff.management.repair.opened import Opened, public
from kickoff.management.starting import start_unnamed
from kickoff.model.clock import Instant
from kickoff.model.errors import Conflict, quoted
from kickoff.runtime import chains, new_instances
from kickoff.runtime.messaging.outbox import Caller
from kickoff.store import instances
from kickoff.store.database import Transaction
from kickoff.store.history import Record
from kickoff.store.instances import Instance
from kickoff.store.moves import Created, Ended, Queued, Repaired
from kickoff.store.schedules import Schedule

Place = Literal["its row", "beside its chain", "its chain's row", "its successor's row"]


def find_place(tx: Transaction, was: Instance | Record, opened: Opened, schedule: Schedule | None, lock: bool) -> Place:
    if isinstance(was, Instance):
        return "its row"
    refusal = f"{public(opened.id)} cannot be resumed"
    if schedule and schedule.status == "aborted":
        raise Conflict(f"{refusal}: {quoted(schedule.name)} is aborted; start it anew first")
    if opened.has_handed_on or was.origin:
        return "beside its chain"
    current = schedule.current if schedule else instances.current(tx, was.chain, lock=lock)
    if not opened.deployed.process.reinstantiates:
        is_last = not current and (schedule is None or schedule.generation == was.generation)
        return "its chain's row" if is_last else "beside its chain"
    # It has blocked its chain, whose next instance has the same input and waits.
    if current and current.status == "blocked" and not current.has_begun and current.generation == was.generation + 1:
        return "its successor's row"
    raise Conflict(f"{refusal}: its chain has gone on without it, or has ended")


def revive(
    tx: Transaction,
    was: Instance | Record,
    opened: Opened,
    place: Place,
    schedule: Schedule | None,
    lane: str,
    now: Instant,
) -> Instance:
    """`schedule` is locked."""
    if isinstance(was, Instance):
        row = was
        instances.move(tx, row, Repaired(opened.deployed.id, opened.pack(), now, lane, "waiting", None))
        opened.write(tx)
    else:
        new = _as_created(tx, was, opened)._replace(wake_at=now, lane=lane)
        if schedule:
            new = new._replace(name=schedule.name, pinned=new_instances.pinned(schedule.resolved_fields))
        row = _create(tx, was.chain, new, place, schedule)
    if schedule:
        if row.run_of and schedule.concurrency:
            instances.move(tx, row, Queued(now))
            schedule.has_runs = 1
        chains.save(tx, schedule, now)
    return row


def revive_child(tx: Transaction, was: Record, opened: Opened, caller: Caller | None, pinned: str | None) -> None:
    """It stays queued until its caller, which may itself have to wait for its turn, lets it go on."""
    assert caller
    new = _as_created(tx, was, opened)._replace(parent=caller.chain, caller=caller.dump(), pinned=pinned)
    instances.create_in_chain(tx, was.chain, new._replace(status="queued", reason="it waits for its caller to go on"))


def _as_created(tx: Transaction, was: Record, opened: Opened) -> Created:
    process, state = opened.deployed.process, opened.pack()
    opened.write(tx)
    new = Created(process.name, opened.deployed.id, state, None, slot=was.slot if process.is_schedule else None)
    return new._replace(generation=was.generation, origin=was.origin, began_at=was.began_at)


def _create(tx: Transaction, chain: int, new: Created, place: Place, schedule: Schedule | None) -> Instance:
    if place == "beside its chain":
        return start_unnamed(tx, new._replace(run_of=chain))
    if successor := instances.current(tx, chain):
        new = new._replace(runs=successor.runs)
        instances.move(tx, successor, Ended())
    elif schedule:
        new = new._replace(runs=max(schedule.final_runs - 1, 0))
        schedule.status, schedule.reason = "active", None
    row = instances.create_in_chain(tx, chain, new)
    if schedule:
        schedule.current = row
    return row
