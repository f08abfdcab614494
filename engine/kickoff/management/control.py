"""Starting, aborting, pausing and resuming."""

import secrets
from typing import Annotated

from pydantic import Field

from kickoff.management import heads, schedules
from kickoff.management.core import Core, find_head, find_schedule, parse_id
from kickoff.management.views import readable
from kickoff.model.clock import Instant
from kickoff.model.errors import Conflict, InvalidInput, NotFound, quoted
from kickoff.model.inputs import Input, Line, as_name, check_name
from kickoff.model.values import Fields
from kickoff.runtime import family, rows
from kickoff.runtime.abort import abort as abort_row
from kickoff.runtime.messaging import children
from kickoff.runtime.messaging.router import hold_start_keys
from kickoff.store import chains, history, runs
from kickoff.store.chains import Chain
from kickoff.store.database import Transaction
from kickoff.timing.catch_up import Position, skip
from kickoff.timing.rule import Rule


class Pause(Input):
    reason: Annotated[Line, Field(max_length=1000)] | None = None


def start(core: Core, process: str, input: Fields, name: str | None) -> Chain:
    process = as_name(process, "process")
    core.catalog.refresh()
    deployed, now = core.catalog.newest(process), core.clock.now()
    if deployed.process.is_schedule:
        name = f"{process[:150]}-{secrets.token_hex(3)}" if name is None else name
        return schedules.start(core, schedules.check(name, input, now), deployed, now)
    if not isinstance(input, dict):
        raise InvalidInput(f"expected a mapping of names to values, not {quoted(input)}", "input")
    name, accepted = None if name is None else check_name(name), deployed.process.accept(input)
    columns = {**rows.for_instance(deployed, accepted, name or process, now), "process": process}
    if not deployed.process.held_sets:
        return heads.begin_chain(core, name, columns, now)

    def write(tx: Transaction, now: Instant) -> Chain:
        row = heads.begin_chain_in(tx, name, columns, now)
        hold_start_keys(tx, row, deployed.process, accepted)
        return row

    return core.write(write)


def abort(core: Core, name_or_id: str) -> None:
    def write(tx: Transaction, now: Instant) -> None:
        if (id := parse_id(name_or_id)) is None:
            abort_row(tx, find_head(tx, name_or_id, lock=True), "it was aborted", now)
        elif not chains.of_instance(tx, *id, lock=True) and not _has_existed(tx, *id):
            raise NotFound(f"there is no instance {name_or_id}")
        else:
            head = chains.get(tx, id[0], lock=True)
            # An unnamed chain's row goes with its last instance, though runs that it started may live on.
            for row in [head] if head else chains.children(tx, id[0]):
                abort_row(tx, row, "it was aborted", now)

    core.write(write)


def stop(core: Core, name_or_id: str) -> None:
    def write(tx: Transaction, now: Instant) -> None:
        if id := parse_id(name_or_id):
            candidates = [chains.of_instance(tx, *id, lock=True)]
        else:
            head = find_head(tx, name_or_id, lock=True)
            candidates = [head, *(row for row in chains.children(tx, head.id) if row.head and not row.queued_at)]
        running = [row for row in candidates if row and _can_be_stopped(row)]
        if not running:
            raise Conflict(f"{quoted(name_or_id)} is not running")
        for row in running:
            if row.head and (row.status == "blocked" or not row.has_begun):
                abort_row(tx, row, "it was stopped" if row.has_begun else "it was stopped before it began", now)
                family.admit(tx, row.head, now)
            else:
                children.post(tx, row.chain, row.generation, {"type": "stop"}, now)

    core.write(write)


def _can_be_stopped(row: Chain) -> bool:
    if row.head:
        return True
    if row.state is None or row.status == "blocked":
        return False
    if row.given is None:
        return True
    # Under allowConcurrent a run moves to a row of its own before its activity begins. To stop it sooner would
    # leave the chain without a successor.
    return row.has_begun and "allowConcurrent" not in readable(row.state).get("input", {}).get("schedule", {})


def pause(tx: Transaction, head: Chain, reason: str | None, now: Instant) -> None:
    """A run that is under way goes on to its end."""
    if head.status not in ("active", "paused"):
        raise Conflict(f"{quoted(head.name)} is {head.status}, so there is nothing to pause")
    parked = {} if head.has_begun else {"wake_at": None, "queued_at": None}
    chains.change(tx, head, {"status": "paused", "reason": reason, **parked})
    if head.has_runs:
        family.admit(tx, head.id, now)


def resume(core: Core, tx: Transaction, row: Chain, now: Instant) -> None:
    if row.status == "active":
        return
    if not row.is_live:
        raise Conflict(f"{quoted(row.name)} is {row.status} and cannot be resumed; start it anew")
    resumed = {"status": "active", "reason": None}
    if row.status == "paused" and row.has_begun:
        chains.change(tx, row, resumed)
    elif row.head and row.slot is not None:
        # It gave up its place when it was blocked, so it queues for another.
        chains.change(tx, row, {**resumed, "queued_at": now})
        family.admit(tx, row.head, now)
    elif row.settled is None:
        chains.change(tx, row, {**resumed, "wake_at": now})
    elif schedule := readable(row.settled):
        # The instance is made anew from the head, which also mends one that could not be read.
        position = Position(row.slot, row.runs)
        if row.status == "paused":
            position = skip(Rule(schedule), position, now, "paused")
        heads.move(tx, row, heads.process_of(core, row), schedule, position, now, resumed)
    else:
        raise Conflict(f"the stored fields of {quoted(row.name)} cannot be read; edit it, or abort it and start anew")


def pause_named(core: Core, name: str, reason: str | None) -> None:
    reason = Pause.parse({"reason": reason}).reason or None
    core.write(lambda tx, now: pause(tx, find_schedule(tx, name, lock=True), reason, now))


def resume_named(core: Core, name_or_id: str) -> None:
    _ = core.catalog.timer_kickoff

    def write(tx: Transaction, now: Instant) -> None:
        id = parse_id(name_or_id)
        row = chains.of_instance(tx, *id, lock=True) if id else find_head(tx, name_or_id, lock=True)
        if row is None:
            raise NotFound(f"there is no live instance {name_or_id}")
        blocked_runs = [] if row.head else runs.blocked(tx, row.id)
        if row.is_live or not blocked_runs:
            resume(core, tx, row, now)
        for run in blocked_runs:
            resume(core, tx, run, now)

    core.write(write)


def _has_existed(tx: Transaction, chain: int, generation: int) -> bool:
    head = chains.get(tx, chain)
    if head and head.head is None:
        return 1 <= generation < rows.next_generation(head)
    return history.of_instance(tx, chain, generation) is not None
