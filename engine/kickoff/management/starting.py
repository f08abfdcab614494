"""Starting an instance of a process, with or without a name."""

import secrets
from collections.abc import Callable

from kickoff.management import changes, links
from kickoff.management import schedules as declaring
from kickoff.management.core import Core
from kickoff.management.keys import Once
from kickoff.model import tracing
from kickoff.model.clock import Instant
from kickoff.model.errors import Conflict, InvalidInput, NotFound, quoted
from kickoff.model.identity import Lineage, random_root
from kickoff.model.inputs import as_name, check_name
from kickoff.model.values import Fields, storable
from kickoff.runtime import chains, new_instances
from kickoff.runtime.catalog import Deployed
from kickoff.runtime.messaging.router import hold_start_keys
from kickoff.store import groups, instances, schedules, starts
from kickoff.store.database import Transaction
from kickoff.store.instances import Instance
from kickoff.store.moves import Created
from kickoff.store.schedules import Schedule

Started = Instance | Schedule | str
"""A new instance, or the schedule if that has none, or the id of what the same key has started before."""
Transact = Callable[[Callable[[Transaction, Instant], Started]], Started]
"""Does work in some transaction, as `Core.write` does."""


def start(
    core: Core, process: str, input: Fields, name: str | None, key: str | None = None, transact: Transact | None = None
) -> Started:
    if (name, key, transact) == (None, None, None) and (started := _start_quickly(core, process, input)):
        return started
    work = _checked_start(core, process, input, name, may_lock=transact is None)
    if key is None:
        return (transact or core.write)(work)
    once = Once.of("start", key, [process, storable(input), name])

    def write(tx: Transaction, now: Instant) -> Started:
        if earlier := once.earlier(tx, now):
            return str(earlier.answer)
        new = work(tx, now)
        once.done(tx, new.id, f"{new.id}.{new.generation}")
        return new

    return (transact or core.write)(write)


def _start_quickly(core: Core, process: str, input: Fields) -> Instance | None:
    """By the version that is known already. None if it takes more than that, be it only to word an error."""
    catalog, now = core.catalog, core.now()
    try:
        seen, deployed = catalog.seen, catalog.newest(as_name(process))
        if deployed.process.is_schedule or deployed.process.held_sets or not isinstance(input, dict):
            return None
        new = new_instances.for_input(deployed, deployed.process.accept(input), _new_lineage(), now)
    except (InvalidInput, NotFound):
        return None
    change = changes.change(now, "start", "", after={"process": new.process})
    id = None if new.group else starts.of_instance(core.database, new, change, seen)
    return None if id is None else Instance.stored_as(id, new)


def _new_lineage() -> Lineage:
    return Lineage(random_root(), trace=tracing.of_caller())


def _checked_start(
    core: Core, process: str, input: Fields, name: str | None, *, may_lock: bool
) -> Callable[[Transaction, Instant], Instance | Schedule]:
    process = as_name(process, "process")
    core.catalog.refresh()
    deployed, now = core.catalog.newest(process), core.now()
    if deployed.process.is_schedule:
        name = f"{process[:150]}-{secrets.token_hex(3)}" if name is None else name
        checked = declaring.check_for(core, name, input, now)

        def start_schedule(tx: Transaction, now: Instant) -> Instance | Schedule:
            if not may_lock:
                links.refuse_any(tx, checked.name, checked.resolved)
            schedule = declaring.start(core, tx, checked, deployed, now)
            return schedule.current or schedule

        return start_schedule
    if not isinstance(input, dict):
        raise InvalidInput(f"expected a mapping of names to values, not {quoted(input)}", "input")
    name, accepted = None if name is None else check_name(name), deployed.process.accept(input)
    new = new_instances.for_input(deployed, accepted, _new_lineage(), now, name)

    def write(tx: Transaction, now: Instant) -> Instance:
        row = start_named(tx, name, new, deployed, now) if name else start_unnamed(tx, new)
        hold_start_keys(tx, row, deployed.process, accepted)
        changes.record(tx, now, "start", name or row.public_id, row.chain, after={"process": process})
        return row

    return write


def start_unnamed(tx: Transaction, new: Created) -> Instance:
    return Instance.stored_as(instances.create(tx, [new])[0], new)


def start_named(tx: Transaction, name: str, new: Created, deployed: Deployed, now: Instant) -> Instance:
    if (ended := schedules.named(tx, [name], lock=True).get(name)) is None:
        row = start_unnamed(tx, new)
        schedules.create(tx, [Schedule(row.id, name, random_root(), new.process, deployed.id, now)])
        return row
    declaring.require_free_name(ended)
    if ended.declared is not None:
        # Its fields would be lost, and its file would then bring it back as a new schedule.
        raise Conflict(f"name: {quoted(name)} belongs to a schedule; choose another name")
    declaring.begin_anew(ended, deployed, now)
    row = chains.set_current(tx, ended, new)
    groups.change(tx, ended.id, new.group)
    chains.save(tx, ended, now)
    return row
