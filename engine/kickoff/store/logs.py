"""What instances' tasks and commands have logged and printed, in the pieces in which their nodes stored it."""

import random
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import sqlalchemy as sa

from kickoff.store.columns import LongText, Serial
from kickoff.store.database import Transaction
from kickoff.store.tables import InstanceId, metadata

KEPT_AT_THE_START = 256 * 1024
KEPT_AT_THE_END = 768 * 1024
_TRIMMED_EVERY = 64 * 1024

logs = sa.Table(
    "kickoff_logs",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("chain", sa.BigInteger, nullable=False),
    sa.Column("generation", sa.BigInteger, nullable=False),
    sa.Column("listed_under", sa.BigInteger, nullable=False),
    sa.Column("attempt", sa.Integer, nullable=False),
    sa.Column("size", sa.Integer, nullable=False),
    sa.Column("content", LongText, nullable=False),
    sa.Column("follows_gap", sa.SmallInteger),
    sa.Index("kickoff_logs_instance", "chain", "generation", "id"),
    sa.Index("kickoff_logs_listed", "listed_under", "id"),
)


class Piece(NamedTuple):
    chain: int
    generation: int
    listed_under: int
    """The chain whose name shows it: its own if it has one, or else its parent's."""
    attempt: int
    size: int
    content: str
    """JSON: a list of lines, each a time, a source and a text."""


class StoredPiece(NamedTuple):
    id: int
    chain: int
    generation: int
    attempt: int
    content: str
    follows_gap: int | None


def append(tx: Transaction, pieces: Sequence[Piece]) -> None:
    tx.dialect.insert(tx.connection, logs, Piece._fields, pieces)
    # Left to chance, since no node knows how much the others have logged, and asking would cost every run a query.
    for id in sorted({(it.chain, it.generation) for it in pieces if random.random() * _TRIMMED_EVERY < it.size}):
        _trim(tx, id)


def read(tx: Transaction, of: InstanceId | int, start: int, limit: int, *, backwards: bool) -> list[StoredPiece]:
    """An instance's pieces, or those listed under a chain, from the id `start` on."""
    whose, keys = ("listed_under = ?", [of]) if isinstance(of, int) else ("chain = ? AND generation = ?", [*of])
    onwards = "id <= ? ORDER BY id DESC" if backwards else "id >= ? ORDER BY id"
    statement = f"SELECT {', '.join(StoredPiece._fields)} FROM kickoff_logs WHERE {whose} AND {onwards} LIMIT {limit}"
    return [StoredPiece(*row) for row in tx.sql(statement, *keys, start).all()]


def remove(tx: Transaction, id: InstanceId) -> None:
    tx.sql("DELETE FROM kickoff_logs WHERE chain = ? AND generation = ?", *id)


def _trim(tx: Transaction, id: InstanceId) -> None:
    own = "chain = ? AND generation = ?"
    ids, sizes = zip(*tx.sql(f"SELECT id, size FROM kickoff_logs WHERE {own} ORDER BY id", *id).all(), strict=True)
    first = sum(total <= KEPT_AT_THE_START for total in accumulate(sizes))
    last = len(ids) - max(1, sum(total <= KEPT_AT_THE_END for total in accumulate(reversed(sizes))))
    if first < last:
        tx.defer(f"DELETE FROM kickoff_logs WHERE {own} AND id >= ? AND id < ?", *id, ids[first], ids[last])
        tx.defer("UPDATE kickoff_logs SET follows_gap = 1 WHERE id = ?", ids[last])
