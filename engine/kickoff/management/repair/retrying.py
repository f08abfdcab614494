"""Starting an ended instance anew, with the same input and slot."""

from kickoff.interpreter.repair.migrating import input_for
from kickoff.management import changes, manual_runs, starting
from kickoff.management.core import Core
from kickoff.management.repair.opened import public, read_document
from kickoff.management.repair.resuming import no_instance, standing_retry
from kickoff.model import tracing
from kickoff.model.clock import Instant
from kickoff.model.errors import Conflict, quoted
from kickoff.model.identity import Lineage, random_root
from kickoff.runtime import new_instances
from kickoff.runtime.messaging.router import hold_start_keys
from kickoff.store import failures, history, instances, schedules
from kickoff.store.claims import IN_BULK
from kickoff.store.database import Transaction
from kickoff.store.history import Record
from kickoff.store.moves import NO_WORKER
from kickoff.store.schedules import Schedule
from kickoff.store.tables import InstanceId


def latest_failure(tx: Transaction, schedule: Schedule) -> InstanceId:
    """Of a schedule, the newest unrepaired slot's run that is not being retried. Else the name's last instance."""
    if schedule.declared is None:
        return schedule.id, schedule.generation
    before = None
    while page := failures.unrepaired(tx, schedule.id, before, 100):
        if found := next((failure for failure in page if not standing_retry(tx, failure)), None):
            return found.key
        before = page[-1].generation
    raise Conflict(f"{quoted(schedule.name)} has no faulted run to retry")


def retry(core: Core, tx: Transaction, id: InstanceId, now: Instant, *, in_bulk: bool = False) -> str:
    """Returns the new instance's id. Every refusal comes before the first write."""
    id = run_that_called(tx, id)
    schedule, failure = schedules.get(tx, id[0], lock=True), failures.get(tx, id, lock=True)
    if instances.find(tx, id):
        raise Conflict(f"{public(id)} has not ended, so it cannot be retried")
    if (record := history.of_instance(tx, *id)) is None:
        raise no_instance(id)
    is_a_slot = schedule is not None and schedule.declared is not None
    # A slot that is asked for by its run's id may be run any number of times.
    if failure and (earlier := standing_retry(tx, failure)) and (in_bulk or not is_a_slot):
        raise Conflict(f"{public(id)} has been retried as {earlier}")
    if schedule and is_a_slot and record.slot is not None:
        [new_id] = manual_runs.queue(core, tx, schedule, [min(record.slot, now)], "retry", now)
        failures.note_retry(tx, schedule.id, record.slot, new_id)
        return new_id
    new_id = _start_anew(core, tx, record, schedule, now, IN_BULK if in_bulk else NO_WORKER)
    failures.note_retry_of(tx, id, new_id)
    before = {"status": record.outcome, "reason": record.reason}
    changes.record(tx, now, "retry", public(id), id[0], before, {"instance": new_id})
    return new_id


def run_that_called(tx: Transaction, id: InstanceId) -> InstanceId:
    """The process that a schedule has started stands for that slot's run. Any other instance stands for itself."""
    failure = failures.get(tx, id)
    caller = failures.get(tx, failure.caller) if failure and failure.caller else None
    return caller.key if caller and caller.slot is not None and schedules.get(tx, caller.chain) else id


def _start_anew(core: Core, tx: Transaction, record: Record, named: Schedule | None, now: Instant, lane: str) -> str:
    id, own = (record.chain, record.generation), core.catalog.deployed(record.definition)
    document = read_document(tx, id, record.detail)[0]
    if record.outcome not in ("faulted", "aborted"):
        raise Conflict(f"{public(id)} is {record.outcome}, so there is nothing to retry")
    if "input" not in document or (own.process.is_schedule and not document.get("lineage", [None] * 4)[3]):
        raise Conflict(f"{public(id)} cannot be retried: its input was not kept, or its schedule is deleted")
    if own.process.reinstantiates and not own.process.is_schedule and instances.current(tx, record.chain):
        raise Conflict(f"to retry {public(id)} would start a second chain beside its own; resume it instead")
    newest = core.catalog.newest_like(own.process.name, own.id)
    input = document["input"] if newest.id == own.id else input_for(newest.process, own.process, document["input"])
    # Its calls get new keys, since the first run's may have been undone.
    lineage = Lineage(*document.get("lineage", ("", record.slot)))
    lineage = lineage._replace(root=random_root(), parent=None, trace=tracing.of_caller())
    name = named.name if named and not named.is_live and named.declared is None else None
    new = new_instances.for_input(newest, input, lineage, now, name, document.get("secrets", ()))._replace(lane=lane)
    row = starting.start_named(tx, name, new, newest, now) if name else starting.start_unnamed(tx, new)
    hold_start_keys(tx, row, newest.process, input)
    return row.public_id
