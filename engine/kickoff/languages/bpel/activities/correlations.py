"""Reading the values of correlation sets out of messages."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from decimal import Context, Decimal
from typing import Any, cast

from kickoff.interpreter.activity import Frame
from kickoff.interpreter.correlation import set_variable
from kickoff.interpreter.expression import Variables
from kickoff.interpreter.inbound import Correlation
from kickoff.interpreter.messaging import Reply
from kickoff.interpreter.run import Run
from kickoff.languages.bpel.activities.copy_ends import one_node
from kickoff.languages.bpel.declarations import Declarations
from kickoff.languages.bpel.expressions.queries import Selection
from kickoff.languages.bpel.names import local, look_up, refusal, required
from kickoff.languages.bpel.partners import conversations
from kickoff.languages.bpel.types.variables import Evaluation, MessageType, Shape, Variable
from kickoff.languages.bpel.xpath.dates import find_moment, in_zone
from kickoff.languages.bpel.xpath.evaluation import string_of
from kickoff.model.clock import to_instant
from kickoff.model.values import Json
from kickoff.model.xml import Element

# The name of a message that is in no variable.
MESSAGE = "the message"

_NUMERIC = ("decimal", "double", "float", "integer", "int", "long", "short", "byte")


def read_correlations(uses: list[Element], type: MessageType, declared: Declarations) -> list[Correlation]:
    return [_correlation(use, type, declared) for use in uses]


def _correlation(use: Element, type: MessageType, declared: Declarations) -> Correlation:
    name, project = required(use, "set"), declared.project
    readers = [
        _property_reader(use, property, type, declared)
        for property in look_up(use, "correlation set", name, declared.correlation_sets)
    ]
    initiate: Any = use.get("initiate", "no").strip().replace("rendezvous", "join")  # the word of 2004
    if initiate not in ("yes", "no", "join"):
        raise refusal(use, "initiate should be yes, no or join")
    owner = [*use.iterancestors()][1]
    if project.is_version_1 and initiate == "yes" and conversations.is_start(owner):
        initiate = "join"  # BPEL 1.1 has no word for it, but means it where there are several start activities
    starts = [each.get("operation") for each in project.receivers if conversations.is_start(each)]
    if project.bundle.is_ode and initiate == "yes" and owner.get("operation") not in starts:
        initiate = "join"  # ODE lets a set be initiated again
    return Correlation(name, lambda message: [read(Evaluation(_only(message))) for read in readers], initiate)


def _property_reader(
    use: Element, property: str, type: MessageType, declared: Declarations
) -> Callable[[Evaluation], Json]:
    project = declared.project
    selection = Selection.by_alias(use, Variable(MESSAGE, type), property, declared)
    shape = Shape.declared_by(project.wsdl.declared["property"][property], "property", project.schemas)
    built_in = project.schemas.built_in(shape.type) or "string"
    is_numeric = built_in in _NUMERIC or built_in.endswith("Integer") or built_in.startswith("unsigned")

    def read(evaluation: Evaluation) -> Json:
        """So that two ways to write one value are equal."""
        value = selection.value(evaluation) if selection.query else string_of(evaluation.tree(selection.place))
        text = string_of(one_node(value, local(property)) if isinstance(value, list) else value)
        if built_in == "string":
            return text
        if is_numeric:
            with suppress(ArithmeticError):
                return _canonical(Decimal(text))
        if built_in == "dateTime" and (moment := find_moment(text)):
            return to_instant(in_zone(moment, project.zone))
        return text.strip() in ("true", "1") if built_in == "boolean" else " ".join(text.split())

    return read


def _canonical(number: Decimal) -> str:
    return str(number.normalize(Context(prec=len(number.as_tuple().digits) + 1)))


class _Only:
    """What a property alias can see: a message, and neither the time nor an instance."""

    def __init__(self, message: Json) -> None:
        self.read = {MESSAGE: message}.__getitem__


def _only(message: Json) -> Variables:
    return cast(Variables, _Only(message))


class OdeReply(Reply):
    """ODE lets a reply initiate correlation sets, but does not check it against those that are initiated."""

    def enter(self, run: Run, frame: Frame) -> None:
        names = {set_variable(use.set): use for use in self.correlations}
        lenient = copy(self)
        lenient.correlations = [use for name, use in names.items() if run.home_of(name).get(name) is None]
        Reply.enter(lenient, run, frame)
