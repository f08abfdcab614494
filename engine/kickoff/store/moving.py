"""Copying a whole database to another server."""

from collections.abc import Callable, Generator
from contextlib import closing

import sqlalchemy as sa

from kickoff.model.errors import Conflict
from kickoff.model.values import Fields
from kickoff.store import schema, settings
from kickoff.store.columns import PREFIX
from kickoff.store.database import Database, Transaction

BATCH = 200


def copy(source: Database, target: Database, before_commit: Callable[[], None]) -> dict[str, int]:
    """Copy every row as of one moment, in one transaction. Returns the number of rows by table."""
    with target.reading() as tx:
        _require_empty(tx, target, _our_tables(tx))
    schema.upgrade(target)
    with target.reading() as tx:
        copied = _our_tables(tx)
    _copy_last_ids(source, target, [table.name for table in copied if table.autoincrement_column is not None])
    counts = dict.fromkeys((table.name for table in copied), 0)
    with target.writing() as new:
        # This also makes a second copy to the same place wait here, and then find it filled.
        new.execute(settings.settings.delete())
        _require_empty(new, target, copied)
        with closing(_batches(source, copied)) as batches:
            for table, rows in batches:
                new.execute(table.insert(), rows)
                counts[table.name] += len(rows)
        before_commit()
    return counts


def _copy_last_ids(source: Database, target: Database, names: list[str]) -> None:
    with source.reading() as tx:
        last_ids = {name: id for name in names if (id := source.dialect.last_id(tx.connection, name))}
    with target.writing() as tx:
        for name, id in last_ids.items():
            target.dialect.set_last_id(tx.connection, name, id)


def _batches(source: Database, copied: list[sa.Table]) -> Generator[tuple[sa.Table, list[Fields]], None, None]:
    with source.reading() as tx:
        for statement in source.dialect.snapshot:
            tx.sql(statement)
        for table in copied:
            with tx.execute(sa.select(table).execution_options(yield_per=BATCH)) as result:
                for rows in result.mappings().partitions(BATCH):
                    yield table, [*map(dict, rows)]


def _our_tables(tx: Transaction) -> list[sa.Table]:
    found = sa.MetaData()
    found.reflect(tx.connection, only=lambda name, _: name.startswith(PREFIX) and name != schema.VERSION_TABLE)
    return found.sorted_tables


def _require_empty(tx: Transaction, database: Database, found: list[sa.Table]) -> None:
    for table in found:
        if table.name != settings.settings.name and tx.execute(sa.select(1).select_from(table).limit(1)).first():
            raise Conflict(f"{database.address} is not empty: {table.name} has rows; name a new database")
