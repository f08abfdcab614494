"""Questions about all chains at once. Each is bounded, and answered from an index."""

from collections.abc import Collection
from functools import lru_cache

from kickoff.model.clock import Instant
from kickoff.store import chains
from kickoff.store.chains import NOBODY, Chain, among
from kickoff.store.database import Transaction

FAILING = "failing_since IS NOT NULL AND status <> 'aborted'"
BLOCKED = "status <> 'active' AND status = 'blocked'"
PAUSED = "status <> 'active' AND status = 'paused'"
RUNNING = f"owner > {NOBODY}"
SCHEDULES = "given IS NOT NULL"


def overdue(lanes: tuple[str, ...], before: Instant) -> str:
    return f"owner = {NOBODY} AND lane IN ({', '.join(map(repr, lanes))}) AND wake_at < {before:d}"


def first(tx: Transaction, condition: str, limit: int) -> list[Chain]:
    return chains.where(tx, f"{condition} LIMIT {limit}")


def count(tx: Transaction, conditions: dict[str, str], cap: int) -> dict[str, int]:
    counts = [
        f"(SELECT count(*) FROM (SELECT 1 AS one FROM kickoff_chains WHERE {condition} LIMIT {cap}) capped)"
        for condition in conditions.values()
    ]
    return dict(zip(conditions, tx.sql(f"SELECT {', '.join(counts)}").one(), strict=True))


def count_by_owner(tx: Transaction) -> dict[int, int]:
    return {
        row[0]: row[1] for row in tx.sql(f"SELECT owner, count(*) FROM kickoff_chains WHERE {RUNNING} GROUP BY owner")
    }


def soonest_schedules(tx: Transaction, lanes: tuple[str, ...], limit: int) -> list[Chain]:
    ids = [id for _, id in sorted(map(tuple, tx.sql(_soonest_statement(lanes, limit)).all()))[:limit]]
    return chains.where(tx, f"id IN {among(ids)} ORDER BY wake_at, id") if ids else []


@lru_cache
def _soonest_statement(lanes: tuple[str, ...], limit: int) -> str:
    return " UNION ALL ".join(
        f"SELECT * FROM (SELECT wake_at, id FROM kickoff_chains WHERE owner = {NOBODY} AND lane = '{lane}'"
        f" AND wake_at IS NOT NULL AND {SCHEDULES} ORDER BY wake_at LIMIT {limit}) soonest"
        for lane in lanes
    )


def watched(tx: Transaction, after_id: int, limit: int) -> list[Chain]:
    return chains.where(tx, f"watched IS NOT NULL AND watched = 1 AND id > ? ORDER BY id LIMIT {limit}", after_id)


def pinned(tx: Transaction, limit: int) -> list[Chain]:
    return first(tx, "watched IS NOT NULL AND watched = 1 AND pinned IS NOT NULL AND status = 'active'", limit)


def last_faults(tx: Transaction, ids: Collection[int]) -> dict[int, str]:
    """The reason of each chain's latest faulted run."""
    if not ids:
        return {}
    faults = "SELECT reason FROM kickoff_history h WHERE h.chain = c.id AND outcome = 'faulted'"
    latest = f"{faults} ORDER BY h.id DESC LIMIT 1"
    return {row[0]: row[1] for row in tx.sql(f"SELECT id, ({latest}) FROM kickoff_chains c WHERE id IN {among(ids)}")}
