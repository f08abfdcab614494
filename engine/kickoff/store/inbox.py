"""Events on their way to an instance. Whoever adds or removes one holds the lock on the instance's row."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from kickoff.model.clock import Instant
from kickoff.store.columns import LongText, Serial
from kickoff.store.database import Transaction
from kickoff.store.tables import InstanceId, among, metadata

BATCH = 1000

inbox = sa.Table(
    "kickoff_inbox",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("chain", sa.BigInteger, nullable=False),
    sa.Column("generation", sa.BigInteger, nullable=False),
    sa.Column("sent_at", sa.BigInteger, nullable=False),
    sa.Column("event", LongText, nullable=False),
    sa.Index("kickoff_inbox_instance", "chain", "generation"),
)


class Posted(NamedTuple):
    chain: int
    generation: int
    sent_at: Instant
    event: str


class Mail(NamedTuple):
    id: int
    sent_at: Instant
    event: str


def add(tx: Transaction, events: Sequence[Posted]) -> None:
    if events:
        tx.dialect.insert(tx.connection, inbox, Posted._fields, events)


def read_all(tx: Transaction, ids: Collection[InstanceId]) -> dict[InstanceId, list[Mail]]:
    """Each instance's oldest mail, in order. One that gets `BATCH` may have more."""
    found: dict[InstanceId, list[Mail]] = defaultdict(list)
    if ids:
        chains, generations = (among({*numbers}) for numbers in zip(*ids, strict=True))
        place = "row_number() OVER (PARTITION BY chain, generation ORDER BY id) AS place"
        numbered = f"SELECT id, {place} FROM kickoff_inbox WHERE chain IN {chains} AND generation IN {generations}"
        for chain, generation, *mail in tx.sql(
            f"SELECT chain, generation, m.id, sent_at, event FROM ({numbered}) numbered"
            f" JOIN kickoff_inbox m ON m.id = numbered.id WHERE place <= {BATCH} ORDER BY m.id"
        ).all():
            found[chain, generation].append(Mail(*mail))
    return found


def remove(tx: Transaction, ids: Collection[int]) -> None:
    if ids:
        tx.defer(f"DELETE FROM kickoff_inbox WHERE id IN {among(ids)}")


def take_all(tx: Transaction, id: InstanceId) -> Iterator[Mail]:
    while found := read_all(tx, [id])[id]:
        remove(tx, [mail.id for mail in found])
        yield from found
