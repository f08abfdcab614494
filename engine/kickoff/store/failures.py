"""The faulted instances that have not been resumed. A slot's goes when another run of that slot has ended."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from kickoff.model.clock import Instant
from kickoff.store.columns import Name
from kickoff.store.database import Transaction
from kickoff.store.tables import InstanceId, metadata

failures = sa.Table(
    "kickoff_failures",
    metadata,
    sa.Column("chain", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("generation", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("definition", sa.BigInteger, nullable=False),
    sa.Column("ended_at", sa.BigInteger, nullable=False),
    sa.Column("reason", sa.Text),
    sa.Column("slot", sa.BigInteger),
    sa.Column("caller_chain", sa.BigInteger),
    sa.Column("caller_generation", sa.BigInteger),
    sa.Column("retried_as", Name),
    sa.Column("is_dismissed", sa.SmallInteger),
    sa.Index("kickoff_failures_slot", "chain", "slot"),
)
_CHUNK = 200


class Failure(NamedTuple):
    chain: int
    generation: int
    definition: int
    ended_at: Instant
    reason: str | None
    slot: Instant | None
    """Only for a schedule's own run."""
    caller_chain: int | None = None
    caller_generation: int | None = None
    retried_as: str | None = None
    """The id of its latest retry."""
    is_dismissed: int | None = None

    @property
    def key(self) -> InstanceId:
        return self.chain, self.generation

    @property
    def caller(self) -> InstanceId | None:
        return (self.caller_chain, self.caller_generation or 0) if self.caller_chain else None


def add(tx: Transaction, new: Sequence[Failure]) -> None:
    if new:
        tx.dialect.insert(tx.connection, failures, Failure._fields, new)


def where(tx: Transaction, condition: str, *parameters: Any, lock: bool = False) -> list[Failure]:
    statement = f"SELECT {', '.join(Failure._fields)} FROM kickoff_failures WHERE {condition}"
    return [Failure(*row) for row in tx.sql(statement + (tx.dialect.for_update if lock else ""), *parameters).all()]


def get(tx: Transaction, id: InstanceId, *, lock: bool = False) -> Failure | None:
    return next(iter(where(tx, "chain = ? AND generation = ?", *id, lock=lock)), None)


def unrepaired(tx: Transaction, chain: int, before: int | None, limit: int) -> list[Failure]:
    """A schedule's, newest first. `before` is a generation."""
    older = "" if before is None else f"AND generation < {before:d}"
    return where(tx, f"chain = ? AND is_dismissed IS NULL {older} ORDER BY generation DESC LIMIT {limit}", chain)


def note_retry(tx: Transaction, chain: int, slot: Instant, retry: str) -> None:
    tx.sql("UPDATE kickoff_failures SET retried_as = ? WHERE chain = ? AND slot = ?", retry, chain, slot)


def note_retry_of(tx: Transaction, id: InstanceId, retry: str) -> None:
    tx.sql("UPDATE kickoff_failures SET retried_as = ? WHERE chain = ? AND generation = ?", retry, *id)


def dismiss(tx: Transaction, chain: int, generation: int | None) -> int:
    """One, or all of a chain's. Returns how many."""
    one = "" if generation is None else f"AND generation = {generation:d}"
    statement = f"UPDATE kickoff_failures SET is_dismissed = 1 WHERE chain = ? AND is_dismissed IS NULL {one}"
    return tx.sql(statement, chain).rowcount


def remove(tx: Transaction, ids: Collection[InstanceId]) -> None:
    _remove_pairs(tx, "generation", [*ids])


def remove_slots(tx: Transaction, slots: Sequence[tuple[int, Instant]]) -> None:
    """Each is a chain and a slot."""
    _remove_pairs(tx, "slot", slots)


def remove_chain(tx: Transaction, chain: int) -> None:
    tx.sql("DELETE FROM kickoff_failures WHERE chain = ?", chain)


def _remove_pairs(tx: Transaction, column: str, pairs: Sequence[tuple[int, int]]) -> None:
    for start in range(0, len(pairs), _CHUNK):
        any_of = " OR ".join(
            f"(chain = {chain:d} AND {column} = {it:d})" for chain, it in pairs[start : start + _CHUNK]
        )
        tx.defer(f"DELETE FROM kickoff_failures WHERE {any_of}")
