"""What differs between the databases that a data source can be."""

import socket
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, date, datetime, time
from decimal import Decimal
from enum import Enum, auto
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.util import asbool

from kickoff.dataservices.database_url import DialectName
from kickoff.dataservices.model import Isolation
from kickoff.model.errors import InvalidInput
from kickoff.model.values import Fields, dumps

Connection = Any
Cursor = Any
Row = Sequence[Any]

CONNECT_SECONDS = 10
# The server ends a transaction that has been silent for this long, so that a frozen node's locks come free.
STALL_SECONDS = 30
# Without these, a statement whose server has vanished would wait for over two hours.
_KEEPALIVES = {"TCP_KEEPIDLE": 10, "TCP_KEEPINTVL": 5, "TCP_USER_TIMEOUT": STALL_SECONDS * 1000}


class Trouble(Enum):
    """What a driver's error means."""

    GONE = auto()
    """The server cannot be reached, or has dropped the connection."""
    BUSY = auto()
    """A deadlock, or a lock that did not come free."""
    DENIED = auto()
    NO_TABLE = auto()
    DUPLICATE = auto()
    READ_ONLY = auto()
    NEEDS_NO_TRANSACTION = auto()
    OTHER = auto()


class Dialect(ABC):
    name: DialectName
    driver: str
    version: str
    """A query for the server's name and version."""
    placeholder = "%s"
    receipts_table = "(id VARCHAR(190) PRIMARY KEY, parameters CHAR(64) NOT NULL, result TEXT)"

    @abstractmethod
    def connect(self, open: Callable[..., Connection], options: Fields) -> Connection:
        """Call the driver's `open` with the URL's options and our own."""

    @abstractmethod
    def begin(self, reads: bool, isolation: Isolation | None) -> list[str]: ...

    @abstractmethod
    def interrupt(self, connection: Connection, open: Callable[[], Connection]) -> None:
        """End the statement that another thread is running."""

    @abstractmethod
    def trouble(self, error: BaseException) -> Trouble: ...

    def cursor(self, connection: Connection) -> Cursor:
        return connection.cursor()

    def rows(self, cursor: Cursor, sql: str, values: Sequence[Any], reads: bool) -> Iterator[Row]:
        """Run a statement, and give its rows as they arrive."""
        cursor.execute(sql, values)
        return iter(cursor if cursor.description else ())

    def adapt(self, value: Any) -> Any:
        return dumps(value) if isinstance(value, dict | list) else value

    def set_patience(self, connection: Connection, seconds: float | None) -> None:  # noqa: B027
        """How long to wait for an answer, where the driver does not notice by itself that a server is gone."""


class MySQL(Dialect):
    name = "mysql"
    driver = "mysql+pymysql"
    version = "SELECT concat(if(locate('Maria', version()), 'MariaDB ', 'MySQL '), substring_index(version(), '-', 1))"
    receipts_table = (
        "(id VARCHAR(190) PRIMARY KEY, parameters CHAR(64) NOT NULL, result LONGTEXT)"
        " ENGINE=InnoDB CHARSET=utf8mb4 COLLATE=utf8mb4_bin"
    )

    def connect(self, open: Callable[..., Connection], options: Fields) -> Connection:
        from pymysql.constants import FIELD_TYPE

        timeouts = {"connect_timeout": CONNECT_SECONDS, "read_timeout": CONNECT_SECONDS}
        password = options.get("password", "").encode()  # the driver would use Latin-1
        connection = open(**{**timeouts, **_with_mysql_tls(options), "password": password, "charset": "utf8mb4"})
        for name, value in _KEEPALIVES.items():
            if hasattr(socket, name) and not connection.unix_socket:
                connection._sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
        connection.decoders[FIELD_TYPE.BIT] = int.from_bytes
        connection.encoders[datetime] = _mysql_timestamp
        if "MariaDB" in connection.get_server_info():
            connection.query(f"SET SESSION idle_write_transaction_timeout = {STALL_SECONDS}")
        else:  # MySQL has no limit for transactions alone; a ping before use finds the idle connections that it closes
            connection.query(f"SET SESSION wait_timeout = least(@@wait_timeout, {STALL_SECONDS})")
        return connection

    def begin(self, reads: bool, isolation: Isolation | None) -> list[str]:
        level = [f"SET TRANSACTION ISOLATION LEVEL {isolation}"] if isolation else []
        return [*level, "START TRANSACTION READ ONLY" if reads else "START TRANSACTION"]

    def interrupt(self, connection: Connection, open: Callable[[], Connection]) -> None:
        with open() as other:
            other.query(f"KILL {connection.thread_id():d}")

    def trouble(self, error: BaseException) -> Trouble:
        full = (1040, 1203, 1226)  # the server, or this user, has too many connections
        lost = (0, 1053, 1152, 1158, 1159, 1160, 1161, 1317, 1927, 2002, 2003, 2006, 2013, 2055, 4031)
        codes = {
            Trouble.GONE: (*full, *lost),
            Trouble.BUSY: (1020, 1205, 1213),
            Trouble.DENIED: (1044, 1046, 1142, 1143),
            Trouble.NO_TABLE: (1146,),
            Trouble.DUPLICATE: (1062,),
            Trouble.READ_ONLY: (1290, 1792),
        }
        code = error.args[0] if error.args else None
        if str(code).startswith("Packet sequence number wrong"):  # the server's farewell came out of turn
            return Trouble.GONE
        return next((trouble for trouble in codes if code in codes[trouble]), Trouble.OTHER)

    def cursor(self, connection: Connection) -> Cursor:
        from pymysql.cursors import SSCursor

        return connection.cursor(SSCursor)

    def set_patience(self, connection: Connection, seconds: float | None) -> None:
        connection._read_timeout = seconds


def _mysql_timestamp(moment: datetime, encoders: object = None) -> str:
    """Left to itself, the driver drops an offset."""
    if moment.tzinfo is None:
        return f"'{moment}'"
    return f"CONVERT_TZ('{moment.astimezone(UTC).replace(tzinfo=None)}', '+00:00', @@session.time_zone)"


def _with_mysql_tls(given: Fields) -> Fields:
    """Left to itself, the driver takes "false" for true, and drops the URL's certificates when it is told to verify."""
    options = {**given, "ssl_disabled": asbool(given.get("ssl_disabled"))}
    checks_issuer, checks_name = (asbool(options.pop(f"ssl_verify_{what}", False)) for what in ("cert", "identity"))
    if checks_issuer or checks_name:
        tls = options["ssl"] = {**options.get("ssl", {}), "check_hostname": checks_name}
        if "ca" not in tls:
            tls.setdefault("capath", "")  # the system's authorities; with None, the driver would check nothing
    return options


class PostgreSQL(Dialect):
    name = "postgresql"
    driver = "postgresql+psycopg"
    version = "SELECT 'PostgreSQL ' || split_part(current_setting('server_version'), ' ', 1)"

    def connect(self, open: Callable[..., Connection], options: Fields) -> Connection:
        from kickoff.dataservices.running.postgres_values import keep_values

        keepalives = dict(
            zip(("keepalives_idle", "keepalives_interval", "tcp_user_timeout"), _KEEPALIVES.values(), strict=True)
        )
        # With no client encoding, a SQL_ASCII database would give its text as bytes.
        defaults = {"connect_timeout": CONNECT_SECONDS, "client_encoding": "utf8", **keepalives}
        # A prepared statement would fail once after its table is altered.
        connection = open(**{**defaults, **options, "prepare_threshold": None})
        keep_values(connection)
        return connection

    def begin(self, reads: bool, isolation: Isolation | None) -> list[str]:
        begin = f"BEGIN {'READ ONLY' if reads else ''} {f'ISOLATION LEVEL {isolation}' if isolation else ''}"
        return [begin if reads else f"{begin}; SET LOCAL idle_in_transaction_session_timeout = '{STALL_SECONDS}s'"]

    def interrupt(self, connection: Connection, open: Callable[[], Connection]) -> None:
        connection.cancel_safe(timeout=CONNECT_SECONDS)

    def trouble(self, error: BaseException) -> Trouble:
        state = getattr(error, "sqlstate", None)
        if state is None:  # errors in connecting carry none
            is_refusal = any(words in str(error) for words in ("password", "does not exist", "pg_hba", "invalid "))
            return Trouble.GONE if type(error).__name__ in _PSYCOPG_GONE and not is_refusal else Trouble.OTHER
        states = {
            Trouble.GONE: ("08", "57P0", "25P03", "53300"),
            Trouble.BUSY: ("40001", "40P01", "55P03"),
            Trouble.DENIED: ("42501", "3F000"),
            Trouble.NO_TABLE: ("42P01",),
            Trouble.DUPLICATE: ("23505", "42P07", "42710"),
            Trouble.READ_ONLY: ("25006",),
            Trouble.NEEDS_NO_TRANSACTION: ("25001", "2D000"),
        }
        return next((trouble for trouble in states if state.startswith(states[trouble])), Trouble.OTHER)

    def rows(self, cursor: Cursor, sql: str, values: Sequence[Any], reads: bool) -> Iterator[Row]:
        from psycopg import capabilities

        if not reads:
            return super().rows(cursor, sql, values, reads)
        rows: Iterator[Row] = cursor.stream(sql, values, size=1000 if capabilities.has_stream_chunked() else 1)
        return rows


_PSYCOPG_GONE = ("OperationalError", "ConnectionTimeout", "InterfaceError")


class SQLite(Dialect):
    name = "sqlite"
    driver = "sqlite"
    version = "SELECT 'SQLite ' || sqlite_version(), count(*) FROM sqlite_master"  # which reads the file
    placeholder = "?"

    def connect(self, open: Callable[..., Connection], options: Fields) -> Connection:
        # The wait for a lock cannot be interrupted, so it is short, and the transaction is tried again.
        return open(**{"timeout": 2, **options, "check_same_thread": False})

    def begin(self, reads: bool, isolation: Isolation | None) -> list[str]:
        return ["BEGIN" if reads else "BEGIN IMMEDIATE"]

    def interrupt(self, connection: Connection, open: Callable[[], Connection]) -> None:
        connection.interrupt()

    def trouble(self, error: BaseException) -> Trouble:
        code = getattr(error, "sqlite_errorcode", 0)
        if code & 0xFF in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            return Trouble.BUSY
        if code == sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY:
            return Trouble.DUPLICATE
        return Trouble.NO_TABLE if str(error).startswith("no such table") else Trouble.OTHER

    def adapt(self, value: Any) -> Any:
        if isinstance(value, Decimal):
            return float(value) if Decimal(repr(float(value))) == value else str(value)
        return str(value) if isinstance(value, date | datetime | time) else super().adapt(value)

    @staticmethod
    def file(url: sa.URL) -> Path | None:
        is_plain_file = url.database not in (None, "", ":memory:") and "uri" not in url.query
        return Path(str(url.database)) if is_plain_file else None


def dialect_named(name: DialectName) -> Dialect:
    if name == "postgresql" and not find_spec("psycopg"):
        raise InvalidInput("PostgreSQL needs psycopg; install Kickoff with its extra `postgres`")
    return {"mysql": MySQL, "postgresql": PostgreSQL, "sqlite": SQLite}[name]()  # type: ignore[abstract]
