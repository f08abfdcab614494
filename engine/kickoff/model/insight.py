"""Answers to an operator's questions."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from kickoff.model.inputs import Model
from kickoff.model.views import HistoryItem

ConcernKind = Literal[
    "noNode",
    "deadNode",
    "noRoom",
    "noCode",
    "blocked",
    "failing",
    "deadline",
    "pinned",
    "overdue",
    "stuck",
    "faulted",
    "file",
]
Verdict = Literal["completed", "faulted", "aborted", "skipped", "running", "overdue", "pending", "noSlot", "unknown"]


class Concern(Model):
    """Something that needs attention."""

    kind: ConcernKind
    message: str
    name: str | None = None
    """Of the chain, or of the file."""
    is_schedule: bool = False
    process: str | None = None
    instance: str | None = None
    since: datetime | None = None


class ComingSlot(Model):
    at: datetime
    """In the schedule's zone."""
    note: str | None
    """A clock change before it, the days off that concern it, and the slots that it will wait for."""


class Outlook(Model):
    rule: str
    """In plain English."""
    timezone: str
    slots: list[ComingSlot]
    warnings: list[str] = Field(default_factory=list)


class Dependencies(Model):
    waits_for: list[str]
    awaited_by: list[str]


class Explanation(Model):
    name: str
    time: datetime
    verdict: Verdict
    answer: str
    records: list[HistoryItem]
    """What the history holds for that time."""


class Hour(Model):
    """The runs that ended in one hour."""

    start: datetime
    completed: int = 0
    faulted: int = 0
    aborted: int = 0
    skipped: int = 0
    """In slots."""
    mean_lateness: float | None = None
    """Seconds from a slot to the start of its run."""
    max_lateness: float | None = None


class NodeView(Model):
    id: str
    name: str
    pid: int
    live: bool
    running: int
    started_at: datetime
    seen_at: datetime
    dead: bool = False
    """True from when another node has taken over its work, until it is back or dismissed."""
    ran: dict[str, str] = Field(default_factory=dict)
    """Of a dead one: the name of each instance that it had, by id, up to 50."""

    @property
    def state(self) -> str:
        return "live" if self.live else "dead" if self.dead else "silent"


class Counts(Model):
    """Each count stops at `cap`, so that it is as quick for a million schedules as for a thousand."""

    cap: int
    schedules: int
    running: int
    overdue: int
    failing: int
    paused: int
    blocked: int
    nodes: int
