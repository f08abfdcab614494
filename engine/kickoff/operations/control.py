"""Starting, aborting, pausing and resuming."""

import secrets

import orjson

from kickoff.model.clock import Instant
from kickoff.model.errors import Conflict, InvalidInput, NotFound, quoted
from kickoff.model.inputs import check_name
from kickoff.model.values import Fields
from kickoff.operations import schedules
from kickoff.operations.core import Core, find_head, find_schedule, parse_id
from kickoff.runtime import children, family, rows
from kickoff.runtime.abort import abort as abort_row
from kickoff.runtime.post_office import hold_start_keys
from kickoff.store import chains, history
from kickoff.store.chains import Chain
from kickoff.store.database import Transaction
from kickoff.timing.catch_up import Position, skip
from kickoff.timing.rule import Rule


def start(core: Core, process: str, input: Fields, name: str | None) -> Chain:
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
        return schedules.begin_chain(core, name, columns, now)

    def write(tx: Transaction, now: Instant) -> Chain:
        row = schedules.begin_chain_in(tx, name, columns, now)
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
        running = [row for row in candidates if row and row.state and (row.has_begun or row.head or not row.given)]
        if not running:
            raise Conflict(f"{quoted(name_or_id)} is not running")
        for row in running:
            if row.head and (not row.has_begun or row.status == "blocked"):
                abort_row(tx, row, "it was stopped before it began", now)
                family.admit(tx, row.head, now)
            else:
                children.post(tx, row.chain, row.generation, {"type": "stop"}, now)

    core.write(write)


def pause(tx: Transaction, head: Chain, reason: str | None, now: Instant) -> None:
    """A run that is under way goes on to its end."""
    if head.status not in ("active", "paused"):
        raise Conflict(f"{quoted(head.name)} is {head.status}, so there is nothing to pause")
    parked = {} if head.has_begun else {"wake_at": None, "queued_at": None}
    chains.change(tx, head, {"status": "paused", "reason": reason, **parked})
    if head.has_runs:
        family.admit(tx, head.id, now)


def resume(core: Core, tx: Transaction, row: Chain, now: Instant) -> None:
    if not row.is_live:
        raise Conflict(f"{quoted(row.name)} is {row.status} and cannot be resumed; start it anew")
    resumed = {"status": "active", "reason": None}
    if row.status == "active":
        return
    if row.status == "paused" and row.has_begun:
        chains.change(tx, row, resumed)
    elif row.settled is None:
        chains.change(tx, row, {**resumed, "wake_at": now})
    else:
        # The instance is made anew from the head, which also mends one that could not be read.
        rule = Rule(orjson.loads(row.settled))
        position = Position(row.slot, row.runs)
        if row.status == "paused":
            position = skip(rule, position, now, "paused")
        schedules.move(tx, row, schedules.process_of(core, row), rule.schedule, position, now, resumed)
        if row.has_runs:
            family.admit(tx, row.id, now)


def pause_named(core: Core, name: str, reason: str | None) -> None:
    core.write(lambda tx, now: pause(tx, find_schedule(tx, name, lock=True), reason, now))


def resume_named(core: Core, name_or_id: str) -> None:
    _ = core.catalog.timer_kickoff

    def write(tx: Transaction, now: Instant) -> None:
        id = parse_id(name_or_id)
        row = chains.of_instance(tx, *id, lock=True) if id else find_head(tx, name_or_id, lock=True)
        if row is None:
            raise NotFound(f"there is no live instance {name_or_id}")
        resume(core, tx, row, now)

    core.write(write)


def _has_existed(tx: Transaction, chain: int, generation: int) -> bool:
    head = chains.get(tx, chain)
    if head and head.head is None:
        return 1 <= generation < rows.next_generation(head)
    return history.of_instance(tx, chain, generation) is not None
