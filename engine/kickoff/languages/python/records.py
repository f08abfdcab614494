"""What a workflow's coroutine and its instance tell each other, as it is stored.

The log alternates: one event, and then the commands that the coroutine gave in answer to it.
"""

from collections.abc import Sequence
from typing import Literal, NotRequired, TypedDict

from kickoff.interpreter.state import HIDDEN, OPTIONS, State
from kickoff.model.clock import Instant
from kickoff.model.values import Fields, Json, dumps, shorten

MAX_CALLS = 50_000
"""Steps, sleeps and receives of one instance."""
HANDED_ON = f"{HIDDEN}handedOn"
"""A variable of an instance that has ended with `reinstantiate`."""


class Record(TypedDict, total=False):
    """An event has `at` once it is in the log. A command has `call`, `cancel` or `patch`."""

    at: Instant
    """When the coroutine heard of the event."""
    seed: str
    """The first event. Its random numbers follow from this."""
    stop: bool
    of: int
    """The call that has ended, by its place in the log. Without a result, a fault or a message, it was cut off."""
    result: Json
    fault: Fields
    attempt: Fields
    """Beside a fault: the data of the step's frame."""
    envelope: Fields

    call: Literal["step", "sleep", "receive"]
    key: str
    """A digest of what is called with which arguments, and a count of such calls."""
    name: str
    request: Fields
    """A step's action, or a receive's `match`."""
    defaults: Fields
    """Options for a step, from its workflow's decorator."""
    length: int
    """Of a sleep, or of a receive's timeout, in microseconds."""
    since: Instant
    """When a sleep or a receive began, unless it is to begin anew."""
    cancel: int
    patch: str


class Turn(TypedDict):
    """A request to let the coroutine hear of some events."""

    events: list[Record]
    token: NotRequired[str]
    """Names the live coroutine that has heard all earlier ones. Without it, the next two rebuild one."""
    arguments: NotRequired[Fields]
    log: NotRequired[list[Record]]


class Ending(TypedDict, total=False):
    result: Json
    successor: Fields
    fault: Fields
    is_of_a_step: bool
    since: int
    """The event that led to the fault, by its place in the log."""


class Answer(TypedDict, total=False):
    """It is empty if the worker does not have the coroutine that the token names."""

    commands: list[list[Record]]
    """Those that follow the old log, and then those for each event that it heard."""
    token: str
    ending: Ending


def arguments_and_options(state: State) -> tuple[Fields, Fields]:
    """Of a job or a workflow."""
    arguments = {**state.input}
    return arguments, arguments.pop(OPTIONS, {})


def for_its_steps(options: Fields) -> Fields:
    """Those of a workflow's options that are defaults for its steps."""
    return {name: options[name] for name in ("onFault", "pool", "poolKey", "priority") if name in options}


def describe_command(command: Record, log: Sequence[Record]) -> str:
    if "cancel" in command:
        return f"cancel() on {describe_command(log[command['cancel']], log)}"
    request = command.get("request", {})
    arguments = request if command["call"] == "receive" else request.get("input", {})
    listed = shorten(", ".join(f"{name}={dumps(value)}" for name, value in arguments.items()), 200)
    if command["call"] == "receive":
        return f"receive({', '.join(filter(None, (command['name'], listed)))})"
    return command["name"] if command["call"] == "sleep" else f"{command['name']}({listed})"
