"""Keeps pools' lines in step with the instances and calls of a node, inside its transaction."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from kickoff.interpreter.signals import Call
from kickoff.model.clock import Instant
from kickoff.model.values import Fields
from kickoff.runtime.pools.permits import NO_POOL, Permit
from kickoff.store.database import Transaction
from kickoff.store.instances import Claim
from kickoff.store.pools import calls, turns, uses
from kickoff.store.pools.calls import FIRST_CALL, POLLING, WAITING, PoolCall
from kickoff.store.pools.uses import Use


class Needs(NamedTuple):
    """What an instance needs from pools, as it is being saved."""

    row: Claim
    waiting: Collection[Call] = ()
    polling: Collection[int] = ()
    """The steps whose work goes on elsewhere."""


def in_line(
    instance: int, generation: int, step: int, attempt: int, kind: str, request: Fields, now: Instant
) -> PoolCall:
    pool, key, priority = request.get("pool", NO_POOL), request.get("poolKey", ""), request.get("priority", 0)
    return PoolCall(instance, generation, step, attempt, kind, pool, key, -priority, now)


def report_starts(tx: Transaction, permits: Collection[Permit]) -> None:
    """Each counts towards its rate from when it really arrived, or not at all if it never began."""
    ends = [(it.use, (it.arrival() or 0) + it.period if it.is_used else 0) for it in permits if it.use is not None]
    uses.set_ends(tx, ends)


def give_back(tx: Transaction, permits: Collection[Permit], now: Instant) -> None:
    """A call that has not begun waits again where it stood, unless `update` finds that it is no longer wanted."""
    calls.assign(tx, [it.call.id for it in permits if not it.is_used], WAITING)
    calls.assign(tx, [it.call.id for it in permits if it.goes_on_elsewhere], POLLING)
    calls.remove(tx, [it.call.id for it in permits if it.is_used and not it.goes_on_elsewhere])
    uses.add(tx, [Use(it.call.pool, it.call.pool_key, now + hold, 1) for it in permits if (hold := it.hold())])


def update(tx: Transaction, needs: Mapping[int, Needs], now: Instant) -> list[PoolCall]:
    """Make the lines hold just these instances' waiting calls. Returns the calls whose keys deserve a turn."""
    wanted = {(call.instance, call.generation, call.step, call.attempt): call for call in _wanted(needs, now)}
    new, unwanted = dict(wanted), []
    for call in calls.of_instances(tx, needs):
        has_left = call.node == WAITING and new.pop(call[:4], None) is None
        if has_left or (call.node == POLLING and call.step not in needs[call.instance].polling):
            unwanted.append(call)
    # A call that stood in line before its instance had begun keeps its standing.
    firsts = {call.instance: call for call in unwanted if call.step == FIRST_CALL}
    joining = [
        call._replace(queued_at=first.queued_at, crashes=first.crashes)
        if (first := firsts.get(call.instance))
        else call
        for call in new.values()
    ]
    calls.remove(tx, [call.id for call in unwanted])
    calls.add(tx, joining)
    return [*wanted.values(), *(call for call in unwanted if call.node == POLLING)]


def join_at_once(tx: Transaction, ids: Collection[int], kind: str, request: Fields, now: Instant) -> None:
    """Put new instances in line, for the call that each will make first.

    They are stored with no wake time, so that no node reads them before their turn.
    """
    joining = [in_line(id, 1, FIRST_CALL, 1, kind, request, now) for id in ids]
    calls.add(tx, joining)
    turns.add(tx, [call.turn(now) for call in joining])


def _wanted(needs: Mapping[int, Needs], now: Instant) -> Iterator[PoolCall]:
    for id, (row, waiting, _) in sorted(needs.items()):
        for call in waiting:
            yield in_line(id, row.generation, call.step, call.attempt, call.kind, call.request, now)
