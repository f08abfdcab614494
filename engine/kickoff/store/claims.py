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
from kickoff.store.tables import among

IN_BULK = "inBulk"
"""The lane of instances that were resumed or retried in bulk, which give way to all others."""
SUSPECT = "suspect"
"""The lane of instances that may be what kills nodes. A node starts them one at a time."""
CRASHES_OF_A_SUSPECT = 2
NEEDS_CODE = "needsCode"
"""The lane of instances whose last node could not import what they call."""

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


class Outlook(NamedTuple):
    wakes: dict[str, Instant]
    """The earliest wake time in each lane that has one."""
    newest_definition: int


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
    taken = among([row[0] for row in rows])
    tx.defer(
        f"UPDATE kickoff_instances SET owner = ?, claimed_at = coalesce(claimed_at, ?) WHERE id IN {taken}", *claimed
    )
    return claims


def look_ahead(tx: Transaction, label: str, lanes: tuple[str, ...]) -> Callable[[], Outlook | None]:
    """The question is deferred. The function gives its answer, once that has come."""
    asked = tx.defer(_outlook_statement(lanes), *[pin([label])] * len(lanes))

    def outlook() -> Outlook | None:
        if not asked.rows:
            return None
        *wakes, newest = asked.rows[0]
        return Outlook({lane: wake for lane, wake in zip(lanes, wakes, strict=True) if wake is not None}, newest or 0)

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
