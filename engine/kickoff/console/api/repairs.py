"""Repairing what has failed, and moving instances to new code."""

from kickoff.console.api.routes import Paging, route
from kickoff.engine import Engine
from kickoff.model.inputs import Input, Model
from kickoff.model.repair import BackfillView, Bulk, BulkResult, Diagnosis, FailedSlot, Migration, Repair
from kickoff.model.views import InstanceDetail, Page


class Rehearsal(Input):
    dry_run: bool = False
    """Say what would happen, and change nothing."""


class Dismissed(Model):
    count: int


@route("POST /instances/<id>/resume", "operator")
def resume_instance(engine: Engine, id: str, body: Repair | None = None) -> InstanceDetail:
    """Let a faulted or blocked instance go on at its failed step, under the same id."""
    engine.resume(id, **dict(body or {}))
    return engine.instance(id)


@route("POST /instances/<id>/retry", "operator")
def retry_instance(engine: Engine, id: str) -> InstanceDetail:
    """Start a new instance from the start, with the same input and slot."""
    return engine.retry(id)


@route("GET /instances/<id>/failure", "viewer")
def diagnose_instance(engine: Engine, id: str) -> Diagnosis:
    """Show the failed step, what it was given, its fault, and whether the instance can be resumed."""
    return engine.repairs.diagnose(id)


@route("POST /instances/<id>/dismiss", "operator")
def dismiss_instance(engine: Engine, id: str) -> Dismissed:
    """Leave a faulted instance as it is, and out of the unrepaired slots and of repairs in bulk."""
    return Dismissed(count=engine.repairs.dismiss(id))


@route("POST /instances/bulk/<action>", "operator")
def repair_in_bulk(engine: Engine, action: str, query: Rehearsal, body: Bulk) -> BulkResult:
    """Do `resume`, `retry`, `dismiss` or `abort` to all the instances that match."""
    options = dict(body)
    options["dry_run"] |= query.dry_run
    return engine.repairs.in_bulk(action, name=options.pop("schedule"), **options)


@route("POST /processes/<process>/migrate", "operator")
def migrate_process(engine: Engine, process: str, query: Rehearsal, body: Rehearsal | None = None) -> Migration:
    """Move live instances to the newest version. Those that cannot move are left, each with its reason."""
    return engine.migrate(process, dry_run=query.dry_run or bool(body and body.dry_run))


@route("GET /schedules/<name>/unrepaired", "viewer")
def unrepaired_slots(engine: Engine, name: str, query: Paging) -> Page[FailedSlot]:
    """List a schedule's faulted slots that no retry or resume has put right, newest first."""
    return engine.repairs.unrepaired(name, **dict(query))


@route("POST /schedules/<name>/dismiss", "operator")
def dismiss_slots(engine: Engine, name: str) -> Dismissed:
    """Leave all of a schedule's unrepaired slots as they are. It stops counting as failing."""
    return Dismissed(count=engine.repairs.dismiss(engine.get_schedule(name).name))


@route("GET /schedules/<name>/backfills", "viewer")
def list_backfills(engine: Engine, name: str) -> Page[BackfillView]:
    """List a schedule's latest ten backfills, and how far each has come."""
    return Page(items=engine.repairs.backfills(name), next=None)


@route("POST /schedules/<name>/backfills/<backfill>/cancel", "operator")
def cancel_backfill(engine: Engine, name: str, backfill: str) -> BackfillView:
    """Drop those runs of a backfill that have not begun."""
    return engine.repairs.cancel_backfill(name, backfill)


@route("DELETE /schedules/<name>", "admin")
def delete_schedule(engine: Engine, name: str) -> None:
    """End a schedule and free its name. Its history stays until it is pruned."""
    engine.delete_schedule(name)
