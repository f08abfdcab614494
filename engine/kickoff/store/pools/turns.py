"""Notes that say when a pool's key is worth a look. Nodes go by these, so they never read a full key's backlog.

Whoever makes room or work adds one, with no lock and no regard for duplicates. The node that serves a key removes the
notes that it saw beforehand, and leaves one if it can tell when to look again.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import sqlalchemy as sa

from kickoff.model.clock import Instant
from kickoff.store.columns import Name, Serial
from kickoff.store.database import Transaction
from kickoff.store.tables import among, marks_for, metadata

turns = sa.Table(
    "kickoff_pool_turns",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("pool", Name, nullable=False),
    sa.Column("pool_key", Name, nullable=False),
    sa.Column("due_at", sa.BigInteger, nullable=False),
    sa.Index("kickoff_pool_turns_due", "due_at", "id"),
    sa.Index("kickoff_pool_turns_key", "pool", "pool_key"),
)

_MOST_REMOVED = 20_000


class Turn(NamedTuple):
    pool: str
    pool_key: str
    due_at: Instant

    @classmethod
    def at_once(cls, pool: str, key: str, priority: int, now: Instant) -> "Turn":
        """A priority is written as a time before all others, so that one index orders both."""
        return cls(pool, key, -priority if priority > 0 else now)


def add(tx: Transaction, new: Iterable[Turn]) -> None:
    if rows := [*dict.fromkeys(new)]:
        tx.dialect.insert(tx.connection, turns, Turn._fields, rows)


def earliest(only: Collection[str] | None) -> str:
    """A query for when the first is due. Its parameters are `only`, the pools that count."""
    return f"SELECT min(due_at) FROM kickoff_pool_turns WHERE 1 = 1{_in_pools(only)}"


def due(tx: Transaction, now: Instant, only: Collection[str] | None, limit: int) -> list[Turn]:
    statement = f"SELECT pool, pool_key, due_at FROM kickoff_pool_turns WHERE due_at <= ?{_in_pools(only)}"
    return [Turn(*row) for row in tx.sql(f"{statement} ORDER BY due_at, id LIMIT {limit}", now, *only or ()).all()]


def remove(tx: Transaction, pool: str, keys: Collection[str] | None) -> None:
    """Before the calls are read, so that a note about a later change stays. None stands for every key."""
    of_keys = "" if keys is None else f" AND pool_key IN {marks_for(keys)}"
    statement = f"SELECT id FROM kickoff_pool_turns WHERE pool = ?{of_keys} LIMIT {_MOST_REMOVED}"
    if ids := tx.sql(statement + tx.dialect.skip_locked, pool, *keys or ()).scalars():
        tx.defer(f"DELETE FROM kickoff_pool_turns WHERE id IN {among(ids)}")


def has_any_after(tx: Transaction, pool: str, moment: Instant) -> bool:
    return bool(tx.sql("SELECT 1 FROM kickoff_pool_turns WHERE due_at > ? AND pool = ? LIMIT 1", moment, pool).all())


def bring_forward(tx: Transaction, pool: str, now: Instant) -> None:
    tx.defer("UPDATE kickoff_pool_turns SET due_at = ? WHERE pool = ? AND due_at > ?", now, pool, now)


def _in_pools(only: Collection[str] | None) -> str:
    return f" AND pool IN {marks_for(only)}" if only else ""
