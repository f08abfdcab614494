"""What a process takes in, and the keys by which a message finds the instance that waits for it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations
from typing import Literal

from kickoff.interpreter.expression import Expression, Variables
from kickoff.model.errors import Fault
from kickoff.model.values import Fields, Json, digest, dumps


@dataclass(frozen=True)
class Correlation:
    """One use of a correlation set. A set that no enclosing `Scope` declares belongs to the process."""

    set: str
    values: Callable[[Json], Json]
    """Reads the set's values from a message, in a form in which equal values are equal JSON, or raises a `Fault`."""
    initiate: Literal["yes", "no", "join"] = "no"
    expected: Expression | None = None
    """Gives the values to wait for, in place of a set that a message has initiated."""
    fields: Sequence[str] = ()
    """For forms: those that hold the values, where they are plain fields of the message."""


@dataclass(frozen=True)
class Inbound:
    """What a receive, an onMessage or an onEvent takes."""

    operation: str
    """Unique in the process. Senders name it."""
    take: Callable[[Variables, Json], Fields] | None = None
    """Turns the message into values by variable name."""
    correlations: Sequence[Correlation] = ()
    exchange: str = ""
    """The message exchange that pairs it with its reply."""
    replies: bool = False
    """True if the operation is request-response."""
    accept: Callable[[Json], Json] | None = None
    """Turns what a sender gave into the message, or raises `InvalidInput`. A message is left as it is."""
    link: str = ""
    """Its partner link. A request must be answered before the scope ends that declares this or the exchange."""
    fields: Mapping[str, str] = field(default_factory=dict, compare=False)
    """For forms: the type of each field that the message is declared to have."""


def start_input(operation: str, message: Json) -> Fields:
    """The input of an instance that a message creates. `Process.accept` of such a process returns this too."""
    return {"operation": operation, "message": message}


def waiting_key(process: str, operation: str, values: Iterable[tuple[str, Json]]) -> str:
    """Shared by an open receive and the messages that it can take. `values` are by correlation set."""
    return digest([process, operation, dict(values)])


def matching_key(process: str, operation: str, match: Fields) -> str:
    """The `waiting_key` of a receive that wants these fields, with values as `field_values` gives them."""
    return waiting_key(process, operation, match.items())


def field_values(fields: Sequence[str], message: Json) -> list[str]:
    """Values are compared as text, since a form or a command line cannot tell 7 from "7"."""
    values = []
    for name in fields:
        value = message.get(name) if isinstance(message, dict) else None
        if value is None:
            raise Fault("selectionFailure", f"{name} has no value, and the message is matched by it")
        values.append(value if isinstance(value, str) else dumps(value).removesuffix(".0"))
    return values


def holding_key(process: str, set: str, values: Json) -> str:
    """Shared by an instance that has initiated a set, and the messages that must not start another."""
    return digest([process, [set, values]])


@dataclass
class Operation:
    """All the activities of a process that take one operation."""

    process: str
    name: str
    replies: bool = False
    accept: Callable[[Json], Json] | None = None
    starts: list[Inbound] = field(default_factory=list)
    later: list[Inbound] = field(default_factory=list)
    """Those that can take a message when the instance exists already."""

    def waiting_keys(self, message: Json) -> list[str]:
        """The most particular first. Raises a `Fault` if the message lacks what every activity needs."""
        sizes: dict[str, int] = {}
        faults = []
        for inbound in (*self.starts, *self.later):
            try:
                bindings = [*_possible_bindings(inbound, message)]
            except Fault as fault:
                faults.append(fault)
                continue
            if inbound in self.later:
                sizes.update({waiting_key(self.process, self.name, values): len(values) for values in bindings})
        if len(faults) == len(self.starts) + len(self.later):
            raise faults[0]
        return sorted(sizes, key=lambda key: -sizes[key])

    def awaited_sets(self) -> list[Correlation]:
        """The sets by which a message that could start an instance may belong to a live one instead."""
        uses = [use for inbound in self.later for use in inbound.correlations] if self.starts else []
        return [use for use in uses if use.initiate != "yes" and not use.expected]

    def holding_keys(self, uses: Iterable[Correlation], message: Json) -> list[str]:
        keys = set()
        for use in uses:
            with suppress(Fault):
                keys.add(holding_key(self.process, use.set, use.values(message)))
        return sorted(keys)


def _possible_bindings(inbound: Inbound, message: Json) -> Iterator[list[tuple[str, Json]]]:
    """The sender cannot know which of the sets that the activity may initiate are initiated already."""
    certain = [(use.set, use.values(message)) for use in inbound.correlations if use.initiate == "no"]
    possible = [(use.set, use.values(message)) for use in inbound.correlations if use.initiate != "no"]
    for size in range(len(possible) + 1):
        for chosen in combinations(possible, size):
            yield [*certain, *chosen]
