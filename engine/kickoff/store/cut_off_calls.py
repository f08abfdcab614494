"""Calls that were running when a fault in another branch cut their step off, and how they ended all the same."""

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from kickoff.model.clock import Instant
from kickoff.store.columns import LongText
from kickoff.store.database import Transaction
from kickoff.store.tables import InstanceId, metadata

cut_off_calls = sa.Table(
    "kickoff_cut_off_calls",
    metadata,
    sa.Column("chain", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("generation", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("step", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("node", sa.BigInteger, nullable=False),
    sa.Column("at", sa.BigInteger, nullable=False),
    sa.Column("answer", LongText),
)
_OF_INSTANCE = "FROM kickoff_cut_off_calls WHERE chain = ? AND generation = ?"


class CutOffCall(NamedTuple):
    chain: int
    generation: int
    step: int
    node: int
    at: Instant
    answer: str | None
    """JSON: its `output`, `fault` and `secrets`. None while it runs, and for good if its node has died."""


def save(tx: Transaction, calls: Sequence[CutOffCall]) -> None:
    for call in calls:
        tx.sql(f"DELETE {_OF_INSTANCE} AND step = ?", *call[:3])
        tx.dialect.insert(tx.connection, cut_off_calls, CutOffCall._fields, [call])


def of_instance(tx: Transaction, id: InstanceId) -> list[CutOffCall]:
    return [CutOffCall(*row) for row in tx.sql(f"SELECT {', '.join(CutOffCall._fields)} {_OF_INSTANCE}", *id).all()]


def remove(tx: Transaction, id: InstanceId) -> None:
    tx.defer(f"DELETE {_OF_INSTANCE}", *id)


def prune(tx: Transaction, cutoff: Instant) -> None:
    """Those from before `cutoff`, unless their instance is still among the failures."""
    same = "f.chain = kickoff_cut_off_calls.chain AND f.generation = kickoff_cut_off_calls.generation"
    is_failure = f"EXISTS (SELECT 1 FROM kickoff_failures f WHERE {same})"
    tx.sql(f"DELETE FROM kickoff_cut_off_calls WHERE at < ? AND NOT {is_failure}", cutoff)
