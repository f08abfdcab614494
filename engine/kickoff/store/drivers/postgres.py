"""psycopg's connection. Statements travel together in a pipeline."""

from collections.abc import Generator
from typing import Any, Self

import psycopg

from kickoff.store.drivers.base import Deferred, rolling_back_on_error


class Cursor(psycopg.Cursor[Any]):
    connection: "Connection"

    def execute(self, query: Any, params: Any = None, **options: Any) -> Self:
        connection = self.connection
        deferred, connection.deferred = connection.deferred, []
        if not deferred:
            return super().execute(query, params, **options)
        with connection.pipeline():
            cursors = [psycopg.Cursor(connection).execute(each.statement, each.parameters) for each in deferred]
            if query:
                super().execute(query, params, **options)
        for each, cursor in zip(deferred, cursors, strict=True):
            each.rowcount, each.rows = cursor.rowcount, () if cursor.rownumber is None else cursor.fetchall()
        return self

    def executemany(self, *arguments: Any, **options: Any) -> None:
        self.connection.send_deferred()
        super().executemany(*arguments, **options)


class Connection(psycopg.Connection[Any]):
    patience: float | None = None

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.deferred: list[Deferred] = []
        self.cursor_factory = Cursor

    def cursor(self, name: str = "", **options: Any) -> Any:
        if name:  # one that streams its rows is not our Cursor
            self.send_deferred()
        return super().cursor(name, **options)

    def send_deferred(self) -> None:
        if self.deferred:
            Cursor(self).execute("")

    def commit(self) -> None:
        if self.deferred:
            with rolling_back_on_error(self):
                Cursor(self).execute("COMMIT")
        else:
            super().commit()

    def rollback(self) -> None:
        self.deferred = []
        super().rollback()

    def is_direct(self) -> bool:
        """False behind a pooler, which makes up the process id that it tells a client."""
        return bool(self.execute("SELECT pg_backend_pid()").fetchall()[0][0] == self.info.backend_pid)

    def wait(self, gen: Any, interval: float = 0.1, *arguments: Any, **options: Any) -> Any:
        return super().wait(self._until_silent(gen, interval), interval, *arguments, **options)

    def _until_silent(self, exchange: Generator[Any, Any, Any], interval: float) -> Generator[Any, Any, Any]:
        # TCP's own timeouts never fire while a proxy keeps the connection open. Empty polls are counted, and not
        # the time, so that a process that was suspended does not take its own pause for the server's.
        silence = 0.0
        try:
            wanted = next(exchange)
            while self.patience is None or silence < self.patience:
                ready = yield wanted
                silence = 0.0 if ready else silence + interval
                wanted = exchange.send(ready)
        except StopIteration as end:
            return end.value
        self.close()
        raise psycopg.OperationalError(f"no answer for {self.patience:g} s")
