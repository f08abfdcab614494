"""What goes into the interpreter (events) and what comes out of it (effects)."""

from dataclasses import dataclass

from kickoff.model.clock import Instant
from kickoff.model.context import Poll
from kickoff.model.errors import Fault
from kickoff.model.values import Fields, Json

# Faults with which the engine ends a call. None of them is worth a retry.
STOPPED = "stopped"
CRASHED = "crashed"
OUTCOME_UNKNOWN = "outcomeUnknown"
RESULT_NOT_KEPT = "resultNotKept"

# Where a reply goes: to the ticket of a caller outside the engine, to a step of an instance, or nowhere.
Address = str | list[int] | None


class Event:
    """`advance` acts on each kind."""

    __slots__ = ()


class Tick(Event):
    """Time has passed."""


TICK = Tick()


@dataclass(slots=True)
class Returned(Event):
    """A call, or a child process, has ended."""

    step: int
    attempt: int
    output: Json | Poll = None
    fault: Fault | None = None
    began: Instant | None = None
    node: str | None = None
    reruns: int = 0
    """How many times a crash cut this attempt off."""
    unkept: str | None = None
    """Why the result could not be kept, if so."""
    child: str | None = None
    """The id of the instance that has ended, if it was a child."""


@dataclass(slots=True)
class Delivered(Event):
    """A message has come. Its envelope has the `operation`, the `message`, its `keys`, its `caller` and `sentAt`."""

    envelope: Fields
    key: str
    """The key by which it found the instance."""


class Stop(Event):
    """An operator, or the caller, stops the run. It may come at any time, and more than once."""


def load_event(stored: Fields) -> Event:
    """An event from an instance's inbox."""
    if stored["type"] == "stop":
        return Stop()
    if stored["type"] == "message":
        return Delivered(stored["envelope"], stored["key"])
    fault = stored["fault"] and Fault.load(stored["fault"])
    return Returned(
        stored["step"], stored["attempt"], stored["output"], fault, stored["began"], child=stored.get("child")
    )


def stopped(message: str = "an operator stopped this run") -> Fault:
    return Fault(STOPPED, message)


@dataclass(slots=True)
class Call:
    """Have a worker perform `request`. `step` is the same for every attempt, and for nothing else in the instance."""

    step: int
    attempt: int
    kind: str
    request: Fields
    occurrence: str = ""
    """Like `step`, but the same in a rerun or a resumed instance too. Empty if state version 1 began the step."""
    is_stopping: bool = False
    """If so and it is not running, it is answered with the fault `stopped` instead of being started."""


@dataclass(slots=True)
class StopCall:
    """Ask a running call to end, and still answer with `Returned`."""

    step: int


@dataclass(slots=True)
class CancelCall:
    """Ask a running call to end. Nothing waits for its answer."""

    step: int


@dataclass(slots=True)
class StartAction:
    """Do an action as a run of its own. Nothing waits for it."""

    action: Fields


@dataclass(slots=True)
class StartChild:
    """Start a process, and answer with `Returned` when it ends."""

    step: int
    attempt: int
    process: str
    input: Fields
    occurrence: str = ""


@dataclass(slots=True)
class ResumeChild:
    """Let a child go on that was resumed together with its caller, and answer with `Returned` when it ends."""

    step: int
    attempt: int


@dataclass(slots=True)
class StopChild:
    """Stop a child, so that its handlers run, and still answer with `Returned` when it ends."""

    step: int
    attempt: int


@dataclass(slots=True)
class CancelChild:
    """Abort a child. Nothing waits for its answer."""

    step: int
    attempt: int


@dataclass(slots=True)
class Send:
    """Send a message to a process, and answer with `Returned` when it is taken in, or with `waits` replied to."""

    step: int
    attempt: int
    process: str
    operation: str
    message: Json
    waits: bool
    occurrence: str = ""


@dataclass(slots=True)
class Listen:
    """Whether the instance waits under `key` may have changed."""

    key: str
    match: tuple[str, ...] = ()
    """The operation and the fields that the key is made of, if the process does not declare them."""


@dataclass(slots=True)
class Hold:
    """Until the instance ends, messages with this key wait for it instead of starting another."""

    key: str


@dataclass(slots=True)
class Answer:
    caller: Address
    message: Json
    fault: Fields | None


@dataclass(slots=True)
class PassOn:
    """The instance no longer waits for this message."""

    envelope: Fields


Effect = (
    Call
    | StopCall
    | CancelCall
    | StartAction
    | StartChild
    | ResumeChild
    | StopChild
    | CancelChild
    | Send
    | Listen
    | Hold
    | Answer
    | PassOn
)
