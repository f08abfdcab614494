"""What saving instances writes besides their own rows: finished steps and large values."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from kickoff.interpreter.packing import NOTHING, Packer, Part, Stored
from kickoff.interpreter.trail import finished_steps
from kickoff.runtime.node.claimed import ClaimedInstance
from kickoff.store import large_values, steps
from kickoff.store.database import Transaction
from kickoff.store.steps import Step
from kickoff.store.tables import InstanceId

# With its escapes, a state must still fit MySQL's usual packet of 16 MiB.
MAX_STATE_BYTES = 8_000_000
# A record stands for an instance's last entries, so that one with a single call writes no step.
_ENTRIES_IN_A_RECORD = 8
_NAME_LENGTH = 190


class Written(NamedTuple):
    """What a node must know of a save, once it is committed."""

    text: str
    steps: int
    """How many the instance has stored by now."""
    entries: int
    """How many entries of its trail went with them."""
    values: Stored


class Saving:
    def __init__(self) -> None:
        self._steps: list[Step] = []
        self._packers: list[tuple[InstanceId, Packer]] = []

    def state(self, claimed: ClaimedInstance) -> Written:
        return self._pack(claimed, len(claimed.state.trail), "state")

    def record(self, claimed: ClaimedInstance) -> Written:
        return self._pack(claimed, len(claimed.state.trail) - _ENTRIES_IN_A_RECORD, "record")

    def write(self, tx: Transaction) -> None:
        steps.append(tx, self._steps)
        large_values.write(tx, [(id, part) for id, packer in self._packers for part in _new_parts(tx, id, packer)])

    def _pack(self, claimed: ClaimedInstance, entries: int, kind: Literal["state", "record"]) -> Written:
        state, packer, id = claimed.state, Packer(claimed.values), claimed.row.key
        finished, taken = [], 0
        if entries > 0:
            for number, step in enumerate(finished_steps(claimed.process, state.trail[:entries]), state.steps + 1):
                names = step.step_id[:_NAME_LENGTH], step.name[:_NAME_LENGTH]
                finished.append(Step(*id, number, *names, step.status, step.ended_at, packer.step(step.trail)))
                taken = step.entries
        stored = state.steps + len(finished)
        dump: Callable[..., str] = packer.state if kind == "state" else packer.record
        text = dump((state.dump if kind == "state" else state.dump_record)(stored, taken))
        if len(text) > MAX_STATE_BYTES // 4 and len(text.encode()) > MAX_STATE_BYTES:
            raise ValueError(f"it has grown past {MAX_STATE_BYTES:,} bytes")
        self._steps += finished
        if not (packer.before.names or packer.after.names):
            return Written(text, stored, taken, NOTHING)
        self._packers.append((id, packer))
        return Written(text, stored, taken, packer.after)


def _new_parts(tx: Transaction, id: InstanceId, packer: Packer) -> list[Part]:
    if unused := packer.before.names - packer.after.names:
        large_values.drop(tx, id, unused)
    # An earlier step's result may be the same value, though the state no longer refers to it.
    first_parts = {name for name, part in packer.new if part == 0}
    there = large_values.existing(tx, id, first_parts) if first_parts else set()
    if old_results := packer.results - (first_parts - there):
        large_values.keep_as_results(tx, id, old_results)
    return [
        part._replace(is_result=1) if part.name in packer.results else part
        for part in packer.new.values()
        if part.name not in there
    ]
