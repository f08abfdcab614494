"""psycopg's connection. Statements travel together in one message.

A pipeline would not do. If its client freezes or is cut off half way, the server keeps its locks, and no timeout fires.
"""

from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from selectors import EVENT_READ
from typing import Any, Self

import psycopg
from psycopg import generators
from psycopg.adapt import Transformer

from kickoff.store.drivers.base import Deferred, Result, rolling_back_on_error

_FAILED = psycopg.pq.ExecStatus.FATAL_ERROR
_PREPARE_AT_USE = 3
_MOST_PREPARED, _MOST_COUNTED = 200, 1000
# A plan that is kept from when a table was small would compare each of its rows with each value of a long list.
_MOST_VALUES = 40
_PREPARABLE = ("SELECT", "INSERT", "UPDATE", "DELETE", "WITH")
_TYPES = {int: "bigint", float: "float8", bool: "bool", bytes: "bytea"}


class Cursor(psycopg.Cursor[Any]):
    """For SQLAlchemy's statements."""

    connection: "Connection"

    def execute(self, query: Any, params: Any = None, **options: Any) -> Self:
        if not self.connection.deferred:
            return super().execute(query, params, **options)
        with self.connection.message(own := Deferred(query, params)) as (text, answered):
            super().execute(text)
        for each in answered[: answered.index(own)]:
            if each:
                each.rowcount, each.rows = self.rowcount, () if self.rownumber is None else self.fetchall()
            self.nextset()
        return self

    def executemany(self, *arguments: Any, **options: Any) -> None:
        self.connection.send_deferred()
        super().executemany(*arguments, **options)


class Connection(psycopg.Connection[Any]):
    patience: float | None = None
    may_prepare = False

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.deferred: list[Deferred] = []
        self.meanwhile: list[Callable[[], None]] = []
        self.cursor_factory = Cursor
        self.prepared: dict[tuple[object, ...], str] = {}
        self._uses: Counter[tuple[object, ...]] = Counter()
        self._numbers = count(1)
        self._transformer = Transformer(self)

    def run(self, statement: str, parameters: Any = None) -> Result:
        """Without a cursor, which would double the cost."""
        with self.message(own := Deferred(statement, parameters)) as (text, answered):
            self.pgconn.send_query(text.encode())
            results = self.wait(generators.execute(self.pgconn))
            for result in results:
                if result.status == _FAILED:
                    raise psycopg.errors.error_from_result(result)
        for each, result in zip(answered, results, strict=False):
            if each:
                each.rowcount, each.rows = result.command_tuples or 0, ()
                if result.ntuples:
                    self._transformer.set_pgresult(result)
                    each.rows = self._transformer.load_rows(0, result.ntuples, tuple)
        return Result(own.rows or (), own.rowcount)

    @contextmanager
    def message(self, last: Deferred) -> Iterator[tuple[str, list[Deferred | None]]]:
        """All that is deferred and then `last` as one text, and whose each of its results will be."""
        statements, self.deferred = [*self.deferred, last], []
        try:
            parts = [part for each in statements if each.statement for part in self._as_sql(each)]
            yield "\n;".join([text for text, _ in parts]), [each for _, each in parts]
        except BaseException:
            self.prepared.clear()  # it is not known how far the server came
            raise

    def _as_sql(self, each: Deferred) -> Iterator[tuple[str, Deferred | None]]:
        """The statement with its values filled in, after a PREPARE if it has become a frequent one."""
        statement, values = each.statement, each.parameters or ()
        if isinstance(values, dict):
            yield psycopg.ClientCursor(self).mogrify(statement, values), each
            return
        shape, literals = (statement, *map(type, values)), tuple(map(self._literal, values))
        if not (name := self.prepared.get(shape)) and self._is_frequent(shape):
            if (number := next(self._numbers)) % _MOST_PREPARED == 0:
                self.prepared.clear()
                yield "DEALLOCATE ALL", None
            name = self.prepared[shape] = f"kickoff_{number}"
            types = _listed([_TYPES.get(type(value), "unknown") for value in values])
            yield f"PREPARE {name}{types} AS {_filled(each, [f'${n + 1}' for n in range(len(values))])}", None
        yield f"EXECUTE {name}{_listed(literals)}" if name else _filled(each, literals), each

    def _literal(self, value: Any) -> str:
        if value is None:
            return "NULL"
        return f"({value})" if type(value) is int else self._transformer.as_literal(value).decode()

    def _is_frequent(self, shape: tuple[Any, ...]) -> bool:
        if not (self.may_prepare and shape[0].startswith(_PREPARABLE)) or len(shape) > _MOST_VALUES:
            return False
        if len(self._uses) > _MOST_COUNTED:
            self._uses.clear()
        self._uses[shape] += 1
        return self._uses[shape] >= _PREPARE_AT_USE

    def cursor(self, name: str = "", **options: Any) -> Any:
        if name:  # one that streams its rows is not our Cursor
            self.send_deferred()
        return super().cursor(name, **options)

    def send_deferred(self) -> None:
        if self.deferred:
            self.run("")

    def commit(self) -> None:
        if self.deferred:
            with rolling_back_on_error(self):
                self.run("COMMIT")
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
                while self.meanwhile and wanted == EVENT_READ:
                    self.meanwhile.pop()()
                ready = yield wanted
                silence = 0.0 if ready else silence + interval
                wanted = exchange.send(ready)
        except StopIteration as end:
            return end.value
        self.close()
        raise psycopg.OperationalError(f"no answer for {self.patience:g} s")


def _filled(each: Deferred, values: Sequence[str]) -> str:
    return each.statement if each.parameters is None else each.statement % tuple(values)


def _listed(items: Sequence[str]) -> str:
    return f"({', '.join(items)})" if items else ""
