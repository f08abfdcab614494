"""What Kickoff adds to a driver's connection."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Protocol


@dataclass(slots=True)
class Result:
    """What SQL text gave. It reads like SQLAlchemy's result, which costs as much to make as the statement to run."""

    rows: Sequence[tuple[Any, ...]]
    rowcount: int
    lastrowid: int | None = None

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return iter(self.rows)

    def all(self) -> list[tuple[Any, ...]]:
        return [*self.rows]

    def first(self) -> tuple[Any, ...] | None:
        return self.rows[0] if self.rows else None

    def one(self) -> tuple[Any, ...]:
        [row] = self.rows
        return row

    def scalar(self) -> Any:
        return self.rows[0][0] if self.rows else None

    def scalars(self) -> list[Any]:
        return [row[0] for row in self.rows]


@dataclass(slots=True, eq=False)
class Deferred:
    """A statement that is sent with its connection's next one, or with the commit, and so costs no round trip."""

    statement: str
    parameters: Sequence[Any] | None = None
    rows: Sequence[tuple[Any, ...]] | None = None
    """None until it has been sent."""
    rowcount: int = -1


class ServerConnection(Protocol):
    deferred: list[Deferred]
    """Executing the empty statement sends these alone. A rollback drops them."""
    meanwhile: list[Callable[[], None]]
    """Done once the next message has been sent, before its answer is waited for."""
    patience: float | None
    """For how many seconds the server may stay silent before the connection is given up."""

    def run(self, statement: str, parameters: Any = None) -> Result: ...

    def fileno(self) -> int: ...

    def rollback(self) -> None: ...


@contextmanager
def rolling_back_on_error(connection: ServerConnection) -> Iterator[None]:
    """A statement that fails on its way with COMMIT leaves the transaction open, which SQLAlchemy does not expect."""
    try:
        yield
    except Exception:
        with suppress(Exception):  # the connection is gone, as the first error says
            connection.rollback()
        raise
