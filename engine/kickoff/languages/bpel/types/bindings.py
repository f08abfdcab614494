"""SOAP bindings: how a message lies in an envelope."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self
from xml.sax.saxutils import quoteattr

from kickoff.activities.soap.envelope import VERSIONS, Version
from kickoff.languages.bpel.names import child, children, local, namespace_of, qname, qualified, required
from kickoff.languages.bpel.types.variables import MessageType
from kickoff.model.errors import InvalidInput
from kickoff.model.values import Fields
from kickoff.model.xml import Element


@dataclass(frozen=True)
class Layout:
    """Where the parts of one message go."""

    type: MessageType
    wrapper: str | None = None
    """In the rpc style, the name of the element around the parts."""
    header_parts: frozenset[str] = frozenset()
    has_accessors: bool = True
    """Whether in the rpc style a part that is an element lies inside one with the part's name. Toolkits differ."""

    def fits(self, body: Sequence[Element]) -> bool:
        if self.wrapper:
            return bool(body) and local(body[0].tag) == local(self.wrapper)
        shapes = [shape for part, shape in self.type.parts.items() if part not in self.header_parts]
        return len(shapes) == len(body) and all(any(map(shape.names, body)) for shape in shapes)

    def read(self, elements: Sequence[Element]) -> Fields:
        """`elements` are those of the body, and then the headers."""
        if self.wrapper and elements:
            if any(each.get("href", "").startswith("#") for each in elements[0]):
                raise InvalidInput("the message has the references of SOAP encoding; send it with literal use")
            elements = [*map(self._without_accessor, elements[0]), *elements[1:]]
        return self.type.from_elements(elements)

    def write(self, message: Fields) -> tuple[list[str], list[str]]:
        """The elements of the body, and the headers."""
        elements = self.type.elements(message)
        headers = [elements.pop(part) for part in sorted(self.header_parts) if part in elements]
        if not self.wrapper:
            return [*elements.values()], headers
        content = "".join(
            f"<{part}>{text}</{part}>" if self.has_accessors and not self.type.parts[part].type_name else text
            for part, text in elements.items()
        )
        name, namespace = local(self.wrapper), namespace_of(self.wrapper)
        if not namespace:
            return [f"<{name}>{content}</{name}>"], headers
        return [f"<rpc:{name} xmlns:rpc={quoteattr(namespace)}>{content}</rpc:{name}>"], headers

    def lacks_accessors(self, body: Sequence[Element]) -> bool:
        tags = {shape.tag for shape in self.type.parts.values() if not shape.type_name}
        return bool(self.wrapper) and any(self._without_accessor(each).tag == each.tag in tags for each in body[0])

    def _without_accessor(self, element: Element) -> Element:
        shape = self.type.parts.get(local(element.tag))
        is_accessor = shape and not shape.type_name and len(element) == 1 and shape.names(element[0])
        return element[0] if is_accessor else element


@dataclass(frozen=True)
class SoapBinding:
    declaration: Element
    version: Version

    @classmethod
    def of(cls, declaration: Element) -> Self | None:
        """None for a binding to something else."""
        found = (each for each in VERSIONS if declaration.find(f"{{{each.wsdl_namespace}}}binding") is not None)
        return next((cls(declaration, version) for version in found), None)

    @property
    def is_encoded(self) -> bool:
        return any(each.get("use") == "encoded" for each in self.declaration.iter(self._tag("body")))

    def action(self, operation: str) -> str:
        return self._setting(self._bound(operation), "operation", "soapAction")

    def layout(self, operation: str, direction: str, type: MessageType, namespace: str) -> Layout:
        """`namespace` is that of an rpc wrapper for which the binding names none."""
        bound = self._bound(operation)
        side = child(bound, direction)
        headers = [] if side is None else side.findall(self._tag("header"))
        parts = frozenset(required(each, "part") for each in headers if qname(each, "message") == type.name)
        style = self._setting(bound, "operation", "style") or self._setting(self.declaration, "binding", "style")
        wrapper = rpc_wrapper(self._setting(side, "body", "namespace") or namespace, operation, direction)
        return Layout(type, wrapper if style == "rpc" else None, parts)

    def _bound(self, operation: str) -> Element | None:
        return next((each for each in children(self.declaration, "operation") if each.get("name") == operation), None)

    def _setting(self, owner: Element | None, name: str, attribute: str) -> str:
        element = None if owner is None else owner.find(self._tag(name))
        return "" if element is None else element.get(attribute, "").strip()

    def _tag(self, name: str) -> str:
        return qualified(self.version.wsdl_namespace, name)


def rpc_wrapper(namespace: str, operation: str, direction: str) -> str:
    return qualified(namespace, operation if direction == "input" else f"{operation}Response")


def address_of(port: Element) -> str | None:
    """A port's SOAP address."""
    found = port.iterchildren(*(f"{{{version.wsdl_namespace}}}address" for version in VERSIONS))
    return next((each.get("location", "").strip() for each in found), None)
