"""Writing on a connection of the caller's, from SQLAlchemy or Django, whatever its driver."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any, NoReturn, cast

import sqlalchemy as sa

from kickoff.model.errors import InvalidInput
from kickoff.model.values import Fields
from kickoff.store import settings
from kickoff.store.database import Database, Transaction
from kickoff.store.dialects.base import Rows
from kickoff.store.drivers.base import Result

_ROWS_IN_A_STATEMENT = 500


class Borrowed:
    """Stands in for both the connection and the dialect of a `Transaction`. Errors are the caller's library's own."""

    placeholder = "?"
    for_update = ""
    """A node must never wait for the caller."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._is_django = not isinstance(connection, sa.Connection)
        self.backend = (connection.vendor if self._is_django else connection.dialect.name).replace("mariadb", "mysql")
        self._style = "format" if self._is_django else connection.dialect.paramstyle
        self.latest = " FOR UPDATE" if self.backend == "mysql" else ""

    def transaction(self) -> Transaction:
        return Transaction(cast(Any, self), cast(Any, self))

    def run(self, _: object, statement: str, parameters: Sequence[Any] = ()) -> Result:
        if self._style != "qmark":
            first, *rest = statement.split("?")
            marks = (f"${n}" if self._style == "numeric_dollar" else "%s" for n in count(1))
            statement = first + "".join(mark + part for mark, part in zip(marks, rest, strict=False))
        wants_id = self.backend == "mysql" or (self.backend == "sqlite" and statement.startswith("INSERT"))
        if not self._is_django:
            done = self._connection.exec_driver_sql(statement, tuple(parameters))
            return Result(done.all() if done.returns_rows else [], done.rowcount, done.lastrowid if wants_id else None)
        with self._connection.cursor() as cursor:
            cursor.execute(statement, [*parameters])
            rows = [*cursor.fetchall()] if cursor.description else []
            return Result(rows, cursor.rowcount, cursor.lastrowid if wants_id else None)

    def insert(self, _: object, table: sa.Table, columns: Sequence[str], rows: Rows) -> None:
        for row in rows:
            self._insert(table, columns, [row])

    def insert_returning_ids(self, _: object, table: sa.Table, columns: Sequence[str], rows: Rows) -> list[int]:
        if self.backend != "postgresql":
            return [int(self._insert(table, columns, [row]).lastrowid or 0) for row in rows]
        batches = (rows[start : start + _ROWS_IN_A_STATEMENT] for start in range(0, len(rows), _ROWS_IN_A_STATEMENT))
        return sorted(id for batch in batches for id in self._insert(table, columns, batch, "RETURNING id").scalars())

    def insert_unless_taken(self, _: object, table: sa.Table, row: Fields) -> int | None:
        """A taken key raises nothing, which on PostgreSQL would end the caller's transaction."""
        columns, rows = [*row], [[*row.values()]]
        if self.backend == "mysql":
            return self._insert(table, columns, rows, "ON DUPLICATE KEY UPDATE id = id").lastrowid or None
        if self.backend == "postgresql":
            return cast(int | None, self._insert(table, columns, rows, "ON CONFLICT DO NOTHING RETURNING id").scalar())
        done = self._insert(table, columns, rows, "ON CONFLICT DO NOTHING")
        return done.lastrowid if done.rowcount else None

    def update_by_id(self, _: object, table: sa.Table, columns: Sequence[str], rows: Rows) -> None:
        changes = ", ".join(f"{column} = ?" for column in columns[1:])
        for id, *values in rows:
            self.run(self, f"UPDATE {table.name} SET {changes} WHERE id = ?", [*values, id])

    def require_same(self, database: Database, installation: str) -> None:
        """Nothing here can fail and so spoil the caller's transaction, or take a lock that it would have to upgrade."""
        ours, run = database.engine.url, self.transaction().sql
        if self.backend != ours.get_backend_name():
            _refuse(database, f"a {self.backend} database")
        if self.backend == "sqlite":
            name = run("PRAGMA database_list").all()[0][2]
            if not (name and Path(name).samefile(str(ours.database))):
                _refuse(database, name or "a database in memory")
            return
        if self.backend == "postgresql":
            name, has_tables = run("SELECT current_database(), to_regclass('kickoff_settings') IS NOT NULL").one()
        else:
            name = run("SELECT database()").scalar()
            has_tables = name and run("SHOW TABLES LIKE 'kickoff_settings'").first()
        if not (has_tables and settings.get(self.transaction(), settings.INSTALLATION) == installation):
            _refuse(database, f"the database {name}, which does not hold this engine's tables")
        # A copy has the same id. A pooler may have another name for the database than the server has.
        with database.reading() as tx:
            own = tx.sql("SELECT current_database()" if self.backend == "postgresql" else "SELECT database()").scalar()
        if name != own:
            _refuse(database, f"the database {name}")

    def _insert(self, table: sa.Table, columns: Sequence[str], rows: Rows, ending: str = "") -> Result:
        values = ", ".join([f"({', '.join('?' * len(columns))})"] * len(rows))
        statement = f"INSERT INTO {table.name} ({', '.join(columns)}) VALUES {values} {ending}"
        return self.run(self, statement, [value for row in rows for value in row])


def _refuse(database: Database, other: str) -> NoReturn:
    raise InvalidInput(f"within() needs a connection to {database.address}, and this one is to {other}")
