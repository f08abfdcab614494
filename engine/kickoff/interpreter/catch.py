"""Fault handlers, and which of them takes a fault."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kickoff.interpreter.activity import Activity
from kickoff.model.errors import Fault
from kickoff.model.values import Json


@dataclass(frozen=True)
class Catch:
    fault: str | None
    """The name that it catches; None catches any."""
    handler: Activity
    variable: str | None = None
    """Where the handler finds `value` of the fault."""
    value: Callable[[Fault], Json] = Fault.dump
    fit: Callable[[Fault], float] | None = None
    """For a catch of one type of data: 0 if it cannot take the fault's data, and else the more the better it fits."""


def choose(catches: Sequence[Catch], fault: Fault) -> Catch | None:
    """The standard's order: a name counts for more than a type, and either for more than neither."""
    ranks = {
        place: (catch.fault is not None, fit)
        for place, catch in enumerate(catches)
        if catch.fault in (fault.name, None) and ((fit := catch.fit(fault) if catch.fit else 0) or not catch.fit)
    }
    return catches[max(ranks, key=ranks.__getitem__)] if ranks else None
