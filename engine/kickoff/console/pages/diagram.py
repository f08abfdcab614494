"""A process as a tree of boxes, marked with how far an instance has come. The stylesheet lays it out."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from kickoff.interpreter.activity import Activity
from kickoff.interpreter.definition import Process
from kickoff.model.views import Step

_NAMESPACE = re.compile(r"\{\w+:[^{}\s]*\}")  # as in {urn:shop}outOfStock: too long for a box
_LOOPS = ("forEach", "while", "repeatUntil")


class Box(NamedTuple):
    kind: str
    label: str
    mark: str | None
    """The outcome of its latest step; in a loop, `faulted` if any of them has."""
    parts: list[tuple[str, "Box"]]

    @property
    def has_fault(self) -> bool:
        return self.mark == "faulted" or any(part.has_fault for _, part in self.parts)


def draw(
    process: Process, trail: Iterable[Step] = (), faulted_steps: Collection[str] = (), is_blocked: bool = False
) -> Box:
    outcomes = {step.activity: step.outcome for step in trail}

    def box(activity: Activity, is_repeated: bool = False) -> Box:
        repeats = is_repeated or activity.kind in _LOOPS
        parts = [(_NAMESPACE.sub("", role), box(part, repeats)) for role, part in activity.parts()]
        label, mark = _NAMESPACE.sub("", activity.label), outcomes.get(activity.index)
        fault_counts = is_blocked if mark in ("waiting", "running") else is_repeated
        if (fault_counts and activity.step_id in faulted_steps) or (
            activity.kind == "forEach" and any(part.has_fault for _, part in parts)
        ):
            mark = "faulted"
        match parts:
            case [("", only)] if not mark and label in (activity.kind, only.label):
                return only  # a wrapper with nothing of its own to say
        return Box(activity.kind, label, mark, parts)

    return box(process.root)
