"""Each pool's limits. A node locks the row while it hands out permits, so that they hold across nodes."""

from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from kickoff.store.columns import Name
from kickoff.store.database import Transaction
from kickoff.store.tables import marks_for, metadata

pools = sa.Table(
    "kickoff_pools",
    metadata,
    sa.Column("name", Name, primary_key=True),
    sa.Column("concurrency", sa.Integer),
    sa.Column("rate", sa.Integer),
    sa.Column("period", sa.BigInteger, nullable=False),
    sa.Column("per_key", sa.SmallInteger, nullable=False),
    sa.Column("paused", sa.SmallInteger, nullable=False),
)


class Limits(NamedTuple):
    name: str
    concurrency: int | None = None
    rate: int | None = None
    period: int = 0
    """That of the rate, in microseconds."""
    per_key: int = 0
    paused: int = 0


_SELECT = f"SELECT {', '.join(Limits._fields)} FROM kickoff_pools"


def everything(tx: Transaction) -> list[Limits]:
    return [Limits(*row) for row in tx.sql(f"{_SELECT} ORDER BY name").all()]


def get(tx: Transaction, name: str, *, lock: bool = False) -> Limits | None:
    row = tx.sql(f"{_SELECT} WHERE name = ?{tx.dialect.for_update if lock else ''}", name).first()
    return None if row is None else Limits(*row)


def lock_if_free(tx: Transaction, names: Collection[str]) -> dict[str, Limits]:
    rows = tx.sql(f"{_SELECT} WHERE name IN {marks_for(names)}{tx.dialect.skip_locked}", *names).all() if names else []
    return {row[0]: Limits(*row) for row in rows}


def save(tx: Transaction, limits: Limits) -> None:
    if not tx.execute(pools.update().where(pools.c.name == limits.name).values(limits._asdict())).rowcount:
        tx.insert_all(pools, [limits._asdict()])


def remove(tx: Transaction, name: str) -> None:
    tx.sql("DELETE FROM kickoff_pools WHERE name = ?", name)
