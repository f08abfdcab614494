"""PostgreSQL, through psycopg 3. A batch travels as JSON, since the driver would write arrays item by item."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import orjson
import sqlalchemy as sa

from kickoff.model.errors import InvalidInput
from kickoff.model.values import Fields
from kickoff.store.channels import Channel, NotifyChannel
from kickoff.store.dialects.base import LOCK_WAIT_SECONDS, PATIENCE_SECONDS, STALL_SECONDS, Dialect, Rows, run_on_driver
from kickoff.store.pool import connect_to_server

if TYPE_CHECKING:  # psycopg is an extra
    from kickoff.store.drivers.postgres import Connection

_MIGRATION_LOCK = int.from_bytes(b"kickoff")
_SEQUENCE = "pg_get_serial_sequence(%s, 'id')"
_DEADLOCK, _SERIALIZATION_FAILURE = "40P01", "40001"
_TYPES: dict[type, str] = {str: "text", int: "bigint", float: "float8", bool: "bool"}
# Without these, a connection to a server that has vanished waits for hours.
_TIMEOUTS = {
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "4",
    "tcp_user_timeout": str(PATIENCE_SECONDS * 1000),
}


class PostgreSQL(Dialect):
    # Nothing is set for the session, which a pooler shares with other clients.
    begin = "BEGIN ISOLATION LEVEL READ COMMITTED"
    settings = (
        f"SELECT set_config('idle_in_transaction_session_timeout', '{STALL_SECONDS}s', true),"
        f" set_config('tcp_user_timeout', '{STALL_SECONDS}s', true),"
        f" set_config('lock_timeout', '{LOCK_WAIT_SECONDS}s', true)"
    )
    snapshot = ("BEGIN ISOLATION LEVEL REPEATABLE READ",)
    now = "(extract(epoch FROM clock_timestamp()) * 1000000)::bigint"

    def connect(self, url: sa.URL, create: bool) -> sa.Engine:
        if not find_spec("psycopg"):
            raise InvalidInput("PostgreSQL needs psycopg; install Kickoff with its extra `postgres`", "db")
        url = url.set(drivername="postgresql+psycopg", query={**_TIMEOUTS, **url.query, "client_encoding": "utf8"})
        return connect_to_server(url, _connect_for_statements, self.lost_a_race, use_native_hstore=False)

    def channel(self, engine: sa.Engine) -> Channel:
        return NotifyChannel(engine, partial(_connect_to_listen, **engine.dialect.create_connect_args(engine.url)[1]))

    @contextmanager
    def migrating(self, connection: sa.Connection) -> Iterator[None]:
        connection.exec_driver_sql(self.begin)
        connection.exec_driver_sql("SET LOCAL lock_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0")
        with self.without_deadline(connection):
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
            yield
            connection.commit()

    def lost_a_race(self, error: BaseException) -> bool:
        return getattr(error, "sqlstate", None) in (_DEADLOCK, _SERIALIZATION_FAILURE)

    def insert(self, connection: sa.Connection, table: sa.Table, columns: Sequence[str], rows: Rows) -> None:
        self.defer(connection, *self._insertion(table, columns, rows))

    def insert_returning_ids(
        self, connection: sa.Connection, table: sa.Table, columns: Sequence[str], rows: Rows
    ) -> list[int]:
        if not rows:
            return []
        statement, parameters = self._insertion(table, columns, rows)
        # Ids are drawn in the rows' order, though RETURNING promises none.
        return sorted(run_on_driver(connection, f"{statement} RETURNING id", parameters).scalars())

    def _insertion(self, table: sa.Table, columns: Sequence[str], rows: Rows) -> tuple[str, tuple[Any, ...]]:
        if len(rows) == 1:
            return self.insert_statement(table, columns), tuple(rows[0])
        names = ", ".join(columns)
        return f"INSERT INTO {table.name} ({names}) {_select_rows(table, columns)}", _as_json(rows)

    def update_by_id(self, connection: sa.Connection, table: sa.Table, columns: Sequence[str], rows: Rows) -> None:
        if len(rows) == 1:
            self.defer(connection, self.update_statement(table, columns), (*rows[0][1:], rows[0][0]))
            return
        changes = ", ".join(f"{column} = new.{column}" for column in columns[1:])
        self.defer(
            connection,
            f"UPDATE {table.name} old SET {changes} FROM ({_select_rows(table, columns)}) new({', '.join(columns)})"
            " WHERE old.id = new.id",
            _as_json(rows),
        )

    def insert_unless_taken(self, connection: sa.Connection, table: sa.Table, row: Fields) -> int | None:
        statement = f"{self.insert_statement(table, row)} ON CONFLICT DO NOTHING RETURNING id"
        id: int | None = run_on_driver(connection, statement, (*row.values(),)).scalar()
        return id

    def last_id(self, connection: sa.Connection, table: str) -> int:
        return connection.exec_driver_sql(f"SELECT pg_sequence_last_value({_SEQUENCE})", (table,)).scalar() or 0

    def set_last_id(self, connection: sa.Connection, table: str, id: int) -> None:
        connection.exec_driver_sql(f"SELECT setval({_SEQUENCE}, %s)", (table, id))


def _select_rows(table: sa.Table, columns: Sequence[str]) -> str:
    values = [f"(r->>{place})::{_TYPES[table.c[name].type.python_type]}" for place, name in enumerate(columns)]
    return f"SELECT {', '.join(values)} FROM jsonb_array_elements(%s::jsonb) r"


def _as_json(rows: Rows) -> tuple[str]:
    return (orjson.dumps(rows, default=tuple).decode(),)


def _connect(
    *arguments: Any,
    read_timeout: float = PATIENCE_SECONDS,
    listen_host: str = "",
    listen_port: str = "",
    **options: Any,
) -> "Connection":
    from kickoff.store.drivers.postgres import Connection

    if (patience := float(read_timeout)) <= 0:
        raise ValueError("read_timeout should be above 0")
    if "," in options.get("host", ""):
        options.setdefault("target_session_attrs", "read-write")  # or libpq would settle for a standby
    options |= {"autocommit": True, "prepare_threshold": None}
    connection = Connection.connect(*arguments, **options)
    connection.patience = patience
    return connection


def _connect_for_statements(*arguments: Any, **options: Any) -> "Connection":
    connection = _connect(*arguments, **options)
    # In any other encoding, one result that it cannot hold would fail every commit of its node.
    if (encoding := connection.info.parameter_status("server_encoding")) not in ("UTF8", "SQL_ASCII"):
        connection.close()
        raise InvalidInput(f"the database's encoding is {encoding}; create one WITH ENCODING 'UTF8'", "db")
    connection.may_prepare = connection.is_direct()  # a prepared statement belongs to a session
    return connection


def _connect_to_listen(**options: Any) -> "Connection | None":
    elsewhere = {name: options[f"listen_{name}"] for name in ("host", "port") if f"listen_{name}" in options}
    connection = _connect(**{**options, **elsewhere})
    if elsewhere or connection.is_direct():
        return connection
    connection.close()
    return None
