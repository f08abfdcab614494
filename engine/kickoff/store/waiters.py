"""The keys under which instances wait for messages. Whoever changes an instance's holds the lock on its row."""

from collections.abc import Collection, Iterator, Sequence

import sqlalchemy as sa

from kickoff.store.columns import Name
from kickoff.store.database import Transaction
from kickoff.store.instances import Claim
from kickoff.store.tables import metadata

waiters = sa.Table(
    "kickoff_waiters",
    metadata,
    sa.Column("digest", sa.String(32), primary_key=True),
    sa.Column("chain", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("generation", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("process", Name, nullable=False),
    sa.Column("definition", sa.BigInteger, nullable=False),
    sa.Index("kickoff_waiters_instance", "chain", "generation", "digest"),
    sa.Index("kickoff_waiters_version", "process", "definition"),
)

_OF_INSTANCE = "FROM kickoff_waiters WHERE chain = ? AND generation = ?"
_CHUNK = 500


def in_chunks(keys: Collection[str]) -> Iterator[tuple[str, Sequence[str]]]:
    """Conditions on `digest`, each with its parameters."""
    ordered = sorted(keys)
    for start in range(0, len(ordered), _CHUNK):
        chunk = ordered[start : start + _CHUNK]
        yield f"digest IN ({','.join('?' * len(chunk))})", chunk


def add(tx: Transaction, row: Claim, process: str, keys: Collection[str]) -> None:
    instance = {"chain": row.chain, "generation": row.generation, "process": process, "definition": row.definition}
    tx.insert_all(waiters, [{"digest": key, **instance} for key in keys])


def remove(tx: Transaction, chain: int, generation: int, keys: Collection[str]) -> int:
    return sum(
        tx.sql(f"DELETE {_OF_INSTANCE} AND {among}", chain, generation, *chunk).rowcount
        for among, chunk in in_chunks(keys)
    )


def remove_all(tx: Transaction, row: Claim) -> list[str]:
    keys = [*tx.sql(f"SELECT digest {_OF_INSTANCE}", row.chain, row.generation).scalars()]
    remove(tx, row.chain, row.generation, keys)
    return keys


def processes_of(tx: Transaction, chain: int) -> list[str]:
    """Those whose messages a chain waits for."""
    return [*tx.sql("SELECT DISTINCT process FROM kickoff_waiters WHERE chain = ?", chain).scalars()]


def first(tx: Transaction, key: str, chain: int | None = None) -> tuple[int, int] | None:
    """The chain and generation of the oldest instance under a key."""
    of_chain = "" if chain is None else f" AND chain = {chain:d}"
    statement = f"SELECT chain, generation FROM kickoff_waiters WHERE digest = ?{of_chain} ORDER BY 1, 2 LIMIT 1"
    found = tx.sql(statement, key).first()
    return (found[0], found[1]) if found else None


def versions_before(tx: Transaction, process: str, definition: int) -> Iterator[int]:
    """The earlier versions of a process whose instances wait, latest first."""
    statement = "SELECT definition FROM kickoff_waiters WHERE process = ? AND definition < ?"
    while definition := tx.sql(f"{statement} ORDER BY definition DESC LIMIT 1", process, definition).scalar() or 0:
        yield definition
