"""`after` in a YAML process: from the names of steps to the links of flows."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from kickoff.interpreter.activity import Activity
from kickoff.interpreter.expression import Expression, Overlay, Variables
from kickoff.interpreter.links import Linked, links_in_a_cycle
from kickoff.languages.yaml.expressions.jinja import compile_condition
from kickoff.languages.yaml.fields import boolean, each, error_at, optional, word
from kickoff.model.errors import InvalidInput, quoted, suggestion
from kickoff.model.values import Fields, Json

_NEVER_CROSSED = ("while", "repeatUntil", "forEach", "compensationHandler", "eventHandlers")
_NEVER_ENTERED = (*_NEVER_CROSSED, "faultHandlers", "terminationHandler")


@dataclass(eq=False)
class Enclosure:
    """An activity or a handler, as the steps inside it see it."""

    word: str
    undoable: Sequence[str]
    """For a handler: the names of the scopes that it can compensate."""
    links: list[str] = field(default_factory=list)


@dataclass
class _End:
    step: Fields
    linked: Linked
    enclosures: Sequence[Enclosure]


class Links:
    """Gathers the steps that have or are named by `after`, and connects them once all are read."""

    def __init__(self, awaited: set[str]) -> None:
        self.awaited = awaited
        self.names: set[str] = set()
        self._sources: dict[str, list[_End]] = {}
        self._targets: list[tuple[_End, dict[str, Expression | None]]] = []

    def wrap(self, activity: Activity, step: Fields, enclosures: Sequence[Enclosure]) -> Activity:
        after = optional(step, "after", _after) or {}
        for key in ("join", "suppressJoinFailure"):
            if key in step and not after:
                raise InvalidInput("has a meaning only beside after", key)
        self.awaited.update(after)
        self.names.update(filter(None, [activity.name]))
        if not after and activity.name not in self.awaited:
            return activity
        end = _End(step, Linked(activity), [*enclosures])
        self._sources.setdefault(activity.name or "", []).append(end)
        if after:
            links = {name: f"{name} to {len(self._targets)}" for name in after}
            end.linked.targets = [*links.values()]
            end.linked.join = _join(links, optional(step, "join", _join_condition))
            end.linked.suppress_join_failure = optional(step, "suppressJoinFailure", boolean) is not False
            self._targets.append((end, after))
        return end.linked

    def connect(self, root: Activity, body: Fields) -> None:
        targets = {}
        for target, after in self._targets:
            for link, (name, condition) in zip(target.linked.targets, after.items(), strict=True):
                try:
                    source = self._source(name)
                    _common_flow(source, target).links.append(link)
                except InvalidInput as error:
                    raise error_at(target.step, body, f"{quoted(name)} {error.cause}", "after") from None
                source.linked.sources = [*source.linked.sources, (link, condition)]
                targets[link] = (name, target.step)
        if cycle := targets and [targets[link] for link in links_in_a_cycle(root)]:
            names = ", ".join(name for name, _ in cycle)
            raise error_at(cycle[0][1], body, f"steps wait for one another in a cycle, through {names}", "after")

    def _source(self, name: str) -> _End:
        sources = self._sources.get(name, [])
        if len(sources) != 1:
            raise InvalidInput("names several steps" if sources else f"names no step{suggestion(name, self.names)}")
        return sources[0]


def _common_flow(source: _End, target: _End) -> Enclosure:
    flows = [it for it in source.enclosures if it.word == "flow" and it in target.enclosures]
    if not flows:
        raise InvalidInput("is not in a flow with this step")
    depth = source.enclosures.index(flows[-1])
    for end, barriers in ((source, _NEVER_CROSSED), (target, _NEVER_ENTERED)):
        for enclosure in end.enclosures[depth:]:
            if enclosure.word in barriers:
                raise InvalidInput(f"cannot be waited for across the boundary of {enclosure.word}")
    return flows[-1]


def _after(written: Json) -> dict[str, Expression | None]:
    if isinstance(written, dict):
        return {name: optional(written, name, compile_condition) for name in written}
    return dict.fromkeys(each(written, word) if isinstance(written, list) else [word(written)])


def _join_condition(written: Json) -> Expression:
    if written in ("all", "any"):
        combine = all if written == "all" else any
        return lambda variables: combine(variables.read("after").values())
    return compile_condition(written)


def _join(links: dict[str, str], condition: Expression | None) -> Expression:
    def evaluate(statuses: Variables) -> bool:
        variables = Overlay(statuses)
        variables.values["after"] = after = {name: statuses.read(link) for name, link in links.items()}
        return bool(condition(variables)) if condition else all(after.values())

    return evaluate
