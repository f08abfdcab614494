"""Which schedules run after which."""

from collections.abc import Collection

import sqlalchemy as sa

from kickoff.model.clock import Instant
from kickoff.store import instances, schedules
from kickoff.store.database import Transaction
from kickoff.store.instances import Instance
from kickoff.store.schedules import Schedule
from kickoff.store.tables import among, metadata

dependencies = sa.Table(
    "kickoff_dependencies",
    metadata,
    sa.Column("downstream", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("upstream", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Index("kickoff_dependencies_upstream", "upstream"),
)


def upstream_of(tx: Transaction, ids: Collection[int]) -> list[tuple[int, int]]:
    """Pairs of one of these schedules and one that it waits for."""
    statement = f"SELECT downstream, upstream FROM kickoff_dependencies WHERE downstream IN {among(ids)}"
    return [(downstream, upstream) for downstream, upstream in tx.sql(statement).all()] if ids else []


def downstream_of(tx: Transaction, id: int, *, lock: bool = False) -> list[Schedule]:
    ids = tx.sql("SELECT downstream FROM kickoff_dependencies WHERE upstream = ?", id).scalars()
    return schedules.where(tx, f"s.id IN {among(ids)}", lock=lock) if ids else []


def is_awaited(tx: Transaction, id: int) -> bool:
    return tx.sql("SELECT 1 FROM kickoff_dependencies WHERE upstream = ? LIMIT 1", id).first() is not None


def replace(tx: Transaction, ids: Collection[int], pairs: Collection[tuple[int, int]]) -> None:
    """From now on these schedules wait as `pairs` say."""
    tx.sql(f"DELETE FROM kickoff_dependencies WHERE downstream IN {among(ids)}")
    if pairs:
        tx.dialect.insert(tx.connection, dependencies, ("downstream", "upstream"), [*pairs])


def live_run(tx: Transaction, chain: int, slot: Instant) -> Instance | None:
    """A concurrent or manual run of that slot."""
    return next(iter(instances.where(tx, "run_of = ? AND slot = ? LIMIT 1", chain, slot)), None)


def queued_out_of_order(tx: Transaction, chain: int, limit: int) -> list[Instance]:
    """Lock the oldest queued runs that are no part of a backfill."""
    condition = "run_of = ? AND queued_at IS NOT NULL AND (origin IS NULL OR origin <> 'backfill')"
    return instances.where(tx, f"{condition} ORDER BY queued_at LIMIT {limit}", chain, lock=True)
