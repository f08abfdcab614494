"""Links between the activities of a flow, and dead-path elimination.

A link's status is a hidden variable of its flow's frame: None, the id of the frame that waits for it, or a boolean.
"""

from collections.abc import Iterable, Sequence
from graphlib import CycleError, TopologicalSorter

from kickoff.interpreter.activity import Activity, Frame, Parts
from kickoff.interpreter.expression import Expression, Overlay
from kickoff.interpreter.run import Run
from kickoff.interpreter.state import HIDDEN
from kickoff.model.errors import Fault


def link_variable(name: str) -> str:
    return f"{HIDDEN}link {name}"


class Linked(Activity):
    """Wraps an activity that is the target or source of links. A name means the link of the nearest `Flow`."""

    kind = "links"

    def __init__(
        self,
        activity: Activity,
        targets: Sequence[str] = (),
        sources: Sequence[tuple[str, Expression | None]] = (),
        join: Expression | None = None,
        suppress_join_failure: bool = False,
    ) -> None:
        """Each source has its transition condition. `join` reads each target's status as a variable of its name."""
        self.activity = activity
        self.targets = targets
        self.sources = sources
        self.join = join
        self.suppress_join_failure = suppress_join_failure

    @property
    def label(self) -> str:
        return self.activity.label

    def parts(self) -> Parts:
        return [("", self.activity)]

    def links_leaving(self, from_parts: set[str]) -> set[str]:
        return from_parts | {name for name, _ in self.sources}

    def enter(self, run: Run, frame: Frame) -> None:
        if must_wait(run, frame, self.targets):
            return
        statuses = Overlay(run)
        statuses.values = {name: run.read(link_variable(name)) for name in self.targets}
        if not self.targets or (self.join(statuses) if self.join else any(statuses.values.values())):
            run.begin(self.activity, frame)
        elif self.suppress_join_failure:
            eliminate(run, self.leaving)
            run.finish(frame)
        else:
            raise Fault("joinFailure", f"the join condition of {self.label} is false")

    def resume(self, run: Run, frame: Frame, child: Frame) -> None:
        for name, condition in self.sources:
            _settle(run, name, bool(condition(run)) if condition else True)
        run.finish(frame)


def must_wait(run: Run, frame: Frame, links: Iterable[str]) -> bool:
    """True if one of `links` has no status yet. The frame is entered again when it has."""
    for name in links:
        if run.read(link_variable(name)) is None:
            run.write(link_variable(name), frame.id)
            return True
    return False


def links_entering(activity: Activity) -> list[str]:
    """Those whose target is inside `activity`, and whose source is not."""
    targets, sources = _open_ends(activity)
    return sorted(targets - sources)


def _open_ends(activity: Activity) -> tuple[set[str], set[str]]:
    """The targets and the sources, inside `activity`, of links that are declared outside it."""
    targets = {*activity.targets} if isinstance(activity, Linked) else set()
    sources: set[str] = set()
    for _, part in activity.parts():
        inner_targets, inner_sources = _open_ends(part)
        targets |= inner_targets
        sources |= inner_sources
    return targets.difference(activity.links), activity.links_leaving(sources)


def hold_back(frame: Frame, links: Iterable[str]) -> None:
    """Until `let_out`, the status of `links` can be seen only inside `frame`."""
    frame.variables = {**(frame.variables or {}), **dict.fromkeys(map(link_variable, links))}


def let_out(run: Run, frame: Frame, links: Iterable[str]) -> None:
    current, run.frame = run.frame, frame
    for name in links:
        if isinstance(status := (frame.variables or {}).pop(link_variable(name), None), bool):
            _settle(run, name, status)
    run.frame = current


def eliminate(run: Run, links: Iterable[str]) -> None:
    """Make those of `links` false that have no status, since their sources will never run."""
    for name in links:
        _settle(run, name, False)


def eliminate_others(run: Run, choice: Activity, chosen: Activity | None) -> None:
    for _, part in choice.parts():
        if part is not chosen:
            eliminate(run, part.leaving)


def _settle(run: Run, name: str, status: bool) -> None:
    waiting = run.read(link_variable(name))
    if not isinstance(waiting, bool):
        run.write(link_variable(name), status)
        if waiting is not None:
            run.state.agenda.append(waiting)


def links_in_a_cycle(root: Activity) -> list[str]:
    """The links of some cycle of activities that wait for one another, if there is one. For readers."""
    order: TopologicalSorter[tuple[int, str]] = TopologicalSorter()

    def visit(activity: Activity, flows: dict[str, int]) -> None:
        begin, end = (id(activity), " begin"), (id(activity), " end")
        order.add(end, begin)
        if activity.isolated:
            order.add(begin, *((flows[name], name) for name in links_entering(activity)))
        if isinstance(activity, Linked):
            order.add(begin, *((flows[name], name) for name in activity.targets))
            for name, _ in activity.sources:
                order.add((flows[name], name), end)
        flows, before = flows | dict.fromkeys(activity.links, id(activity)), begin
        for _, part in activity.parts():
            visit(part, flows)
            order.add((id(part), " begin"), before)
            order.add(end, (id(part), " end"))
            if activity.kind == "sequence":
                before = (id(part), " end")

    visit(root, {})
    try:
        order.prepare()
    except CycleError as error:
        return [name for _, name in error.args[1][1:] if not name.startswith(" ")]
    return []
