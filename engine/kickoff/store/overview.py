"""Questions about all schedules or instances at once. Each is bounded, and answered from an index."""

from collections.abc import Collection

from kickoff.model.clock import Instant
from kickoff.store import groups, instances, schedules
from kickoff.store.database import Transaction
from kickoff.store.instances import UNDER_WAY, Instance
from kickoff.store.moves import NOBODY
from kickoff.store.schedules import Schedule
from kickoff.store.tables import among

_FAILING = "s.failing_since IS NOT NULL AND s.status <> 'aborted'"
_WATCHED = "s.watched IS NOT NULL AND s.watched = 1"
BLOCKED = "status <> 'waiting' AND status = 'blocked'"
_RUNNING = f"owner > {NOBODY}"
_WAITING_MIDWAY = f"owner = {NOBODY} AND lane = '{UNDER_WAY}'"


def counts(tx: Transaction, lanes: tuple[str, ...], overdue_before: Instant, cap: int) -> dict[str, int]:
    own_schedules, own_instances = (
        f"kickoff_schedules s WHERE {_own_schedule(tx)}",
        f"kickoff_instances WHERE {own(tx)}",
    )
    sets = {
        "schedules": f"{own_schedules} AND declared IS NOT NULL",
        "failing": f"{own_schedules} AND {_FAILING}",
        "paused": f"{own_schedules} AND status <> 'active' AND status = 'paused'",
        "running": f"{own_instances} AND {_RUNNING}",
        "overdue": f"{own_instances} AND {_overdue(lanes, overdue_before)}",
        "blocked": f"{own_instances} AND {BLOCKED}",
    }
    capped = [f"(SELECT count(*) FROM (SELECT 1 AS one FROM {it} LIMIT {cap}) capped)" for it in sets.values()]
    return dict(zip(sets, tx.sql(f"SELECT {', '.join(capped)}").one(), strict=True))


def count_by_owner(tx: Transaction) -> dict[int, int]:
    statement = f"SELECT owner, count(*) FROM kickoff_instances WHERE {_RUNNING} AND {own(tx)} GROUP BY owner"
    return {row[0]: row[1] for row in tx.sql(statement)}


def blocked(tx: Transaction, limit: int) -> list[Instance]:
    return instances.where(tx, f"{BLOCKED} AND {own(tx)} LIMIT {limit}")


def overdue(tx: Transaction, lanes: tuple[str, ...], before: Instant, limit: int) -> list[Instance]:
    return instances.where(tx, f"{_overdue(lanes, before)} AND {own(tx)} LIMIT {limit}")


def under_way_outside(tx: Transaction, first: Instant, last: Instant, limit: int) -> list[Instance]:
    """The runs of any schedule that have not ended, and did not begin between these."""
    old = f"slot IS NOT NULL AND coalesce(began_at, claimed_at) NOT BETWEEN ? AND ? AND {own(tx)} LIMIT {limit}"
    found = [instances.where(tx, f"{where} AND {old}", first, last) for where in (_RUNNING, _WAITING_MIDWAY)]
    return [row for rows in found for row in rows][:limit]


def undelivered(tx: Transaction, limit: int) -> list[Instance]:
    """The alerts and triggers' messages that wait for another attempt. They are the runs of no schedule."""
    return instances.where(tx, f"{_WAITING_MIDWAY} AND name IS NULL AND {own(tx)} LIMIT {limit}")


def failing(tx: Transaction, limit: int) -> list[Schedule]:
    return schedules.where(tx, f"{_FAILING} AND {_own_schedule(tx)} ORDER BY s.failing_since DESC LIMIT {limit}")


def watched(tx: Transaction, after_id: int, limit: int) -> list[Schedule]:
    return schedules.where(tx, f"{_WATCHED} AND s.id > ? ORDER BY s.id LIMIT {limit}", after_id)


def past_their_deadline(tx: Transaction, limit: int) -> list[Schedule]:
    return schedules.where(tx, f"{_WATCHED} AND s.alert = 'deadline' AND {_own_schedule(tx)} LIMIT {limit}")


def pinned(tx: Transaction, limit: int) -> list[Instance]:
    is_pinned = f"{_WATCHED} AND s.status = 'active' AND i.pinned IS NOT NULL"
    found = schedules.where(tx, f"{is_pinned} AND {_own_schedule(tx)} LIMIT {limit}")
    return [schedule.current for schedule in found if schedule.current]


def soonest_schedules(tx: Transaction, lanes: tuple[str, ...], limit: int) -> list[Schedule]:
    is_own = own(tx)
    statement = " UNION ALL ".join(
        f"SELECT * FROM (SELECT wake_at, id FROM kickoff_instances WHERE owner = {NOBODY} AND lane = '{lane}'"
        f" AND wake_at IS NOT NULL AND slot IS NOT NULL AND name IS NOT NULL AND run_of IS NULL AND {is_own}"
        f" ORDER BY wake_at LIMIT {limit}) soonest"
        for lane in lanes
    )
    ids = [id for _, id in sorted(map(tuple, tx.sql(statement).all()))[:limit]]
    return schedules.where(tx, f"s.id IN {among(ids)} ORDER BY i.wake_at, s.id") if ids else []


def last_faults(tx: Transaction, ids: Collection[int]) -> dict[int, str]:
    """The reason of each schedule's latest faulted run."""
    faults = "SELECT h.reason FROM kickoff_history h WHERE h.chain = s.id AND outcome = 'faulted'"
    statement = f"SELECT id, ({faults} ORDER BY h.id DESC LIMIT 1) FROM kickoff_schedules s WHERE id IN {among(ids)}"
    return {row[0]: row[1] for row in tx.sql(statement)} if ids else {}


def own(tx: Transaction) -> str:
    """Whether an instance is in the groups of whoever asks."""
    return groups.visible(tx, "id", "run_of")


def _own_schedule(tx: Transaction) -> str:
    return groups.visible(tx, "s.id")


def _overdue(lanes: tuple[str, ...], before: Instant) -> str:
    return f"owner = {NOBODY} AND lane IN ({', '.join(map(repr, lanes))}) AND wake_at < {before:d}"
