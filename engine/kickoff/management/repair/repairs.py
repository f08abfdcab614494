"""The front of all repairs."""

from typing import Any

from kickoff.management import control
from kickoff.management.core import Core, find_named, find_schedule, parse_id
from kickoff.management.queries import DEFAULT_LIMIT, page_window
from kickoff.management.repair import backfills, bulk, diagnosing, dismissing, migrating, retrying
from kickoff.management.repair.opened import public
from kickoff.management.repair.resuming import Resuming, standing_retry
from kickoff.model.clock import Instant, to_datetime
from kickoff.model.repair import BackfillView, Bulk, BulkResult, Diagnosis, FailedSlot, Migration, Repair
from kickoff.model.views import Page
from kickoff.runtime.blocking import stands_at_a_fault
from kickoff.runtime.messaging.outbox import Caller
from kickoff.store import failures, history, instances, schedules
from kickoff.store.database import Transaction
from kickoff.store.failures import Failure
from kickoff.store.instances import Instance
from kickoff.store.tables import InstanceId


class Repairs:
    def __init__(self, core: Core) -> None:
        self._core = core

    def resume(self, name_or_id: str, **mends: Any) -> None:
        """See `Engine.resume`."""
        core, repair = self._core, Repair.parse(mends)
        core.catalog.refresh()

        def write(tx: Transaction, now: Instant) -> None:
            if id := _failed_instance(tx, name_or_id, is_mended=repair != Repair()):
                Resuming(core, tx, id, repair, now, lock=True).write()
            else:
                control.resume_chain(core, tx, name_or_id, now)

        core.write(write)

    def retry(self, name_or_id: str) -> str:
        """See `Engine.retry`. Returns the new instance's id."""
        self._core.catalog.refresh()

        def write(tx: Transaction, now: Instant) -> str:
            id = parse_id(name_or_id) or retrying.latest_failure(tx, find_named(tx, name_or_id, lock=True))
            return retrying.retry(self._core, tx, id, now)

        return self._core.write(write)

    def migrate(self, process: str, *, dry_run: bool = False) -> Migration:
        return migrating.migrate(self._core, process, dry_run)

    def in_bulk(self, action: str, *, process: str | None = None, name: str | None = None, **more: Any) -> BulkResult:
        """Resume, retry, dismiss or abort all that match. `name` is a schedule's; `model.repair.Bulk` has the rest."""
        return bulk.in_bulk(self._core, action, Bulk.parse({**more, "process": process, "schedule": name}))

    def diagnose(self, name_or_id: str) -> Diagnosis:
        self._core.catalog.refresh()
        now = self._core.now()
        with self._core.database.reading() as tx:
            return diagnosing.diagnose(self._core, tx, _instance_id(tx, name_or_id), now)

    def unrepaired(self, name: str, *, limit: int = DEFAULT_LIMIT, cursor: str | None = None) -> Page[FailedSlot]:
        """A schedule's faulted slots that no retry or resume has put right, and nobody has dismissed. Newest first."""
        with self._core.database.reading() as tx:
            found = failures.unrepaired(tx, find_schedule(tx, name).id, page_window(limit, cursor)[0], limit + 1)
            items = [_failed_slot(tx, failure) for failure in found[:limit]]
        return Page(items=items, next=str(found[limit - 1].generation) if len(found) > limit else None)

    def dismiss(self, name_or_id: str) -> int:
        """Let one faulted instance be, or all of a schedule's. Returns how many. They can still be resumed by id."""
        return self._core.write(lambda tx, now: dismissing.dismiss(tx, name_or_id, now))

    def backfills(self, name: str) -> list[BackfillView]:
        """A schedule's latest ten, newest first."""
        return backfills.of_schedule(self._core, name)

    def cancel_backfill(self, name: str, backfill: str) -> BackfillView:
        """Drop those of its runs that have not begun."""
        return backfills.cancel(self._core, name, backfill)


def _instance_id(tx: Transaction, name_or_id: str) -> InstanceId:
    if id := parse_id(name_or_id):
        return id
    named = find_named(tx, name_or_id)
    return named.id, named.generation


def _failed_instance(tx: Transaction, name_or_id: str, is_mended: bool) -> InstanceId | None:
    """The instance that is meant, or None if it is a paused or blocked chain that is to go on."""
    id, is_by_name = _instance_id(tx, name_or_id), not parse_id(name_or_id)
    row, named = instances.find(tx, id), schedules.get(tx, id[0])
    schedule = named if named and named.declared is not None and id[1] == named.generation else None
    is_paused = schedule is not None and schedule.status == "paused"
    if row and (is_mended or not is_paused) and (blocked := row if stands_at_a_fault(row) else _blocked_child(tx, row)):
        return blocked.key
    if row:
        means_chain = bool(is_by_name or schedule or row.status == "blocked")
    elif is_by_name:
        means_chain = bool(schedule or not failures.get(tx, id))
    else:
        means_chain = bool(named and not history.of_instance(tx, *id))  # the id that a manual schedule shows
    return None if means_chain and not is_mended else id


def _blocked_child(tx: Transaction, row: Instance) -> Instance | None:
    children = instances.where(tx, "parent = ? AND status = 'blocked' ORDER BY id LIMIT 2", row.chain)
    own = [it for it in children if it.caller and Caller.load(it.caller).generation == row.generation]
    return own[0] if len(own) == 1 and stands_at_a_fault(own[0]) else None


def _failed_slot(tx: Transaction, failure: Failure) -> FailedSlot:
    return FailedSlot(
        instance=public(failure.key),
        slot=None if failure.slot is None else to_datetime(failure.slot),
        ended_at=to_datetime(failure.ended_at),
        reason=failure.reason,
        retry=standing_retry(tx, failure),
    )
