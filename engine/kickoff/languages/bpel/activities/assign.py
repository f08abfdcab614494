"""Copies, by the rules of WS-BPEL 2.0, section 8.4."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from kickoff.interpreter.expression import Expression, Overlay, Variables
from kickoff.languages.bpel.activities.copy_ends import (
    Change,
    Target,
    describe,
    one_node,
    read_source,
    read_target,
    whole_message,
)
from kickoff.languages.bpel.activities.edits import EDITS, read_edit
from kickoff.languages.bpel.declarations import Declarations
from kickoff.languages.bpel.expressions.languages import declares_xpath_2
from kickoff.languages.bpel.names import (
    BPELX,
    XSI,
    at,
    is_yes,
    local,
    namespace_of,
    own_text,
    qualified,
    required_child,
)
from kickoff.languages.bpel.partners import endpoints
from kickoff.languages.bpel.trees import fill
from kickoff.languages.bpel.types.variables import Variable
from kickoff.languages.bpel.xpath.evaluation import SELECTION_FAILURE, Node, Value, string_of
from kickoff.model.errors import Fault
from kickoff.model.values import Fields
from kickoff.model.xml import Element

MISMATCH = "mismatchedAssignmentFailure"

_RULES = {MISMATCH: "SA00043", SELECTION_FAILURE: "SA00033"}
_NIL = f"{{{XSI}}}nil"


def read_assign(element: Element, declared: Declarations) -> Expression:
    """Gives the new values by variable, so that either all the copies are made or none."""
    changes: list[Change] = []
    targets: list[Element] = []
    for each in element:
        for operation in each if local(each.tag) == "extensionAssignOperation" else [each]:
            with declared.project.findings.noting_errors():
                if operation.tag == qualified(namespace_of(element.tag), "copy"):
                    start, end = required_child(operation, "from"), required_child(operation, "to")
                    changes.append(read_copy(start, end, declared, operation))
                    targets.append(end)
                elif namespace_of(operation.tag) == BPELX and local(operation.tag) in EDITS:
                    changes.append(read_edit(operation, declared))
                    targets += (*operation.iterfind("{*}to"), *operation.iterfind("{*}target"))
    if is_yes(element, "validate"):
        names = {_target_name(end, declared) for end in targets if "partnerLink" not in end.attrib}
        changes.append(validation(element, [declared.variables[name] for name in sorted(names)], declared))
    return all_or_none(changes)


def all_or_none(changes: Sequence[Change]) -> Expression:
    def values(variables: Variables) -> Fields:
        draft = Overlay(variables)
        for change in changes:
            change(draft)
        return draft.values

    return values


def validation(element: Element, variables: Sequence[Variable], declared: Declarations) -> Callable[[Variables], None]:
    validator, places = declared.project.validator, [place for variable in variables for place in variable.places()]
    with at(element):
        for place in places:
            validator.prepare(place.shape)

    def validate(values: Variables) -> None:
        for place in places:
            if complaint := validator.complaint(place.shape, place.text(values)):
                raise Fault("invalidVariables", f"{place}: {complaint}")

    return validate


def read_copy(start: Element, end: Element, declared: Declarations, options: Element) -> Change:
    if "partnerLink" in end.attrib:
        source, adopt, what = read_source(start, declared), endpoints.adoption(end, declared), describe(start)
        return lambda draft: adopt(draft, _single(source(draft), what))
    if message := whole_message(end, declared):
        return _unless_uninitialized(copy_into(start, message, declared), options)
    if "variable" not in end.attrib and "$" not in own_text(end) and declares_xpath_2(end):
        return _doomed(end, declared, SELECTION_FAILURE, "the <to> names no variable")  # as ODE takes it
    target = replace(read_target(end, declared), inserts_missing=_is_set(options, "insertMissingToData"))
    return _unless_uninitialized(_copy(start, target, declared, options), options)


def _is_set(copy: Element, option: str) -> bool:
    return is_yes(copy, option) or is_yes(copy, qualified(BPELX, option))


def _unless_uninitialized(change: Change, options: Element) -> Change:
    """ODE's option."""

    def tolerant(draft: Overlay) -> None:
        try:
            change(draft)
        except Fault as fault:
            if fault.name != "uninitializedVariable":
                raise

    return tolerant if _is_set(options, "ignoreUninitializedFromVariable") else change


def copy_into(start: Element, variable: Variable, declared: Declarations) -> Change:
    """To the whole of a variable."""
    places = variable.places()
    if places and places[0].part is None:
        return _copy(start, Target(declared.project, places[0]), declared, start)
    source = whole_message(start, declared)
    if source is None or source.type != variable.type:
        return _doomed(start, declared, MISMATCH, f"{variable.name} takes only a message of its own type")

    def copy(draft: Overlay) -> None:
        draft.values[variable.name] = source.partial(draft)

    return copy


def _copy(start: Element, target: Target, declared: Declarations, options: Element) -> Change:
    if "variable" in start.attrib and (message := whole_message(start, declared)):
        return _doomed(
            start, declared, MISMATCH, f"the message {message.name} can be copied only to a message of its type"
        )
    source, what = read_source(start, declared), describe(start)
    may_be_missing = _is_set(options, "ignoreMissingFromData")
    keeps_name = is_yes(options, "keepSrcElementName")

    def copy(draft: Overlay) -> None:
        try:
            value = source(draft)
        except Fault as fault:
            if not (may_be_missing and fault.name == SELECTION_FAILURE):
                raise
            value = []
        if value != [] or not may_be_missing:
            put(draft, _single(value, what), target, keeps_name)

    return copy


def _doomed(element: Element, declared: Declarations, fault: str, cause: str) -> Change:
    declared.project.findings.warn(element, f"{_RULES[fault]}: {cause}, so this will fault with {fault}")

    def fail(_: Overlay) -> None:
        raise Fault(fault, cause)

    return fail


def _single(value: Value, what: str) -> Node:
    return one_node(value, what) if isinstance(value, list) else string_of(value)


def put(draft: Overlay, source: Node, target: Target, keeps_name: bool = False) -> None:
    root, node = target.open(draft)
    shape = target.place.shape
    if isinstance(source, Element) and isinstance(node, Element) and not shape.built_in:
        if keeps_name and not (node is root and shape.type_name):
            if node is root and shape.tag not in target.project.schemas.stands_for(source.tag):
                raise Fault(MISMATCH, f"{target.place} holds a <{local(shape.tag)}>, not a <{local(source.tag)}>")
            node.tag = source.tag
        fill(node, source)
    elif keeps_name:
        raise Fault(MISMATCH, "keepSrcElementName needs an element at both ends of the copy")
    elif isinstance(source, Element) and source.get(_NIL) in ("true", "1"):
        raise Fault(SELECTION_FAILURE, f"<{local(source.tag)}> is nil, so it has no text to copy")
    else:
        _put_text(node, string_of(source))
    target.place.store(draft, root)


def _put_text(node: Any, text: str) -> None:
    if isinstance(node, Element):
        del node[:]
        node.attrib.pop(_NIL, "")
        node.text = text
    elif node.is_attribute:
        node.getparent().set(node.attrname, text)
    else:
        setattr(node.getparent(), "tail" if node.is_tail else "text", text)


def _target_name(end: Element, declared: Declarations) -> str:
    if message := whole_message(end, declared):
        return message.name
    return end.get("variable", "").strip() or read_target(end, declared).place.variable
