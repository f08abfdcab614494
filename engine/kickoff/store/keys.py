"""The keys by which callers make a job, a start or a message happen once. They last as long as the history."""

from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from kickoff.model.clock import Instant
from kickoff.store.columns import Serial
from kickoff.store.database import Transaction
from kickoff.store.tables import among, metadata

NO_CHAIN = 0

keys = sa.Table(
    "kickoff_keys",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("digest", sa.String(32), nullable=False),
    sa.Column("request", sa.String(32), nullable=False),
    sa.Column("chain", sa.BigInteger, nullable=False),
    sa.Column("answer", sa.Text),
    sa.Column("created_at", sa.BigInteger, nullable=False),
    sa.Index("kickoff_keys_digest", "digest", unique=True),
    sa.Index("kickoff_keys_chain", "chain", "created_at"),
)


class Use(NamedTuple):
    request: str
    """A digest of what was asked for."""
    chain: int
    """The one that it started."""
    answer: str | None


def take(tx: Transaction, digest: str, request: str, now: Instant) -> Use | None:
    """The key's earlier use, once that is committed. Or else None, and the caller goes on to `complete` this one."""
    row = {"digest": digest, "request": request, "chain": NO_CHAIN, "created_at": now}
    # Only a locking read sees past the snapshot of a transaction of the caller's own.
    statement = f"SELECT request, chain, answer FROM kickoff_keys WHERE digest = ?{tx.dialect.latest}"
    while tx.dialect.insert_unless_taken(tx.connection, keys, row) is None:
        if earlier := tx.sql(statement, digest).first():
            return Use(*earlier)
    return None


def complete(tx: Transaction, digest: str, chain: int, answer: str | None = None) -> None:
    tx.sql("UPDATE kickoff_keys SET chain = ?, answer = ? WHERE digest = ?", chain, answer, digest)


def remove_for(tx: Transaction, chains: Collection[int]) -> None:
    """Those of these chains of which nothing is left."""
    tx.sql(
        f"DELETE FROM kickoff_keys WHERE chain IN {among(chains)} AND chain <> {NO_CHAIN}"
        " AND NOT EXISTS (SELECT 1 FROM kickoff_instances WHERE id = kickoff_keys.chain)"
        " AND NOT EXISTS (SELECT 1 FROM kickoff_history WHERE chain = kickoff_keys.chain)"
    )


def prune(tx: Transaction, cutoff: Instant, limit: int) -> int:
    """Remove up to `limit` old keys of messages, and say how many."""
    old = f"SELECT id FROM kickoff_keys WHERE chain = {NO_CHAIN} AND created_at < ? LIMIT {limit}"
    if ids := tx.sql(old, cutoff).scalars():
        tx.sql(f"DELETE FROM kickoff_keys WHERE id IN {among(ids)}")
    return len(ids)
