"""Follows the calls that a fault has cut off to their end, so that a resumed instance need not make them again."""

from kickoff.interpreter.signals import OUTCOME_UNKNOWN
from kickoff.model.clock import Instant
from kickoff.model.context import Poll
from kickoff.model.errors import Fault
from kickoff.model.values import dumps
from kickoff.runtime.node.claimed import ClaimedInstance
from kickoff.runtime.workers.attempt import Attempt
from kickoff.store import cut_off_calls
from kickoff.store.cut_off_calls import CutOffCall
from kickoff.store.database import Database


class CutOffCalls:
    def __init__(self) -> None:
        self._running: set[Attempt] = set()
        self.unsaved: dict[Attempt, str | None] = {}

    def watch(self, claimed: ClaimedInstance) -> None:
        self._running.update(claimed.cut_off)
        self.unsaved |= dict.fromkeys(claimed.cut_off)
        claimed.cut_off = ()

    def ended(self, attempt: Attempt) -> None:
        """For any attempt that its instance no longer waits for."""
        self.watch(attempt.instance)
        if attempt in self._running:
            self._running.remove(attempt)
            self.unsaved[attempt] = _answer(attempt)

    def save(self, database: Database, node: int, now: Instant) -> None:
        """Must come before the save of their instances, which could otherwise be resumed while they run."""
        rows = [
            CutOffCall(it.instance.row.chain, it.instance.row.generation, it.call.step, node, now, answer)
            for it, answer in self.unsaved.items()
        ]
        database.write(lambda tx: cut_off_calls.save(tx, rows))
        self.unsaved = {}


def _answer(attempt: Attempt) -> str:
    fault: Fault | None
    if attempt.started is None:
        fault = Fault("notStarted")
    elif attempt.unkept or isinstance(attempt.output, Poll):
        fault = Fault(OUTCOME_UNKNOWN)
    else:
        fault = attempt.fault
    output = None if fault else attempt.output
    return dumps({"output": output, "fault": fault and fault.dump(), "secrets": attempt.secrets})
