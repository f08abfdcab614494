"""What Kickoff answers with: the same in Python, in `--json` and over REST."""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import Field

from kickoff.model.inputs import Model
from kickoff.model.values import Fields

Item = TypeVar("Item")

ScheduleStatus = Literal["waiting", "running", "paused", "blocked", "finished", "aborted"]
Outcome = Literal["completed", "faulted", "aborted", "skipped"]
InstanceStatus = Literal[ScheduleStatus, Outcome]
Origin = Literal["run", "retry", "backfill"]
Sort = Literal["newest", "oldest", "name", "nextSlot"]

MOST_COUNTED = 10_000


class Page(Model, Generic[Item]):
    items: list[Item]
    next: str | None
    """The cursor of the following page."""
    total: int | None = Field(default=None, exclude=True)
    """For the console: how many there are on all pages, up to `MOST_COUNTED`."""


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
    differs_from_file: bool = False
    """True while an edit overrides its file. That lasts until it is reverted, or the file changes it."""
    last_success: datetime | None
    last_failure: datetime | None
    failing_since: datetime | None
    created_at: datetime
    warning: str | None = None
    """Only in the answer to making or editing it: what keeps it from running as things stand."""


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
    output_left_out: bool = False
    """True if it is large. The instance's steps have it whole."""
    error: str | None = None


class StepView(Model):
    """One call, wait or receive of an instance."""

    id: str
    """The same in every version of the process that has this step."""
    name: str
    child: str | None = None
    """The instance that it has called."""
    status: Literal["completed", "faulted", "skipped", "waiting", "running"]
    attempts: int
    result: Any = None
    result_not_kept: str | None = None
    """Why a result that nothing uses could not be kept."""
    fault: FaultView | None = None
    """While it waits for a retry: that of its last attempt."""
    began_at: datetime | None = None
    ended_at: datetime | None = None
    wakes_at: datetime | None = None
    node: str | None = None
    masked: bool = False
    """True if a secret has been masked in this copy of its values."""


class LogLine(Model):
    id: str
    """As a cursor, it gives the lines after this one."""
    time: datetime
    instance: str
    attempt: int
    source: str
    """`stdout`, `stderr`, a log record's level, `output` for a task's subprocesses, or `kickoff` for a note."""
    text: str


class Progress(Model):
    done: float
    total: float | None


class InstanceView(Model):
    id: str
    name: str | None
    process: str
    version: int
    status: InstanceStatus
    reason: str | None
    slot: datetime | None = None
    wakes_at: datetime | None = None
    began_at: datetime | None = None
    ended_at: datetime | None = None
    origin: Origin | None = None
    """How it was started by hand, if it was."""


class AwaitedMessage(Model):
    operation: str
    types: dict[str, str] = Field(default_factory=dict)
    """The fields that it is known to have."""
    match: Fields = Field(default_factory=dict)
    """The values by which it finds the instance."""


class InstanceDetail(InstanceView):
    parent: str | None = None
    """The instance that called it."""
    awaits: list[AwaitedMessage] = Field(default_factory=list)
    abortable: bool = False
    """Whether aborting it would end anything, such as a successor, or clear a failure."""
    faulted_steps: list[str] = Field(default_factory=list, exclude=True)
    """For the diagram: the ids of the steps that have faulted, also before the trail begins."""
    finished_steps: int = Field(0, exclude=True)
    """How many there are, so that a page can begin near the last."""
    input: Fields
    variables: Fields
    output: Any
    output_not_kept: str | None = None
    """Why the result of its last call, which nothing uses, could not be kept."""
    fault: FaultView | None
    trail: list[Step]
    """The last 200 things that it did, and what it is doing."""
    progress: list[Progress] = []  # noqa: RUF012
    """What its running tasks have last reported."""
    masked: bool = False
    """True if a secret has been masked in this copy of its values. Its steps got the true ones."""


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
    """For skipped slots: outage, overlap, paused, ended, holiday or dependency. For a fault: its name and message."""
    note: str | None = None
    """For skipped slots: the holiday's name, or what they waited for."""
    origin: Origin | None
    began_at: datetime | None
    ended_at: datetime
    node: str | None
    attempts: int
    output: Any
    output_left_out: bool = False
    """True if it is large. The instance has it whole."""
    output_not_kept: str | None = None
    """Why a result that nothing uses could not be kept."""
    masked: bool = False
    """True if a secret has been masked in this copy of its output or error."""
    error: str | None
    """The fault's traceback, or else its message."""
