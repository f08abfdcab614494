"""A process as a tree of boxes, marked with how far an instance has come. The stylesheet lays it out."""

from collections.abc import Iterable
from typing import NamedTuple

from kickoff.model.views import Step
from kickoff.process.activity import Activity
from kickoff.process.definition import Process


class Box(NamedTuple):
    kind: str
    label: str
    mark: str | None
    """The outcome of its latest step. One that holds others has a mark only if it is in the trail itself."""
    parts: list[tuple[str, "Box"]]


def draw(process: Process, trail: Iterable[Step] = ()) -> Box:
    marks = {step.activity: step.outcome for step in trail}

    def box(activity: Activity) -> Box:
        parts = [(role, box(part)) for role, part in activity.parts()]
        if len(parts) == 1 and not (parts[0][0] or activity.name or activity.index in marks) and activity.quiet:
            return parts[0][1]  # a bare wrapper says nothing
        return Box(activity.kind, activity.label, marks.get(activity.index), parts)

    return box(process.root)
