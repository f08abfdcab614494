"""The contract of a process that takes a schedule's fields: its input, and what it hands to its successor.

Nothing else outside such a process knows the names of its variables.
"""

from functools import lru_cache
from typing import NamedTuple

from kickoff.model.action import Action, kind_of
from kickoff.model.clock import Instant, to_datetime, to_iso
from kickoff.model.identity import Identity
from kickoff.model.values import Fields
from kickoff.timing.catch_up import Position, Skipped, after_running
from kickoff.timing.moments import find_zone, instant_of
from kickoff.timing.rule import Rule
from kickoff.timing.series import Span


class NextSlot(NamedTuple):
    """How a schedule's instance asks for its successor."""

    schedule: Fields
    position: Position
    has_run: bool
    """False if the instance only passed over its own slot."""


def slot_input(schedule: Fields, slot: Instant, runs: int) -> Fields:
    return {"schedule": schedule, "slot": to_iso(slot), "runs": runs}


def schedule_in(input: Fields) -> Fields:
    """The fields with which an instance was made, which an edit does not change."""
    schedule: Fields = input["schedule"]
    return schedule


def with_action(input: Fields, schedule: Fields) -> Fields:
    """The changes to an instance's input that have it call what `schedule` calls now, for the slot that it has."""
    action = {field.alias for field in Action.model_fields.values()}
    kept = {field: value for field, value in input["schedule"].items() if field not in action}
    return {"schedule": {**kept, **{field: value for field, value in schedule.items() if field in action}}}


def to_inputs(position: Position) -> Fields:
    """What `reinstantiate` is given."""
    slot = None if position.slot is None else to_iso(position.slot)
    skipped = [[reason, *span, note] for reason, span, note in position.skipped]
    return {"slot": slot, "runs": position.runs, "skipped": skipped}


def ends_the_schedule(changed_inputs: Fields) -> bool:
    return changed_inputs.get("slot", True) is None


def next_slot(input: Fields, changed_inputs: Fields) -> NextSlot:
    following = {**input, **changed_inputs}
    slot, runs = following["slot"], int(following["runs"])
    skipped = [Skipped(reason, Span(*rest[:4]), *rest[4:]) for reason, *rest in following.get("skipped", ())]
    position = Position(None if slot is None else instant_of(slot), runs, tuple(skipped))
    return NextSlot(input["schedule"], position, runs > input["runs"])


def after_stop(input: Fields, instance: Identity, now: Instant) -> Fields:
    """The changed inputs for one that was stopped where no handler re-instantiates it, such as in its wait."""
    return to_inputs(after_running(Rule(input["schedule"]), instance.slot or 0, input["runs"], instance.began, now))


def hands_on_first(schedule: Fields) -> bool:
    """Whether an instance re-instantiates itself before its activity, rather than after it."""
    return "allowConcurrent" in schedule


def first_call(schedule: Fields) -> str | None:
    """The kind of activity that a worker will be asked for as soon as the slot is due, if any."""
    kind = None if hands_on_first(schedule) else kind_of(schedule)
    return None if kind == "process" else kind


@lru_cache(maxsize=4096)
def date_of(slot: Instant, zone: str) -> str:
    return to_datetime(slot).astimezone(find_zone(zone)).date().isoformat()
