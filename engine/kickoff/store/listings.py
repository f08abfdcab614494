"""Pages of schedules, instances and history, newest first. A cursor is the id of the last row shown."""

from typing import Any, NamedTuple

import sqlalchemy as sa

from kickoff.model.clock import Instant
from kickoff.store import instances, schedules
from kickoff.store.database import Transaction
from kickoff.store.definitions import definitions
from kickoff.store.history import Record, history
from kickoff.store.instances import UNDER_WAY, Instance
from kickoff.store.moves import NOBODY
from kickoff.store.schedules import Schedule

# Written out, not bound, so that the planner sees that a partial index applies.
_NOT_COMPLETED = sa.text("outcome <> 'completed'")
_IS_IDLE = f"owner = {NOBODY} AND lane <> '{UNDER_WAY}'"
_RUNNING = (f"owner > {NOBODY}", f"owner = {NOBODY} AND lane = '{UNDER_WAY}'")


class Entry(NamedTuple):
    id: int
    name: str | None
    record: Record


def _few(table: str, *conditions: str) -> str:
    """The ids of rows that are few. Asked directly, a planner walks the whole table in the page's order."""
    found = " UNION ALL ".join(f"SELECT id FROM kickoff_{table} WHERE {condition}" for condition in conditions)
    return f"(SELECT id FROM ({found} LIMIT {10**9}) few)"  # the limit makes every planner find them first


_BLOCKED = "status <> 'waiting' AND status = 'blocked'"
_SCHEDULES_BY_STATUS = {
    "waiting": f"s.status = 'active' AND (i.id IS NULL OR (i.status <> 'blocked' AND {_IS_IDLE}))",
    "running": f"s.status = 'active' AND s.id IN {_few('instances', *_RUNNING)}",
    "blocked": f"s.id IN {_few('instances', _BLOCKED)}",
    "failing": f"s.status <> 'aborted' AND s.id IN {_few('schedules', 'failing_since IS NOT NULL')}",
    **{status: f"s.status <> 'active' AND s.status = '{status}'" for status in ("paused", "finished", "aborted")},
}
_INSTANCES_BY_STATUS = {
    "waiting": f"status IN ('waiting', 'queued') AND {_IS_IDLE}",
    "running": f"id IN {_few('instances', *_RUNNING)}",
    "blocked": _BLOCKED,
    "paused": "status <> 'waiting' AND status = 'paused'",
}


def schedule_page(
    tx: Transaction,
    before: int | None,
    limit: int,
    *,
    status: str | None = None,
    group: str | None = None,
    search: str | None = None,
    process: str | None = None,
    with_fields_only: bool = True,
) -> list[Schedule]:
    pattern = search and f"%{search.replace('!', '!!').replace('%', '!%').replace('_', '!_')}%"
    condition, parameters = _all_of(
        ["s.declared IS NOT NULL" if with_fields_only else None, status and _SCHEDULES_BY_STATUS[status]],
        {
            "s.id < ?": before,
            "s.group_name = ?": group,
            "s.process = ?": process,
            "lower(s.name) LIKE lower(?) ESCAPE '!'": pattern,
        },
    )
    return schedules.where(tx, f"{condition} ORDER BY s.id DESC LIMIT {limit}", *parameters)


def instance_page(
    tx: Transaction, before: int | None, limit: int, *, status: str | None = None, process: str | None = None
) -> list[Instance]:
    condition, parameters = _all_of(
        [status and _INSTANCES_BY_STATUS[status]], {"id < ?": before, "process = ?": process}
    )
    return instances.where(tx, f"{condition} ORDER BY id DESC LIMIT {limit}", *parameters)


def run_page(tx: Transaction, chain: int, after: int, limit: int) -> list[Instance]:
    """A schedule's concurrent and manual runs, oldest first."""
    return instances.where(tx, f"run_of = ? AND id > ? ORDER BY id LIMIT {limit}", chain, after)


def runs_between(tx: Transaction, chain: int, first: Instant, last: Instant, limit: int) -> list[Instance]:
    return instances.where(tx, f"run_of = ? AND slot BETWEEN ? AND ? ORDER BY id LIMIT {limit}", chain, first, last)


def history_page(
    tx: Transaction,
    before: int | None,
    limit: int,
    *,
    chain: int | None = None,
    outcome: str | None = None,
    process: str | None = None,
) -> list[Entry]:
    names = schedules.schedules
    name = sa.select(names.c.name).where(names.c.id == history.c.chain).scalar_subquery()
    query = sa.select(history.c.id, name, *history.c[Record._fields]).order_by(history.c.id.desc()).limit(limit)
    if before is not None:
        query = query.where(history.c.id < before)
    if chain is not None:
        query = query.where(history.c.chain == chain)
    if outcome:
        query = query.where(history.c.outcome == outcome)
    if outcome not in (None, "", "completed") and chain is None:
        query = query.where(_NOT_COMPLETED)
    if process:
        versions = (
            sa.select(definitions.c.id)
            .filter_by(name=process)
            .where(definitions.c.kind.in_(("process", "job", "workflow")))
        )
        query = query.where(history.c.definition.in_(versions))
    return [Entry(id, name, Record(*rest)) for id, name, *rest in tx.execute(query)]


def _all_of(plain: list[str | None], with_parameter: dict[str, Any]) -> tuple[str, list[Any]]:
    """One condition of all those that are not empty, and its parameters."""
    wanted = {condition: value for condition, value in with_parameter.items() if value not in (None, "")}
    return " AND ".join([*filter(None, plain), *wanted]) or "1 = 1", [*wanted.values()]
