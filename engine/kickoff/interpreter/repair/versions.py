"""Which step of one version of a process is which of another."""

from collections import Counter
from collections.abc import Iterable, Iterator

from kickoff.interpreter.activity import Activity
from kickoff.interpreter.definition import Process
from kickoff.interpreter.event_handlers import EventHandler
from kickoff.interpreter.scope import Scope
from kickoff.interpreter.structured import Sequence
from kickoff.model.errors import Conflict, quoted


class Tree:
    def __init__(self, process: Process) -> None:
        self.parents = {part: (activity, role) for activity in process.activities for role, part in activity.parts()}
        self.by_id = {it.step_id: it for it in process.activities if not it.has_twin}

    def path(self, activity: Activity) -> list[Activity]:
        """From the root to `activity`."""
        path = [activity]
        while path[-1] in self.parents:
            path.append(self.parents[path[-1]][0])
        return path[::-1]

    def outline(self, activity: Activity) -> list[Activity]:
        """The path without its sequences, which come and go as steps are added and removed."""
        return [it for it in self.path(activity) if not isinstance(it, Sequence)]

    def shape(self, activity: Activity) -> list[str]:
        """The kinds of step that it stands in, and the handlers."""
        shape = []
        for it in self.path(activity):
            parent, role = self.parents.get(it, (None, ""))
            shape += [role] if isinstance(parent, Scope) and role else []
            shape += [] if isinstance(it, Sequence) else [it.kind]
        return shape


class Versions:
    def __init__(self, old: Process, new: Process) -> None:
        self.old, self.new = Tree(old), Tree(new)
        top = new.root.steps[-1] if new.variables and isinstance(new.root, Sequence) else new.root
        self._outermost = top if isinstance(top, Scope) and not top.events and not top.isolated else None

    def outline_of(self, activity: Activity) -> list[Activity]:
        """The new version's counterparts of `old.outline(activity)`. Raises `Conflict` if there are none."""
        depth, is_misplaced = len(self.old.outline(activity)), False
        for known, found in self._matches(activity):
            outline, shape, wanted = self.new.outline(found), self.new.shape(found), self.old.shape(known)
            if shape == wanted:
                return outline[:depth]
            # A process gains this scope with its first handler.
            if outline[0] is self._outermost and shape[1:] == wanted:
                return outline[1 : depth + 1]
            is_misplaced = True
        label = quoted(activity.label)
        if is_misplaced:
            raise Conflict(f"its step {label} stands inside other kinds of step in the newest version")
        if activity.has_twin:
            raise Conflict(f"its step {label} cannot be told from another that is written alike")
        hint = "" if activity.name else ". A step without a name is known only while it is unchanged"
        raise Conflict(f"its step {label} is not in the newest version{hint}")

    def _matches(self, activity: Activity) -> Iterator[tuple[Activity, Activity]]:
        """A step that holds others is also known by those. One that takes events is known by what it listens for."""
        for inner in _without_handlers(activity):
            if not (inner.has_twin or isinstance(inner, Sequence)) and (found := self.new.by_id.get(inner.step_id)):
                yield inner, found
        if isinstance(activity, EventHandler):
            alike = [it for it in self.new.parents if (it.kind, it.summary) == (activity.kind, activity.summary)]
            yield from [(activity, alike[0])] if len(alike) == 1 else []


def count_steps(activities: Iterable[Activity]) -> Counter[str]:
    """The steps inside `activities` that touch the world, by what they are called. Twins count under one key."""
    steps = (it for activity in activities for it in _without_handlers(activity))
    return Counter(key_of(it) for it in steps if it.inbounds or it.kind in ("invoke", "wait", "reply", "assign"))


def key_of(activity: Activity) -> str:
    return activity.name or activity.step_id.partition("~")[0]


def _without_handlers(activity: Activity) -> Iterator[Activity]:
    yield activity
    for part in [activity.body] if isinstance(activity, Scope) else [part for _, part in activity.parts()]:
        yield from _without_handlers(part)
