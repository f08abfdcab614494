"""How a callback finds the instance that asked for it, on a partner link with both roles and no correlation set.

Beside its parts a request then carries `REPLY_TO`, and the callback carries `RELATES_TO`.
"""

from kickoff.formats.bpel.declarations import Declarations, PartnerLink
from kickoff.formats.bpel.names import local
from kickoff.model.errors import Fault
from kickoff.model.inputs import Input
from kickoff.model.values import Fields, Json
from kickoff.model.xml import Element
from kickoff.process.activity import Expression, Variables
from kickoff.process.inbound import Correlation

# No part's name begins with a dot.
REPLY_TO = ".replyTo"
RELATES_TO = ".relatesTo"


class ReplyTo(Input):
    process: str
    operations: dict[str, str]
    """The names under which the process takes the operations of its callback port type."""
    conversation: str


def is_start(receiver: Element) -> bool:
    owner = receiver if local(receiver.tag) == "receive" else receiver.getparent()
    return owner is not None and owner.get("createInstance", "").strip() == "yes"


def is_called_first(link: PartnerLink, declared: Declarations) -> bool:
    """True if the partner starts the process, so that whatever goes to it is a callback."""
    return any(is_start(each) for each in declared.project.receivers if each.get("partnerLink") == link.name)


def expects_callbacks(link: PartnerLink, declared: Declarations) -> bool:
    return bool(link.mine and link.partners) and not is_called_first(link, declared)


def conversation(activity: Element, link: PartnerLink, declared: Declarations) -> Expression:
    """An id for what one instance, or one branch of a parallel loop, has to do with a partner."""
    receivers = [each for each in declared.project.receivers if each.get("partnerLink") == link.name]
    invokes = [
        each for each in declared.project.bundle.process.iter("{*}invoke") if each.get("partnerLink") == link.name
    ]
    counters = [
        loop.get("counterName") or loop.get("indexVariable", "")
        for loop in activity.iterancestors("{*}forEach", "{*}flowN")
        if loop.get("parallel") != "no"
        if all(any(loop in each.iterancestors() for each in ends) for ends in (receivers, invokes))
    ]

    def identify(variables: Variables) -> str:
        return ":".join(
            ("kickoff", link.name, variables.instance.id, *(str(variables.read(name)) for name in counters))
        )

    return identify


def link_in(conversation: str) -> str:
    return conversation.removeprefix("kickoff:").partition(":")[0]


def reply_to(activity: Element, link: PartnerLink, declared: Declarations) -> Expression:
    assert link.mine
    project, identify = declared.project, conversation(activity, link, declared)
    operations = {name: project.entrance_name(link.name, name) for name in link.mine.operations}
    return lambda variables: {"process": project.name, "operations": operations, "conversation": identify(variables)}


def callback_correlation(receiver: Element, link: PartnerLink, declared: Declarations) -> Correlation:
    def relates_to(message: Fields) -> Json:
        if RELATES_TO not in message:
            raise Fault("correlationViolation", "a callback needs the header RelatesTo, with its request's MessageID")
        return message[RELATES_TO]

    return Correlation(f"{link.name} conversation", relates_to, expected=conversation(receiver, link, declared))
