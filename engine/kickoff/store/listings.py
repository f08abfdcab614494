"""Pages of chains and of history, newest first. A cursor is the id of the last row shown."""

from typing import Any, NamedTuple

import sqlalchemy as sa

from kickoff.store.chains import COLUMNS, NOBODY, Chain
from kickoff.store.database import Transaction
from kickoff.store.history import Record
from kickoff.store.tables import chains, definitions, history

Query = sa.Select[*tuple[Any, ...]]

# Written out, not bound, so that the planner sees that the partial index on status applies.
_NOT_ACTIVE = sa.text("status <> 'active'")
_IS_SCHEDULE = chains.c.given.is_not(None)
_RUNNING = (chains.c.owner > NOBODY) | (chains.c.began_at.is_not(None) & chains.c.slot.is_not(None))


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
    if status in ("waiting", "running"):
        query = query.where(chains.c.status == "active", _RUNNING if status == "running" else ~_RUNNING)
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
    if process:
        versions = sa.select(definitions.c.id).filter_by(kind="process", name=process)
        query = query.where(history.c.definition.in_(versions))
    return [Entry(id, name, Record(*rest)) for id, name, *rest in tx.execute(_page(query, history, before, limit))]


def _page(query: Query, table: sa.Table, before: int | None, limit: int) -> Query:
    return (query if before is None else query.where(table.c.id < before)).order_by(table.c.id.desc()).limit(limit)
