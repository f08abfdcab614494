"""Live instances. A chain's current instance has the row whose id is the chain's, and hands it on to its successor."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import MISSING, dataclass, fields
from operator import itemgetter
from typing import Any

import sqlalchemy as sa

from kickoff.model.clock import Instant
from kickoff.model.views import Origin
from kickoff.store import groups, moves
from kickoff.store.columns import LongText, Name, Serial, Word, sparse_index
from kickoff.store.database import Transaction
from kickoff.store.moves import NO_WORKER, NOBODY, Created, Ended, Move, Status, StoredStatus
from kickoff.store.tables import InstanceId, among, metadata

UNDER_WAY = "underWay"
"""The lane of a schedule's run that waits, for a retry or for a process that it has called."""

instances = sa.Table(
    "kickoff_instances",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("generation", sa.BigInteger, nullable=False, server_default="1"),
    sa.Column("revision", sa.BigInteger, nullable=False, server_default="0"),
    sa.Column("name", Name),
    sa.Column("process", Name),
    sa.Column("definition", sa.BigInteger),
    sa.Column("status", Word, nullable=False, server_default="waiting"),
    sa.Column("reason", sa.Text),
    sa.Column("owner", sa.BigInteger, nullable=False, server_default="0"),
    sa.Column("lane", Word, nullable=False, server_default=""),
    sa.Column("wake_at", sa.BigInteger),
    sa.Column("pinned", sa.Text),
    sa.Column("slot", sa.BigInteger),
    sa.Column("runs", sa.BigInteger, nullable=False, server_default="0"),
    sa.Column("crashes", sa.Integer, nullable=False, server_default="0"),
    sa.Column("claimed_at", sa.BigInteger),
    sa.Column("began_at", sa.BigInteger),
    sa.Column("queued_at", sa.BigInteger),
    sa.Column("has_mail", sa.SmallInteger),
    sa.Column("needs_schedule", sa.SmallInteger),
    sa.Column("run_of", sa.BigInteger),
    sa.Column("parent", sa.BigInteger),
    sa.Column("caller", Name),
    sa.Column("origin", Word),
    sa.Column("state", LongText),
    sa.Index("kickoff_instances_due", "owner", "lane", "wake_at"),
    sparse_index("instances_run_of", "run_of", "queued_at", where="run_of IS NOT NULL"),
    sparse_index("instances_parent", "parent", where="parent IS NOT NULL"),
    sparse_index("instances_status", "status", "id", where="status <> 'waiting'"),
    sparse_index("instances_process", "process", "id", where="process <> 'TimerKickoff'"),
)


@dataclass(slots=True)
class Claim:
    """What a node needs of a row. The fields with defaults seldom differ from them."""

    id: int
    generation: int
    revision: int
    """Moves on whenever anyone but the owner changes the row."""
    definition: int
    name: str | None
    """That of its schedule, whose id is its chain."""
    runs: int
    """How many instances of its chain have run before it."""
    state: str
    crashes: int = 0
    """How often a dying node has cut off its most suspect step."""
    claimed_at: Instant | None = None
    """When a node took up `state`. It outlives a crash, so that the next node can take the same first steps."""
    began_at: Instant | None = None
    queued_at: Instant | None = None
    pinned: str | None = None
    has_mail: int | None = None
    needs_schedule: int | None = None
    """Set if its schedule's row has a say in how it begins or ends. A plain firing never reads that row."""
    run_of: int | None = None
    """For a concurrent or manual run, which has a row of its own: its chain."""
    parent: int | None = None
    """The chain that started it, and whose abort reaches it."""
    caller: str | None = None
    """The step that waits for its chain to end."""
    origin: Origin | None = None

    @property
    def chain(self) -> int:
        return self.run_of or self.id

    @property
    def key(self) -> InstanceId:
        return self.run_of or self.id, self.generation

    @property
    def public_id(self) -> str:
        return f"{self.chain}.{self.generation}"

    @property
    def has_begun(self) -> bool:
        """Whether a node has taken it up. Until then, it may be swapped for another."""
        return self.claimed_at is not None or self.began_at is not None


@dataclass(slots=True)
class Instance(Claim):
    """A whole row."""

    process: str = ""
    status: StoredStatus = "waiting"
    reason: str | None = None
    owner: int = NOBODY
    """The id of the node that has claimed it, which is the fencing token."""
    lane: str = NO_WORKER
    """The kind of activity that it will call on waking, if that is known."""
    wake_at: Instant | None = None
    slot: Instant | None = None
    """The slot that it runs for its schedule. A child's inherited slot is only in its state."""

    @property
    def full_status(self) -> Status:
        return self.status if self.owner == NOBODY else "running"

    @classmethod
    def stored_as(cls, id: int, new: Created) -> "Instance":
        columns: dict[str, Any] = dict(zip(_CREATED, new, strict=False))
        return cls(**{**columns, "id": id, "revision": 0})


COLUMNS = [field.name for field in fields(Instance)]
_CREATED = Created._fields[: Created._fields.index("group")]
_DEFAULTS = [Created._field_defaults.get(name, MISSING) for name in _CREATED]
_FEW = 20
_SELECT = f"SELECT {', '.join(COLUMNS)} FROM kickoff_instances"


def where(tx: Transaction, condition: str, *parameters: Any, lock: bool = False) -> list[Instance]:
    rows = tx.sql(f"{_SELECT} WHERE {condition}{tx.dialect.for_update if lock else ''}", *parameters)
    return [Instance(*row) for row in rows.all()]


def by_row(tx: Transaction, ids: Collection[int], *, lock: bool = False) -> dict[int, Instance]:
    return {row.id: row for row in where(tx, f"id IN {among(ids)} ORDER BY id", lock=lock)} if ids else {}


def current(tx: Transaction, chain: int, *, lock: bool = False) -> Instance | None:
    return next(iter(where(tx, "id = ? AND run_of IS NULL", chain, lock=lock)), None)


def find_all(tx: Transaction, ids: Collection[InstanceId], *, lock: bool = False) -> dict[InstanceId, Instance]:
    """Those that have not ended."""
    found = {row.key: row for row in by_row(tx, {chain for chain, _ in ids}, lock=lock).values()}
    if missing := [id for id in ids if id not in found]:
        chains, generations = (among({*numbers}) for numbers in zip(*missing, strict=True))
        runs = where(tx, f"run_of IN {chains} AND generation IN {generations} ORDER BY id", lock=lock)
        found |= {row.key: row for row in runs}
    return {id: found[id] for id in ids if id in found}


def find(tx: Transaction, id: InstanceId, *, lock: bool = False) -> Instance | None:
    return find_all(tx, [id], lock=lock).get(id)


def children(tx: Transaction, chain: int) -> list[Instance]:
    """Lock what a chain's instances have started."""
    return where(tx, "parent = ? ORDER BY id", chain, lock=True)


def callers_of_children(tx: Transaction, chain: int) -> list[tuple[str, str]]:
    """The id and the `caller` of each child that a step waits for."""
    rows = tx.sql("SELECT id, generation, caller FROM kickoff_instances WHERE parent = ? AND caller IS NOT NULL", chain)
    return [(f"{id}.{generation}", caller) for id, generation, caller in rows]


def called_by(tx: Transaction, chain: int, callers: Collection[str]) -> list[Instance]:
    """Lock the children that these steps wait for."""
    if len(callers) > _FEW:
        return [child for child in children(tx, chain) if child.caller in callers]
    marks = ",".join("?" * len(callers))
    return where(tx, f"parent = ? AND caller IN ({marks}) ORDER BY id", chain, *callers, lock=True) if callers else []


def runs_of(tx: Transaction, chain: int) -> list[Instance]:
    """Lock a chain's concurrent and manual runs."""
    return where(tx, "run_of = ? ORDER BY id", chain, lock=True)


def count_admitted_runs(tx: Transaction, chain: int) -> int:
    admitted = "run_of = ? AND queued_at IS NULL AND status <> 'blocked'"
    return int(tx.sql(f"SELECT count(*) FROM kickoff_instances WHERE {admitted}", chain).scalar())


def count_runs(tx: Transaction, chain: int, first: int, last: int) -> int:
    """Of those whose generation is from `first` to `last`."""
    statement = "SELECT count(*) FROM kickoff_instances WHERE run_of = ? AND generation BETWEEN ? AND ?"
    return int(tx.sql(statement, chain, first, last).scalar())


def queued_runs(tx: Transaction, chain: int, limit: int) -> list[Instance]:
    return where(tx, f"run_of = ? AND queued_at IS NOT NULL ORDER BY queued_at LIMIT {limit}", chain, lock=True)


def definitions_in_use(tx: Transaction) -> list[int]:
    return [*tx.sql("SELECT DISTINCT definition FROM kickoff_instances").scalars()]


def of_definitions(tx: Transaction, ids: Collection[int], after: int, limit: int) -> list[Instance]:
    return where(tx, f"definition IN {among(ids)} AND id > ? ORDER BY id LIMIT {limit}", after)


def create(tx: Transaction, new: Sequence[Created]) -> list[int]:
    """Returns the rows' ids, in order."""
    ids = tx.dialect.insert_returning_ids(tx.connection, instances, *without_defaults(new)) if new else []
    groups.add(tx, [(id, it.group) for id, it in zip(ids, new, strict=True) if it.group and not it.run_of])
    return ids


def create_in_chain(tx: Transaction, chain: int, new: Created) -> Instance:
    """Give a chain that has no current instance one."""
    tx.dialect.insert(tx.connection, instances, *without_defaults([new._replace(id=chain)]))
    return Instance.stored_as(chain, new)


def save_all(tx: Transaction, own_moves: Iterable[tuple[int, Move]]) -> None:
    """A node's moves of the rows that it has claimed and locked, by row id."""
    for kind, rows in _by_kind((type(move), (id, *move)) for id, move in own_moves):
        assert "running" in moves.TRANSITIONS[kind].sources
        _write(tx, kind, ("id", *kind._fields), rows)


def move_all(tx: Transaction, changes: Collection[tuple[Instance, Move]]) -> None:
    """Move locked rows, in the database and in memory, so that their owners notice."""
    for row, move in changes:
        moves.check(row.full_status, move)
        row.revision += 1
        for column, value in move._asdict().items():
            setattr(row, column, value)
    for kind, rows in _by_kind((type(move), (row.id, row.revision, *move)) for row, move in changes):
        _write(tx, kind, ("id", "revision", *kind._fields), rows)


def move(tx: Transaction, row: Instance, move: Move) -> None:
    move_all(tx, [(row, move)])


def delete(tx: Transaction, ids: Collection[int]) -> None:
    if ids:
        tx.defer(f"DELETE FROM kickoff_instances WHERE id IN {among(ids)}")


def _by_kind(rows: Iterable[tuple[Any, tuple[Any, ...]]]) -> Iterable[tuple[Any, list[tuple[Any, ...]]]]:
    by_kind = defaultdict(list)
    for kind, row in rows:
        by_kind[kind].append(row)
    return by_kind.items()


def _write(tx: Transaction, kind: type, columns: Sequence[str], rows: list[tuple[Any, ...]]) -> None:
    if kind is Ended:
        delete(tx, [row[0] for row in rows])
    else:
        tx.dialect.update_by_id(tx.connection, instances, columns, rows)


def without_defaults(new: Sequence[Created]) -> tuple[list[str], list[tuple[Any, ...]]]:
    """Drivers pay for every value, so a column in which all rows have the default is left out."""
    places = [
        place
        for place, (values, default) in enumerate(zip(zip(*new, strict=True), _DEFAULTS, strict=False))
        if values.count(default) < len(values)
    ]
    return [_CREATED[place] for place in places], [*map(itemgetter(*places), new)]
