"""Scopes: what they declare, and their handlers."""

from collections.abc import Callable
from dataclasses import replace

from kickoff.interpreter.activity import Activity, Frame
from kickoff.interpreter.basic import Assign
from kickoff.interpreter.catch import Catch
from kickoff.interpreter.event_handlers import EventHandler, OnAlarm, OnEvent
from kickoff.interpreter.exchanges import link_exchange
from kickoff.interpreter.expression import Expression, Variables
from kickoff.interpreter.run import Run
from kickoff.interpreter.scope import Scope
from kickoff.interpreter.state import HIDDEN
from kickoff.interpreter.structured import Sequence
from kickoff.languages.bpel.activities.assign import all_or_none, copy_into
from kickoff.languages.bpel.activities.copy_ends import Change
from kickoff.languages.bpel.activities.correlations import MESSAGE
from kickoff.languages.bpel.activities.messages import read_inbound
from kickoff.languages.bpel.activities.structure import activity_in, by_name, inherited
from kickoff.languages.bpel.declarations import Declarations, PartnerLink, place_in
from kickoff.languages.bpel.expressions import kinds
from kickoff.languages.bpel.functions.oracle import HANDLED_FAULT
from kickoff.languages.bpel.names import child, children, is_yes, local, look_up, refusal, required, resolve
from kickoff.languages.bpel.partners import faults
from kickoff.languages.bpel.types.variables import Shape, Variable
from kickoff.model.errors import Fault
from kickoff.model.values import Fields
from kickoff.model.xml import Element

Reader = Callable[[Element, Declarations], Activity]

_CAUGHT = f"{HIDDEN}caught"


class ProcessScope(Scope):
    """Its variables are the instance's own, which the history keeps."""

    def enter(self, run: Run, frame: Frame) -> None:
        super().enter(run, frame)
        if variables := frame.variables:
            run.state.variables |= {name: variables.pop(name) for name in [*variables] if not name.startswith(HIDDEN)}


def read_scope(element: Element, outside: Declarations, read: Reader) -> Scope:
    return _assemble(element, *_declare(element, outside), read)


def with_variable(declared: Declarations, variable: Variable) -> Declarations:
    return replace(declared, variables={**declared.variables, variable.name: variable})


def with_handlers(invoke: Activity, element: Element, declared: Declarations, read: Reader) -> Activity:
    """An invoke that has handlers stands for a scope of its name."""
    catches = _catches(element, declared, read)
    compensation = _handler(child(element, "compensationHandler"), declared, read)
    if not catches and not compensation:
        return invoke
    invoke.name = element.get("name")
    exits = inherited(element, "exitOnStandardFault")
    return Scope(invoke, None, catches, compensation=compensation, exit_on_standard_fault=exits)


def _declare(element: Element, declared: Declarations) -> tuple[Declarations, Expression | None]:
    """What can be seen inside a scope, and the first values of its own variables."""
    wsdl = declared.project.wsdl
    findings, links, sets = declared.project.findings, {}, {}
    for name, each in by_name(children(element, "partnerLinks", "partnerLink")).items():
        with findings.noting_errors(name):
            links[name] = PartnerLink(name, wsdl.role(each, "myRole"), wsdl.role(each, "partnerRole"))
    for name, each in by_name(children(element, "correlationSets", "correlationSet")).items():
        with findings.noting_errors(name):
            sets[name] = tuple(resolve(each, property) for property in required(each, "properties").split())
    declared = replace(
        declared,
        partner_links={**declared.partner_links, **links},
        correlation_sets={**declared.correlation_sets, **sets},
        exchanges={**declared.exchanges, **by_name(children(element, "messageExchanges", "messageExchange"))},
    )
    variables = by_name(children(element, "variables", "variable"))
    blank = dict.fromkeys([*variables, *(link.variable for link in links.values() if link.partners)])
    changes: list[Change] = [lambda draft: draft.values.update(blank)]
    for name, each in variables.items():
        with findings.noting_errors(name):
            declared = with_variable(declared, variable := declared.declare(each, name))
            changes += [copy_into(start, variable, declared) for start in children(each, "from")]
    return declared, _initialization(all_or_none(changes)) if blank else None


def _initialization(values: Expression) -> Expression:
    def initialize(variables: Variables) -> Fields:
        try:
            first: Fields = values(variables)
        except Fault as fault:
            raise Fault("scopeInitializationFailure", str(fault)) from None
        return first

    return initialize


def _assemble(element: Element, declared: Declarations, variables: Expression | None, read: Reader) -> Scope:
    catches = _catches(child(element, "faultHandlers"), declared, read)
    termination = _handler(child(element, "terminationHandler"), declared, read)
    if forced := next((catch for catch in catches if catch.fault == "forcedTermination"), None):
        termination = forced.handler
        catches.remove(forced)
    is_process = element.getparent() is None
    links = [] if is_process else by_name(children(element, "partnerLinks", "partnerLink"))
    scope = (ProcessScope if is_process else Scope)(
        read(activity_in(element), declared),
        variables,
        catches,
        compensation=_handler(child(element, "compensationHandler"), declared, read),
        termination=termination,
        events=_event_handlers(child(element, "eventHandlers"), declared, read),
        correlation_sets=[*by_name(children(element, "correlationSets", "correlationSet"))],
        exchanges=[*by_name(children(element, "messageExchanges", "messageExchange")), *map(link_exchange, links)],
        isolated=is_yes(element, "isolated") or is_yes(element, "variableAccessSerializable"),
        exit_on_standard_fault=inherited(element, "exitOnStandardFault"),
    )
    scope.name = element.get("name")
    return scope


def _handler(holder: Element | None, declared: Declarations, read: Reader) -> Activity | None:
    return None if holder is None else read(activity_in(holder), declared)


def _catches(holder: Element | None, declared: Declarations, read: Reader) -> list[Catch]:
    catches = []
    for each in children(holder, "catch") + children(holder, "catchAll"):
        with declared.project.findings.noting_errors():
            catches.append(_catch(each, declared, read))
    return catches


def _catch(element: Element, declared: Declarations, read: Reader) -> Catch:
    takes_all = local(element.tag) == "catchAll"
    name = faults.fault_name(element) if "faultName" in element.attrib and not takes_all else None
    if takes_all or not element.get("faultVariable"):
        if name is None and not takes_all:
            raise refusal(element, "<catch> needs a faultName or a faultVariable")
        asks_for_it = any(":getFault" in str(text) for each in element.iter() for text in (each.text, *each.values()))
        return Catch(name, read(activity_in(element), declared), HANDLED_FAULT if asks_for_it else None)
    variable = _fault_variable(element, name, declared)
    handler = read(activity_in(element), with_variable(declared, variable))
    fit, value = faults.fit_for(variable.type, declared.project.schemas.stands_for), faults.value_as(variable.type)
    if variable is not declared.variables.get(variable.name):
        return Catch(name, handler, variable.name, value, fit)
    keep = Assign(lambda variables: {variable.name: variables.read(_CAUGHT)})
    return Catch(name, Sequence([keep, handler]), _CAUGHT, value, fit)


def _fault_variable(catch: Element, fault: str | None, declared: Declarations) -> Variable:
    """WS-BPEL 2.0 declares it in the catch. BPEL 1.1 names one that is declared around it, or goes by the WSDL."""
    name, project = required(catch, "faultVariable"), declared.project
    if "faultMessageType" in catch.attrib:
        return Variable(name, project.wsdl.message(catch, "faultMessageType"))
    if "faultElement" in catch.attrib:
        return Variable(name, Shape.declared_by(catch, name, project.schemas, "faultElement"))
    if not project.is_version_1:
        raise refusal(catch, "a faultVariable needs a faultMessageType or a faultElement")
    roles = [link.partners for link in declared.partner_links.values() if link.partners]
    types = (operation.faults.get(fault or "") for role in roles for operation in role.operations.values())
    type = None if name in declared.variables else next(filter(None, types), None)
    return Variable(name, type) if type else look_up(catch, "variable", name, declared.variables)


def _event_handlers(holder: Element | None, declared: Declarations, read: Reader) -> list[EventHandler]:
    events = [_on_event(each, declared, read) for tag in ("onEvent", "onMessage") for each in children(holder, tag)]
    return [*events, *(_on_alarm(each, declared, read) for each in children(holder, "onAlarm"))]


def _on_event(element: Element, declared: Declarations, read: Reader) -> OnEvent:
    """Its variables are its own, and it sees what its scope declares."""
    if "messageType" in element.attrib or "element" in element.attrib:
        declared = with_variable(declared, declared.declare(element, required(element, "variable")))
    body = activity_in(element)
    inside, variables = _declare(body, declared)
    message = Variable(MESSAGE, inside.operation(element, "myRole")[1].input)
    for each in children(element, "fromParts", "fromPart"):
        shape = place_in(each, message, required(each, "part")).shape
        inside = with_variable(inside, Variable(required(each, "toVariable"), shape))
    is_scope = local(body.tag) == "scope"
    scope = _assemble(body, inside, variables, read) if is_scope else Scope(read(body, inside))
    return OnEvent(read_inbound(element, inside), scope)


def _on_alarm(element: Element, declared: Declarations, read: Reader) -> OnAlarm:
    repeat = kinds.after(element, "repeatEvery", declared) if kinds.has(element, "repeatEvery") else None
    has_deadline = kinds.has(element, "for") or kinds.has(element, "until") or not repeat
    deadline = kinds.deadline(element, declared) if has_deadline else None
    return OnAlarm(deadline, as_scope(read(activity_in(element), declared)), repeat)


def as_scope(activity: Activity) -> Scope:
    return activity if isinstance(activity, Scope) else Scope(activity)
