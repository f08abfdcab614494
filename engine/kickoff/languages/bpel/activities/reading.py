"""From BPEL's activities to the interpreter's."""

from dataclasses import replace

from kickoff.interpreter.activity import Activity
from kickoff.interpreter.basic import Assign, Empty, Exit, Throw, Validate, Wait
from kickoff.interpreter.compensation import Compensate, Rethrow
from kickoff.interpreter.for_each import ForEach
from kickoff.interpreter.messaging import Pick, Receive, Reply
from kickoff.interpreter.scope import Scope
from kickoff.interpreter.structured import Flow, If, RepeatUntil, Sequence, While
from kickoff.languages.bpel.activities import messages, scopes
from kickoff.languages.bpel.activities.assign import read_assign, validation
from kickoff.languages.bpel.activities.correlations import OdeReply, read_correlations
from kickoff.languages.bpel.activities.invoke import PartnerInvoke
from kickoff.languages.bpel.activities.java import JavaCall
from kickoff.languages.bpel.activities.links import with_links
from kickoff.languages.bpel.activities.rest import RestCall
from kickoff.languages.bpel.activities.structure import REST_METHODS, activities_in, activity_in, by_name, is_activity
from kickoff.languages.bpel.declarations import Declarations
from kickoff.languages.bpel.expressions import kinds
from kickoff.languages.bpel.names import (
    BPELX,
    XSD,
    child,
    children,
    is_yes,
    local,
    look_up,
    own_text,
    refusal,
    required,
    required_child,
)
from kickoff.languages.bpel.partners import faults
from kickoff.languages.bpel.types.variables import Shape, Variable
from kickoff.languages.bpel.xpath.evaluation import boolean_of
from kickoff.model.xml import Element

_SKIP_CONDITION = f"{{{BPELX}}}skipCondition"


def read_activity(element: Element, declared: Declarations) -> Activity:
    activity: Activity = Empty()
    with declared.project.findings.noting_errors():
        activity = _READERS[local(element.tag)](element, declared)
    activity.name = element.get("name")
    step = activity.body if isinstance(activity, Scope) and local(element.tag) == "invoke" else activity
    if step.inbounds or not step.parts():
        step.definition = [[it.tag, dict(it.attrib), (it.text or "").strip(), len(it)] for it in element.iter("{*}*")]
    with declared.project.findings.noting_errors():
        return with_links(_skippable(activity, element, declared), element, declared)
    return activity


def _skippable(activity: Activity, element: Element, declared: Declarations) -> Activity:
    """Oracle's bpelx:skipCondition: an attribute in BPEL 1.1, a child in 2.0."""
    holder = element.find(_SKIP_CONDITION)
    if holder is None and _SKIP_CONDITION not in element.attrib:
        return activity
    user, text = (element, element.get(_SKIP_CONDITION, "")) if holder is None else (holder, own_text(holder))
    if not text.strip():
        return activity
    skips = kinds.general(user, text, declared)
    return If([(lambda variables: not boolean_of(skips(variables)), activity)], None)


def _body(element: Element, declared: Declarations) -> Activity:
    return read_activity(activity_in(element), declared)


def _bodies(element: Element, declared: Declarations) -> list[Activity]:
    return [read_activity(each, declared) for each in activities_in(element)]


def _reply(element: Element, declared: Declarations) -> Activity:
    link, operation = declared.operation(element, "myRole")
    if operation.output is None:
        raise refusal(element, f"the operation {operation.name} is one-way, so it takes no reply")
    fault = faults.fault_name(element) if "faultName" in element.attrib else None
    type = look_up(element, f"fault of {operation.name}", fault, operation.faults) if fault else operation.output
    message = messages.outgoing(element, "variable", type, declared)
    uses = read_correlations(children(element, "correlations", "correlation"), type, declared)
    name, exchange = declared.project.entrance_name(link.name, operation.name), messages.exchange(element, declared)
    kind = OdeReply if declared.project.bundle.is_ode else Reply
    if not fault:
        return kind(name, message, None, exchange, uses)
    uses = [replace(use, values=lambda data, values=use.values: values(data["value"])) for use in uses]  # type: ignore[misc]
    return kind(name, lambda variables: faults.typed(type, message(variables)), fault, exchange, uses)


def _pick(element: Element, declared: Declarations) -> Activity:
    taken = []
    for each in children(element, "onMessage"):
        body = _body(each, declared)
        with declared.project.findings.noting_errors():
            taken.append((messages.read_inbound(each, declared), body))
    alarms = [(kinds.deadline(each, declared), _body(each, declared)) for each in children(element, "onAlarm")]
    if not children(element, "onMessage"):
        raise refusal(element, "<pick> needs an <onMessage>")
    return Pick(taken, alarms, is_yes(element, "createInstance"))


def _throw(element: Element, declared: Declarations) -> Activity:
    if not element.get("faultVariable"):
        return Throw(faults.fault_name(element))
    variable = declared.variable(element, "faultVariable")
    value = variable.partial if declared.project.is_oracle else variable.whole
    return Throw(faults.fault_name(element), data=lambda values: faults.typed(variable.type, value(values)))


def _validate(element: Element, declared: Declarations) -> Activity:
    names = required(element, "variables").split()
    variables = [look_up(element, "variable", name, declared.variables) for name in names]
    return Validate(validation(element, variables, declared))


def _if(element: Element, declared: Declarations) -> Activity:
    """Also BPEL 1.1's switch."""
    cases = [element, *children(element, "elseif")] if local(element.tag) == "if" else children(element, "case")
    branches = [(kinds.condition(each, "condition", declared), _body(each, declared)) for each in cases]
    # Designers write a last branch even when nothing has been put in it.
    last = children(element, "else") + children(element, "otherwise")
    otherwise = [_body(each, declared) for each in last if any(map(is_activity, each))]
    if len(last) > 1:
        raise refusal(element, f"<{local(element.tag)}> has more than one last branch")
    return If(branches, otherwise[0] if otherwise else None)


def _loop(element: Element, declared: Declarations) -> Activity:
    kind = While if local(element.tag) == "while" else RepeatUntil
    return kind(kinds.condition(element, "condition", declared), _body(element, declared))


def _flow(element: Element, declared: Declarations) -> Activity:
    return Flow(_bodies(element, declared), [*by_name(children(element, "links", "link"))])


def _for_each(element: Element, declared: Declarations) -> Activity:
    counter = required(element, "counterName")
    first, last = (kinds.unsigned(element, name, declared) for name in ("startCounterValue", "finalCounterValue"))
    completion = child(element, "completionCondition")
    branches = child(completion, "branches")
    return ForEach(
        counter,
        lambda variables: range(first(variables), last(variables) + 1),
        _counted(required_child(element, "scope"), counter, declared),
        is_yes(element, "parallel"),
        None if completion is None or branches is None else kinds.unsigned(completion, "branches", declared),
        branches is not None and is_yes(branches, "successfulBranchesOnly"),
    )


def _flow_n(element: Element, declared: Declarations) -> Activity:
    """Oracle's parallel loop from 1 to N."""
    counter, count = required(element, "indexVariable"), kinds.unsigned(element, "N", declared)
    body = _counted(activity_in(element), counter, declared)
    return ForEach(counter, lambda variables: range(1, count(variables) + 1), body, parallel=True)


def _counted(body: Element, counter: str, declared: Declarations) -> Scope:
    variable = Variable(counter, Shape(counter, "unsignedInt", f"{{{XSD}}}unsignedInt", "unsignedInt"))
    return scopes.as_scope(read_activity(body, scopes.with_variable(declared, variable)))


_READERS: dict[str, scopes.Reader] = {
    **dict.fromkeys(REST_METHODS, RestCall),
    "assign": lambda element, declared: Assign(read_assign(element, declared)),
    "compensate": lambda element, declared: Compensate(element.get("scope")),
    "compensateScope": lambda element, declared: Compensate(required(element, "target")),
    "empty": lambda element, declared: Empty(),
    "exec": JavaCall,
    "exit": lambda element, declared: Exit(),
    "flow": _flow,
    "flowN": _flow_n,
    "forEach": _for_each,
    "if": _if,
    "invoke": lambda it, declared: scopes.with_handlers(PartnerInvoke(it, declared), it, declared, read_activity),
    "pick": _pick,
    "receive": lambda it, declared: Receive(messages.read_inbound(it, declared), is_yes(it, "createInstance")),
    "repeatUntil": _loop,
    "reply": _reply,
    "rethrow": lambda element, declared: Rethrow(),
    "scope": lambda element, declared: scopes.read_scope(element, declared, read_activity),
    "sequence": lambda element, declared: Sequence(_bodies(element, declared)),
    "switch": _if,
    "terminate": lambda element, declared: Exit(),
    "throw": _throw,
    "validate": _validate,
    "wait": lambda element, declared: Wait(kinds.deadline(element, declared)),
    "while": _loop,
}
