"""Instances that `onFault: block` has parked at a failed step."""

from collections.abc import Collection

from kickoff.interpreter.state import State
from kickoff.interpreter.stored import StoredInstance
from kickoff.model.clock import Instant
from kickoff.model.errors import Fault, quoted
from kickoff.model.secrets import masked
from kickoff.model.values import Fields, clean, readable, shorten
from kickoff.runtime.messaging.outbox import STOP, Caller, post
from kickoff.store import instances, schedules
from kickoff.store.database import Transaction
from kickoff.store.instances import Claim, Instance
from kickoff.store.moves import Unblocked
from kickoff.store.schedules import Schedule


def stands_at_a_fault(row: Instance) -> bool:
    """False also for one that is blocked because no node can go on with it."""
    return row.status == "blocked" and StoredInstance(readable(row.state)).is_blocked


def fault_as_reason(fault: Fields, state: State) -> str:
    return shorten(clean(masked(str(Fault.load(fault)), state.secrets)), 500)


def reason_for(state: State) -> str:
    """Like that of a faulted instance, it begins with the fault's name."""
    assert state.recovery
    failure = state.recovery.blocked[0]
    fault = fault_as_reason(failure.fault, state)
    return f"{fault} (at the step {quoted(state.frames[failure.frame].label)})"


def schedule_behind(tx: Transaction, row: Claim) -> Schedule | None:
    """The one whose run has started the instance, however indirectly. Its alerts are the instance's too."""
    while row.caller and (caller := instances.find(tx, Caller.load(row.caller)[:2])):
        row = caller
    return schedules.get(tx, row.chain) if row.name else None


def post_stop(tx: Transaction, rows: Collection[Instance], now: Instant) -> None:
    """The rows are locked. One that stands at a fault is let go, so that it can roll back."""
    instances.move_all(tx, [(row, Unblocked(now)) for row in rows if stands_at_a_fault(row)])
    post(tx, [(row, [STOP]) for row in rows], now)
