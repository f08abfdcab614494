"""MySQL and MariaDB, through PyMySQL. A batch travels as one statement of many rows."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha1
from typing import Any

import sqlalchemy as sa
from sqlalchemy.util import asbool

from kickoff.model.errors import InvalidInput, StoreError
from kickoff.model.values import Fields
from kickoff.store.dialects.base import (
    LOCK_WAIT_SECONDS,
    PATIENCE_SECONDS,
    STALL_SECONDS,
    Dialect,
    Rows,
    driver_of,
    run_on_driver,
)
from kickoff.store.drivers.mysql import Connection
from kickoff.store.pool import connect_to_server

_DEADLOCK, _LOCK_WAIT_TIMEOUT = 1213, 1205
_UNSAFE_FOR_BINLOG = 1665
_MIGRATION_WAIT_SECONDS = 600
# The driver lacks or misreads the others. With ssl_verify_identity, for one, it checks no name.
_TLS_OPTIONS = {f"ssl_{name}" for name in ("ca", "capath", "cert", "key", "cipher", "check_hostname", "disabled")}


class MySQL(Dialect):
    snapshot = ("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", "BEGIN")
    just_inserted = "SELECT last_insert_id() AS id FROM DUAL WHERE row_count() = 1"
    concatenation = "concat({}, {})"
    now = "timestampdiff(MICROSECOND, '1970-01-01', utc_timestamp(6))"

    def connect(self, url: sa.URL, create: bool) -> sa.Engine:
        for name in url.query:
            if name.startswith("ssl") and name not in _TLS_OPTIONS:
                raise InvalidInput(f"{name} does not work with MySQL; to verify the server, give ssl_ca=FILE", "db")
        query = {"read_timeout": str(PATIENCE_SECONDS), **url.query, "charset": "utf8mb4"}
        return connect_to_server(url.set(drivername="mysql+pymysql", query=query), _connect, self.lost_a_race)

    @contextmanager
    def migrating(self, connection: sa.Connection) -> Iterator[None]:
        # A lock's name is short, and holds for the whole server. MySQL 9.6 has no SHA1() of its own.
        lock = "kickoff." + sha1(str(connection.engine.url.database).encode(), usedforsecurity=False).hexdigest()
        try:
            with self.without_deadline(connection):
                connection.exec_driver_sql("SET SESSION wait_timeout = DEFAULT")
                if not connection.exec_driver_sql("SELECT get_lock(%s, %s)", (lock, _MIGRATION_WAIT_SECONDS)).scalar():
                    raise StoreError("another process has been migrating the database for a long time; try again later")
                yield
                connection.commit()
        finally:
            connection.invalidate()  # closing the session frees the lock, whatever state it is in

    def cause(self, error: BaseException) -> str:
        if error.args[:1] == (_UNSAFE_FOR_BINLOG,):
            return "its binlog_format is STATEMENT, which cannot record Kickoff's writes; set it to ROW or MIXED"
        return super().cause(error)

    def lost_a_race(self, error: BaseException) -> bool:
        return error.args[:1] in ((_DEADLOCK,), (_LOCK_WAIT_TIMEOUT,))

    def insert(self, connection: sa.Connection, table: sa.Table, columns: Sequence[str], rows: Rows) -> None:
        for statement, _ in _insertions(connection, table, columns, rows):
            self.defer(connection, statement)

    def insert_returning_ids(
        self, connection: sa.Connection, table: sa.Table, columns: Sequence[str], rows: Rows
    ) -> list[int]:
        # InnoDB reserves the ids of an INSERT ... VALUES all at once. In a cluster they are more than 1 apart.
        spacing = self.defer(connection, "SELECT @@auto_increment_increment") if len(rows) > 1 else None
        firsts = [
            (run_on_driver(connection, statement).lastrowid or 0, count)
            for statement, count in _insertions(connection, table, columns, rows)
        ]
        step = spacing.rows[0][0] if spacing and spacing.rows else 1
        return [first + n * step for first, count in firsts for n in range(count)]

    def update_by_id(self, connection: sa.Connection, table: sa.Table, columns: Sequence[str], rows: Rows) -> None:
        changes = ", ".join(f"{column} = VALUES({column})" for column in columns[1:])
        for statement, _ in _insertions(connection, table, columns, rows):
            self.defer(connection, f"{statement} ON DUPLICATE KEY UPDATE {changes}")

    def insert_unless_taken(self, connection: sa.Connection, table: sa.Table, row: Fields) -> int | None:
        statement = f"{self.insert_statement(table, row)} ON DUPLICATE KEY UPDATE id = id"
        return connection.exec_driver_sql(statement, (*row.values(),)).lastrowid or None

    def last_id(self, connection: sa.Connection, table: str) -> int:
        # MySQL's information_schema may answer from a day-old cache.
        following = re.search(
            r"AUTO_INCREMENT=(\d+)", connection.exec_driver_sql(f"SHOW CREATE TABLE {table}").one()[1]
        )
        return int(following[1]) - 1 if following else 0

    def set_last_id(self, connection: sa.Connection, table: str, id: int) -> None:
        connection.exec_driver_sql(f"ALTER TABLE {table} AUTO_INCREMENT = {id + 1}")


def _insertions(
    connection: sa.Connection, table: sa.Table, columns: Sequence[str], rows: Rows
) -> Iterator[tuple[str, int]]:
    """Statements, each with its number of rows."""
    for batch in driver_of(connection).batches(rows):
        yield f"INSERT INTO {table.name} ({', '.join(columns)}) VALUES {','.join(batch)}", len(batch)


def _connect(**options: Any) -> Connection:
    if isinstance(options.get("password"), str):  # the driver would use Latin-1
        options["password"] = options["password"].encode()
    options["ssl_disabled"] = asbool(options.get("ssl_disabled"))  # and take "false" for true
    connection = Connection(**{**options, "autocommit": True})
    connection.patience = options["read_timeout"]
    # MySQL has no limit for transactions alone. The pool replaces the idle connections that it closes too.
    limit = "idle_transaction_timeout" if "MariaDB" in connection.get_server_info() else "wait_timeout"
    settings = f"{limit} = {STALL_SECONDS}, net_write_timeout = {STALL_SECONDS}"
    with connection.cursor() as cursor:
        cursor.execute("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
        cursor.execute(f"SET SESSION {settings}, innodb_lock_wait_timeout = {LOCK_WAIT_SECONDS}")
        cursor.execute("SELECT @@max_allowed_packet")
        (connection.max_allowed_packet,) = cursor.fetchone()
    return connection
