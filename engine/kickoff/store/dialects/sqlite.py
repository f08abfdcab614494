"""SQLite: one writer at a time, so a writing transaction needs no row locks."""

import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from kickoff.model.errors import InvalidInput, NotFound
from kickoff.model.values import Fields
from kickoff.store.dialects.base import FILE_PATIENCE_SECONDS, Dialect, Rows, driver_of, run_on_driver
from kickoff.store.drivers.base import Deferred
from kickoff.store.drivers.sqlite import Connection

_WAL_BYTES = 4 * 2**20


class SQLite(Dialect):
    is_a_file = True
    placeholder = "?"
    for_update = skip_locked = ""
    # A transaction that began as a reader cannot wait for the write lock.
    begin = "BEGIN IMMEDIATE"
    snapshot = ("BEGIN",)
    just_inserted = "SELECT last_insert_rowid() AS id WHERE changes() = 1"

    def connect(self, url: sa.URL, create: bool) -> sa.Engine:
        if url.host:
            raise InvalidInput("needs three slashes before a relative path, and four before an absolute one", "db")
        if url.database in (None, "", ":memory:"):
            raise InvalidInput("a database in memory would lose every schedule; name a file", "db")
        path = Path(str(url.database)).expanduser().absolute()
        if not create and not path.exists():
            raise NotFound(f"there is no database at {path}; `kickoff serve` or `kickoff schedule` creates it")
        if not path.parent.is_dir():
            raise InvalidInput(f"the folder {path.parent} does not exist", "db")
        if not path.exists() and os.access(path.parent, os.W_OK):
            path.touch(0o600)  # it will hold the key that signs logins
        self._file = path.resolve()
        self._wal = Path(f"{self._file}-wal")
        engine = sa.create_engine(
            url.set(drivername="sqlite", database=str(path)),
            connect_args={"isolation_level": None, "timeout": FILE_PATIENCE_SECONDS, "factory": Connection},
            max_overflow=-1,
        )
        sa.event.listen(engine, "connect", _configure)
        return engine

    @contextmanager
    def migrating(self, connection: sa.Connection) -> Iterator[None]:
        connection.exec_driver_sql(self.begin)
        yield
        connection.commit()

    def defer(self, connection: sa.Connection, statement: str, parameters: Sequence[Any] | None = None) -> Deferred:
        result = run_on_driver(connection, statement, parameters)  # there is no round trip to save
        return Deferred(statement, parameters, result.rows, result.rowcount)

    def send_deferred(self, connection: sa.Connection) -> None:
        pass

    def without_deadline(self, connection: sa.Connection) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()

    def after_write(self, connection: sa.Connection) -> None:
        """Checkpoint a long write-ahead log, while no one can write.

        SQLite's own checkpoints run beside other processes' commits. Up to 3.51.2, a commit that starts the log anew
        just as a checkpoint begins can make later ones skip pages, which corrupts the file.
        """
        with suppress(OSError, sqlite3.Error):  # the next write tries again
            if self._wal.stat().st_size > _WAL_BYTES:
                (writer := driver_of(connection)).execute(self.begin)
                try:
                    with closing(sqlite3.connect(self._file)) as other:
                        other.execute("PRAGMA wal_checkpoint(PASSIVE)")
                finally:
                    writer.rollback()

    def lost_a_race(self, error: BaseException) -> bool:
        return False

    def update_by_id(self, connection: sa.Connection, table: sa.Table, columns: Sequence[str], rows: Rows) -> None:
        run_on_driver(connection, self.update_statement(table, columns), [(*r[1:], r[0]) for r in rows])

    def insert(self, connection: sa.Connection, table: sa.Table, columns: Sequence[str], rows: Rows) -> None:
        run_on_driver(connection, self.insert_statement(table, columns), [*rows])

    def insert_returning_ids(
        self, connection: sa.Connection, table: sa.Table, columns: Sequence[str], rows: Rows
    ) -> list[int]:
        self.insert(connection, table, columns, rows)
        last = run_on_driver(connection, "SELECT last_insert_rowid()").scalar()
        return list(range(last - len(rows) + 1, last + 1))  # there is no other writer

    def insert_unless_taken(self, connection: sa.Connection, table: sa.Table, row: Fields) -> int | None:
        statement = f"{self.insert_statement(table, row)} ON CONFLICT DO NOTHING"
        result = connection.exec_driver_sql(statement, (*row.values(),))
        return result.lastrowid if result.rowcount else None

    def last_id(self, connection: sa.Connection, table: str) -> int:
        return connection.exec_driver_sql("SELECT seq FROM sqlite_sequence WHERE name = ?", (table,)).scalar() or 0

    def set_last_id(self, connection: sa.Connection, table: str, id: int) -> None:
        connection.exec_driver_sql("DELETE FROM sqlite_sequence WHERE name = ?", (table,))
        connection.exec_driver_sql("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, id))


def stop_syncing(engine: sa.Engine) -> None:
    """For a file that will be thrown away, whose commits need not wait for the disk."""
    sa.event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous = OFF"))
    engine.dispose()


def _decode(text: bytes) -> str:
    """By default one damaged value fails every query that meets it, and so every claim."""
    try:
        return text.decode()
    except UnicodeDecodeError:
        return "@damaged: " + text.decode(errors="backslashreplace")  # no JSON, YAML or XML begins with @


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.text_factory = _decode
    # The log's file is cut back when the log starts anew, so its size tells `after_write` when to checkpoint.
    connection.executescript(f"PRAGMA wal_autocheckpoint = 0; PRAGMA journal_size_limit = {_WAL_BYTES}")
    deadline = time.monotonic() + FILE_PATIENCE_SECONDS
    while True:
        try:
            connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
            return
        except sqlite3.OperationalError as error:
            # Switching a new file to WAL ignores the busy timeout when two processes try it at once.
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
