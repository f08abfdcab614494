"""Answers for callers outside the engine, by the ticket that each holds."""

import orjson
import sqlalchemy as sa

from kickoff.model.clock import Instant
from kickoff.model.values import Fields, dumps
from kickoff.store.columns import LongText
from kickoff.store.database import Transaction
from kickoff.store.tables import metadata

replies = sa.Table(
    "kickoff_replies",
    metadata,
    sa.Column("ticket", sa.String(32), primary_key=True),
    sa.Column("sent_at", sa.BigInteger, nullable=False),
    sa.Column("answer", LongText, nullable=False),
    sa.Index("kickoff_replies_age", "sent_at"),
)


def add(tx: Transaction, ticket: str, answer: Fields, now: Instant) -> None:
    tx.insert_all(replies, [{"ticket": ticket, "sent_at": now, "answer": dumps(answer)}])


def get(tx: Transaction, ticket: str) -> Fields | None:
    stored = tx.sql("SELECT answer FROM kickoff_replies WHERE ticket = ?", ticket).scalar()
    return None if stored is None else orjson.loads(stored)


def prune(tx: Transaction, before: Instant, limit: int) -> int:
    old = tx.sql(f"SELECT ticket FROM kickoff_replies WHERE sent_at < ? LIMIT {limit}", before).scalars()
    if old:
        tx.execute(replies.delete().where(replies.c.ticket.in_(old)))
    return len(old)
