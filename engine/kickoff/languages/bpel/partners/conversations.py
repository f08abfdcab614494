"""How a callback finds the instance that asked for it, on a partner link with both roles and no correlation set.

Beside its parts a request then carries `REPLY_TO`, and the callback carries `RELATES_TO`.
"""

from collections.abc import Iterable

from kickoff.interpreter.expression import Expression, Variables
from kickoff.interpreter.inbound import Correlation
from kickoff.languages.bpel.declarations import PartnerLink, Project
from kickoff.languages.bpel.names import local, required
from kickoff.model.errors import Fault
from kickoff.model.inputs import Input
from kickoff.model.values import Fields, Json
from kickoff.model.xml import Element

# No part's name begins with a dot.
REPLY_TO = ".replyTo"
RELATES_TO = ".relatesTo"

_SCHEME = "conversation:"


class ReplyTo(Input):
    process: str
    operations: dict[str, str]
    """The names under which the process takes the operations of its callback port type."""
    conversation: str


def is_start(receiver: Element) -> bool:
    owner = _activity_of(receiver)
    return owner is not None and owner.get("createInstance", "").strip() == "yes"


def is_called_first(link: PartnerLink, project: Project) -> bool:
    """True if the partner starts the process, so that whatever goes to it is a callback."""
    return any(map(is_start, _using(link, project.receivers)))


def reply_to(invoke: Element, link: PartnerLink, project: Project) -> Expression | None:
    """Gives a request's `ReplyTo`, if the process waits for callbacks on its link."""
    if not (identify := _conversation(invoke, link, project)):
        return None
    names = [required(each, "operation") for each in _using(link, project.receivers)]
    operations = {name: project.entrance_name(link.name, name) for name in names}
    return lambda variables: {"process": project.name, "operations": operations, "conversation": identify(variables)}


def callback_correlations(receiver: Element, link: PartnerLink, project: Project) -> list[Correlation]:
    def relates_to(message: Fields) -> Json:
        if RELATES_TO not in message:
            raise Fault("correlationViolation", "a callback needs the header RelatesTo, with its request's MessageID")
        return message[RELATES_TO]

    identify = _conversation(receiver, link, project)
    return [Correlation(f"{link.name} conversation", relates_to, expected=identify)] if identify else []


def session_correlations(receiver: Element, link: PartnerLink, project: Project) -> list[Correlation]:
    """In ODE and in a composite, a caller's further requests go to the instance that its first one started.

    Callers from outside name no conversation, so they all share one.
    """
    starts = [each for each in project.receivers if is_start(each)]
    operations = {each.get("operation") for each in starts}
    later = [
        each
        for each in _using(link, project.receivers)
        if each.get("operation") not in operations and each.find("{*}correlations/*") is None
    ]
    if not (project.bundle.is_ode or project.bundle.composite) or not later or receiver not in (*starts, *later):
        return []
    if len({*map(_activity_of, starts)}) > 1 or not is_called_first(link, project) or _is_repeated(starts[0]):
        return []
    return [Correlation(f"{link.name} session", lambda it: [it.get(REPLY_TO, {}).get("conversation")], "join")]


def _activity_of(receiver: Element) -> Element | None:
    return receiver if local(receiver.tag) == "receive" else receiver.getparent()


def _is_repeated(element: Element) -> bool:
    return next(element.iterancestors("{*}while", "{*}repeatUntil", "{*}forEach"), None) is not None


def link_in(conversation: str) -> str:
    return conversation.removeprefix(_SCHEME).partition(":")[0]


def _conversation(activity: Element, link: PartnerLink, project: Project) -> Expression | None:
    """An id for what one instance, or one branch of a parallel loop, has to do with a partner that calls back."""
    sides = (_using(link, project.receivers), _using(link, project.bundle.process.iter("{*}invoke")))
    if not all(sides) or is_called_first(link, project):
        return None
    counters = [
        loop.get("counterName") or loop.get("indexVariable", "")
        for loop in activity.iterancestors("{*}forEach", "{*}flowN")
        if loop.get("parallel") != "no" and all(any(loop in each.iterancestors() for each in side) for side in sides)
    ]

    def identify(variables: Variables) -> str:
        branches = (str(variables.read(counter)) for counter in counters)
        return _SCHEME + ":".join((link.name, variables.instance.id, *branches))

    return identify


def _using(link: PartnerLink, activities: Iterable[Element]) -> list[Element]:
    return [each for each in activities if each.get("partnerLink") == link.name]
