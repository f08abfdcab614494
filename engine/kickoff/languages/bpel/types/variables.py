"""BPEL's variables as JSON values.

A value of a simple type is its text. Any other is the text of an XML element. A message is a mapping of its parts'
names to such values. What has not been initialised is None, or is missing from its message.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Self

from lxml import etree

from kickoff.interpreter.expression import Overlay, Variables
from kickoff.languages.bpel.names import BPELX, XSD, local, optional_qname, qname, refusal
from kickoff.languages.bpel.trees import fill, text_of
from kickoff.languages.bpel.types.schemas import Schemas, Type
from kickoff.languages.bpel.xpath.evaluation import Value, string_of
from kickoff.languages.bpel.xpath.syntax import NAME
from kickoff.model.clock import MILLISECOND, to_datetime
from kickoff.model.errors import Fault, InvalidInput, quoted
from kickoff.model.values import MAX_VALUE_BYTES, Fields, Json, shorten
from kickoff.model.xml import Element, parse_xml

TOO_LARGE = "valueTooLarge"


@dataclass(frozen=True)
class Shape:
    """What a part, or a variable that is not a message, holds."""

    tag: str
    """The name of its element. A value that is declared by a type goes by the name of its part or variable."""
    type: Type
    type_name: str | None = None
    """Set if it is declared by a type."""
    built_in: str | None = None
    """Set if it is declared by a simple type."""

    @classmethod
    def declared_by(cls, declaration: Element, name: str, schemas: Schemas, element: str = "element") -> Self:
        if tag := optional_qname(declaration, element):
            return cls(tag, schemas.element_type(declaration, element))
        if not re.fullmatch(NAME, name):
            raise refusal(declaration, f"{quoted(name)} is not an XML name")
        type = schemas.named_type(declaration, "type")
        return cls(name, type, qname(declaration, "type"), schemas.built_in(type))

    def names(self, element: Element) -> bool:
        """Whether an element of a SOAP message is this part. One that is declared by a type may be in any namespace."""
        return (local(element.tag) if self.type_name else element.tag) == self.tag

    def load(self, text: str) -> Element:
        if self.built_in:
            root = etree.Element(self.tag)
            root.text = text
            return root
        try:
            return parse_xml(text.encode())
        except InvalidInput as error:
            raise Fault(TOO_LARGE, error.cause) from None

    def as_element(self, text: str) -> str:
        return text_of(self.load(text)) if self.built_in else text

    def dump(self, root: Element) -> str:
        text = string_of(root) if self.built_in else text_of(root)
        if len(text) > MAX_VALUE_BYTES:
            raise Fault(TOO_LARGE, f"the value has {len(text):,} characters; the limit is {MAX_VALUE_BYTES:,}")
        return text


@dataclass(frozen=True)
class MessageType:
    name: str
    parts: dict[str, Shape]

    @property
    def only_element(self) -> str | None:
        """The name of its part, if it has one part and that is an element."""
        names = [*self.parts]
        return names[0] if len(names) == 1 and not self.parts[names[0]].type_name else None

    def is_like(self, other: "MessageType") -> bool:
        return self.parts == other.parts

    def elements(self, message: Fields) -> dict[str, str]:
        """Its parts as SOAP carries them."""
        return {name: shape.as_element(message[name]) for name, shape in self.parts.items() if name in message}

    def from_elements(self, elements: Sequence[Element]) -> Fields:
        unused, message = [*elements], {}
        for name, shape in self.parts.items():
            if (element := next(filter(shape.names, unused), None)) is None:
                found = ", ".join(each.tag for each in elements[:3]) or "nothing"
                raise InvalidInput(f"expected the element {shape.tag}, and found {shorten(found, 300)}")
            unused.remove(element)
            if shape.type_name and element.tag != shape.tag:
                fill(renamed := etree.Element(shape.tag), element)
                element = renamed
            message[name] = shape.dump(element)
        return message


# Oracle's server knows this message, so a project need not hold its WSDL.
RUNTIME_FAULT = MessageType(
    f"{{{BPELX}}}RuntimeFaultMessage",
    {part: Shape(part, "string", f"{{{XSD}}}string", "string") for part in ("code", "summary", "detail")},
)


@dataclass(frozen=True)
class Place:
    """A part of a message variable, or the whole of another variable."""

    variable: str
    part: str | None
    shape: Shape

    def __str__(self) -> str:
        return f"{self.variable}.{self.part}" if self.part else self.variable

    def peek(self, variables: Variables) -> str | None:
        value = variables.read(self.variable)
        value = (value or {}).get(self.part) if self.part else value
        return None if value is None else str(value)  # the counter of a forEach is a number

    def text(self, variables: Variables) -> str:
        if (text := self.peek(variables)) is None:
            raise Fault("uninitializedVariable", f"{self} has no value yet")
        return text

    def store(self, draft: Overlay, root: Element) -> None:
        text = self.shape.dump(root)
        draft.values[self.variable] = {**(draft.read(self.variable) or {}), self.part: text} if self.part else text


@dataclass(frozen=True)
class Variable:
    name: str
    type: MessageType | Shape

    def places(self) -> list[Place]:
        if isinstance(self.type, Shape):
            return [Place(self.name, None, self.type)]
        return [Place(self.name, part, shape) for part, shape in self.type.parts.items()]

    def whole(self, variables: Variables) -> Json:
        """Its value, all of which must be initialised."""
        parts = {place.part: place.text(variables) for place in self.places()}
        return parts.get(None, parts)

    def partial(self, variables: Variables) -> Json:
        """Its value, of which a message needs only one part."""
        is_message = isinstance(self.type, MessageType)
        return (is_message and variables.read(self.name)) or self.whole(variables)


class Evaluation:
    """One evaluation of an expression, in which each value is parsed once."""

    site: Element
    """The element that holds the expression."""

    def __init__(self, variables: Variables) -> None:
        self.variables = variables
        self.guids = 0
        self.trees: dict[str, Element] = {}
        self.parameters: Sequence[Value] = ()
        """The values that were passed to the stylesheet that is running."""

    def now(self, zone: tzinfo) -> datetime:
        instant = self.variables.now
        return to_datetime(instant - instant % MILLISECOND).astimezone(zone)

    def tree(self, place: Place) -> Element:
        if (root := self.trees.get(str(place))) is None:
            root = self.trees[str(place)] = place.shape.load(place.text(self.variables))
        return root
