"""A compiled process."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from kickoff.model.values import Fields
from kickoff.process.activity import Activity, Expression
from kickoff.process.basic import Reinstantiate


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
    accept: Callable[[Fields], Fields] = dict
    """Turns what a user gave into an instance's input, or raises `InvalidInput`."""
    parameters: tuple[Parameter, ...] = ()
    is_schedule: bool = False
    """True if it takes a schedule's fields. Its input is then `schedule`, `slot` and `runs`."""
    output: Expression | None = None
    description: str = ""
    activities: list[Activity] = field(init=False)
    reinstantiates: bool = field(init=False)

    def __post_init__(self) -> None:
        self.activities = list(_in_reading_order(self.root))
        for index, activity in enumerate(self.activities):
            activity.index = index
        self.reinstantiates = any(isinstance(activity, Reinstantiate) for activity in self.activities)


def _in_reading_order(activity: Activity) -> Iterator[Activity]:
    yield activity
    for _, part in activity.parts():
        yield from _in_reading_order(part)
