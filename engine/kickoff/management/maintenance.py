"""Looking after the database: pruning its history, and copying it."""

import os
from contextlib import closing

from kickoff.management.core import Core
from kickoff.model.clock import SECOND
from kickoff.model.errors import Conflict, within
from kickoff.runtime.node.membership import LEASE
from kickoff.runtime.node.node import Node
from kickoff.runtime.wrong_clock import CertainTime
from kickoff.store import cut_off_calls, history, keys, marks, moving, nodes, schema
from kickoff.store.database import Database
from kickoff.timing.durations import parse_positive

RETENTION_VARIABLE = "KICKOFF_RETENTION"
DEFAULT_RETENTION = "P30D"
NOTE_TIME_EVERY = 60.0
PRUNE_EVERY = 600.0
PRUNE_BATCH = 500


def retention() -> int:
    """For how many microseconds history is kept."""
    with within(RETENTION_VARIABLE):
        return parse_positive(os.environ.get(RETENTION_VARIABLE, "").strip() or DEFAULT_RETENTION).length


def add_housekeeping(core: Core, node: Node) -> None:
    kept_for, position, certain_time = retention(), 0, CertainTime(core.clock)
    core.database.write(certain_time.note)

    def prune_history() -> bool:
        nonlocal position
        cutoff, now = core.clock.certain() - kept_for, core.clock.now()
        position = core.database.write(lambda tx: history.prune(tx, position, PRUNE_BATCH, cutoff, now)) or 0
        if not position:
            core.database.write(lambda tx: cut_off_calls.prune(tx, cutoff))
        return position > 0

    def prune_keys() -> bool:
        return core.database.write(lambda tx: keys.prune(tx, core.clock.certain() - kept_for, PRUNE_BATCH)) > 0

    node.housekeeping.every(NOTE_TIME_EVERY, lambda: core.database.write(certain_time.note))
    node.housekeeping.every(PRUNE_EVERY, prune_history)
    node.housekeeping.every(PRUNE_EVERY, prune_keys)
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

    def _require_no_nodes(self) -> None:
        lease_began = self._core.clock.now() - LEASE * SECOND
        with self._core.database.reading() as tx:
            live = sorted({node.label for node in nodes.everyone(tx) if node.seen_at > lease_began})
        if live:
            raise Conflict(
                f"nodes are running on {self._core.database.address} ({', '.join(live)}); stop them first. "
                f"One that was killed counts for {LEASE:.0f} seconds more"
            )
