"""Rules on the activities that send and receive messages."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from kickoff.languages.bpel.analysis.findings import Findings, Rules, error, failure_of, warning
from kickoff.languages.bpel.analysis.outline import RECEIVERS, Outline, attempt, named, role_of, tag
from kickoff.languages.bpel.names import child, children, local, look_up, optional_qname, qualified, resolve
from kickoff.languages.bpel.types.variables import MessageType
from kickoff.model.xml import Element

_ACTIVITIES = (*RECEIVERS, "reply", "invoke")


class _Carrier(NamedTuple):
    """How an activity names what holds one of its messages."""

    direction: str
    attribute: str
    parts: str
    rule_on_both: int
    rule_on_type: int


_CARRIERS = {
    "invoke": [
        _Carrier("input", "inputVariable", "toPart", 51, 48),
        _Carrier("output", "outputVariable", "fromPart", 52, 48),
    ],
    "receive": [_Carrier("input", "variable", "fromPart", 55, 58)],
    "reply": [_Carrier("output", "variable", "toPart", 59, 58)],
    "onMessage": [_Carrier("input", "variable", "fromPart", 63, 58)],
    "onEvent": [_Carrier("input", "variable", "fromPart", 85, 87)],
}


def operations(outline: Outline) -> Findings:
    for each in outline.all(*_ACTIVITIES):
        link, port_type, rules = outline.partner_link(each), outline.port_type(each), _also_on_event(each, 10, 84)
        if link is None:
            yield from _unknown(outline, rules, each, "partner link", "partnerLink", "partnerLink")
        elif role_of(each) not in link.attrib:
            yield warning(rules, each, f"the partner link {link.get('name')} has no {role_of(each)}")
        elif port_type is not None:
            known = named(children(port_type, "operation"))
            yield from failure_of(10, each, look_up, "operation", each.get("operation", "").strip(), known)
            name = qualified(port_type.getroottree().getroot().get("targetNamespace"), port_type.get("name", ""))
            if attempt(optional_qname, each, "portType") not in (None, name):
                yield warning(5, each, f"the port type of the {role_of(each)} of {link.get('name')} is {name}")


def message_exchanges(outline: Outline) -> Findings:
    """A reply and the receive that it answers must mean the same declaration."""
    exchanges = {}
    for each in outline.all(*RECEIVERS, "reply"):
        declaration = outline.declaration(each, "messageExchange", each.get("messageExchange"))
        if declaration is None and each.get("messageExchange"):
            rules = _also_on_event(each, 61, 89)
            yield from _unknown(outline, rules, each, "message exchange", "messageExchange", "messageExchange")
        elif child(operation := outline.operation(each), "output") is not None:
            exchanges[each] = (outline.partner_link(each), operation, declaration)
    sides = {(tag(each) == "reply", exchange) for each, exchange in exchanges.items()}
    for each, exchange in exchanges.items():
        name, is_reply = each.get("messageExchange"), tag(each) == "reply"
        if (is_reply or name) and (not is_reply, exchange) not in sides:
            verb, which = "receives" if is_reply else "replies to", name or "of its scope"
            yield warning(61, each, f"nothing {verb} {each.get('operation')} in the message exchange {which}")


def carriers(outline: Outline) -> Findings:
    for each in outline.all(*_ACTIVITIES):
        for carrier in _CARRIERS[tag(each)]:
            if each.get(carrier.attribute) and child(each, f"{carrier.parts}s") is not None:
                yield error(carrier.rule_on_both, each, f"{carrier.attribute} cannot stand beside <{carrier.parts}s>")
            if message := _message(outline, each, carrier):
                yield from _variable_fits(outline, each, carrier, message)
                yield from _parts_fit(each, carrier, message)
    for each in outline.all("onEvent"):
        types = [name for name in ("messageType", "element") if name in each.attrib]
        if types and child(each, "fromParts") is not None:
            yield warning(85, each, f"{types[0]} cannot stand beside <fromParts>")
        elif len(types) != ("variable" in each.attrib):
            yield warning(90, each, "the variable of an <onEvent> goes with exactly one of messageType and element")


def _message(outline: Outline, activity: Element, carrier: _Carrier) -> MessageType | None:
    operation = outline.operation(activity)
    if tag(activity) == "reply" and (fault := activity.get("faultName")):
        return outline.message(named(children(operation, "fault")).get(fault.rpartition(":")[2]))
    return outline.message(child(operation, carrier.direction))


def _variable_fits(outline: Outline, activity: Element, carrier: _Carrier, message: MessageType) -> Findings:
    name = activity.get(carrier.attribute)
    type = outline.type_of(activity, name)
    cause = f"the variable {name} cannot hold the message {local(message.name)}"
    if isinstance(type, MessageType):
        if not type.is_like(message):
            yield warning(carrier.rule_on_type, activity, cause)
        elif type.name != message.name:
            cause = f"the variable {name} is a {local(type.name)}, where the message is a {local(message.name)}"
            yield warning(carrier.rule_on_type, activity, cause)
    elif type and type != message.parts.get(message.only_element or ""):
        yield warning(carrier.rule_on_type, activity, cause)


def _parts_fit(activity: Element, carrier: _Carrier, message: MessageType) -> Findings:
    parts, is_sent = children(activity, f"{carrier.parts}s", carrier.parts), carrier.parts == "toPart"
    if not message.parts and child(activity, f"{carrier.parts}s") is not None:
        yield warning(47, activity, f"the message {local(message.name)} has no parts for <{carrier.parts}s>")
    for each in parts:
        part = each.get("part", "")
        yield from failure_of(54 if is_sent else 53, each, look_up, "part of the message", part, message.parts)
    missing = [name for name in message.parts if name not in (each.get("part") for each in parts)]
    if missing and not activity.get(carrier.attribute) and (is_sent or not parts):
        cause = f"<{tag(activity)}> needs the attribute {carrier.attribute}, or a <{carrier.parts}> for {missing[0]}"
        yield (error if is_sent else warning)(50 if parts else 47, activity, cause)


def correlations(outline: Outline) -> Findings:
    for activity in outline.all(*_ACTIVITIES):
        for use in children(activity, "correlations", "correlation"):
            declaration = outline.declaration(use, "correlationSet", use.get("set"))
            if declaration is None:
                rules = _also_on_event(activity, 10, 88)
                yield from _unknown(outline, rules, use, "correlation set", "correlationSet", "set")
            elif outline.wsdl:
                properties = (attempt(resolve, declaration, it) for it in declaration.get("properties", "").split())
                for pair in product(filter(None, properties), _correlated(outline, activity, use)):
                    yield from failure_of(_also_on_event(activity, 21, 88), use, outline.wsdl.alias, *pair)


def _correlated(outline: Outline, activity: Element, use: Element) -> Iterator[MessageType]:
    request, *response = _CARRIERS[tag(activity)]
    pattern = use.get("pattern", "request")
    carriers = [request] * (pattern not in ("response", "in")) + response * (pattern not in ("request", "out"))
    return filter(None, (_message(outline, activity, carrier) for carrier in carriers))


def patterns(outline: Outline) -> Findings:
    for invoke in outline.all("invoke") if outline.is_version_2 else ():
        name, operation = invoke.get("operation"), outline.operation(invoke)
        for use in () if operation is None else children(invoke, "correlations", "correlation"):
            is_one_way = child(operation, "output") is None
            if is_one_way and "pattern" in use.attrib:
                yield warning(46, use, f"the operation {name} is one-way, so it has no response")
            elif not is_one_way and "pattern" not in use.attrib:
                yield warning(46, use, f"the operation {name} has a response, so a correlation needs a pattern")


def _also_on_event(activity: Element, rule: int, rule_for_events: int) -> Rules:
    return (rule, rule_for_events) if tag(activity) == "onEvent" else rule


def _unknown(outline: Outline, rules: Rules, user: Element, what: str, kind: str, attribute: str) -> Findings:
    if name := user.get(attribute, "").strip():
        yield from failure_of(rules, user, look_up, what, name, outline.visible(user, kind))
