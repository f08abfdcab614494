"""What saving instances writes besides their own rows: finished steps and large values."""

from typing import NamedTuple

import orjson

from kickoff.interpreter.packing import NOTHING, Packer, Part, Stored
from kickoff.interpreter.trail import finished_steps
from kickoff.model.values import Fields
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
        self._unused = Packer(NOTHING)
        """It serves all the instances that have no large value."""
        self._packers: list[tuple[InstanceId, Packer]] = []

    def state(self, claimed: ClaimedInstance) -> Written:
        state, packer = claimed.state, self._packer(claimed)
        finished, taken = _finished(claimed, packer, state.trail)
        stored = state.steps + len(finished)
        text = packer.state(state.dump(stored, taken))
        return Written(text, stored, taken, self._take(claimed, packer, text, finished))

    def record(self, claimed: ClaimedInstance) -> str:
        state, packer = claimed.state, self._packer(claimed)
        earlier = state.trail[:-_ENTRIES_IN_A_RECORD]
        finished, taken = _finished(claimed, packer, earlier) if earlier else ([], 0)
        text = packer.record(state.dump_record(state.steps + len(finished), taken))
        self._take(claimed, packer, text, finished)
        return text

    def successor(self, id: InstanceId, state: str) -> str:
        """Take the large values out of the state of an instance that is yet to be stored."""
        packer = Packer(NOTHING)
        self._packers.append((id, packer))
        return packer.state(orjson.loads(state))

    def write(self, tx: Transaction) -> None:
        steps.append(tx, self._steps)
        large_values.write(tx, [(id, part) for id, packer in self._packers for part in _new_parts(tx, id, packer)])

    def _packer(self, claimed: ClaimedInstance) -> Packer:
        if self._unused.after.names:
            self._unused = Packer(NOTHING)
        return Packer(claimed.values) if claimed.values.names else self._unused

    def _take(self, claimed: ClaimedInstance, packer: Packer, text: str, finished: list[Step]) -> Stored:
        if len(text) > MAX_STATE_BYTES // 4 and len(text.encode()) > MAX_STATE_BYTES:
            raise ValueError(f"it has grown past {MAX_STATE_BYTES:,} bytes")
        self._steps += finished
        if not (packer.before.names or packer.after.names):
            return NOTHING
        self._packers.append((claimed.row.key, packer))
        return packer.after


def _finished(claimed: ClaimedInstance, packer: Packer, trail: list[Fields]) -> tuple[list[Step], int]:
    """The steps in the first part of an instance's trail, and how many entries they take up."""
    rows, taken, (chain, generation), number = [], 0, claimed.row.key, claimed.state.steps
    for id, name, status, ended_at, own, taken in finished_steps(claimed.process, trail):  # noqa: B007
        number += 1
        names = id[:_NAME_LENGTH], name[:_NAME_LENGTH]
        rows.append(Step(chain, generation, number, *names, status, ended_at, packer.step(own)))
    return rows, taken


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
