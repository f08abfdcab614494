"""What every operation works with."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from kickoff.model.clock import Clock, Instant
from kickoff.model.errors import NotFound, quoted
from kickoff.model.inputs import INSTANCE_ID, as_name
from kickoff.model.values import Fields
from kickoff.store import chains, nodes, schema
from kickoff.store.chains import Chain
from kickoff.store.database import Database, LostRace, Transaction

if TYPE_CHECKING:
    from kickoff.runtime.catalog import Catalog
    from kickoff.runtime.node.node import Node

T = TypeVar("T")


class Core:
    def __init__(self, url: str, clock: Clock, create: bool) -> None:
        self.database = Database(url, create=create)
        self.clock = clock
        self.nodes: list[Node] = []
        """Those that run in this process."""
        schema.upgrade(self.database, create=create)
        with self.database.reading() as tx:
            nodes.align(tx, clock)

    @cached_property
    def catalog(self) -> "Catalog":
        from kickoff.runtime.catalog import Catalog

        return Catalog(self.database, self.clock)

    def write(self, work: Callable[[Transaction, Instant], T]) -> T:
        """Do `work` in a transaction, and have this process's nodes look at the result at once."""
        result = self.database.write(lambda tx: work(tx, self.clock.now()))
        self._nudge()
        return result

    def insert(self, columns: Fields) -> Chain | None:
        """Store a new chain in one statement. None if its name is taken."""
        try:
            row = self.database.write_alone(lambda tx: chains.insert(tx, columns))
        except LostRace:
            row = self.database.write(lambda tx: chains.insert(tx, columns))
        self._nudge()
        return row

    def _nudge(self) -> None:
        for node in self.nodes:
            if node.is_running:
                node.nudge()


def parse_id(name_or_id: str) -> tuple[int, int] | None:
    """The chain and generation, if it is an instance's id."""
    match = INSTANCE_ID.fullmatch(as_name(name_or_id))
    return (int(match[1]), int(match[2])) if match else None


def find_head(tx: Transaction, name: str, *, lock: bool = False) -> Chain:
    name = as_name(name)
    if name.isprintable() and (head := chains.named(tx, [name], lock=lock).get(name)):
        return head
    raise NotFound(f"nothing is named {quoted(name)}")


def find_schedule(tx: Transaction, name: str, *, lock: bool = False) -> Chain:
    head = find_head(tx, name, lock=lock)
    if head.given is None:
        raise NotFound(f"{quoted(name)} is an instance of {head.process}, not a schedule")
    return head
