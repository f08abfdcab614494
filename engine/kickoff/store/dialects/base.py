"""What differs between the databases. Each has a small module of its own."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import sqlalchemy as sa

from kickoff.model.values import Fields
from kickoff.store.channels import Channel
from kickoff.store.drivers.base import Deferred, Result

Rows = Sequence[Sequence[Any]]

# A client that stalls inside a transaction is cut off after this long, so that a frozen node's locks come free.
STALL_SECONDS = 8
LOCK_WAIT_SECONDS = 10
# A server that is silent for this long is taken to be gone. `read_timeout` in the URL overrides it.
PATIENCE_SECONDS = 20
FILE_PATIENCE_SECONDS = 30
_MOST_DEFERRED = 20


class Dialect(ABC):
    placeholder = "%s"
    for_update = " FOR UPDATE"
    skip_locked = " FOR UPDATE SKIP LOCKED"
    latest = ""
    """Ends a query that must see all that is committed by now."""
    is_a_file = False
    just_inserted: str | None = None
    """Selects the `id` that the statement before has inserted, if any. None where one statement can chain writes."""
    concatenation = "{} || {}"
    begin = "BEGIN"
    """Opens a writing transaction. Without it each statement is committed alone."""
    settings: str | None = None
    """Follows `begin`, and lasts as long as the transaction."""
    now: str | None = None
    """The server's clock in microseconds, where there is a server."""
    snapshot: tuple[str, ...]
    """Opens a transaction whose reads all see one moment."""

    @abstractmethod
    def connect(self, url: sa.URL, create: bool) -> sa.Engine: ...

    @abstractmethod
    def migrating(self, connection: sa.Connection) -> AbstractContextManager[None]:
        """Keeps other processes from migrating, and commits at the end."""

    @abstractmethod
    def lost_a_race(self, error: BaseException) -> bool:
        """Whether the driver's error only means that the transaction should be tried again."""

    @abstractmethod
    def update_by_id(self, connection: sa.Connection, table: sa.Table, columns: Sequence[str], rows: Rows) -> None:
        """Update rows that exist and are locked. The first column is `id`."""

    @abstractmethod
    def insert_returning_ids(
        self, connection: sa.Connection, table: sa.Table, columns: Sequence[str], rows: Rows
    ) -> list[int]:
        """The new rows' ids, in the order of `rows`. More than one row needs a writing transaction."""

    @abstractmethod
    def insert_unless_taken(self, connection: sa.Connection, table: sa.Table, row: Fields) -> int | None:
        """The new row's id, or None if another row has its unique key."""

    @abstractmethod
    def last_id(self, connection: sa.Connection, table: str) -> int:
        """The highest id that a table has given out, even if that row is gone."""

    @abstractmethod
    def set_last_id(self, connection: sa.Connection, table: str, id: int) -> None:
        """It may commit the transaction, and may outlast a rollback."""

    def run(self, connection: sa.Connection, statement: str, parameters: Sequence[Any] = ()) -> Result:
        return run_on_driver(connection, statement, parameters)

    def defer(self, connection: sa.Connection, statement: str, parameters: Sequence[Any] | None = None) -> Deferred:
        waiting = driver_of(connection).deferred
        waiting.append(deferred := Deferred(statement, parameters))
        if len(waiting) > _MOST_DEFERRED:  # or a long transaction would look stalled
            self.send_deferred(connection)
        return deferred

    def send_deferred(self, connection: sa.Connection) -> None:
        if not connection.invalidated and driver_of(connection).deferred:
            run_on_driver(connection, "")

    @contextmanager
    def without_deadline(self, connection: sa.Connection) -> Iterator[None]:
        """For statements that take as long as the tables are large."""
        driver = driver_of(connection)
        usual, driver.patience = driver.patience, None
        try:
            yield
        finally:
            driver.patience = usual

    def after_write(self, connection: sa.Connection) -> None:  # noqa: B027
        """Upkeep that follows a commit. It must not fail."""

    def channel(self, engine: sa.Engine) -> Channel | None:
        """The database's own way to reach other machines, if it has one."""
        return None

    def cause(self, error: BaseException) -> str:
        """The driver's error, in one line."""
        return str(error.args[-1] if error.args else error).strip().partition("\n")[0] or type(error).__name__

    @abstractmethod
    def insert(self, connection: sa.Connection, table: sa.Table, columns: Sequence[str], rows: Rows) -> None: ...

    def update_statement(self, table: sa.Table, columns: Sequence[str]) -> str:
        """The first column is `id`, whose value comes last."""
        changes = ", ".join(f"{column} = {self.placeholder}" for column in columns[1:])
        return f"UPDATE {table.name} SET {changes} WHERE id = {self.placeholder}"

    def insert_statement(self, table: sa.Table, columns: Collection[str]) -> str:
        values = ", ".join([self.placeholder] * len(columns))
        return f"INSERT INTO {table.name} ({', '.join(columns)}) VALUES ({values})"


def driver_of(connection: sa.Connection) -> Any:
    return connection.connection.dbapi_connection


def run_on_driver(connection: sa.Connection, statement: str, parameters: Any = None) -> Result:
    """SQLAlchemy would take as long again as the driver does."""
    try:
        result: Result = driver_of(connection).run(statement, parameters)
    except BaseException as error:
        if connection.dialect.name != "sqlite":  # whose lock would last as long as the failed cursor
            connection.invalidate(error)
        if isinstance(error, error_class := connection.dialect.loaded_dbapi.Error):
            raise sa.exc.DBAPIError.instance(statement, None, error, error_class) from error
        raise
    return result
