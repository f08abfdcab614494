"""A compiled process."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from kickoff.interpreter.activity import Activity, in_reading_order
from kickoff.interpreter.expression import Expression
from kickoff.interpreter.inbound import Operation
from kickoff.interpreter.step_ids import assign_step_ids
from kickoff.model.values import Fields, Json, storable


@dataclass(frozen=True)
class Parameter:
    """One input of a process, as a start form shows it."""

    name: str
    type: str = "any"
    required: bool = True
    default: Any = None
    description: str = ""


@dataclass
class Process:
    name: str
    root: Activity
    """A `Scope`, if the process has replies, or compensation or termination handlers."""
    accept: Callable[[Fields], Fields] = dict
    """Turns what a user gave into an instance's input, or raises `InvalidInput`. See also `start_input`."""
    parameters: tuple[Parameter, ...] = ()
    is_schedule: bool = False
    """True if it takes a schedule's fields. Its input is then `schedule`, `slot` and `runs`."""
    output: Expression | None = None
    description: str = ""
    is_job: bool = False
    """True if it is one call of the Python function that it is named after."""
    function: str | None = None
    """For a Python workflow: `module:function`. What messages it takes is only known as it runs."""
    variables: Expression | None = None
    """Gives the first values of the process's own variables, where its first step assigns them."""
    blocks_on_fault: bool = False
    check_variable: Callable[[str, Json, Json], Json] = field(default=lambda name, value, current: storable(value))
    """Turns what a person gives for a variable into its value, or raises `InvalidInput`."""
    may_steer: Callable[[str], bool] = field(default=lambda name: True)
    """False if the variable of this name cannot decide a command or a URL."""
    group: str | None = None
    """Without one, an instance is in the group of whatever starts it."""
    alert: Sequence[str] = ()
    activities: list[Activity] = field(init=False)
    reinstantiates: bool = field(init=False)
    operations: dict[str, Operation] = field(init=False)
    """The messages that it takes."""
    held_sets: set[str] = field(init=False)
    """The correlation sets that keep messages with the same values from starting a second instance."""

    def __post_init__(self) -> None:
        self.activities = list(in_reading_order(self.root))
        for index, activity in reversed([*enumerate(self.activities)]):
            activity.index = index
            from_parts = {link for _, part in activity.parts() for link in part.leaving}
            activity.leaving = sorted(activity.links_leaving(from_parts))
        assign_step_ids(self.activities)
        self.reinstantiates = any(activity.reinstantiates for activity in self.activities)
        self.operations = _operations_of(self.name, self.activities)
        self.held_sets = {use.set for operation in self.operations.values() for use in operation.awaited_sets()}

    @property
    def mailbox(self) -> str:
        """The name under which its messages are kept. A workflow has one, whatever names it is given."""
        return self.function or self.name

    def is_started_by(self, operation: object) -> bool:
        return any(known.starts and name == operation for name, known in self.operations.items())


def _operations_of(process: str, activities: Sequence[Activity]) -> dict[str, Operation]:
    operations: dict[str, Operation] = {}
    has_several_starts = sum(activity.creates for activity in activities) > 1
    loops = (activity for activity in activities if activity.kind in ("while", "repeatUntil", "forEach"))
    repeated = {activity for loop in loops for activity in in_reading_order(loop)}
    for activity in activities:
        for inbound in activity.inbounds:
            operation = operations.setdefault(inbound.operation, Operation(process, inbound.operation))
            operation.replies |= inbound.replies
            operation.accept = operation.accept or inbound.accept
            if activity.creates:
                operation.starts.append(inbound)
            if has_several_starts or activity in repeated or not activity.creates:
                operation.later.append(inbound)
    return operations
