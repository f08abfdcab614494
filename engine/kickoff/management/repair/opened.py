"""An instance that no node has, read so that its state can be changed. Nothing is stored until `write`."""

from typing import Self

from kickoff.interpreter.packing import Stored, unpack
from kickoff.interpreter.recovery import Checkpoint
from kickoff.interpreter.repair.restoring import checkpoint_of, restore
from kickoff.interpreter.run import Run
from kickoff.interpreter.state import State
from kickoff.model.clock import Instant
from kickoff.model.errors import Conflict
from kickoff.model.identity import Identity
from kickoff.model.values import Fields, Json, dumps, readable, shorten
from kickoff.runtime.catalog import Catalog, Deployed
from kickoff.runtime.node.claimed import ClaimedInstance
from kickoff.runtime.node.saving import Saving
from kickoff.store import large_values
from kickoff.store.database import Transaction
from kickoff.store.history import Record
from kickoff.store.instances import Claim, Instance
from kickoff.store.tables import InstanceId


def public(id: InstanceId) -> str:
    return f"{id[0]}.{id[1]}"


def excerpt(value: Json) -> Json:
    """A value, or the start of its JSON if it is too large for a record of changes or a page."""
    text = dumps(value)
    return value if shorten(text) == text else shorten(text)


def read_document(tx: Transaction, id: InstanceId, text: str | None) -> tuple[Fields, Stored]:
    document = readable(text)
    return document, unpack(document, lambda names: large_values.read(tx, id, names))


class Opened:
    checkpoint: Checkpoint | None = None
    has_handed_on = False
    """True if it has ended, and its chain has gone on."""

    def __init__(self, row: Claim, deployed: Deployed, state: State, values: Stored, now: Instant) -> None:
        self.id, self.deployed, self.state = row.key, deployed, state
        process, lineage = deployed.process, state.lineage
        name = row.name or lineage.name or process.name
        identity = Identity(*row.key, name, row.began_at or now, lineage.slot, lineage.date, process.is_schedule)
        self.run = Run(process, state, identity, now, False)
        self._saved = ClaimedInstance(row, 0.0, values)
        self._saved.state = state
        self._savings: list[Saving] = []

    @classmethod
    def live(cls, tx: Transaction, catalog: Catalog, row: Instance, now: Instant) -> Self:
        deployed, (document, values) = catalog.deployed(row.definition), read_document(tx, row.key, row.state)
        try:
            return cls(row, deployed, State.load(document, deployed.process.activities), values, now)
        except (ValueError, LookupError, TypeError):
            raise Conflict("its stored state cannot be read") from None

    @classmethod
    def ended(cls, tx: Transaction, catalog: Catalog, record: Record, name: str | None, now: Instant) -> Self:
        """As the fault found it. Raises `Conflict` if there is no going back to that."""
        row = Claim(record.chain, record.generation, 0, record.definition, name, 0, "", began_at=record.began_at)
        deployed, (document, values) = catalog.deployed(row.definition), read_document(tx, row.key, record.detail)
        checkpoint = checkpoint_of(document)
        opened = cls(row, deployed, restore(deployed.process, document, checkpoint), values, now)
        opened.checkpoint, opened.has_handed_on = checkpoint, document.get("hasSuccessor", False)
        return opened

    def leave_version(self, newest: Deployed) -> None:
        """Its finished steps are stored under the names that they had. The caller then moves its state."""
        self.pack()
        self.state.steps_on_older_versions, self.deployed = self.state.steps, newest

    def pack(self) -> str:
        """Its state as it is to be stored."""
        self._saved.process = self.deployed.process
        self._savings.append(saving := Saving())
        written = saving.state(self._saved)
        self.state.forget_trail(written.steps, written.entries)
        self._saved.values = written.values
        return written.text

    def write(self, tx: Transaction) -> None:
        """Store the steps and large values that `pack` has taken out."""
        for saving in self._savings:
            saving.write(tx)
