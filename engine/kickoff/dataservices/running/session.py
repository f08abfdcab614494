"""One borrowed connection, whose statements end when the run is cancelled."""

import logging
import threading
from base64 import b64encode
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import islice
from math import isfinite
from typing import Any

import orjson

from kickoff.dataservices.running.connections import ConnectionPool, DatabaseFault
from kickoff.dataservices.running.dialects import CONNECT_SECONDS, Cursor, Row, Trouble
from kickoff.model.context import Context
from kickoff.model.errors import Fault
from kickoff.model.values import Json

log = logging.getLogger("kickoff")

MAX_ROWS = 1_000_000
MAX_RESULT_BYTES = 128 * 1024 * 1024
_CHUNK_ROWS = 250
_CHUNK_BYTES = 1024 * 1024


@dataclass
class Table:
    """What a statement gave, as JSON values."""

    columns: list[str] = field(default_factory=list)
    rows: list[list[Json]] = field(default_factory=list)
    updated: int = 0
    generated_keys: Sequence[int] = ()


class Session:
    """Whatever it has not committed when it is left is rolled back."""

    def __init__(self, connections: ConnectionPool, context: Context, *, may_create: bool = False) -> None:
        self.connections = connections
        self.dialect = connections.dialect
        self.is_reusable = True
        self._context = context
        self._borrowed = connections.take(context, may_create)
        self._connection: Any = self._borrowed.dbapi_connection
        self._is_in_transaction = False
        self._only_reads = False
        self._rows_left, self._bytes_left = MAX_ROWS, MAX_RESULT_BYTES
        self.dialect.set_patience(self._connection, None)

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *error: object) -> None:
        if self.is_reusable:
            self.dialect.set_patience(self._connection, CONNECT_SECONDS)
            with suppress(Fault):
                self.rollback()
        if self.is_reusable and not self._is_in_transaction:
            self._borrowed.close()
        else:
            self._borrowed.invalidate()

    def begin(self, *, reads: bool = False) -> None:
        self._only_reads = reads
        for statement in self.dialect.begin(reads, self.connections.source.isolation):
            self.sql(statement)
        self._is_in_transaction = True

    def commit(self) -> None:
        """From here on a cancellation comes too late, and must not make the run look as if it had failed."""
        self._context.raise_if_cancelled()
        self._context = self._context.apart()
        with self._explained():
            self._connection.commit()
        self._is_in_transaction = False

    def rollback(self) -> None:
        if self._is_in_transaction:
            with self._explained():
                self._connection.rollback()
            self._is_in_transaction = False

    def sql(self, statement: str, *values: Any) -> Table:
        """Run a statement of our own, with `?` for its values."""
        return self.run(statement.replace("?", self.dialect.placeholder), values)

    def run(
        self,
        sql: str,
        values: Sequence[Any],
        *,
        reads: bool = False,
        max_rows: int | None = None,
        timeout: float | None = None,
    ) -> Table:
        self._context.raise_if_cancelled()
        with self._interruptible(timeout), self._explained():
            cursor = self.dialect.cursor(self._connection)
            rows = None
            try:
                rows = self.dialect.rows(cursor, sql, [*map(self.dialect.adapt, values)], reads)
                table = self._fetch(cursor, rows, max_rows)
            except Exception:
                if isinstance(rows, Generator):
                    rows.close()  # psycopg's holds the connection's lock, for which the rollback would wait for ever
                # A closed SQLite connection keeps its locks for as long as a traceback holds an open cursor.
                with suppress(Exception):
                    cursor.close()
                raise
            cursor.close()  # in MySQL, this is where a procedure's later statements can fail
            return table

    def _fetch(self, cursor: Cursor, rows: Iterator[Row], max_rows: int | None) -> Table:
        table, size = Table(), 1
        while chunk := [*islice(rows, size)]:
            if max_rows is None or len(table.rows) < max_rows:
                encoded = _encode_rows(chunk)
                self._rows_left, self._bytes_left = self._rows_left - len(chunk), self._bytes_left - len(encoded)
                if self._rows_left < 0 or self._bytes_left < 0:
                    self._interrupt()
                    limit = f"{MAX_ROWS:,} rows or {MAX_RESULT_BYTES // 2**20} MiB"
                    raise Fault("resultTooLarge", f"the result has more than {limit}; narrow the query")
                table.rows += orjson.loads(encoded)
                size = min(_CHUNK_BYTES * len(chunk) // len(encoded) + 1, _CHUNK_ROWS)  # few, if they are large
        del table.rows[max_rows or MAX_ROWS :]
        if cursor.description:
            table.columns = [column[0] for column in cursor.description]
        else:
            table.updated = max(cursor.rowcount, 0)
            table.generated_keys = [key] if (key := getattr(cursor, "lastrowid", None)) else []
        return table

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Fault:
            raise
        except Exception as error:
            fault = self.connections.explain(error)
            if fault.trouble is Trouble.READ_ONLY and not self._only_reads:
                fault.trouble = Trouble.GONE  # after a failover, only a new connection finds the primary
            self.is_reusable &= fault.trouble is not Trouble.GONE
            raise fault from None

    @contextmanager
    def _interruptible(self, timeout: float | None) -> Iterator[None]:
        ended, reasons = threading.Event(), []

        def interrupt_until_ended() -> None:
            # One interruption would be lost on a statement that has not quite begun.
            while not ended.is_set():
                self._interrupt()
                ended.wait(0.25)

        def end(reason: Fault | None = None) -> None:
            reasons.append(reason)
            self.is_reusable = False
            threading.Thread(target=interrupt_until_ended, name="kickoff-interrupt", daemon=True).start()

        timer = None
        if timeout:
            timer = threading.Timer(timeout, end, [Fault("timeout", f"the query did not end within {timeout:g} s")])
            timer.start()
        try:
            with self._context.watching(end):
                yield
        except DatabaseFault:
            if not reasons:
                raise
        except KeyboardInterrupt:
            self._interrupt()
            raise
        finally:
            ended.set()
            if timer:
                timer.cancel()
        if reasons:
            self._context.raise_if_cancelled()
            raise next(filter(None, reasons))

    def _interrupt(self) -> None:
        self.is_reusable = False
        try:
            self.dialect.interrupt(self._connection, self.connections.open_another)
        except Exception as error:
            log.debug(
                "Cannot interrupt a statement on %s: %s", self.connections.name, self.connections.explain(error).message
            )


def encode(value: object) -> bytes:
    """Values as drivers give and take them, as JSON."""
    return orjson.dumps(value, _plain, orjson.OPT_PASSTHROUGH_DATETIME | orjson.OPT_NON_STR_KEYS)


def as_json(value: object) -> Json:
    return orjson.loads(encode(value))


def _encode_rows(rows: list[Row]) -> bytes:
    """Left to itself, the encoder writes NaN and infinity as null, which would pass for SQL's NULL."""
    encoded = encode(rows)
    nulls = encoded.count(b"null")
    return encode(_name_non_finite(rows)) if nulls and nulls > sum(row.count(None) for row in rows) else encoded


def _name_non_finite(values: Any) -> Json:
    if isinstance(values, float):
        return values if isfinite(values) else Decimal(values)
    return [_name_non_finite(it) if type(it) in (float, list, tuple) else it for it in values]


def _plain(value: object) -> Json:
    if isinstance(value, Decimal):
        if not value.is_finite():
            return str(value)
        if value.copy_abs() < 2**63 and value == int(value):
            return int(value)
        return float(value) if Decimal(repr(float(value))) == value else str(value)  # no digit is lost
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):  # MySQL's TIME
        minutes, seconds = divmod(abs(value).total_seconds(), 60)
        clock = f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:09.6f}".removesuffix(".000000")
        return f"-{clock}" if value < timedelta() else clock
    return b64encode(value).decode() if isinstance(value, bytes | memoryview) else str(value)
