"""Variables as XPath sees them."""

from lxml import etree

from kickoff.languages.bpel.trees import insert_nodes
from kickoff.languages.bpel.types.variables import Evaluation, Place, Variable
from kickoff.languages.bpel.xpath.evaluation import Typed, Value, number_of

# The standard makes numbers only of the types that a float holds exactly.
_NUMBERS = ("float", "int", "short", "byte", "unsignedInt", "unsignedShort", "unsignedByte")
_ORACLE_NUMBERS = ("integer", "long", "double", "decimal", "positiveInteger", "nonNegativeInteger")
_TEMPORAL = ("date", "dateTime", "time", "duration")
_EXACT_DIGITS = 15


def manifest(place: Place, evaluation: Evaluation, is_oracle: bool) -> Value:
    """In XPath 1.0."""
    if not (built_in := place.shape.built_in):
        return [evaluation.tree(place)]
    text = place.text(evaluation.variables)
    if built_in == "boolean":
        return text.strip() in ("true", "1")
    is_number = built_in in _NUMBERS or (is_oracle and built_in in _ORACLE_NUMBERS and len(text) <= _EXACT_DIGITS)
    return number_of(text) if is_number else text


def typed(place: Place, evaluation: Evaluation) -> Value | Typed:
    """In XPath 2.0."""
    if (built_in := place.shape.built_in or "") in (*_NUMBERS, *_ORACLE_NUMBERS, *_TEMPORAL):
        return Typed(built_in, place.text(evaluation.variables))
    return manifest(place, evaluation, is_oracle=False)


def is_temporal(place: Place) -> bool:
    return place.shape.built_in in _TEMPORAL


def as_element(message: Variable, evaluation: Evaluation) -> Value:
    """ODE shows a whole message as an element with a child for each part."""
    root = etree.Element("message")
    for place in message.places():
        if place.peek(evaluation.variables) is not None:
            holder = root if place.shape.type_name else etree.SubElement(root, place.part or "")
            insert_nodes(holder, None, [evaluation.tree(place)])
    return [root]
