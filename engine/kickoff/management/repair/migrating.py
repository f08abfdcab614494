"""Moving live instances to the newest version of their process."""

from kickoff.interpreter.repair.migrating import migrate as migrate_state
from kickoff.management import changes
from kickoff.management.core import Core
from kickoff.management.repair.batches import each_in_batches
from kickoff.management.repair.opened import Opened, public
from kickoff.model.clock import Instant
from kickoff.model.errors import Conflict
from kickoff.model.inputs import as_name
from kickoff.model.repair import Migration
from kickoff.store import instances, selections
from kickoff.store.database import Transaction
from kickoff.store.moves import NO_WORKER, NOBODY, Repaired
from kickoff.store.tables import InstanceId


def migrate(core: Core, process: str, dry_run: bool) -> Migration:
    catalog = core.catalog
    catalog.refresh()
    newest = catalog.newest(as_name(process, "process"))
    version = catalog.version(newest.id).version

    def move(tx: Transaction, id: InstanceId, now: Instant) -> None:
        row = instances.find(tx, id, lock=not dry_run)
        if row is None:
            raise Conflict("it has ended")
        if row.definition == newest.id:
            return
        if row.owner != NOBODY or row.claimed_at:
            raise Conflict("it is running a step; migrate again when it waits")
        opened, before = Opened.live(tx, catalog, row, now), {"version": catalog.version(row.definition).version}
        opened.leave_version(newest)
        migrate_state(opened.run, newest.process)
        if not dry_run:
            is_due = row.status == "waiting" and opened.state.recovery and opened.state.recovery.pending
            wake_at, lane = (min(row.wake_at or now, now), NO_WORKER) if is_due else (row.wake_at, row.lane)
            instances.move(tx, row, Repaired(newest.id, opened.pack(), wake_at, lane, row.status, row.reason))
            opened.write(tx)
            changes.record(tx, now, "migrate", public(id), id[0], before, {"version": version})

    with core.database.reading() as tx:
        ids = selections.on_other_versions(tx, newest.process.name, newest.id)
    moved, left = each_in_batches(core, ids, move, writes=not dry_run)
    return Migration(version=version, moved=moved, left=left)
