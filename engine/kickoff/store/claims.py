"""How nodes take rows, keep them and lose them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import MISSING, fields
from functools import lru_cache
from typing import NamedTuple

from kickoff.model.clock import Instant
from kickoff.store import instances
from kickoff.store.database import Transaction
from kickoff.store.instances import Claim
from kickoff.store.moves import NOBODY, Claimed
from kickoff.store.pools import turns
from kickoff.store.tables import among

IN_BULK = "inBulk"
"""The lane of instances that were resumed or retried in bulk, which give way to all others."""
SUSPECT = "suspect"
"""The lane of instances that may be what kills nodes. A node starts them one at a time."""
CRASHES_OF_A_SUSPECT = 2
NEEDS_CODE = "needsCode"
"""The lane of instances whose last node could not import what they call."""
JOINS_A_POOL = "joinsAPool"
"""The lane of slots whose call will stand in a pool's line. They need no worker to get there."""

# Drivers pay for every column, so a claim reads the rest of a row only if some of it is out of the ordinary.
_ALWAYS_READ = ", ".join(field.name for field in fields(Claim) if field.default is MISSING)
_IS_ORDINARY = " AND ".join(
    f"{field.name} IS NULL" if field.default is None else f"{field.name} = {field.default!r}"
    for field in fields(Claim)
    if field.default is not MISSING
)
_FREE_IN_LANE = (
    f"FROM kickoff_instances WHERE owner = {NOBODY} AND lane = '{{lane}}' AND {{when}}"
    " AND (pinned IS NULL OR replace(pinned, ?, '') <> pinned) ORDER BY wake_at LIMIT {limit}"
)
_TAKE = "UPDATE kickoff_instances SET owner = ?, claimed_at = coalesce(claimed_at, ?) WHERE id IN"


class Outlook(NamedTuple):
    wakes: dict[str, Instant]
    """The earliest wake time in each lane that has one."""
    newest_definition: int
    next_turn: Instant | None
    """When a pool next needs looking at."""


def pin(labels: Sequence[str]) -> str:
    return "".join(f"\n{label}\n" for label in labels)


def claim(
    tx: Transaction, claimed: Claimed, label: str, lane: str, limit: int, except_names: Collection[str] = ()
) -> list[Claim]:
    """Take up to `limit` due rows. They are returned as they were before."""
    others = f" AND coalesce(name, process) NOT IN ({','.join('?' * len(except_names))})" if except_names else ""
    due = _FREE_IN_LANE.format(lane=lane, when=f"wake_at <= ?{others}", limit=limit)
    rows = tx.sql(
        f"SELECT {_ALWAYS_READ}, {_IS_ORDINARY} {due}{tx.dialect.skip_locked}",
        claimed.claimed_at,
        *except_names,
        pin([label]),
    ).all()
    if not rows:
        return []
    claims: list[Claim] = [Claim(*row[:-1]) for row in rows if row[-1]]
    if len(claims) < len(rows):
        claims += instances.where(tx, f"id IN {among(row[0] for row in rows if not row[-1])} ORDER BY wake_at")
    tx.defer(f"{_TAKE} {among([row[0] for row in rows])}", *claimed)
    return claims


def claim_these(tx: Transaction, claimed: Claimed, ids: Collection[int]) -> tuple[list[Claim], set[int]]:
    """Take those that are free. Returns them as they were before, and the ids of all that are now the node's."""
    mine = f"id IN {among(ids)} AND owner IN ({NOBODY}, ?) AND status = 'waiting'"
    statement = f"SELECT id, owner FROM kickoff_instances WHERE {mine} ORDER BY id{tx.dialect.skip_locked}"
    owners = {id: owner for id, owner in tx.sql(statement, claimed.owner).all()}  # noqa: C416
    rows = instances.by_row(tx, [id for id, owner in owners.items() if owner == NOBODY])
    if rows:
        tx.defer(f"{_TAKE} {among(rows)}", *claimed)
    return [rows[id] for id in ids if id in rows], set(owners)


def look_ahead(
    tx: Transaction, label: str, lanes: tuple[str, ...], pools: Collection[str] | None = None
) -> Callable[[], Outlook | None]:
    """The question is deferred. The function gives its answer, once that has come."""
    statement = f"{_outlook_statement(lanes)}, ({turns.earliest(pools)})"
    asked = tx.defer(statement, *[pin([label])] * len(lanes), *pools or ())

    def outlook() -> Outlook | None:
        if not asked.rows:
            return None
        *wakes, newest, turn = asked.rows[0]
        by_lane = {lane: wake for lane, wake in zip(lanes, wakes, strict=True) if wake is not None}
        return Outlook(by_lane, newest or 0, turn)

    return outlook


@lru_cache
def _outlook_statement(lanes: tuple[str, ...]) -> str:
    first = [_FREE_IN_LANE.format(lane=lane, when="wake_at IS NOT NULL", limit=1) for lane in lanes]
    return f"SELECT {''.join(f'(SELECT wake_at {rest}), ' for rest in first)}(SELECT max(id) FROM kickoff_definitions)"


def revisions(tx: Transaction, ids: Collection[int], *, lock: bool) -> dict[int, tuple[int, int]]:
    """By row: its generation and its revision. A chain that is begun again counts revisions anew."""
    statement = f"SELECT id, generation, revision FROM kickoff_instances WHERE id IN {among(ids)} ORDER BY id"
    return {row[0]: (row[1], row[2]) for row in tx.sql(statement + (tx.dialect.for_update if lock else "")).all()}


def release_all(tx: Transaction, node: int, *, crashed: bool) -> int:
    """Free whatever a node holds. Their wake times are still past, so other nodes take them at once."""
    # MySQL lets an assignment see the ones before it, so `crashes` is changed last.
    return tx.sql(
        f"UPDATE kickoff_instances SET owner = {NOBODY}, revision = revision + 1,"
        f" lane = CASE WHEN crashes + {crashed:d} >= {CRASHES_OF_A_SUSPECT} THEN '{SUSPECT}' ELSE lane END,"
        f" crashes = crashes + {crashed:d} WHERE owner = ?",
        node,
    ).rowcount
