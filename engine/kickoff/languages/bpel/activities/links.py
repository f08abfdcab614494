"""The links of a flow, and the rules on where they may lead."""

from kickoff.interpreter.activity import Activity
from kickoff.interpreter.links import Linked
from kickoff.languages.bpel.activities.structure import inherited
from kickoff.languages.bpel.declarations import Declarations, Link
from kickoff.languages.bpel.expressions import kinds
from kickoff.languages.bpel.names import child, children, local, look_up, refusal, required
from kickoff.model.xml import Element

_NEVER_CROSSED = ("while", "repeatUntil", "forEach", "flowN", "eventHandlers", "compensationHandler")
_NEVER_ENTERED = ("catch", "catchAll", "terminationHandler")


def with_links(activity: Activity, element: Element, declared: Declarations) -> Activity:
    targets = [_link(end, declared) for end in _ends(element, "target")]
    sources = [
        (_link(end, declared), kinds.optional_condition(end, "transitionCondition", declared))
        for end in _ends(element, "source")
    ]
    if not targets and not sources:
        return activity
    holder = child(element, "targets")
    join = kinds.optional_condition(element if holder is None else holder, "joinCondition", declared, targets)
    return Linked(activity, targets, sources, join, inherited(element, "suppressJoinFailure"))


def check_complete(links: dict[str, Link]) -> None:
    for name, link in links.items():
        for end in ("source", "target"):
            if end not in link.ends:
                raise refusal(link.declaration, f"the link {name} has no {end}")


def _ends(element: Element, kind: str) -> list[Element]:
    return children(element, f"{kind}s", kind) + children(element, kind)


def _link(end: Element, declared: Declarations) -> str:
    name, kind = required(end, "linkName"), local(end.tag)
    link = look_up(end, "link", name, declared.links)
    if kind in link.ends:
        raise refusal(end, f"the link {name} has a {kind} already")
    link.ends.add(kind)
    around_link = [*link.declaration.iterancestors()]
    owner, *between = (
        each for each in end.iterancestors() if each not in around_link and local(each.tag) != f"{kind}s"
    )
    for tag in (local(each.tag) for each in between):
        if tag in _NEVER_CROSSED or (tag in _NEVER_ENTERED and kind == "target"):
            raise refusal(owner, f"the link {name} may not cross the boundary of a <{tag}>")
    return name
