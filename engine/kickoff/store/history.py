"""What has ended: one record for each instance, and one for each stretch of skipped slots."""

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from kickoff.model.clock import Instant
from kickoff.model.views import Origin, Outcome
from kickoff.store.chains import among
from kickoff.store.database import Transaction
from kickoff.store.tables import history


class Record(NamedTuple):
    chain: int
    generation: int
    definition: int
    outcome: Outcome
    ended_at: Instant
    slot: Instant | None
    slots: int
    """How many of the schedule's slots it accounts for."""
    reason: str | None
    began_at: Instant | None = None
    node: str | None = None
    origin: Origin | None = None
    detail: str | None = None
    """JSON. An instance's input, variables, trail and result; for skipped slots, `lastSlot` and `atLeast`."""


def append(tx: Transaction, records: Sequence[Record]) -> None:
    if records:
        tx.dialect.insert(tx.connection, history, Record._fields, records)


def amend_aborted(tx: Transaction, record: Record) -> None:
    """An abort records its instance at once. The node that was running it adds later how the work really ended."""
    if (id := _id_of(tx, record.chain, record.generation)) is not None:
        changes = {column: getattr(record, column) for column in ("outcome", "began_at", "node", "detail")}
        if record.outcome != "aborted":
            changes["reason"] = record.reason
        tx.execute(history.update().where(history.c.id == id, history.c.outcome == "aborted").values(changes))


def of_instance(tx: Transaction, chain: int, generation: int) -> Record | None:
    """An instance's own record, or the skipped slots that it stood for."""
    id = _id_of(tx, chain, generation)
    if id is None:
        id = _id_of(tx, chain, generation, skipped=True)
    row = tx.execute(sa.select(*history.c[Record._fields]).where(history.c.id == id)).first()
    return None if row is None else Record(*row)


def prune(tx: Transaction, after: int, limit: int, cutoff: Instant) -> int | None:
    """Of the `limit` records that follow the id `after`, remove those that ended before `cutoff`.

    A chain that still has a row keeps its last success, its last failure and its present generation's records.
    Records lie in the order of their ends, so this returns the id to go on from only while it finds old ones.
    """
    rows = tx.sql(
        "SELECT h.id, h.ended_at, h.generation = c.generation"
        " OR (h.outcome = 'completed' AND h.ended_at = c.succeeded_at)"
        " OR (h.outcome = 'faulted' AND h.ended_at = c.failed_at)"
        " FROM (SELECT id, chain, generation, outcome, ended_at FROM kickoff_history"
        f" WHERE id > ? ORDER BY id LIMIT {limit}) h LEFT JOIN kickoff_chains c ON c.id = h.chain",
        after,
    ).all()
    old = {id: is_kept for id, ended_at, is_kept in rows if ended_at < cutoff}
    if unwanted := [id for id, is_kept in old.items() if not is_kept]:
        tx.sql(f"DELETE FROM kickoff_history WHERE id IN {among(unwanted)}")
    return max(old) if old and len(rows) == limit else None


def _id_of(tx: Transaction, chain: int, generation: int, *, skipped: bool = False) -> int | None:
    outcome = history.c.outcome == "skipped" if skipped else history.c.outcome != "skipped"
    newest = sa.select(history.c.id).where(history.c.chain == chain, history.c.generation == generation, outcome)
    return tx.execute(newest.order_by(history.c.id.desc()).limit(1)).scalar()
