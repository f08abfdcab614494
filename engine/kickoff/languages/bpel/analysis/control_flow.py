"""Rules on links, and on the order in which activities run."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import TypeVar

from kickoff.languages.bpel.activities.structure import is_activity
from kickoff.languages.bpel.analysis.findings import Findings, error, repeated, warning
from kickoff.languages.bpel.analysis.outline import FAULT_HANDLERS, HANDLERS, Outline, enclosing, says_yes, tag
from kickoff.languages.bpel.names import children
from kickoff.model.errors import quoted
from kickoff.model.xml import Element

T = TypeVar("T", bound=Hashable)
Moment = tuple[Element, str]
"""The "start" or the "end" of an element."""

_NEVER_CROSSED = ("while", "repeatUntil", "forEach", "flowN", "eventHandlers", "compensationHandler")
_NEVER_ENTERED = (*FAULT_HANDLERS, "terminationHandler")
_BEFORE_A_START = ("scope", "flow", "sequence", "extensionActivity")


class ControlFlow:
    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._ends: dict[Element, dict[str, list[Element]]] = {
            link: {"source": [], "target": []} for link in outline.all("link")
        }
        for end in outline.all("source", "target"):
            if (link := self._link_of(end)) is not None:
                self._ends[link][tag(end)].append(end)
        self._links = {
            link: (_activity_of(ends["source"][0]), _activity_of(ends["target"][0]))
            for link, ends in self._ends.items()
            if ends["source"] and ends["target"]
        }
        self._next: dict[Moment, list[Moment]] = defaultdict(list)
        """What cannot happen before each moment has passed."""
        for element in outline.elements:
            self._next[element, "start"] += [(element, "end"), *((each, "start") for each in element)]
            if (parent := element.getparent()) is not None:
                self._next[element, "end"].append((parent, "end"))
        for sequence in outline.all("sequence"):
            for first, second in pairwise(filter(is_activity, sequence)):
                self._next[first, "end"].append((second, "start"))
        for link, (source, target) in self._links.items():
            self._next[source, "end"].append((link, "followed"))
            self._next[link, "followed"].append((target, "start"))

    def findings(self) -> Findings:
        yield from self._link_ends()
        yield from self._boundaries()
        yield from [*self._link_cycle()] or self._scope_cycles()
        yield from self._starts()

    def _link_of(self, end: Element) -> Element | None:
        """A flow's own source and target belong to a flow around it."""
        holder = _activity_of(end).getparent()
        return None if holder is None else self._outline.declaration(holder, "link", end.get("linkName"))

    def _link_ends(self) -> Findings:
        for end in self._outline.all("source", "target"):
            if self._link_of(end) is None:
                yield error(65, end, f"unknown link {quoted(end.get('linkName'))}")
        for link, ends in self._ends.items():
            for kind, rule in (("source", 68), ("target", 69)):
                if not ends[kind]:
                    yield error(66, link, f"the link {link.get('name')} has no {kind}")
                in_one_activity = {*repeated(ends[kind], _activity_of)}
                for end in ends[kind][1:]:
                    rules = (66, rule) if end in in_one_activity else 66
                    yield error(rules, end, f"the link {link.get('name')} has a {kind} already")
        for link in repeated(self._links, self._links.get):
            yield warning(67, link, f"another link joins the same two activities as {link.get('name')}")

    def _boundaries(self) -> Findings:
        for link, (source, target) in self._links.items():
            for end, other in ((source, target), (target, source)):
                for boundary in {*end.iterancestors()} - {*link.iterancestors()}:
                    cause = f"the link {link.get('name')} may not cross the boundary of a <{tag(boundary)}>"
                    if tag(boundary) in _NEVER_CROSSED:
                        yield error(70, end, cause)
                    elif tag(boundary) in _NEVER_ENTERED and end is target:
                        yield error(71, end, cause)
                    elif tag(boundary) in _NEVER_ENTERED and _owner(boundary) in other.iterancestors():
                        yield warning(71, end, f"{cause} into its own scope")

    def _link_cycle(self) -> Findings:
        if links := [element for element, moment in _cycle(self._next)[1:] if moment == "followed"]:
            names = ", ".join(sorted(each.get("name", "") for each in links))
            yield error(72, links[0], f"these links form a cycle, so their activities would wait for ever: {names}")

    def _scope_cycles(self) -> Findings:
        """Scopes side by side that each wait for the other have no order in which to be compensated."""
        peers = defaultdict(list)
        for scope in self._outline.all("scope") if self._links else ():
            peers[enclosing(scope, "scope")].append(scope)
        # Only a link can close such a cycle, so the search need not go where none follows.
        before_links = _reachable(_reversed(self._next), [(link, "followed") for link in self._links])
        for scopes in peers.values():
            owners = {element: scope for scope in scopes for element in scope.iter()}
            if cycle := _cycle({scope: self._peers_after(scope, owners, before_links) for scope in scopes}):
                lines = ", ".join(str(each.sourceline) for each in cycle[1:])
                yield warning(82, cycle[0], f"through links, the scopes on lines {lines} each wait for another")

    def _peers_after(self, scope: Element, owners: Mapping[Element, Element], within: set[Moment]) -> set[Element]:
        def passes(moment: Moment) -> bool:
            return moment in within and owners.get(moment[0], scope) is scope

        reached = _reachable(self._next, [(scope, "start")], passes)
        return {owners.get(element, scope) for element, _ in reached} - {scope}

    def _starts(self) -> Findings:
        outline = self._outline
        starts = [each for each in outline.all("receive", "pick") if says_yes(each, "createInstance")]
        if not starts:
            return
        for alarm in (each for start in starts for each in children(start, "onAlarm")):
            yield error(62, alarm, "a <pick> can have no <onAlarm> if it creates the instance")
        later = _reachable(self._next, [(it, "start") for it in starts + outline.all(*HANDLERS, "eventHandlers")])
        for each in filter(is_activity, outline.elements[1:]):
            is_early = (each, "start") not in later and tag(each) not in _BEFORE_A_START
            around = (it for it in each.iterancestors() if it is not outline.process and is_activity(it))
            if is_early and all(tag(it) in _BEFORE_A_START for it in around):
                yield warning(56, each, f"this <{tag(each)}> does not wait for the activity that creates the instance")
        after_receives = _reachable(self._next, [(each, "end") for each in outline.all("receive", "pick")])
        for each in starts:
            if (each, "start") in after_receives:
                cause = "this comes after another receive, so an instance that it creates may wait for ever"
                yield warning(56, each, cause)
        if len(starts) > 1 and outline.is_version_2:
            yield from _common_correlations(starts)


def _common_correlations(starts: list[Element]) -> Findings:
    receivers = [each for start in starts for each in children(start, "onMessage") or [start]]
    uses = [{use.get("set"): use for use in children(each, "correlations", "correlation")} for each in receivers]
    common = [name for name in uses[0] if all(name in each for each in uses)]
    if any(uses) and not common:
        yield warning(57, starts[1], "the activities that create an instance should share a correlation set")
    for use in (each[name] for each in uses for name in common):
        if use.get("initiate") != "join":
            yield warning(57, use, f'several activities create the instance, so {use.get("set")} needs initiate="join"')


def _activity_of(end: Element) -> Element:
    """BPEL 1.1 has no <sources> or <targets> around the ends."""
    return next(each for each in end.iterancestors() if tag(each) not in ("sources", "targets"))


def _owner(handler: Element) -> Element:
    return next(each for each in handler.iterancestors() if tag(each) != "faultHandlers")


def _reachable(graph: Mapping[T, list[T]], first: list[T], passes: Callable[[T], bool] = lambda _: True) -> set[T]:
    """The search goes on from a node only if it `passes`."""
    queue, reached = [*first], {*first}
    for node in queue:
        found = {*graph.get(node, ())} - reached if passes(node) else set()
        reached |= found
        queue += found
    return reached


def _reversed(graph: Mapping[T, list[T]]) -> dict[T, list[T]]:
    earlier = defaultdict(list)
    for node, others in graph.items():
        for other in others:
            earlier[other].append(node)
    return earlier


def _cycle(graph: Mapping[T, Iterable[T]]) -> list[T]:
    """One cycle, which begins and ends with the same node, or nothing."""
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as cycle:
        return [*cycle.args[1]]
    return []
