"""The column values with which an instance takes up a row, and those that it leaves behind."""

from kickoff.interpreter.interpreter import create
from kickoff.model.action import kind_of
from kickoff.model.clock import Instant, to_iso
from kickoff.model.identity import Identity
from kickoff.model.values import Fields, dumps
from kickoff.runtime.catalog import Deployed
from kickoff.store.chains import NOBODY, Claim
from kickoff.store.claims import NO_WORKER, pin
from kickoff.store.history import Record
from kickoff.timing.catch_up import Position

# What an instance may have set in its row, and its successor must not inherit.
CLEARED: Fields = {
    "owner": NOBODY,
    "crashes": 0,
    **dict.fromkeys(("claimed_at", "began_at", "queued_at", "edited_at", "last_generation", "has_mail", "caller")),
}
EMPTY: Fields = {"lane": NO_WORKER, "wake_at": None, "slot": None, "state": None}


def for_instance(deployed: Deployed, input: Fields, name: str, now: Instant) -> Fields:
    # Its id is not known before its row is, so a new instance must not depend on it until a node has claimed it.
    state = create(deployed.process, input, Identity(0, 0, name, now), now)
    return {"definition": deployed.id, "wake_at": state.wake_at(now), "state": state.dump()}


def for_slot(deployed: Deployed, schedule: Fields, position: Position, now: Instant) -> Fields:
    """A schedule's instance for `position`. With no slot, the schedule is over, or is run by hand alone."""
    if position.slot is None:
        return {**EMPTY, "runs": position.runs, **({} if "manual" in schedule else {"status": "finished"})}
    input = {"schedule": schedule, "slot": to_iso(position.slot), "runs": position.runs}
    columns = for_instance(deployed, input, schedule["name"], now)
    columns["slot"], columns["runs"] = position.slot, position.runs
    columns["lane"] = NO_WORKER if "allowConcurrent" in schedule else lane_of(kind_of(schedule))
    return columns


def for_single_run(deployed: Deployed, action: Fields, slot: Instant, now: Instant) -> Fields:
    """An unnamed row that performs `action`, a schedule without its timing, once and at once."""
    columns = for_slot(deployed, {"timezone": "UTC", **action}, Position(slot, 0), now)
    return {**columns, "process": deployed.process.name, "pinned": pinned(action), "created_at": now}


def pinned(schedule: Fields) -> str | None:
    return pin(schedule.get("pinnedServers", ())) or None


def lane_of(kind: str | None) -> str:
    return NO_WORKER if kind in (None, "process") else str(kind)


def next_generation(row: Claim) -> int:
    return (row.last_generation or row.generation) + 1


def skipped_records(row: Claim, position: Position, now: Instant) -> list[Record]:
    return [
        Record(
            *(row.chain, row.generation, row.definition, "skipped", now, span.first, span.slots, reason),
            detail=dumps({"lastSlot": span.last, "atLeast": span.at_least}),
        )
        for reason, span in position.skipped
    ]


def health(row: Claim, outcome: str, now: Instant) -> Fields:
    """What a run's outcome changes on its chain's head."""
    if outcome == "completed":
        return {"succeeded_at": now, "failing_since": None} if row.failing_since else {"succeeded_at": now}
    return {"failed_at": now, "failing_since": row.failing_since or now} if outcome == "faulted" else {}
