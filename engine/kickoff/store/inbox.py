"""Events on their way to an instance. Whoever adds or removes one holds the lock on the instance's row."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from kickoff.model.clock import Instant
from kickoff.store.chains import Claim, among
from kickoff.store.database import Transaction
from kickoff.store.tables import inbox

BATCH = 1000


class Letter(NamedTuple):
    id: int
    sent_at: Instant
    event: str


def add(tx: Transaction, row: Claim, events: Iterable[str], now: Instant) -> None:
    address = {"chain": row.chain, "generation": row.generation, "sent_at": now}
    tx.insert_all(inbox, [{**address, "event": event} for event in events])


def read(tx: Transaction, row: Claim, limit: int = BATCH) -> list[Letter]:
    statement = (
        f"SELECT id, sent_at, event FROM kickoff_inbox WHERE chain = ? AND generation = ? ORDER BY id LIMIT {limit}"
    )
    return [Letter(*letter) for letter in tx.sql(statement, row.chain, row.generation).all()]


def remove(tx: Transaction, ids: Collection[int]) -> None:
    tx.sql(f"DELETE FROM kickoff_inbox WHERE id IN {among(ids)}")


def take_all(tx: Transaction, row: Claim) -> Iterator[Letter]:
    while letters := read(tx, row):
        remove(tx, [letter.id for letter in letters])
        yield from letters
