"""What all of management works with."""

import logging
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from kickoff.model.clock import Clock, Instant
from kickoff.model.errors import NotFound, quoted
from kickoff.model.inputs import INSTANCE_ID, as_name
from kickoff.model.redaction import redact_log_record
from kickoff.runtime.installation import open_installation
from kickoff.store import nodes, schedules, schema
from kickoff.store.database import Database, Transaction
from kickoff.store.schedules import Schedule
from kickoff.store.tables import InstanceId
from kickoff.store.waking import WORK

if TYPE_CHECKING:
    from kickoff.runtime.catalog import Catalog
    from kickoff.runtime.node.node import Node

T = TypeVar("T")


class Core:
    def __init__(self, url: str, clock: Clock, create: bool) -> None:
        logging.getLogger("kickoff").addFilter(redact_log_record)
        self.database = Database(url, create=create)
        self.clock = clock
        self.nodes: list[Node] = []
        """Those that run in this process."""
        schema.upgrade(self.database, create=create)
        self._installation = open_installation(self.database, clock)

    @cached_property
    def catalog(self) -> "Catalog":
        """Imported on first use, to keep short commands quick."""
        from kickoff.runtime.catalog import Catalog

        return Catalog(self.database, self.clock, self._installation)

    def now(self) -> Instant:
        if self.clock.needs_aligning:
            with self.database.reading() as tx:
                nodes.align(tx, self.clock)
        return self.clock.now()

    def write(self, work: Callable[[Transaction, Instant], T]) -> T:
        """Do `work` in a transaction, and have nodes look at the result at once."""
        self.now()

        def work_and_ring(tx: Transaction) -> T:
            tx.ring(WORK)
            return work(tx, self.clock.now())

        return self.database.write(work_and_ring)


def parse_id(name_or_id: str) -> InstanceId | None:
    match = INSTANCE_ID.fullmatch(as_name(name_or_id))
    return (int(match[1]), int(match[2])) if match else None


def find_named(tx: Transaction, name: str, *, lock: bool = False) -> Schedule:
    """A schedule, or a named instance of any process."""
    name = as_name(name)
    if name.isprintable() and (found := schedules.named(tx, [name], lock=lock).get(name)):
        return found
    raise NotFound(f"nothing is named {quoted(name)}")


def find_schedule(tx: Transaction, name: str, *, lock: bool = False) -> Schedule:
    found = find_named(tx, name, lock=lock)
    if found.declared is None:
        raise NotFound(f"{quoted(name)} is an instance of {found.process}, not a schedule")
    return found
