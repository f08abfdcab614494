"""Connections and transactions.

The lock order, for every writing transaction: a node's own row, then chain rows by ascending id (so a head before
its runs, and a caller before its children), then anything else. A transaction that still meets a deadlock is retried.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import Any, TypeVar

import sqlalchemy as sa

from kickoff.model.errors import InvalidInput, StoreError
from kickoff.model.values import Fields
from kickoff.store.connections import Connections
from kickoff.store.dialects.base import Dialect

T = TypeVar("T")
Result = sa.CursorResult[*tuple[Any, ...]]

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


class Transaction:
    def __init__(self, connection: sa.Connection, dialect: Dialect) -> None:
        self.connection = connection
        self.dialect = dialect

    def execute(self, statement: sa.Executable, parameters: Any = None) -> Result:
        return self.connection.execute(statement, parameters)

    def sql(self, statement: str, *parameters: Any) -> Result:
        """Run SQL text with `?` for parameters. The hot path uses this, since building a statement costs more."""
        return self.connection.exec_driver_sql(statement.replace("?", self.dialect.placeholder), parameters)

    def insert_all(self, table: sa.Table, rows: Iterable[Fields]) -> None:
        for columns, values in _by_shape(rows):
            self.dialect.insert(self.connection, table, columns, values)

    def update_all(self, table: sa.Table, rows: Iterable[Fields]) -> None:
        """Update locked rows. Each one's first key is `id`."""
        for columns, values in _by_shape(rows):
            self.dialect.update_by_id(self.connection, table, columns, values)


def _by_shape(rows: Iterable[Fields]) -> Iterable[tuple[Sequence[str], list[tuple[Any, ...]]]]:
    shapes = defaultdict(list)
    for row in rows:
        shapes[tuple(row)].append(tuple(row.values()))
    return shapes.items()


def _parse(url: object) -> sa.URL:
    try:
        parsed = url if isinstance(url, sa.URL) else sa.make_url(str(url).strip())
    except (sa.exc.ArgumentError, ValueError):
        parsed = None
    if parsed is None or parsed.get_backend_name() not in _DIALECTS:
        examples = "sqlite:///kickoff.db, postgresql://user@host/name or mysql://user@host/name"
        raise InvalidInput(f"should be a URL like {examples}", "db")
    if parsed.password and "@" in f"{parsed.host}{parsed.database}":
        raise InvalidInput("write an @ in the password as %40", "db")
    if parsed.get_backend_name() != "sqlite" and not parsed.database:
        raise InvalidInput("should end with the name of a database, like mysql://user@host/name", "db")
    return parsed


@contextmanager
def _blaming_options(url: sa.URL) -> Iterator[None]:
    try:
        yield
    except (sa.exc.ArgumentError, ValueError, TypeError, OSError) as error:
        if not url.query:
            raise
        raise InvalidInput(f"the driver cannot use one of the options {', '.join(url.query)}: {error}", "db") from None


class Database:
    def __init__(self, url: str, *, create: bool = True) -> None:
        parsed = _parse(url)
        self.dialect: Dialect = resolve_name(f"kickoff.store.dialects.{_DIALECTS[parsed.get_backend_name()]}")()
        with _blaming_options(parsed):
            self.engine = self.dialect.connect(parsed, create)
            self.address = self.engine.url.set(drivername=parsed.get_backend_name(), query={}).render_as_string()
            """The URL without its password."""
            self._connections = Connections(self.engine, to_a_file=self.dialect.is_a_file)
            with self.reading():
                pass  # a driver reads most options only when it connects

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        try:
            with self._connections.open() as connection:
                yield Transaction(connection, self.dialect)
        except sa.exc.DataError as error:
            raise Unstorable(self._explain(error.orig or error)) from error
        except sa.exc.DBAPIError as error:
            raced = isinstance(error, sa.exc.IntegrityError) or self.dialect.lost_a_race(error.orig or error)
            raise (LostRace if raced else StoreError)(self._explain(error.orig or error)) from error
        except sa.exc.TimeoutError as error:
            raise StoreError(self._explain(error)) from error

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        with self._connections.writers, self.reading() as tx:
            tx.sql(self.dialect.begin)
            yield tx
            tx.connection.commit()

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
        """For a single statement, which is a transaction by itself."""
        with self._connections.writers, self.reading() as tx:
            return statement(tx)

    def close(self) -> None:
        self.engine.dispose()

    def _explain(self, error: BaseException) -> str:
        cause = str(error.args[-1] if error.args else error).strip().partition("\n")[0]
        return f"cannot use the database {self.address}: {cause or type(error).__name__}"
