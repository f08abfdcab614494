"""Connections and transactions.

The lock order, for every writing transaction: a node's own row, mailboxes by name, schedules by id, instances by id
(so a chain's current instance before its other runs, and a caller before its children), then anything else.
A transaction that still meets a deadlock is retried.
"""

import logging
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pkgutil import resolve_name
from typing import Any, TypeVar

import sqlalchemy as sa

from kickoff.model.errors import InvalidInput, StoreError
from kickoff.model.values import Fields
from kickoff.store.channels import LocalChannel
from kickoff.store.connections import Connections
from kickoff.store.dialects.base import Dialect, driver_of
from kickoff.store.drivers.base import Deferred, Result
from kickoff.store.url import parse_url, without_secrets
from kickoff.store.waking import Waking

log = logging.getLogger("kickoff")

T = TypeVar("T")

DEFAULT_URL = "sqlite:///kickoff.db"
_DIALECTS = {
    "sqlite": "sqlite:SQLite",
    "postgresql": "postgres:PostgreSQL",
    "postgres": "postgres:PostgreSQL",
    "mysql": "mysql:MySQL",
    "mariadb": "mysql:MySQL",
}
_ATTEMPTS = 5


class LostRace(StoreError):
    """The transaction met a deadlock, or another one inserted the same key first. It may be tried again at once."""


class Unstorable(StoreError):
    """The database works, but refuses a value."""


class _Occupied(StoreError):
    """This thread's statement is still on its way."""


class Transaction:
    def __init__(self, connection: sa.Connection, dialect: Dialect) -> None:
        self.connection = connection
        self.dialect = dialect
        self.rings: list[str] = []
        self.after_commit: list[Callable[[], None]] = []

    def ring(self, *keys: str) -> None:
        """Once this is committed, wake those who listen to any of `keys`; see `Waking`."""
        self.rings += keys

    def execute(self, statement: sa.Executable, parameters: Any = None) -> sa.CursorResult[*tuple[Any, ...]]:
        return self.connection.execute(statement, parameters)

    def sql(self, statement: str, *parameters: Any) -> Result:
        """Run SQL text with `?` for parameters. The hot path uses this, since building a statement costs more."""
        return self.dialect.run(self.connection, statement.replace("?", self.dialect.placeholder), parameters)

    def defer(self, statement: str, *parameters: Any) -> Deferred:
        """Like `sql`, but it travels with the next statement or the commit, which then raises its errors.

        A dialect's `insert` and `update_by_id` do the same.
        """
        return self.dialect.defer(self.connection, statement.replace("?", self.dialect.placeholder), parameters)

    def send_deferred(self) -> None:
        self.dialect.send_deferred(self.connection)

    def insert_all(self, table: sa.Table, rows: Iterable[Fields]) -> None:
        for columns, values in _by_shape(rows):
            self.dialect.insert(self.connection, table, columns, values)


def _by_shape(rows: Iterable[Fields]) -> Iterable[tuple[Sequence[str], list[tuple[Any, ...]]]]:
    shapes = defaultdict(list)
    for row in rows:
        shapes[tuple(row)].append(tuple(row.values()))
    return shapes.items()


@contextmanager
def _blaming_options(url: sa.URL) -> Iterator[None]:
    try:
        yield
    except (sa.exc.ArgumentError, ValueError, TypeError, OSError) as error:
        if not url.query:
            raise
        raise InvalidInput(f"the driver cannot use one of the options {', '.join(url.query)}: {error}", "db") from None


class _OpenTransaction(threading.local):
    tx: Transaction | None = None
    is_occupied = False


def dialect_named(backend: str) -> Dialect:
    dialect: Dialect = resolve_name(f"kickoff.store.dialects.{_DIALECTS[backend]}")()
    return dialect


class Database:
    def __init__(self, url: str, *, create: bool = True) -> None:
        parsed = parse_url(url)
        self.dialect = dialect_named(parsed.get_backend_name())
        self._open = _OpenTransaction()
        with _blaming_options(parsed):
            self.engine = self.dialect.connect(parsed, create)
            self.address = without_secrets(self.engine.url, parsed.get_backend_name())
            """The URL without its password."""
            self._connections = Connections(self.engine, to_a_file=self.dialect.is_a_file)
            with self.reading():
                pass  # a driver reads most options only when it connects
        # One server goes by many names, and a ring from another's database of the same name does no harm.
        name = str(self.engine.url.database)
        local = LocalChannel(os.path.realpath(name) if self.dialect.is_a_file else name)
        self.waking = Waking(local, self.dialect.channel(self.engine))

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        if self._open.is_occupied:
            raise _Occupied("a statement is on its way")
        try:
            with self._connections.open() as connection:
                yield (tx := Transaction(connection, self.dialect))
                tx.send_deferred()
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            raise self._translate(error) from error

    def joining(self) -> AbstractContextManager[Transaction]:
        """`reading`, within this thread's writing transaction if it has one: a pooler may have no second connection."""
        return nullcontext(self._open.tx) if self._open.tx and not self._open.is_occupied else self.reading()

    def meanwhile(self, tx: Transaction, work: Callable[[], None]) -> None:
        """Do `work` while the server answers the next statement. It is broken off where it needs the database."""

        def without_the_database() -> None:
            self._open.is_occupied = True
            try:
                with suppress(_Occupied):
                    work()
            except Exception:  # it would leave the answer unread, for the connection's next statement to get
                log.exception("Work that was done during a statement has failed")
            finally:
                self._open.is_occupied = False

        if not self.dialect.is_a_file:
            driver_of(tx.connection).meanwhile.append(without_the_database)

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        with self.writing_alone() as tx:
            tx.connection.begin()
            for statement in filter(None, (self.dialect.begin, self.dialect.settings)):
                self.dialect.defer(tx.connection, statement)
            yield tx
            tx.connection.commit()

    @contextmanager
    def writing_alone(self) -> Iterator[Transaction]:
        """Each statement is a transaction by itself."""
        try:
            with self._connections.turn_to_write(), self._connections.open() as connection:
                tx = self._open.tx = Transaction(connection, self.dialect)
                try:
                    yield tx
                finally:
                    self._open.tx = None
                tx.send_deferred()
                self.dialect.after_write(connection)
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            raise self._translate(error) from error
        for action in tx.after_commit:
            action()
        if tx.rings:
            self.waking.ring(tx.rings)

    def write(self, work: Callable[[Transaction], T]) -> T:
        """Do `work` in a transaction, and again if it loses a race."""
        for _ in range(_ATTEMPTS - 1):
            try:
                with self.writing() as tx:
                    return work(tx)
            except LostRace:
                continue
        with self.writing() as tx:
            return work(tx)

    def write_alone(self, statement: Callable[[Transaction], T]) -> T:
        with self.writing_alone() as tx:
            return statement(tx)

    def close(self) -> None:
        self.waking.close()
        self.engine.dispose()

    def _translate(self, error: sa.exc.SQLAlchemyError) -> StoreError:
        original = getattr(error, "orig", None) or error
        message = f"cannot use the database {self.address}: {self.dialect.cause(original)}"
        if isinstance(error, sa.exc.DataError):
            return Unstorable(message)
        raced = isinstance(error, sa.exc.IntegrityError) or self.dialect.lost_a_race(original)
        return LostRace(message) if raced else StoreError(message)
