"""Pages of chains and of history, newest first. A cursor is the id of the last row shown."""

from typing import Any, NamedTuple

import sqlalchemy as sa

from kickoff.store.chains import COLUMNS, NOBODY, UNDER_WAY, Chain
from kickoff.store.database import Transaction
from kickoff.store.history import Record
from kickoff.store.tables import chains, definitions, history

Query = sa.Select[*tuple[Any, ...]]

# Written out, not bound, so that the planner sees that the partial index on status applies.
_NOT_ACTIVE = sa.text("status <> 'active'")
_IS_SCHEDULE = chains.c.given.is_not(None)
_NOT_COMPLETED = sa.text("outcome <> 'completed'")
_MOST_FOUND = 10**9  # no bound, but it makes every planner find these rows first
_HELD = chains.c.owner > NOBODY
_UNDER_WAY = (chains.c.owner == NOBODY) & (chains.c.lane == UNDER_WAY)


class Entry(NamedTuple):
    id: int
    name: str | None
    record: Record


def chain_page(
    tx: Transaction,
    before: int | None,
    limit: int,
    *,
    schedules_only: bool,
    status: str | None = None,
    group: str | None = None,
    search: str | None = None,
    process: str | None = None,
) -> list[Chain]:
    query = sa.select(*chains.c[tuple(COLUMNS)])
    if schedules_only:
        query = query.where(_IS_SCHEDULE)
    if status == "waiting":
        query = query.where(chains.c.status == "active", ~_HELD, ~_UNDER_WAY)
    elif status == "running":
        query = _among(query, _HELD, _UNDER_WAY).where(chains.c.status == "active")
    elif status == "failing":
        query = _among(query, chains.c.failing_since.is_not(None)).where(chains.c.status != "aborted")
    elif status:
        query = query.where(_NOT_ACTIVE, chains.c.status == status)
    if group:
        query = query.where(chains.c.group_name == group)
    if process:
        query = query.where(chains.c.process == process)
    if search:
        query = query.where(chains.c.name.icontains(search, autoescape=True))
    return [Chain(*row) for row in tx.execute(_page(query, chains, before, limit))]


def history_page(
    tx: Transaction,
    before: int | None,
    limit: int,
    *,
    chain: int | None = None,
    outcome: str | None = None,
    process: str | None = None,
) -> list[Entry]:
    name = sa.select(chains.c.name).where(chains.c.id == history.c.chain).scalar_subquery()
    query = sa.select(history.c.id, name, *history.c[Record._fields])
    if chain is not None:
        query = query.where(history.c.chain == chain)
    if outcome:
        query = query.where(history.c.outcome == outcome)
    if outcome not in (None, "", "completed") and chain is None:
        query = query.where(_NOT_COMPLETED)
    if process:
        versions = sa.select(definitions.c.id).filter_by(kind="process", name=process)
        query = query.where(history.c.definition.in_(versions))
    return [Entry(id, name, Record(*rest)) for id, name, *rest in tx.execute(_page(query, history, before, limit))]


def _among(query: Query, *conditions: sa.ColumnElement[bool]) -> Query:
    """For conditions that few rows meet. Asked directly, a planner walks the whole table in the page's order."""
    few = sa.union_all(*(sa.select(chains.c.id).where(it) for it in conditions)).limit(_MOST_FOUND).subquery()
    return query.where(chains.c.id.in_(sa.select(few.c.id)))


def _page(query: Query, table: sa.Table, before: int | None, limit: int) -> Query:
    return (query if before is None else query.where(table.c.id < before)).order_by(table.c.id.desc()).limit(limit)
