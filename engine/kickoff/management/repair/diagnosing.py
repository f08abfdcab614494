"""What a person needs to know before repairing an instance."""

from contextlib import suppress

from kickoff.interpreter.stored import StoredInstance
from kickoff.management import views
from kickoff.management.core import Core
from kickoff.management.repair.opened import Opened, excerpt, public, read_document
from kickoff.management.repair.resuming import Hopeless, Resuming, failed_child, no_instance, standing_retry
from kickoff.management.repair.retrying import run_that_called
from kickoff.model.clock import Instant
from kickoff.model.errors import Conflict
from kickoff.model.repair import Diagnosis, Repair
from kickoff.runtime.blocking import stands_at_a_fault
from kickoff.store import failures, history, instances
from kickoff.store.database import Transaction
from kickoff.store.tables import InstanceId


def diagnose(core: Core, tx: Transaction, id: InstanceId, now: Instant) -> Diagnosis:
    catalog, failure, obstacle = core.catalog, failures.get(tx, run_that_called(tx, id)), None
    failed, stored, opened = _where_it_failed(core, tx, id, now)
    try:
        Resuming(core, tx, id, Repair(), now, lock=False)
    except Conflict as refusal:
        obstacle = refusal
    step, request, fault, newest = None, None, stored.fault, None
    if opened and opened.state.recovery and opened.state.recovery.blocked:
        first, own = opened.state.recovery.blocked[0], opened.deployed
        frame = opened.state.frames[first.frame]
        step, fault = frame.label, fault or {"data": None, "trace": None, **first.fault}
        request = frame.data.get("request") if isinstance(frame.data, dict) else None
        newest = catalog.newest_like(own.process.name, own.id).id
        newest = catalog.version(newest).version if newest != own.id else None
    shown = views.shown(stored, request=request, fault=fault)
    return Diagnosis(
        instance=public(failed),
        step=step,
        obstacle=obstacle and str(obstacle),
        can_be_mended=not isinstance(obstacle, Hopeless),
        newest_version=newest,
        retried_as=standing_retry(tx, failure) if failure else None,
        is_unrepaired=bool(failure and not failure.is_dismissed),
        is_dismissed=bool(failure and failure.is_dismissed),
        **shown | {"request": shown["request"] and {key: excerpt(it) for key, it in shown["request"].items()}},
    )


def _where_it_failed(
    core: Core, tx: Transaction, id: InstanceId, now: Instant
) -> tuple[InstanceId, StoredInstance, Opened | None]:
    opened = None
    if row := instances.find(tx, id):
        if not stands_at_a_fault(row):
            raise Conflict(f"{public(id)} has not failed")
        text, opened = row.state, Opened.live(tx, core.catalog, row, now)
    elif record := history.of_instance(tx, *id):
        if record.outcome not in ("faulted", "aborted"):
            raise Conflict(f"{public(id)} has not failed")
        text = record.detail or ""
        with suppress(Conflict):
            opened = Opened.ended(tx, core.catalog, record, None, now)
    else:
        raise no_instance(id)
    if opened and (child := failed_child(opened)) and failures.get(tx, child):
        return _where_it_failed(core, tx, child, now)
    return id, StoredInstance(read_document(tx, id, text)[0]), opened
