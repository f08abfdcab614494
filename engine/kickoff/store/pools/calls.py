"""The calls that wait in pools, and those that have a place there."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from kickoff.model.clock import Instant
from kickoff.store.columns import Name, Serial, Word
from kickoff.store.database import Transaction
from kickoff.store.pools import turns
from kickoff.store.pools.turns import Turn
from kickoff.store.tables import among, marks_for, metadata

WAITING = 0
POLLING = 2**62
"""As a call's `node`: its work goes on elsewhere, and it keeps its place while no node has it."""
FIRST_CALL = -1
"""As a call's `step`: whichever a new instance makes first."""

calls = sa.Table(
    "kickoff_pool_calls",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("instance", sa.BigInteger, nullable=False),
    sa.Column("generation", sa.BigInteger, nullable=False),
    sa.Column("step", sa.BigInteger, nullable=False),
    sa.Column("attempt", sa.Integer, nullable=False),
    sa.Column("kind", Word, nullable=False),
    sa.Column("pool", Name, nullable=False),
    sa.Column("pool_key", Name, nullable=False),
    sa.Column("precedence", sa.Integer, nullable=False),
    sa.Column("queued_at", sa.BigInteger, nullable=False),
    sa.Column("node", sa.BigInteger, nullable=False),
    sa.Column("crashes", sa.Integer, nullable=False),
    sa.Column("offered_at", sa.BigInteger),
    sa.Index("kickoff_pool_calls_instance", "instance"),
    sa.Index("kickoff_pool_calls_line", "node", "pool", "precedence", "queued_at", "id"),
    sa.Index("kickoff_pool_calls_key_line", "node", "pool", "pool_key", "precedence", "queued_at", "id"),
)


class PoolCall(NamedTuple):
    instance: int
    """The id of its instance's row."""
    generation: int
    step: int
    attempt: int
    kind: str
    pool: str
    pool_key: str
    precedence: int
    """Its priority, negated, so that an ascending index puts the highest first."""
    queued_at: Instant
    node: int = WAITING
    """The one that runs it, which fences its place like a claim."""
    crashes: int = 0
    offered_at: Instant | None = None
    """When a node first left a place free for the one that has its instance."""
    id: int = 0

    def turn(self, now: Instant) -> Turn:
        return Turn.at_once(self.pool, self.pool_key, -self.precedence, now)


class InLine(NamedTuple):
    call: PoolCall
    owner: int | None
    """Of its instance. None if that is gone."""


_COLUMNS = ", ".join(f"c.{column}" for column in PoolCall._fields)
_IN_LINE = (
    f"SELECT {_COLUMNS}, i.owner FROM kickoff_pool_calls c"
    " LEFT JOIN kickoff_instances i ON i.id = c.instance AND i.generation = c.generation"
    f" WHERE c.node = {WAITING} AND c.pool = ? AND (i.id IS NULL OR i.status = 'waiting')"
)


def where(tx: Transaction, condition: str, *parameters: object) -> list[PoolCall]:
    rows = tx.sql(f"SELECT {_COLUMNS} FROM kickoff_pool_calls c WHERE {condition}", *parameters)
    return [PoolCall(*row) for row in rows.all()]


def of_instances(tx: Transaction, ids: Collection[int]) -> list[PoolCall]:
    return where(tx, f"instance IN {among(ids)}") if ids else []


def add(tx: Transaction, new: Sequence[PoolCall]) -> None:
    if new:
        tx.dialect.insert(tx.connection, calls, PoolCall._fields[:-1], [call[:-1] for call in new])


def remove(tx: Transaction, ids: Collection[int]) -> None:
    if ids:
        tx.defer(f"DELETE FROM kickoff_pool_calls WHERE id IN {among(ids)}")


def assign(tx: Transaction, ids: Collection[int], node: int) -> None:
    if ids:
        tx.defer(f"UPDATE kickoff_pool_calls SET node = ?, offered_at = NULL WHERE id IN {among(ids)}", node)


def mark_offered(tx: Transaction, ids: Collection[int], now: Instant) -> None:
    """A call whose own node is just now changing it needs no reminder."""
    statement = f"SELECT id FROM kickoff_pool_calls WHERE id IN {among(ids)}{tx.dialect.skip_locked}"
    if free := tx.sql(statement).scalars():
        tx.defer(f"UPDATE kickoff_pool_calls SET offered_at = ? WHERE id IN {among(free)}", now)


def first_in_line(
    tx: Transaction, pool: str, keys: Collection[str] | None, limit: int, pin: str | None = None
) -> dict[str, list[InLine]]:
    """The first of each key, or without `keys` of the whole pool, under the empty key. `pin` is a node's."""
    pinned = "" if pin is None else " AND (i.pinned IS NULL OR replace(i.pinned, ?, '') <> i.pinned)"
    # Given `pool_key = ?`, PostgreSQL may walk the whole pool's line in search of a key. A range rules that out.
    of_a_key, by_key = ("", "") if keys is None else (" AND c.pool_key BETWEEN ? AND ?", "c.pool_key, ")
    one = f"{_IN_LINE}{pinned}{of_a_key} ORDER BY {by_key}c.precedence, c.queued_at, c.id LIMIT {limit}"
    lines: list[tuple[str | None, ...]] = [(pool, pin)] if keys is None else [(pool, pin, key, key) for key in keys]
    statement = " UNION ALL ".join(f"SELECT * FROM ({one}) line{number}" for number in range(len(lines)))
    found = defaultdict(list)
    for *columns, owner in tx.sql(statement, *(value for line in lines for value in line if value is not None)).all():
        call = PoolCall(*columns)
        found["" if keys is None else call.pool_key].append(InLine(call, owner))
    for line in found.values():
        line.sort(key=lambda it: (it.call.precedence, it.call.queued_at, it.call.id))
    return found


def placed(tx: Transaction, pool: str, keys: Collection[str] | None) -> list[PoolCall]:
    """The calls that have a place."""
    of_keys = "" if keys is None else f" AND pool_key IN {marks_for(keys)}"
    return where(tx, f"node > {WAITING} AND pool = ?{of_keys}", pool, *keys or ())


def release_all(tx: Transaction, node: int, now: Instant, *, crashed: bool) -> None:
    """A node is gone. Its calls wait again where they stood in line."""
    if held := where(tx, "node = ?", node):
        statement = f"UPDATE kickoff_pool_calls SET node = {WAITING}, crashes = crashes + {crashed:d}"
        tx.sql(f"{statement} WHERE id IN {among(call.id for call in held)}")
        turns.add(tx, [call.turn(now) for call in held])


def withdraw(tx: Transaction, instances: Collection[int], now: Instant) -> None:
    """These instances are ended from outside. A call that runs keeps its place until its node says that it is over."""
    idle = [call for call in of_instances(tx, instances) if call.node in (WAITING, POLLING)]
    remove(tx, [call.id for call in idle])
    turns.add(tx, [call.turn(now) for call in idle if call.node == POLLING])


def wake_all(tx: Transaction, pool: str, now: Instant) -> None:
    """Give every key with waiting calls a turn, since the pool's limits have changed."""
    statement = f"SELECT pool_key, min(precedence) FROM kickoff_pool_calls WHERE node = {WAITING} AND pool = ?"
    firsts = tx.sql(f"{statement} GROUP BY pool_key ORDER BY min(queued_at)", pool).all()
    turns.add(tx, [Turn.at_once(pool, key, -precedence, now) for key, precedence in firsts])


def counts(tx: Transaction, pool: str | None = None) -> list[tuple[str, int, int]]:
    """How many run and wait in each pool, or under each key of one. The longest lines come first."""
    name, of_pool = ("pool", "") if pool is None else ("pool_key", " WHERE pool = ?")
    waiting = f"sum(CASE WHEN node = {WAITING} THEN 1 ELSE 0 END)"
    statement = (
        f"SELECT {name}, count(*), {waiting} FROM kickoff_pool_calls{of_pool} GROUP BY {name} ORDER BY 2 DESC, 1"
    )
    rows = tx.sql(statement, *([] if pool is None else [pool])).all()
    return [(name, total - int(waits), int(waits)) for name, total, waits in rows]
