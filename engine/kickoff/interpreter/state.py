"""An instance's state: its input, a tree of open frames, and what it waits for. Stored as versioned JSON."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

from kickoff.interpreter.activity import Activity, Frame
from kickoff.interpreter.conversation import Conversation
from kickoff.interpreter.recovery import Recovery
from kickoff.interpreter.signals import Call
from kickoff.model.clock import SET_BACK, Instant
from kickoff.model.identity import Lineage
from kickoff.model.values import Fields, Json

VERSION = 2
# Of the trail's entries that are not steps, a long loop keeps only the latest.
ENTRIES_BETWEEN_STEPS = 50
# Links, correlation sets and message exchanges are scoped as variables are, under names that begin with this.
HIDDEN = " "
# In a scope that is being compensated: the frame from which the search for a variable goes on.
OUTER = f"{HIDDEN}outer"

# In the input of a job or a workflow, beside its arguments.
OPTIONS = f"{HIDDEN}options"
# In the data of a frame that waits for outside work: the action that calls it off.
IF_ABANDONED = "ifAbandoned"

TIMED_FROM = "timedFrom"

_NO_LINEAGE = Lineage("")

Outcome = Literal["completed", "faulted", "aborted"]


@dataclass(slots=True)
class Turns:
    """Frames that wait for other frames. Few instances have any."""

    ending: set[int] = field(default_factory=set)
    """Those that have been terminated, and stay for the sake of a handler or a call inside them."""
    isolated: deque[int] = field(default_factory=deque)
    """The isolated scopes. The first one runs."""
    parked: list[int] = field(default_factory=list)
    """Those that are entered again when fewer calls are open."""


class State:
    __slots__ = (
        "agenda",
        "calls",
        "conversation",
        "crashes",
        "fault",
        "frames",
        "input",
        "is_stopping",
        "last_frame",
        "lineage",
        "outcome",
        "output",
        "recovery",
        "secrets",
        "steps",
        "steps_on_older_versions",
        "successor",
        "timed_from",
        "timers",
        "trail",
        "turns",
        "variables",
    )

    def __init__(self, input: Fields) -> None:
        self.input = input
        """Never changed. A variable of the same name hides an input."""
        self.variables: Fields = {}
        """Those of the process itself. A scope's own are in its frame."""
        self.frames: dict[int, Frame] = {}
        self.last_frame = 0
        self.agenda: deque[int] = deque()
        """The frames that are ready to be entered."""
        self.timers: dict[int, Instant] = {}
        self.timed_from: dict[int, Instant] | None = None
        """When the timers began that run for a length of time. It may list some that have ended."""
        self.calls: dict[int, Call] = {}
        self.crashes: dict[int, int] = {}
        """By open call: how often a dying node has cut it off."""
        self.steps = 0
        """How many finished steps are stored as rows."""
        self.steps_on_older_versions = 0
        self.trail: list[Fields] = []
        """What has happened since the last of those."""
        self.lineage = _NO_LINEAGE
        self.secrets: Sequence[str] = ()
        """The texts that may stand in its values, and are masked wherever those are shown."""
        self.successor: Fields | None = None
        """The inputs that change for the next instance of the chain, once this one has re-instantiated."""
        self.outcome: Outcome | None = None
        self.output: Json = None
        self.fault: Fields | None = None
        """The fault that ends it. The outcome may follow later, once the calls that it waits for have ended."""
        self.is_stopping = False
        self.conversation: Conversation | None = None
        self.turns: Turns | None = None
        self.recovery: Recovery | None = None

    @property
    def is_blocked(self) -> bool:
        """True if a fault waits for a person."""
        return self.recovery is not None and bool(self.recovery.blocked)

    def wake_at(self, now: Instant) -> Instant | None:
        """When a node next has something to do for it, calls aside."""
        if self.recovery and (self.recovery.pending or self.recovery.blocked):
            return now if self.recovery.pending else None
        if self.agenda or self.outcome:
            return now
        return min(self.timers.values()) if self.timers else None

    def mind_the_clock(self, now: Instant) -> None:
        """A wait that began while the clock was ahead begins anew."""
        timed_from = self.timed_from or {}
        for id, since in timed_from.items():
            if since > now + SET_BACK and id in self.timers:
                self.timers[id] -= since - now
                timed_from[id] = now

    def add_secrets(self, secrets: Sequence[str]) -> None:
        self.secrets = sorted({*self.secrets, *secrets})

    def forget_trail(self, steps: int, entries: int) -> None:
        """The trail's first `entries` have been stored, which makes `steps` in all."""
        self.steps, self.trail = steps, self.trail[entries:][-ENTRIES_BETWEEN_STEPS:]

    def dump(self, steps: int | None = None, entries: int = 0) -> Fields:
        """The arguments are those of the `forget_trail` that will follow. The result shares the state's values."""
        stored: Fields = {
            "version": VERSION,
            "input": self.input,
            "lineage": (*self.lineage,),
            "lastFrame": self.last_frame,
            "frames": [
                (frame.id, frame.activity.index, frame.parent and frame.parent.id, frame.data, frame.variables)
                for frame in self.frames.values()
            ],
            "timers": [*self.timers.items()],
        }
        is_under_way = self.trail or self.steps or self.agenda or self.calls or self.outcome or self.fault
        if is_under_way or self.variables or self.successor is not None:
            stored["progress"] = {
                "variables": self.variables,
                "trail": self.trail[entries:][-ENTRIES_BETWEEN_STEPS:],
                "steps": steps or self.steps,
                "agenda": [*self.agenda],
                "calls": [
                    (call.step, call.attempt, call.kind, call.request, call.occurrence, call.is_stopping)
                    for call in self.calls.values()
                ],
                "successor": self.successor,
                "outcome": self.outcome,
                "output": self.output,
                "fault": self.fault,
            }
        if self.timed_from:
            self.timed_from = {id: since for id, since in self.timed_from.items() if id in self.timers}
            if self.timed_from:
                stored[TIMED_FROM] = [*self.timed_from.items()]
        if self.crashes:
            stored["crashes"] = [*self.crashes.items()]
        if self.secrets:
            stored["secrets"] = self.secrets
        if self.steps_on_older_versions:
            stored["olderSteps"] = self.steps_on_older_versions
        if self.recovery:
            stored["recovery"] = self.recovery.dump()
        if self.is_stopping:
            stored["isStopping"] = True
        if self.conversation:
            stored["conversation"] = self.conversation.dump()
        if turns := self.turns:
            stored["turns"] = (sorted(turns.ending), [*turns.isolated], turns.parked)
        return stored

    @classmethod
    def load(cls, stored: Fields, activities: Sequence[Activity]) -> Self:
        if stored["version"] != VERSION:
            raise ValueError(f"it has format version {stored['version']}, and this Kickoff reads version {VERSION}")
        state = cls(stored["input"])
        state.last_frame = stored["lastFrame"]
        state.lineage = Lineage(*stored["lineage"])
        frames = state.frames
        for id, index, parent, data, variables in stored["frames"]:
            frames[id] = Frame(id, activities[index], parent and frames[parent], data, variables)
        state.timers.update(stored["timers"])
        if progress := stored.get("progress"):
            state.variables = progress["variables"]
            state.trail = progress["trail"]
            state.steps = progress.get("steps", 0)
            state.agenda.extend(progress["agenda"])
            state.calls = {call[0]: Call(*call) for call in progress["calls"]}
            state.successor = progress["successor"]
            state.outcome = progress["outcome"]
            state.output = progress["output"]
            state.fault = progress["fault"]
        if TIMED_FROM in stored:
            state.timed_from = dict(stored[TIMED_FROM])
        state.crashes.update(stored.get("crashes", ()))
        state.secrets = stored.get("secrets", ())
        state.is_stopping = "isStopping" in stored
        state.steps_on_older_versions = stored.get("olderSteps", 0)
        if recovery := stored.get("recovery"):
            state.recovery = Recovery.load(recovery)
        if "conversation" in stored:
            state.conversation = Conversation.load(stored["conversation"])
        if "turns" in stored:
            ending, isolated, parked = stored["turns"]
            state.turns = Turns(set(ending), deque(isolated), parked)
        return state

    def dump_record(self, steps: int | None = None, entries: int = 0) -> Fields:
        """What the history keeps of an instance. The arguments are as for `dump`."""
        record: Fields = {
            "version": VERSION,
            "input": self.input,
            "trail": self.trail[entries:][-ENTRIES_BETWEEN_STEPS:],
        }
        if self.variables or self.fault or self.output is not None:
            record.update(variables=self.variables, output=self.output, fault=self.fault)
        if steps := steps or self.steps:
            record["steps"] = steps
        if self.secrets:
            record["secrets"] = self.secrets
        if self.steps_on_older_versions:
            record["olderSteps"] = self.steps_on_older_versions
        if self.recovery:
            record.update(recovery=self.recovery.dump(), lineage=(*self.lineage,), lastFrame=self.last_frame)
            if self.lineage.parent:
                record["successor"] = self.successor  # a child's is started only once it has completed
            else:
                record["hasSuccessor"] = self.successor is not None
            record["isStarting"] = bool(self.conversation and self.conversation.is_starting)
        if self.lineage.parent or (self.lineage.group and self.outcome != "completed"):  # a retry stays in its group
            record["lineage"] = (*self.lineage,)
        return record
