"""PyMySQL's connection. Statements travel together in one packet, and none may exceed `max_allowed_packet`."""

from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pymysql
from pymysql.constants import CLIENT, SERVER_STATUS

from kickoff.store.drivers.base import Deferred, Result, rolling_back_on_error

_BATCH_CHARACTERS = 250_000
_PACKET_OVERHEAD = 64


class Cursor(pymysql.cursors.Cursor):  # type: ignore[misc]
    def execute(self, query: str | bytes, args: Any = None) -> int:
        connection = self.connection
        deferred, connection.deferred = connection.deferred, []
        if query:
            deferred.append(own := Deferred(query if isinstance(query, str) else query.decode(), args))
        for statements, packet in connection.packets(deferred):
            super().execute(packet)
            for each in statements:
                if not query or each is not own:
                    each.rowcount, each.rows = self.rowcount, self.fetchall()
                    self.nextset()
        return int(self.rowcount)


class Connection(pymysql.Connection):  # type: ignore[misc]
    def __init__(self, *, client_flag: int = 0, **options: Any) -> None:
        self.deferred: list[Deferred] = []
        self.meanwhile: list[Callable[[], None]] = []
        super().__init__(**options, client_flag=client_flag | CLIENT.MULTI_STATEMENTS, cursorclass=Cursor)

    @property
    def patience(self) -> float | None:
        return self._read_timeout

    @patience.setter
    def patience(self, seconds: float | None) -> None:
        self._read_timeout = self._write_timeout = seconds

    def fileno(self) -> int:
        return int(self._sock.fileno())

    def cursor(self, cursor: Any = None) -> Any:
        if cursor and self.deferred:  # one that streams its rows is not our Cursor
            Cursor(self).execute("")
        return super().cursor(cursor)

    def run(self, statement: str, parameters: Any = None) -> Result:
        (cursor := Cursor(self)).execute(statement, parameters)
        return Result(cursor.fetchall(), cursor.rowcount, cursor.lastrowid)

    def commit(self) -> None:
        with rolling_back_on_error(self):
            Cursor(self).execute("COMMIT")

    def rollback(self) -> None:
        self.deferred = []
        # Every use of a connection ends with a rollback, and PyMySQL sends it even if no transaction is open.
        if self.server_status & SERVER_STATUS.SERVER_STATUS_IN_TRANS:
            super().rollback()

    def packets(self, statements: Sequence[Deferred]) -> Iterator[tuple[Sequence[Deferred], bytes]]:
        """One packet for all, or else one each. The server would hang up on a larger one, as in an outage."""
        texts = [self._fill_in(each.statement, each.parameters).encode() for each in statements]
        room = self.max_allowed_packet - _PACKET_OVERHEAD
        if 0 < len(together := b";".join(texts)) <= room:
            yield statements, together
            return
        for each, text in zip(statements, texts, strict=True):
            if len(text) > room:
                raise pymysql.DataError(f"{len(text):,} bytes do not fit its max_allowed_packet of {room:,}")
            yield [each], text

    def batches(self, rows: Sequence[Sequence[Any]]) -> Iterator[list[str]]:
        """The rows as SQL, in lists that each make one statement. A large row has one to itself."""
        batch: list[str] = []
        size = 0
        for row in rows:
            values = f"({','.join(map(self._as_sql, row))})"
            if batch and size + len(values) > _BATCH_CHARACTERS:
                yield batch
                batch, size = [], 0
            batch.append(values)
            size += len(values)
        if batch:
            yield batch

    def _read_query_result(self, unbuffered: bool = False) -> Any:
        while self.meanwhile:
            self.meanwhile.pop()()
        return super()._read_query_result(unbuffered)

    def _fill_in(self, statement: str, parameters: Any) -> str:
        if isinstance(parameters, dict):
            return statement % {name: self._as_sql(value) for name, value in parameters.items()}
        return statement if parameters is None else statement % tuple(map(self._as_sql, parameters))

    def _as_sql(self, value: Any) -> str:
        if value is None:
            return "NULL"
        if type(value) is int:
            return str(value)
        if (
            type(value) is str and "'" not in value and "\\" not in value
        ):  # nothing else needs escaping, in any SQL mode
            return f"'{value}'"
        escaped: str = self.escape(value)
        if len(escaped) > _BATCH_CHARACTERS and isinstance(value, str | bytes):
            # Escaping can double a value's size, where Base64 adds a third.
            packed = f"FROM_BASE64('{b64encode(value.encode() if isinstance(value, str) else value).decode()}')"
            if len(packed) < len(escaped.encode()):
                return f"CONVERT({packed} USING utf8mb4)" if isinstance(value, str) else packed
        return escaped
