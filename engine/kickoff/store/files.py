"""The definition files that nodes could not load."""

from collections.abc import Iterable
from hashlib import sha256

import sqlalchemy as sa

from kickoff.model.clock import Instant
from kickoff.model.deployment import Problem
from kickoff.store.columns import Serial
from kickoff.store.database import Transaction
from kickoff.store.tables import metadata

file_problems = sa.Table(
    "kickoff_file_problems",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("folder", sa.String(64), nullable=False),  # a digest, since a path may be too long to compare
    sa.Column("file", sa.Text, nullable=False),
    sa.Column("line", sa.Integer),
    sa.Column("message", sa.Text, nullable=False),
    sa.Column("seen_at", sa.BigInteger, nullable=False),
)


def replace_problems(tx: Transaction, folder: str, problems: Iterable[Problem], now: Instant, stale: Instant) -> None:
    key = sha256(folder.encode()).hexdigest()
    tx.execute(file_problems.delete().where((file_problems.c.folder == key) | (file_problems.c.seen_at < stale)))
    tx.insert_all(file_problems, [{"folder": key, **problem.model_dump(), "seen_at": now} for problem in problems])


def problems(tx: Transaction, since: Instant, limit: int) -> list[Problem]:
    query = sa.select(*file_problems.c["file", "line", "message"]).where(file_problems.c.seen_at >= since)
    return [Problem(**row._asdict()) for row in tx.execute(query.order_by(file_problems.c.id).limit(limit))]
