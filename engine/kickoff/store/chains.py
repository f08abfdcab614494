"""Live instances and the heads of named chains."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields
from typing import Any, Literal

from kickoff.model.clock import Instant
from kickoff.model.values import Fields
from kickoff.model.views import Origin
from kickoff.store.database import Transaction
from kickoff.store.tables import chains

Status = Literal["active", "paused", "blocked", "finished", "aborted"]

NOBODY = 0
UNDER_WAY = "underWay"
"""The lane of a schedule's run that waits, for a retry or for a process that it has called."""


@dataclass(slots=True)
class Claim:
    """What a node needs of a row. The fields with defaults seldom differ from them."""

    id: int
    generation: int
    revision: int
    """Moves on whenever anyone but the owner changes the row."""
    definition: int
    name: str | None
    runs: int
    state: str | None
    status: Status = "active"
    crashes: int = 0
    last_generation: int | None = None
    """The highest generation given out, if runs by hand have taken some since this instance began."""
    claimed_at: Instant | None = None
    """When a node took up `state`. It outlives a crash, so that the next node can take the same first steps."""
    began_at: Instant | None = None
    queued_at: Instant | None = None
    """Since when it has waited for other runs of its schedule."""
    edited_at: Instant | None = None
    """Set if the schedule was edited during this instance's run: after when its present slots apply."""
    failing_since: Instant | None = None
    has_mail: int | None = None
    has_runs: int | None = None
    head: int | None = None
    """For a concurrent or hand-started run: the chain that it belongs to."""
    parent: int | None = None
    """The chain whose abort reaches this row."""
    caller: str | None = None
    """The step that waits for this instance's end."""
    origin: Origin | None = None

    @property
    def chain(self) -> int:
        return self.head or self.id


@dataclass(slots=True)
class Chain(Claim):
    """A whole row."""

    process: str = ""
    reason: str | None = None
    owner: int = NOBODY
    """The id of the node that holds it, which is the fencing token."""
    lane: str = ""
    """The worker pool that it will need on waking, if that is known."""
    wake_at: Instant | None = None
    pinned: str | None = None
    slot: Instant | None = None
    created_at: Instant = 0
    succeeded_at: Instant | None = None
    failed_at: Instant | None = None
    watched: int | None = None
    """Set if the schedule has a deadline or is pinned, so that it is looked at even while nothing happens to it."""
    concurrency: int | None = None
    group_name: str | None = None
    source: str | None = None
    given: str | None = None
    """For a schedule's head: its fields as they were given, as JSON."""
    settled: str | None = None

    @property
    def is_live(self) -> bool:
        return self.status not in ("finished", "aborted")

    @property
    def is_running(self) -> bool:
        return self.owner != NOBODY or self.lane == UNDER_WAY

    @property
    def has_begun(self) -> bool:
        """Whether a node has taken up its instance. Until then, the instance may be swapped for another."""
        return self.claimed_at is not None or self.began_at is not None


COLUMNS = [field.name for field in fields(Chain)]
_SELECT = f"SELECT {', '.join(COLUMNS)} FROM kickoff_chains"
_CHUNK = 500
_UNSET: Fields = {"generation": 1, "revision": 0, "name": None, "runs": 0, "state": None}


def among(ids: Iterable[int]) -> str:
    return f"({','.join(map(str, map(int, ids)))})"


def where(tx: Transaction, condition: str, *parameters: Any, lock: bool = False) -> list[Chain]:
    rows = tx.sql(f"{_SELECT} WHERE {condition}{tx.dialect.for_update if lock else ''}", *parameters)
    return [Chain(*row) for row in rows.all()]


def get(tx: Transaction, id: int, *, lock: bool = False) -> Chain | None:
    return next(iter(where(tx, "id = ?", id, lock=lock)), None)


def named(tx: Transaction, names: Collection[str], *, lock: bool = False) -> dict[str, Chain]:
    found, names = {}, sorted(names)
    for start in range(0, len(names), _CHUNK):
        chunk = names[start : start + _CHUNK]
        for row in where(tx, f"name IN ({','.join('?' * len(chunk))})", *chunk, lock=lock):
            found[str(row.name)] = row
    return found


def names_of(tx: Transaction, ids: Collection[int]) -> dict[int, str | None]:
    rows = tx.sql(f"SELECT id, name FROM kickoff_chains WHERE id IN {among(ids)}").all() if ids else []
    return {row[0]: row[1] for row in rows}


def of_instance(tx: Transaction, chain: int, generation: int, *, lock: bool = False) -> Chain | None:
    """The row of an instance that has not ended."""
    head = get(tx, chain, lock=lock)
    if head and head.head is None and head.generation == generation and head.state is not None:
        return head
    runs = where(tx, "parent = ? AND head = ? AND generation = ?", chain, chain, generation, lock=lock)
    return next(iter(runs), None)


def children(tx: Transaction, chain: int) -> list[Chain]:
    """Lock the runs of a chain, and the processes that its instances have called."""
    return where(tx, "parent = ? ORDER BY id", chain, lock=True)


def child_of(tx: Transaction, chain: int, caller: str) -> Chain | None:
    return next(iter(where(tx, "parent = ? AND caller = ?", chain, caller, lock=True)), None)


def count_admitted_runs(tx: Transaction, head: int) -> int:
    admitted = "parent = ? AND queued_at IS NULL AND head = ? AND status <> 'blocked'"
    return int(tx.sql(f"SELECT count(*) FROM kickoff_chains WHERE {admitted}", head, head).scalar_one())


def queued_runs(tx: Transaction, head: int, limit: int) -> list[Chain]:
    return where(tx, f"parent = ? AND queued_at IS NOT NULL ORDER BY queued_at LIMIT {limit}", head, lock=True)


def insert(tx: Transaction, row: Fields) -> Chain | None:
    """None if the row's name is taken."""
    id = tx.dialect.insert_unless_taken(tx.connection, chains, row)
    return None if id is None else Chain(**{"id": id, **_UNSET, **row})


def insert_all(tx: Transaction, rows: Iterable[Fields]) -> None:
    tx.insert_all(chains, rows)


def change(tx: Transaction, row: Chain, changes: Fields) -> None:
    """Change a locked row from outside, in the database and in `row`, and let its owner know."""
    changes = {**changes, "revision": row.revision + 1}
    tx.update_all(chains, [{"id": row.id, **changes}])
    for column, value in changes.items():
        setattr(row, column, value)


def save_all(tx: Transaction, rows: Iterable[Fields]) -> None:
    """The owner's own writes to its locked rows."""
    tx.update_all(chains, rows)


def delete(tx: Transaction, ids: Collection[int]) -> None:
    if ids:
        tx.sql(f"DELETE FROM kickoff_chains WHERE id IN {among(ids)}")
