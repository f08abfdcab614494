"""What servers add to BPEL: rewritten in its own words, passed over with a warning, or refused.

This is done when a file is read, and never to a stored process, which must go on compiling.
"""

from lxml import etree

from kickoff.languages.bpel.activities.structure import is_activity
from kickoff.languages.bpel.bundle import Bundle
from kickoff.languages.bpel.findings import Findings
from kickoff.languages.bpel.names import BPEL_2_DRAFT, BPELX, ODE_REST, children, is_yes, local, namespace_of, qualified
from kickoff.languages.bpel.xpath.syntax import ends_in_a_stray_quote
from kickoff.model.xml import Element

_ATOMIC = "http://ode.apache.org/atomicScope"
_EXTERNAL_VARIABLES = "http://ode.apache.org/externalVariables"
_FAILURE_HANDLING = "{http://ode.apache.org/activityRecovery}failureHandling"

# Oracle's, on activities that send or receive.
_WITHOUT_EFFECT = (
    *("property", "inputProperty", "outputProperty", "toProperties", "fromProperties"),
    *("headerVariable", "inputHeaderVariable", "outputHeaderVariable", "conversationId"),
)
_MESSAGING = ("invoke", "receive", "reply", "onMessage", "onEvent")
# Oracle's designer leaves these empty until something is put in them.
_HOLDERS = (
    "scope",
    "case",
    "if",
    "elseif",
    "while",
    "catch",
    "catchAll",
    "compensationHandler",
    "onMessage",
    "onAlarm",
)


def settle_extensions(bundle: Bundle, findings: Findings) -> None:
    process = bundle.process
    own = namespace_of(process.tag)
    declarations = children(process, "extensions", "extension")
    optional = {each.get("namespace") for each in declarations if not is_yes(each, "mustUnderstand", True)} - {
        BPELX,
        ODE_REST,
    }
    for holder in [*process.iter(qualified(own, "extensionActivity"), qualified(own, "extensionAssignOperation"))]:
        _unwrap(holder, optional, findings)
    if own == BPEL_2_DRAFT:
        etree.strip_tags(process, qualified(own, "then"))
    for element in [*process.iter(qualified(BPELX, "*"))]:
        _settle_oracles(element, own, findings)
    for element in [*process.iter(qualified(own, "*"))]:
        _check_attributes(element, findings)
        tag = local(element.tag)
        if tag in ("from", "condition") and not bundle.is_oracle and ends_in_a_stray_quote(element.text or ""):
            findings.warn(element, "the quote that ends the expression is passed over, as ODE does")
            element.text = (element.text or "").rstrip()[:-1]
        may_be_empty = tag in ("sequence", "flow") or (bundle.is_oracle and tag in _HOLDERS)
        if may_be_empty and not any(is_activity(each) or _is_unknown_activity(each) for each in element):
            etree.SubElement(element, qualified(own, "empty"))
    for element in process.iter(_FAILURE_HANDLING):
        findings.warn(element, "<failureHandling> has no effect; a call that fails is the fault bpelx:remoteFault")


def _unwrap(holder: Element, optional: set[str | None], findings: Findings) -> None:
    """An optional extension is emptied, as the standard asks. A supported activity takes its wrapper's place."""
    own, parent = namespace_of(holder.tag), holder.getparent()
    is_activity_holder = local(holder.tag) == "extensionActivity"
    for each in [*holder]:
        if namespace_of(each.tag) in optional:
            findings.warn(each, f"the optional extension {local(each.tag)} has no effect")
            if is_activity_holder:
                holder.tag = qualified(own, "empty")
                holder.attrib.update(each.items())
                holder.extend([*each.iterchildren(qualified(own, "targets"), qualified(own, "sources"))])
            holder.remove(each)
        elif is_activity_holder and (namespace_of(each.tag) == BPELX or is_activity(each)) and parent is not None:
            parent.replace(holder, each)
            return


def _settle_oracles(element: Element, own: str, findings: Findings) -> None:
    tag, parent = local(element.tag), element.getparent()
    assert parent is not None
    if tag in ("checkpoint", "dehydrate"):  # every step that waits or calls is stored anyway
        element.tag = qualified(own, "empty")
    elif tag == "exec" and "import" in element.attrib:
        parent.remove(element)
    elif tag in _WITHOUT_EFFECT and local(parent.tag) in _MESSAGING:
        findings.warn(element, f"bpelx:{tag} has no effect")
        parent.remove(element)


def _is_unknown_activity(element: Element) -> bool:
    return local(element.tag) == "extensionActivity"


def _check_attributes(element: Element, findings: Findings) -> None:
    for attribute, value in [*element.items()]:
        namespace, name = namespace_of(str(attribute)), local(str(attribute))
        if namespace == BPELX and name in _WITHOUT_EFFECT:
            findings.warn(element, f"bpelx:{name} has no effect")
            del element.attrib[attribute]
        elif (namespace == _ATOMIC or name == "atomic") and value in ("yes", "true"):
            cause = "an atomic scope is not supported, since no transaction spans its calls"
            findings.refuse(element, f"{cause}; remove the attribute, and undo the calls in compensation handlers")
        elif (namespace, name) == (_EXTERNAL_VARIABLES, "id"):
            advice = "invoke a partner link instead, and bind it to a data service under partners: in a YAML file"
            findings.refuse(element, f"an external variable is not supported; {advice}")
        elif attribute == "header" and local(element.tag) in ("from", "to"):
            findings.refuse(element, "a header that is no part of the message is not supported; declare it as a part")
        elif (attribute, value) == ("route", "all"):
            findings.warn(element, 'route="all" has no effect; each message goes to one instance')
        elif attribute == "unique" and local(element.tag) == "correlation" and value == "yes":
            findings.warn(element, 'unique="yes" has no effect')
