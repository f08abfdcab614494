"""The links that lead to and from an activity."""

from kickoff.interpreter.activity import Activity
from kickoff.interpreter.links import Linked
from kickoff.languages.bpel.activities.structure import inherited
from kickoff.languages.bpel.declarations import Declarations
from kickoff.languages.bpel.expressions import kinds
from kickoff.languages.bpel.names import child, children, required
from kickoff.model.xml import Element


def with_links(activity: Activity, element: Element, declared: Declarations) -> Activity:
    targets = [required(end, "linkName") for end in _ends(element, "target")]
    sources = [
        (required(end, "linkName"), kinds.optional_condition(end, "transitionCondition", declared))
        for end in _ends(element, "source")
    ]
    if not targets and not sources:
        return activity
    holder = child(element, "targets")
    join = kinds.optional_condition(element if holder is None else holder, "joinCondition", declared, targets)
    return Linked(activity, targets, sources, join, inherited(element, "suppressJoinFailure"))


def _ends(element: Element, kind: str) -> list[Element]:
    return children(element, f"{kind}s", kind) + children(element, kind)
