"""What a step is called across versions of its process, and what one run of it is called within an instance."""

import json
from collections import Counter
from collections.abc import Sequence
from hashlib import blake2b

from kickoff.interpreter.activity import Activity, Frame
from kickoff.interpreter.state import HIDDEN, OUTER

# In the frame of a body that is run many times: which run this is, from 1.
ITERATION = f"{HIDDEN}iteration"
# In a scope that is being compensated: the iterations that it ran in.
PATH = f"{HIDDEN}path"


def assign_step_ids(activities: Sequence[Activity]) -> None:
    """Give each its name if that is unique, and else add a digest of its definition. They are in reading order."""
    digests: dict[Activity, str] = {}
    for activity in reversed(activities):
        content = [activity.kind, activity.definition or [digests[part] for _, part in activity.parts()]]
        digests[activity] = blake2b(json.dumps(content, sort_keys=True).encode(), digest_size=6).hexdigest()
    activities[0].may_recur = False
    for activity in activities:
        for _, part in activity.parts():
            part.may_recur = activity.may_recur or activity.repeats
    names = Counter(map(_name, activities))
    for activity in activities:
        name = _name(activity)
        activity.step_id = name if name and names[name] == 1 else f"{name or activity.kind}@{digests[activity]}"
    counts, taken = Counter(activity.step_id for activity in activities), Counter[str]()
    for activity in activities:
        if counts[shared := activity.step_id] > 1:
            activity.has_twin = True
            while activity.step_id in counts:
                taken[shared] += 1
                activity.step_id = f"{shared}~{taken[shared]}"


def occurrence_of(frame: Frame) -> str:
    """Such as `charge#3.1`. It does not depend on timing, and no other frame of the instance ever has it."""
    activity = frame.activity
    return f"{activity.step_id}#{path_of(frame) if activity.may_recur else ''}"


def path_of(frame: Frame) -> str:
    """The iterations that a frame is in, outermost first. A frame from state version 1 has only its id to go by."""
    path = []
    while frame.parent:
        variables = frame.variables or {}
        if OUTER in variables:
            path.append(variables.get(PATH, f"f{frame.id}"))
            break
        if frame.parent.activity.repeats:
            path.append(str(variables.get(ITERATION, f"f{frame.id}")))
        frame = frame.parent
    return ".".join(filter(None, reversed(path)))


def _name(activity: Activity) -> str | None:
    # A step with handlers is compiled to a scope around it, and both have its name.
    return f"scope {activity.name}" if activity.name and activity.kind == "scope" else activity.name
