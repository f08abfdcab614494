"""A process as the rules see it. Where a name leads nowhere, a question is answered with None rather than an error."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import TypeVar

from kickoff.languages.bpel.activities.structure import is_activity
from kickoff.languages.bpel.bundle import Bundle
from kickoff.languages.bpel.names import BPEL_2, child, children, local, look_up, namespace_of, required
from kickoff.languages.bpel.types.schemas import Schemas
from kickoff.languages.bpel.types.variables import MessageType, Shape
from kickoff.languages.bpel.types.wsdl import Wsdl
from kickoff.model.errors import InvalidInput
from kickoff.model.xml import Element

T = TypeVar("T")

RECEIVERS = ("receive", "onMessage", "onEvent")
FAULT_HANDLERS = ("catch", "catchAll")
HANDLERS = (*FAULT_HANDLERS, "compensationHandler", "terminationHandler")

_DATA = ("literal", "documentation", "annotation")


class Outline:
    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.process = bundle.process
        self.is_version_2 = namespace_of(self.process.tag) == BPEL_2
        self.schemas = attempt(Schemas, bundle)
        self.wsdl = attempt(Wsdl, bundle, self.schemas) if self.schemas else None
        self.elements = [*self._with_descendants(self.process)]
        self._by_tag: dict[str, list[Element]] = defaultdict(list)
        for element in self.elements:
            self._by_tag[tag(element)].append(element)
        self._declared_in = cache(_declared_in)

    def all(self, *tags: str) -> list[Element]:
        return [element for each in tags for element in self._by_tag[each]]

    def declaration(self, user: Element, kind: str, name: str | None) -> Element | None:
        """The nearest `variable`, `partnerLink`, `correlationSet`, `messageExchange` or `link` of that name."""
        name = (name or "").strip()
        return next((names[name] for names in self._around(user, kind) if name in names), None)

    def visible(self, user: Element, kind: str) -> dict[str, Element]:
        return {name: each for names in reversed([*self._around(user, kind)]) for name, each in names.items()}

    def partner_link(self, user: Element) -> Element | None:
        return self.declaration(user, "partnerLink", user.get("partnerLink"))

    def port_type(self, activity: Element) -> Element | None:
        link = self.partner_link(activity)
        return None if link is None or not self.wsdl else attempt(find_port_type, link, role_of(activity), self.wsdl)

    def operation(self, activity: Element) -> Element | None:
        return named(children(self.port_type(activity), "operation")).get(activity.get("operation", "").strip())

    def message(self, use: Element | None) -> MessageType | None:
        """Of an operation's <input>, <output> or <fault>."""
        return None if use is None or not self.wsdl else attempt(self.wsdl.message, use, "message")

    def type_of(self, user: Element, variable: str | None) -> MessageType | Shape | None:
        declaration = self.declaration(user, "variable", variable)
        if not variable or declaration is None or not self.wsdl or not self.schemas:
            return None
        is_caught = tag(declaration) == "catch"
        message, element = ("faultMessageType", "faultElement") if is_caught else ("messageType", "element")
        if message in declaration.attrib:
            return attempt(self.wsdl.message, declaration, message)
        return attempt(Shape.declared_by, declaration, variable or "", self.schemas, element)

    def _around(self, user: Element, kind: str) -> Iterator[dict[str, Element]]:
        """What each enclosing element declares, from the inside out. An onEvent also sees into its own scope."""
        for holder in (user, *user.iterancestors()):
            if tag(holder) == "onEvent" and kind != "variable" and (scope := child(holder, "scope")) is not None:
                yield self._declared_in(scope, kind)
            yield self._declared_in(holder, kind)

    def _with_descendants(self, element: Element) -> Iterator[Element]:
        yield element
        for each in element.iterchildren("{*}query") if tag(element) in ("from", "to") else element:
            is_ours = namespace_of(each.tag) in (namespace_of(self.process.tag), namespace_of(element.tag))
            if (is_ours and tag(each) not in _DATA) or is_activity(each):
                yield from self._with_descendants(each)


def _declared_in(holder: Element, kind: str) -> dict[str, Element]:
    declared = named(children(holder, f"{kind}s", kind))
    return implicit_variables(holder) | declared if kind == "variable" else declared


def implicit_variables(holder: Element) -> dict[str, Element]:
    """Those that an element declares for what is inside it, without a <variable>."""
    match tag(holder):
        case "onEvent":
            found = {each.get("toVariable"): each for each in children(holder, "fromParts", "fromPart")}
            found[holder.get("variable")] = holder
        case "catch" if {"faultMessageType", "faultElement"} & {*holder.attrib}:
            found = {holder.get("faultVariable"): holder}
        case _:
            found = {holder.get("counterName") or holder.get("indexVariable"): holder}
    return {name.strip(): each for name, each in found.items() if name}


def find_port_type(link: Element, role: str, wsdl: Wsdl) -> Element:
    roles = named(children(wsdl.find(link, "partnerLinkType", "partnerLinkType"), "role"))
    found = look_up(link, "role", required(link, role), roles)
    nested = child(found, "portType")
    return wsdl.find(found, "portType", "portType") if nested is None else wsdl.find(nested, "name", "portType")


def named(elements: Iterable[Element]) -> dict[str, Element]:
    return {each.get("name", "").strip(): each for each in elements}


def attempt(function: Callable[..., T], *arguments: object) -> T | None:
    try:
        return function(*arguments)
    except InvalidInput:
        return None


def tag(element: Element) -> str:
    return local(element.tag)


def says_yes(element: Element, attribute: str) -> bool:
    return element.get(attribute, "").strip() == "yes"


def enclosing(element: Element, *tags: str) -> Element | None:
    return next((each for each in element.iterancestors() if tag(each) in tags), None)


def role_of(activity: Element) -> str:
    return "partnerRole" if tag(activity) == "invoke" else "myRole"
