"""What Kickoff answers with: the same in Python, in `--json` and over REST."""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from kickoff.model.inputs import Model
from kickoff.model.values import Fields

Item = TypeVar("Item")

ScheduleStatus = Literal["waiting", "running", "paused", "blocked", "finished", "aborted"]
Outcome = Literal["completed", "faulted", "aborted", "skipped"]
InstanceStatus = Literal[ScheduleStatus, Outcome]
Origin = Literal["run", "retry", "backfill"]


class Page(Model, Generic[Item]):
    items: list[Item]
    next: str | None
    """The cursor of the following page."""


class ScheduleView(Model):
    name: str
    status: ScheduleStatus
    reason: str | None
    """Why it is paused or blocked, or what its due run waits for."""
    next_slot: datetime | None
    """The slot of its current instance, whether that waits or runs."""
    runs: int
    """How many slots have run. Runs started by hand do not count."""
    instance: str
    """The id of its current, or last, instance."""
    process: str
    timezone: str
    group: str | None
    fields: Fields
    """The definition as it was given."""
    settled: Fields
    """The definition with the start, the zone and the count filled in."""
    source: str | None
    last_success: datetime | None
    last_failure: datetime | None
    failing_since: datetime | None
    created_at: datetime


class FaultView(Model):
    name: str
    message: str
    data: Any
    trace: str | None


class Step(Model):
    """One entry of an instance's trail."""

    activity: int
    """The activity's place in its process, counted in reading order from 0."""
    label: str
    outcome: Literal["completed", "faulted", "waiting", "running"]
    at: datetime | None
    """When it ended, or when it will wake."""
    began: datetime | None = None
    attempt: int | None = None
    node: str | None = None
    output: Any = None
    error: str | None = None


class InstanceView(Model):
    id: str
    name: str | None
    process: str
    version: int
    status: InstanceStatus
    reason: str | None
    slot: datetime | None
    wakes_at: datetime | None
    began_at: datetime | None
    ended_at: datetime | None
    origin: Origin | None
    """How it was started by hand, if it was."""


class InstanceDetail(InstanceView):
    input: Fields
    variables: Fields
    output: Any
    fault: FaultView | None
    trail: list[Step]


class HistoryItem(Model):
    instance: str | None
    """Absent for skipped slots."""
    name: str | None
    process: str = ""
    """The process that ran; for an alert or a trigger's message, what it was for."""
    slot: datetime | None
    last_slot: datetime | None
    slots: int
    """How many of the schedule's slots it accounts for: 0 for a run by hand, or an instance that never came due."""
    at_least: bool
    """True if there were too many slots to count."""
    outcome: Outcome
    reason: str | None
    """For skipped slots: outage, overlap, paused or ended. For a fault: its name and message."""
    origin: Origin | None
    began_at: datetime | None
    ended_at: datetime
    node: str | None
    attempts: int
    output: Any
    error: str | None
    """The fault's traceback, or else its message."""
