"""What receive, reply, invoke and the like have in common: the message that comes or goes."""

from collections.abc import Callable

from kickoff.interpreter.expression import Expression, Overlay, Variables
from kickoff.interpreter.inbound import Inbound
from kickoff.languages.bpel.activities.assign import put
from kickoff.languages.bpel.activities.copy_ends import Target, source_of
from kickoff.languages.bpel.activities.correlations import MESSAGE, read_correlations
from kickoff.languages.bpel.declarations import Declarations, Entrance, Project, place_in
from kickoff.languages.bpel.expressions.queries import Selection
from kickoff.languages.bpel.names import children, local, look_up, refusal, required
from kickoff.languages.bpel.partners import conversations
from kickoff.languages.bpel.partners.inputs import MessageForm
from kickoff.languages.bpel.types.variables import MessageType, Place, Shape, Variable
from kickoff.languages.bpel.xpath.evaluation import string_of
from kickoff.model.values import Fields, Json
from kickoff.model.xml import Element

Take = Callable[[Variables, Json], Fields]


def read_inbound(element: Element, declared: Declarations) -> Inbound:
    """Of a receive, an onMessage or an onEvent."""
    link, operation = declared.operation(element, "myRole")
    project = declared.project
    name = project.entrance_name(link.name, operation.name)
    project.entrances[name] = Entrance(name, link, operation)
    take = incoming(element, "variable", operation.input, declared)
    uses = read_correlations(children(element, "correlations", "correlation"), operation.input, declared)
    uses = uses or conversations.callback_correlations(element, link, project)
    uses += conversations.session_correlations(element, link, project)

    def take_with_sender(variables: Variables, message: Json) -> Fields:
        sender = {link.variable: message[conversations.REPLY_TO]} if conversations.REPLY_TO in message else {}
        return take(variables, message) | sender

    form, starts, replies = (
        MessageForm(operation.input, project),
        conversations.is_start(element),
        bool(operation.output),
    )

    def accept(given: Json) -> Fields:
        if starts:
            project.refuse_if_lacking()
        return form.accept(given)

    return Inbound(name, take_with_sender, uses, exchange(element, declared), replies, accept, link.name)


def exchange(element: Element, declared: Declarations) -> str:
    name = element.get("messageExchange", "").strip()
    # ODE needs no declaration. A name that no receive has can only be a mistake.
    received = {each.get("messageExchange", ""): each for each in declared.project.receivers}
    if name:
        look_up(element, "message exchange", name, {**received, **declared.exchanges})
    return name


def incoming(element: Element, attribute: str, type: MessageType, declared: Declarations) -> Take:
    copies = [
        (_copier(_part(each, type), _whole(each, "toVariable", declared), declared.project))
        for each in children(element, "fromParts", "fromPart")
    ]
    variable = _carrier(element, attribute, type, declared)

    def take(variables: Variables, message: Json) -> Fields:
        if variable:
            parts = {name: message[name] for name in type.parts}
            return {variable.name: parts if isinstance(variable.type, MessageType) else parts[type.only_element or ""]}
        draft = Overlay(variables)
        draft.values[MESSAGE] = message
        for copy in copies:
            copy(draft)
        del draft.values[MESSAGE]
        return draft.values

    return take


def outgoing(element: Element, attribute: str, type: MessageType, declared: Declarations) -> Expression:
    if variable := _carrier(element, attribute, type, declared):
        is_element = isinstance(variable.type, Shape)
        return (lambda variables: {type.only_element: variable.whole(variables)}) if is_element else variable.whole
    to_parts = children(element, "toParts", "toPart")
    copies = [_copier(_whole(each, "fromVariable", declared), _part(each, type), declared.project) for each in to_parts]

    def assemble(variables: Variables) -> Json:
        draft = Overlay(variables)
        draft.values[MESSAGE] = {}
        for copy in copies:
            copy(draft)
        return draft.values[MESSAGE]

    return assemble


def _carrier(element: Element, attribute: str, type: MessageType, declared: Declarations) -> Variable | None:
    if not element.get(attribute):
        return None
    variable = declared.variable(element, attribute)
    if isinstance(variable.type, MessageType):
        fits = variable.type.is_like(type)
    else:
        fits = variable.type == type.parts.get(type.only_element or "")
    if not fits:
        raise refusal(element, f"the variable {variable.name} cannot hold the message {local(type.name)}")
    return variable


def _part(element: Element, type: MessageType) -> Place:
    return place_in(element, Variable(MESSAGE, type), required(element, "part"))


def _whole(element: Element, attribute: str, declared: Declarations) -> Place:
    return place_in(element, declared.variable(element, attribute), None)


def _copier(start: Place, end: Place, project: Project) -> Callable[[Overlay], None]:
    source, target = source_of(Selection(start)), Target(project, end)

    def copy(draft: Overlay) -> None:
        value = source(draft)
        draft.values.setdefault(end.variable, None)  # it is replaced whole, and in an onEvent does not exist yet
        put(draft, value[0] if isinstance(value, list) else string_of(value), target)

    return copy
