"""New instances, ready to be stored."""

from collections.abc import Sequence

from kickoff.interpreter import scheduling
from kickoff.interpreter.definition import Process
from kickoff.interpreter.interpreter import create
from kickoff.interpreter.signals import Address
from kickoff.model.clock import Instant
from kickoff.model.identity import Identity, Lineage, random_root
from kickoff.model.pool import takes_a_turn
from kickoff.model.values import Fields, dumps
from kickoff.runtime.catalog import Deployed
from kickoff.store.claims import JOINS_A_POOL, pin
from kickoff.store.history import Record
from kickoff.store.moves import NO_WORKER, Created
from kickoff.store.tables import InstanceId
from kickoff.timing.catch_up import Position


def for_input(
    deployed: Deployed,
    input: Fields,
    lineage: Lineage,
    now: Instant,
    name: str | None = None,
    secrets: Sequence[str] = (),
    reply_to: Address = None,
) -> Created:
    """`secrets` are those that may stand in `input`."""
    process = deployed.process
    if process.group and not process.is_schedule:
        lineage = lineage._replace(group=process.group)
    state, wake_at = _first_state(process, input, lineage, now, name, secrets, reply_to)
    return Created(process.name, deployed.id, state, wake_at, name=name, group=lineage.group)


def _first_state(
    process: Process,
    input: Fields,
    lineage: Lineage,
    now: Instant,
    name: str | None,
    secrets: Sequence[str] = (),
    reply_to: Address = None,
) -> tuple[str, Instant | None]:
    """And when it is to be woken."""
    # Its id is not known before its row is, so a new instance must not depend on it until a node has claimed it.
    identity = Identity(0, 0, name or lineage.name or process.name, now, lineage.slot, lineage.date)
    state = create(process, input, identity, now, reply_to)
    state.lineage, state.secrets = lineage, secrets
    return dumps(state.dump()), state.wake_at(now)


def for_slot(
    deployed: Deployed, schedule: Fields, root: str, slot: Instant, runs: int, now: Instant, *, is_named: bool = True
) -> Created:
    name, date = schedule["name"], scheduling.date_of(slot, schedule["timezone"])
    lineage = Lineage(root, slot, date, None if is_named else name, schedule.get("group"))
    state, wake_at = _first_state(deployed.process, scheduling.slot_input(schedule, slot, runs), lineage, now, name)
    lane = JOINS_A_POOL if takes_a_turn(schedule) else scheduling.first_call(schedule) or NO_WORKER
    process, name = deployed.process.name, name if is_named else None
    return Created(process, deployed.id, state, wake_at, lane, slot, runs, name, pinned(schedule), group=lineage.group)


def for_action(timer_kickoff: Deployed, action: Fields, now: Instant) -> Created:
    """A run of no schedule, which performs `action` once and at once. Its `name` says what it is for."""
    return for_slot(timer_kickoff, {"timezone": "UTC", **action}, random_root(), now, 0, now, is_named=False)


def pinned(schedule: Fields) -> str | None:
    return pin(schedule["pinnedServers"]) or None if "pinnedServers" in schedule else None


def skipped_records(id: InstanceId, definition: int, position: Position, now: Instant) -> list[Record]:
    """The slots that are passed over on the way to `position`."""
    return [
        Record(
            *(*id, definition, "skipped", now, span.first, span.slots, reason),
            detail=dumps({"lastSlot": span.last, "atLeast": span.at_least, "note": note}),
        )
        for reason, span, note in position.skipped
    ]
