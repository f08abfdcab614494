"""An instance's trail has an entry for each activity that ends. Those of calls, waits and receives are its steps."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from kickoff.interpreter.activity import Activity
from kickoff.interpreter.definition import Process
from kickoff.interpreter.state import ENTRIES_BETWEEN_STEPS
from kickoff.model.clock import Instant
from kickoff.model.values import Fields

STEP_KINDS = frozenset({"invoke", "wait", "receive", "pick", "onEvent", "onAlarm"})


class FinishedStep(NamedTuple):
    step_id: str
    name: str
    status: Literal["completed", "faulted"]
    ended_at: Instant
    trail: list[Fields]
    """The entries since the step before. The last is its own."""
    entries: int
    """How many entries of the whole trail lie behind it."""


def finished_steps(process: Process, trail: Sequence[Fields]) -> Iterator[FinishedStep]:
    """An attempt that is retried is no step yet. Any activity that faults is one, so that it can be found."""
    first = 0
    for end, entry in enumerate(trail, 1):
        activity: Activity = process.activities[entry["activity"]]
        if "retried" not in entry and (activity.kind in STEP_KINDS or "error" in entry or "skipped" in entry):
            status: Literal["completed", "faulted"] = "faulted" if "error" in entry else "completed"
            own = [*trail[max(first, end - ENTRIES_BETWEEN_STEPS) : end]]
            name = entry.get("name")
            yield FinishedStep(name or activity.step_id, name or activity.label, status, entry["at"], own, end)
            first = end
