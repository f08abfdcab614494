"""Messages that no instance waits for yet.

Whoever keeps a message for a process, and whoever begins to wait for one, first locks that process's mailbox. So one
of the two always sees the other.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import orjson
import sqlalchemy as sa

from kickoff.model.clock import Instant
from kickoff.model.values import Fields, dumps
from kickoff.store.columns import LongText, Name, Serial
from kickoff.store.database import Transaction
from kickoff.store.tables import metadata
from kickoff.store.waiters import in_chunks

mailboxes = sa.Table(
    "kickoff_mailboxes",
    metadata,
    sa.Column("process", Name, primary_key=True),
    sa.Column("kept", sa.Integer, nullable=False),
)

messages = sa.Table(
    "kickoff_messages",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("process", Name, nullable=False),
    sa.Column("expires_at", sa.BigInteger, nullable=False),
    sa.Column("envelope", LongText, nullable=False),
    sa.Index("kickoff_messages_expiry", "expires_at"),
)

message_keys = sa.Table(
    "kickoff_message_keys",
    metadata,
    sa.Column("digest", sa.String(32), primary_key=True),
    sa.Column("sent_at", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("message", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Index("kickoff_message_keys_message", "message"),
)


class Kept(NamedTuple):
    id: int
    process: str


def lock(tx: Transaction, process: str) -> int:
    """Returns how many messages are kept for the process."""
    return lock_all(tx, [process])[process]


def lock_all(tx: Transaction, processes: Collection[str]) -> dict[str, int]:
    """A transaction that needs several takes them here, before any other lock but its node's."""
    if not processes:
        return {}
    names = sorted(processes)
    statement = f"SELECT process, kept FROM kickoff_mailboxes WHERE process IN ({','.join('?' * len(names))})"
    kept = {row[0]: row[1] for row in tx.sql(f"{statement} ORDER BY process{tx.dialect.for_update}", *names)}
    tx.insert_all(mailboxes, [{"process": name, "kept": 0} for name in names if name not in kept])
    return dict.fromkeys(names, 0) | kept


def keep(tx: Transaction, envelope: Fields, keys: Collection[str]) -> None:
    row = {"process": envelope["process"], "expires_at": envelope["expiresAt"], "envelope": dumps(envelope)}
    id = tx.execute(messages.insert(), row).inserted_primary_key[0]  # type: ignore[index]
    add_keys(tx, id, envelope, keys)
    _count(tx, envelope["process"], 1)


def add_keys(tx: Transaction, id: int, envelope: Fields, keys: Collection[str]) -> None:
    tx.insert_all(message_keys, [{"digest": key, "sent_at": envelope["sentAt"], "message": id} for key in keys])


def all_of(tx: Transaction, process: str) -> Iterator[tuple[int, Fields]]:
    """The ids and envelopes of those that are kept for a process."""
    for id in tx.sql("SELECT id FROM kickoff_messages WHERE process = ?", process).scalars():
        yield id, orjson.loads(tx.sql("SELECT envelope FROM kickoff_messages WHERE id = ?", id).scalar())


def keys_with_messages(tx: Transaction, keys: Collection[str]) -> list[str]:
    statement = "SELECT DISTINCT digest FROM kickoff_message_keys WHERE"
    return [key for among, chunk in in_chunks(keys) for key in tx.sql(f"{statement} {among}", *chunk).scalars()]


def take_oldest(tx: Transaction, key: str) -> Fields | None:
    statement = "SELECT message FROM kickoff_message_keys WHERE digest = ? ORDER BY sent_at, message LIMIT 1"
    id = tx.sql(statement, key).scalar()
    return None if id is None else take(tx, id)


def ids_after(tx: Transaction, after: int, limit: int, processes: Collection[str] | None) -> list[int]:
    query = sa.select(messages.c.id).where(messages.c.id > after).order_by(messages.c.id).limit(limit)
    return [*tx.execute(query if processes is None else query.where(messages.c.process.in_(processes))).scalars()]


def read(tx: Transaction, id: int) -> Fields | None:
    """A message's envelope."""
    stored = tx.sql("SELECT envelope FROM kickoff_messages WHERE id = ?", id).scalar()
    return None if stored is None else Fields(orjson.loads(stored))


def take(tx: Transaction, id: int) -> Fields | None:
    """Remove a message, and return its envelope."""
    if (envelope := read(tx, id)) is None:
        return None
    tx.sql("DELETE FROM kickoff_messages WHERE id = ?", id)
    tx.sql("DELETE FROM kickoff_message_keys WHERE message = ?", id)
    _count(tx, envelope["process"], -1)
    return envelope


def expired(tx: Transaction, now: Instant, limit: int) -> list[Kept]:
    statement = f"SELECT id, process FROM kickoff_messages WHERE expires_at <= ? ORDER BY expires_at LIMIT {limit}"
    return [Kept(*row) for row in tx.sql(statement, now).all()]


def _count(tx: Transaction, process: str, change: int) -> None:
    tx.sql("UPDATE kickoff_mailboxes SET kept = kept + ? WHERE process = ?", change, process)
