"""The calls, waits and receives that instances have finished. An ended instance's last few are in its record."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import sqlalchemy as sa

from kickoff.model.clock import Instant
from kickoff.store.columns import LongText, Name, Word
from kickoff.store.database import Transaction
from kickoff.store.tables import InstanceId, metadata

steps = sa.Table(
    "kickoff_steps",
    metadata,
    sa.Column("chain", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("generation", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("step_id", Name, nullable=False),
    sa.Column("name", Name, nullable=False),
    sa.Column("status", Word, nullable=False),
    sa.Column("ended_at", sa.BigInteger, nullable=False),
    sa.Column("detail", LongText, nullable=False),
)


class Step(NamedTuple):
    chain: int
    generation: int
    number: int
    """Counts an instance's steps from 1, in the order of their ends."""
    step_id: str
    name: str
    status: Literal["completed", "faulted"]
    ended_at: Instant
    detail: str
    """JSON: the `trail` since the step before. Its last entry has this one's attempts, node, and result or fault."""


_OF_INSTANCE = f"SELECT {', '.join(Step._fields)} FROM kickoff_steps WHERE chain = ? AND generation = ?"


def append(tx: Transaction, finished: Sequence[Step]) -> None:
    if finished:
        tx.dialect.insert(tx.connection, steps, Step._fields, finished)


def between(tx: Transaction, id: InstanceId, after: int, last: int) -> list[Step]:
    """By number, oldest first."""
    statement = f"{_OF_INSTANCE} AND number > ? AND number <= ? ORDER BY number"
    return [Step(*row) for row in tx.sql(statement, *id, after, last).all()] if after < last else []


def faulted_ids(tx: Transaction, id: InstanceId) -> list[str]:
    statement = "SELECT DISTINCT step_id FROM kickoff_steps WHERE chain = ? AND generation = ? AND status = 'faulted'"
    return [*tx.sql(statement, *id).scalars()]


def remove(tx: Transaction, id: InstanceId) -> None:
    tx.sql("DELETE FROM kickoff_steps WHERE chain = ? AND generation = ?", *id)
