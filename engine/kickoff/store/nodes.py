"""The nodes that share a database. A node whose row is gone has lost every claim."""

from collections.abc import Callable
from typing import NamedTuple

import orjson
import sqlalchemy as sa

from kickoff.model.clock import Clock, Instant
from kickoff.store.columns import LongText, Name, Serial
from kickoff.store.database import Transaction
from kickoff.store.tables import metadata

nodes = sa.Table(
    "kickoff_nodes",
    metadata,
    sa.Column("id", Serial, primary_key=True, autoincrement=False),
    sa.Column("label", Name, nullable=False),
    sa.Column("machine", Name),
    sa.Column("pid", sa.Integer, nullable=False),
    sa.Column("turn", sa.BigInteger, nullable=False),
    sa.Column("started_at", sa.BigInteger, nullable=False),
    sa.Column("seen_at", sa.BigInteger, nullable=False),
    sa.Column("report", LongText),
)


class Member(NamedTuple):
    id: int
    label: str
    machine: str | None
    """Nodes with the same value see the same process ids."""
    pid: int
    turn: int
    """Counts its transactions. It is both the heartbeat, and the proof that a given transaction was committed."""
    started_at: Instant
    seen_at: Instant


class Report(NamedTuple):
    """What only a node knows, and what goes when the node does."""

    progress: dict[str, list[list[float | None]]]
    """By instance id: `done` and `total` of each of its tasks."""
    no_room: dict[str, str]
    """By kind of activity: what keeps other work waiting."""
    missing_code: dict[str, str]
    """By the name of a schedule or a process: what the node cannot import."""


def set_report(tx: Transaction, node: int, report: Report) -> None:
    tx.defer("UPDATE kickoff_nodes SET report = ? WHERE id = ?", orjson.dumps([*report]).decode(), node)


def reports(tx: Transaction, seen_since: Instant = 0) -> list[tuple[str, Report]]:
    """Each with its node's label."""
    rows = tx.sql("SELECT label, report FROM kickoff_nodes WHERE report IS NOT NULL AND seen_at >= ?", seen_since)
    return [(label, Report(*orjson.loads(report))) for label, report in rows.all()]


def join(tx: Transaction, member: Member) -> None:
    tx.insert_all(nodes, [member._asdict()])


def everyone(tx: Transaction) -> list[Member]:
    return [Member(*row) for row in tx.sql(f"SELECT {', '.join(Member._fields)} FROM kickoff_nodes").all()]


def beat(tx: Transaction, node: int, turn: int, now: Instant) -> Callable[[], bool]:
    """The heartbeat is deferred. The function gives False if the node has been taken for dead."""
    sent = tx.defer("UPDATE kickoff_nodes SET turn = ?, seen_at = ? WHERE id = ?", turn, now, node)

    def is_alive() -> bool:
        if sent.rows is None:
            tx.send_deferred()
        return sent.rowcount == 1

    return is_alive


def last_turn(tx: Transaction, node: int, *, wait: bool) -> int | None:
    """Lock a node's row. Without `wait`, a node that is inside a transaction looks like one that is gone."""
    lock = tx.dialect.for_update if wait else tx.dialect.skip_locked
    turn: int | None = tx.sql(f"SELECT turn FROM kickoff_nodes WHERE id = ?{lock}", node).scalar()
    return turn


def remove(tx: Transaction, node: int) -> None:
    tx.sql("DELETE FROM kickoff_nodes WHERE id = ?", node)


def align(tx: Transaction, clock: Clock) -> None:
    """Have `clock` follow the server's, where there is a server."""
    if tx.dialect.now:
        before = clock.monotonic()
        clock.align(before, tx.sql(f"SELECT {tx.dialect.now}").scalar())
