"""Brings a database's tables up to date."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources
from typing import Any

import sqlalchemy as sa

from kickoff.model.errors import NotFound, StoreError
from kickoff.store.columns import PREFIX
from kickoff.store.database import Database, Transaction

VERSION_TABLE = f"{PREFIX}schema"

_migrating = threading.Lock()


def include_name(name: str | None, type_: str, parent_names: Any) -> bool:
    """For Alembic's `context.configure`: hides Kickoff's tables from a host application's autogenerate."""
    return not (type_ == "table" and name is not None and name.startswith(PREFIX))


def newest_revision() -> str:
    # Revisions are numbered like their files, so an up-to-date database is opened without importing Alembic.
    files = resources.files("kickoff.migrations.versions").iterdir()
    return max(file.name[:4] for file in files if file.name[:4].isdigit())


def upgrade(database: Database, *, create: bool = True) -> None:
    with database.reading() as tx:
        found = _revision(tx)
    if found is None and not create:
        raise NotFound(
            f"{database.address} holds no Kickoff tables; `kickoff serve` or `kickoff schedule` creates them"
        )
    if not _is_newest(database, found):
        from alembic import command
        from alembic.config import Config

        with _alembic_to_ourselves(), database.reading() as tx, database.dialect.migrating(tx.connection):
            if not _is_newest(database, _revision(tx)):
                config = Config(attributes={"connection": tx.connection, "version_table": VERSION_TABLE})
                config.set_main_option("script_location", "kickoff.migrations:")
                command.upgrade(config, "head")


@contextmanager
def _alembic_to_ourselves() -> Iterator[None]:
    """Alembic keeps the migration under way in its modules' globals, and a host may open an Engine inside its own."""
    from alembic import context, op

    with _migrating:
        saved = [(vars(module), dict(vars(module))) for module in (context, op)]
        try:
            yield
        finally:
            for variables, as_they_were in saved:
                variables.update(as_they_were)


def _revision(tx: Transaction) -> str | None:
    if not sa.inspect(tx.connection).has_table(VERSION_TABLE):
        return None
    revision: str | None = tx.sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()
    return revision


def _is_newest(database: Database, found: str | None) -> bool:
    newest = newest_revision()
    if found is not None and found > newest:
        raise StoreError(
            f"{database.address} was written by a newer Kickoff (schema {found}; this one knows {newest}), "
            "and has been left as it is; upgrade Kickoff"
        )
    return found == newest
