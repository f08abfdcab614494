"""A process as a tree of boxes, marked with how far an instance has come. The stylesheet lays it out."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from kickoff.interpreter.activity import Activity
from kickoff.interpreter.definition import Process
from kickoff.model.views import Step

_NAMESPACE = re.compile(r"\{\w+:[^{}\s]*\}")  # as in {urn:shop}outOfStock: too long for a box


class Box(NamedTuple):
    kind: str
    label: str
    mark: str | None
    """The outcome of its latest step. One that holds others has a mark only if it is in the trail itself."""
    parts: list[tuple[str, "Box"]]


def draw(process: Process, trail: Iterable[Step] = ()) -> Box:
    marks = {step.activity: step.outcome for step in trail}

    def box(activity: Activity) -> Box:
        parts = [(_NAMESPACE.sub("", role), box(part)) for role, part in activity.parts()]
        label, mark = _NAMESPACE.sub("", activity.label), marks.get(activity.index)
        match parts:
            case [("", only)] if not mark and label in (activity.kind, only.label):
                return only  # a wrapper with nothing of its own to say
        return Box(activity.kind, label, mark, parts)

    return box(process.root)
