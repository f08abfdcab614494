"""The nodes that have died, until they are back or someone dismisses them."""

from typing import NamedTuple

import sqlalchemy as sa

from kickoff.model.clock import Instant
from kickoff.store.columns import Name, Serial
from kickoff.store.database import Transaction
from kickoff.store.tables import metadata

dead_nodes = sa.Table(
    "kickoff_dead_nodes",
    metadata,
    sa.Column("id", Serial, primary_key=True, autoincrement=False),
    sa.Column("label", Name, nullable=False),
    sa.Column("pid", sa.Integer, nullable=False),
    sa.Column("started_at", sa.BigInteger, nullable=False),
    sa.Column("seen_at", sa.BigInteger, nullable=False),
    sa.Column("ran", sa.Text, nullable=False),
)

_MOST_LISTED = 200


class DeadNode(NamedTuple):
    id: int
    label: str
    pid: int
    started_at: Instant
    seen_at: Instant
    ran: str
    """JSON: the id and the name of each instance that it had when it died."""


def add(tx: Transaction, node: DeadNode) -> None:
    tx.insert_all(dead_nodes, [node._asdict()])


def latest(tx: Transaction, **columns: object) -> list[DeadNode]:
    query = sa.select(dead_nodes).filter_by(**columns).order_by(dead_nodes.c.seen_at.desc()).limit(_MOST_LISTED)
    return [DeadNode(*row) for row in tx.execute(query)]


def remove(tx: Transaction, id: int) -> bool:
    return tx.sql("DELETE FROM kickoff_dead_nodes WHERE id = ?", id).rowcount == 1
