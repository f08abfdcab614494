"""Looking after the database: pruning its history, copying it, and taking it up again after a restore."""

import os
from contextlib import closing

from kickoff.management.core import Core
from kickoff.model.clock import MILLISECOND, SECOND
from kickoff.model.errors import Conflict, within
from kickoff.runtime.node.membership import LEASE
from kickoff.runtime.node.node import Node
from kickoff.store import history, marks, moving, nodes, schema
from kickoff.store.database import Database
from kickoff.timing.durations import parse_positive

RETENTION_VARIABLE = "KICKOFF_RETENTION"
DEFAULT_RETENTION = "P30D"
PRUNE_EVERY = 600.0
PRUNE_BATCH = 500


def retention() -> int:
    """For how many microseconds history is kept."""
    with within(RETENTION_VARIABLE):
        return parse_positive(os.environ.get(RETENTION_VARIABLE, "").strip() or DEFAULT_RETENTION).length


def add_housekeeping(core: Core, node: Node) -> None:
    kept_for, position = retention(), 0

    def prune_history() -> bool:
        nonlocal position
        cutoff = core.clock.now() - kept_for
        position = core.database.write(lambda tx: history.prune(tx, position, PRUNE_BATCH, cutoff)) or 0
        return position > 0

    node.housekeeping.every(PRUNE_EVERY, prune_history)
    node.housekeeping.every(
        PRUNE_EVERY, lambda: core.database.write(lambda tx: marks.prune(tx, PRUNE_BATCH)) == PRUNE_BATCH
    )


class Maintenance:
    def __init__(self, core: Core) -> None:
        self._core = core

    @property
    def schema_revision(self) -> str:
        return schema.newest_revision()

    def copy_to(self, url: str) -> dict[str, int]:
        """Copy everything into a database that holds nothing of Kickoff's. Returns the number of rows by table."""
        self._require_no_nodes()
        with closing(Database(url)) as target:
            return moving.copy(self._core.database, target, before_commit=self._require_no_nodes)

    def restored(self) -> None:
        """Call this on a backup that was put back, so that no new run gets the idempotency key of a forgotten one."""
        self._require_no_nodes()
        # The clock outruns every counter, so this is also safe for a backup that is put back a second time.
        moving.skip_ids(self._core.database, self._core.clock.now() // MILLISECOND)

    def _require_no_nodes(self) -> None:
        lease_began = self._core.clock.now() - LEASE * SECOND
        with self._core.database.reading() as tx:
            live = sorted({node.label for node in nodes.everyone(tx) if node.seen_at > lease_began})
        if live:
            raise Conflict(
                f"nodes are running on {self._core.database.address} ({', '.join(live)}); stop them first. "
                f"One that was killed counts for {LEASE:.0f} seconds more"
            )
