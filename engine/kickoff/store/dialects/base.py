"""What differs between the databases. Each has a small module of its own."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from typing import Any

import sqlalchemy as sa

from kickoff.model.values import Fields

Rows = Sequence[Sequence[Any]]

# A client that stalls inside a transaction is cut off after this long, so that a frozen node's locks come free.
STALL_SECONDS = 8
# No statement of ours takes this long on a server that is still there.
PATIENCE_SECONDS = 30


class Dialect(ABC):
    placeholder = "%s"
    for_update = " FOR UPDATE"
    skip_locked = " FOR UPDATE SKIP LOCKED"
    is_a_file = False
    begin = "BEGIN"
    """Opens a writing transaction. Without it each statement is committed alone, which saves two round trips."""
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

    def insert(self, connection: sa.Connection, table: sa.Table, columns: Sequence[str], rows: Rows) -> None:
        connection.exec_driver_sql(self.insert_statement(table, columns), rows)

    def insert_statement(self, table: sa.Table, columns: Collection[str]) -> str:
        values = ", ".join([self.placeholder] * len(columns))
        return f"INSERT INTO {table.name} ({', '.join(columns)}) VALUES ({values})"
