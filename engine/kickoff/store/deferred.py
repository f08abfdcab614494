"""Requests that were committed with a caller's transaction, and are carried out after it."""

import sqlalchemy as sa

from kickoff.store.columns import LongText, Serial
from kickoff.store.database import Transaction
from kickoff.store.tables import metadata

deferred = sa.Table(
    "kickoff_deferred",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("request", LongText, nullable=False),
)


def add(tx: Transaction, request: str) -> None:
    tx.insert_all(deferred, [{"request": request}])


def oldest(tx: Transaction, limit: int) -> list[tuple[int, str]]:
    return [(row[0], row[1]) for row in tx.sql(f"SELECT id, request FROM kickoff_deferred ORDER BY id LIMIT {limit}")]


def remove(tx: Transaction, id: int) -> bool:
    """False if someone else has taken it."""
    return bool(tx.sql("DELETE FROM kickoff_deferred WHERE id = ?", id).rowcount)
