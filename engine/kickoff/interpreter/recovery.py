"""The part of a state that lets an instance go on after a fault. An instance that has met none has no such part."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self, TypedDict

from kickoff.model.clock import Instant
from kickoff.model.values import Fields, Json

# The key of the checkpoint of a fault that no scope has stopped.
WHOLE_INSTANCE = 0


class Waiting(TypedDict, total=False):
    """What a saved frame was waiting for."""

    timer: Instant
    ready: bool
    """To be entered."""
    open: bool
    """For a call, a child or a message."""
    ending: bool
    turn: int
    """Its place among the isolated scopes."""
    requests: list[str]
    """For the replies to these."""


class SavedFrame(NamedTuple):
    id: int
    activity: int
    parent: int | None
    data: Json
    variables: Fields | None
    waiting: Waiting


class Failure(NamedTuple):
    frame: int
    fault: Fields
    finished: SavedFrame | None = None
    """The frame whose end raised the fault, if that was the cause: a child, or for the process's output the root."""


class LateAnswer(NamedTuple):
    """How a call or child ended after a fault had cut its step off."""

    output: Json
    fault: Fields | None
    child: str | None = None
    is_noted: bool = False
    """True if the interpreter has seen it, so that it is in the trail and in its language's form."""


class Overwritten(NamedTuple):
    """A variable that a handler has set."""

    frame: int
    """Whose it is. The process's own belong to `WHOLE_INSTANCE`."""
    name: str
    before: list[Json]
    """Empty if it had no value."""
    after: Json


@dataclass(slots=True)
class Checkpoint:
    """What was open inside a scope when a fault reached it."""

    frames: list[SavedFrame]
    """Parents first. Empty once there is no going back."""
    failures: list[Failure]
    handler_calls: list[str] = field(default_factory=list)
    late: dict[int, LateAnswer] = field(default_factory=dict)
    overwritten: list[Overwritten] = field(default_factory=list)

    def dump(self) -> Fields:
        return {
            "frames": [(*frame,) for frame in self.frames],
            "failures": [*map(_dump_failure, self.failures)],
            "handlerCalls": [*self.handler_calls],
            "values": {
                **{f"late {frame}": [frame, *answer] for frame, answer in self.late.items()},
                **{f"overwritten {place}": [*it] for place, it in enumerate(self.overwritten)},
            },
        }

    @classmethod
    def load(cls, stored: Fields) -> Self:
        values = stored["values"].items()
        return cls(
            [SavedFrame(*frame) for frame in stored["frames"]],
            [*map(_load_failure, stored["failures"])],
            [*stored["handlerCalls"]],
            {it[0]: LateAnswer(*it[1:]) for key, it in values if key.startswith("late")},
            [Overwritten(*it) for key, it in values if key.startswith("overwritten")],
        )


class Pending(NamedTuple):
    """What a repair has left for the node to do first."""

    action: Literal["redo", "reopen", "finish", "skip", "take", "return", "hold"]
    frame: int
    value: Json = None


@dataclass(slots=True)
class Recovery:
    checkpoints: dict[int, Checkpoint] = field(default_factory=dict)
    """By the frame of the scope that the fault has reached. None lies inside another."""
    blocked: list[Failure] = field(default_factory=list)
    """The faults that wait for a person. While there are any, no step begins."""
    pending: list[Pending] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.checkpoints or self.blocked or self.pending)

    def dump(self) -> Fields:
        return {
            "checkpoints": [{"scope": scope, **it.dump()} for scope, it in self.checkpoints.items()],
            "blocked": [*map(_dump_failure, self.blocked)],
            "pending": {str(place): [*it] for place, it in enumerate(self.pending)},
        }

    @classmethod
    def load(cls, stored: Fields) -> Self:
        return cls(
            {it["scope"]: Checkpoint.load(it) for it in stored["checkpoints"]},
            [*map(_load_failure, stored["blocked"])],
            [Pending(*it) for it in stored["pending"].values()],
        )


def _dump_failure(failure: Failure) -> Json:
    return [failure.frame, failure.fault, failure.finished and [*failure.finished]]


def _load_failure(stored: Json) -> Failure:
    return Failure(stored[0], stored[1], stored[2] and SavedFrame(*stored[2]))
