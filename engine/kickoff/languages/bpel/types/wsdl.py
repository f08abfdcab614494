"""What a bundle's WSDL files declare. A declaration is checked only once the process uses it."""

from dataclasses import dataclass

from kickoff.languages.bpel.bundle import DEFINITIONS, Bundle
from kickoff.languages.bpel.names import (
    WSDL_SOAP,
    child,
    children,
    local,
    look_up,
    namespace_of,
    optional_qname,
    qname,
    qualified,
    refusal,
    required,
)
from kickoff.languages.bpel.types.schemas import Schemas
from kickoff.languages.bpel.types.variables import RUNTIME_FAULT, MessageType, Shape
from kickoff.model.xml import Element

_KINDS = ("message", "portType", "binding", "service", "partnerLinkType", "property")
_SOAP = {"soap": WSDL_SOAP}


@dataclass(frozen=True)
class Operation:
    name: str
    input: MessageType
    output: MessageType | None
    faults: dict[str, MessageType]
    """By the qualified name that a process catches."""
    action: str
    header_parts: frozenset[str]


@dataclass(frozen=True)
class PortType:
    name: str
    operations: dict[str, Operation]
    declaration: Element
    binding: Element | None
    """That for SOAP 1.1."""
    has_only_foreign_bindings: bool


class Wsdl:
    def __init__(self, bundle: Bundle, schemas: Schemas) -> None:
        self._schemas = schemas
        self.declared: dict[str, dict[str, Element]] = {kind: {} for kind in _KINDS}
        self._aliases: list[Element] = []
        for root in bundle.files.values():
            for each in root if root.tag == DEFINITIONS else ():
                if (kind := local(each.tag)) in _KINDS:
                    self.declared[kind].setdefault(qualified(root.get("targetNamespace"), required(each, "name")), each)
                elif kind == "propertyAlias":
                    self._aliases.append(each)

    def find(self, user: Element, attribute: str, kind: str) -> Element:
        return look_up(user, kind, qname(user, attribute), self.declared[kind])

    def message(self, user: Element, attribute: str) -> MessageType:
        if qname(user, attribute) == RUNTIME_FAULT.name:
            return RUNTIME_FAULT
        parts = {required(part, "name"): part for part in children(self.find(user, attribute, "message"), "part")}
        shapes = {name: Shape.declared_by(part, name, self._schemas) for name, part in parts.items()}
        return MessageType(qname(user, attribute), shapes)

    def role(self, partner_link: Element, attribute: str) -> PortType | None:
        """The port type of a partner link's myRole or partnerRole."""
        roles = children(self.find(partner_link, "partnerLinkType", "partnerLinkType"), "role")
        if attribute not in partner_link.attrib:
            return None
        role = look_up(partner_link, "role", required(partner_link, attribute), {required(r, "name"): r for r in roles})
        nested = child(role, "portType")
        return self._port_type(role, "portType") if nested is None else self._port_type(nested, "name")

    def ports(self, port_type: PortType) -> dict[tuple[str, str], str]:
        """The SOAP 1.1 addresses of a port type, by service and port."""
        return {
            (service_name, required(port, "name")): address.get("location", "").strip()
            for service_name, service in self.declared["service"].items()
            for port in children(service, "port")
            for address in port.iterfind("soap:address", _SOAP)
            if optional_qname(self.declared["binding"].get(qname(port, "binding"), port), "type") == port_type.name
        }

    def alias(self, user: Element, property: str, type: MessageType | Shape) -> Element:
        """The <propertyAlias> that finds a property in values of a type."""
        look_up(user, "property", property, self.declared["property"])
        if isinstance(type, MessageType):
            attribute, name = "messageType", type.name
        else:
            attribute, name = ("type", type.type_name) if type.type_name else ("element", type.tag)
        for alias in self._aliases:
            if qname(alias, "propertyName") == property and optional_qname(alias, attribute) == name:
                return alias
        raise refusal(user, f"no propertyAlias says where {local(property)} is in the {attribute} {local(name)}")

    def _port_type(self, user: Element, attribute: str) -> PortType:
        name, declaration = qname(user, attribute), self.find(user, attribute, "portType")
        bindings = [each for each in self.declared["binding"].values() if qname(each, "type") == name]
        binding = next((each for each in bindings if each.find("soap:binding", _SOAP) is not None), None)
        for each in () if binding is None else binding.iter(f"{{{WSDL_SOAP}}}*"):
            if each.get("style") == "rpc" or each.get("use") == "encoded":
                raise refusal(each, "only the document style with literal use is supported, not rpc or encoded")
        bound = {required(each, "name"): each for each in children(binding, "operation")}
        operations = [self._operation(each, name, bound) for each in children(declaration, "operation")]
        by_name = {operation.name: operation for operation in operations}
        return PortType(name, by_name, declaration, binding, bool(bindings) and binding is None)

    def _operation(self, declaration: Element, port_type: str, bound: dict[str, Element]) -> Operation:
        name = required(declaration, "name")
        directions = [each for each in declaration if local(each.tag) in ("input", "output")]
        if not directions or local(directions[0].tag) != "input":
            raise refusal(declaration, f"the operation {name} must begin with an <input>")
        input, *output = (self.message(each, "message") for each in directions)
        faults = {
            qualified(namespace_of(port_type), required(fault, "name")): self.message(fault, "message")
            for fault in children(declaration, "fault")
        }
        binding = bound.get(name, declaration)
        action = next((each.get("soapAction", "") for each in binding.iterfind("soap:operation", _SOAP)), "")
        headers = frozenset(
            required(header, "part")
            for header in binding.iterfind("{*}input/soap:header", _SOAP)
            if qname(header, "message") == input.name
        )
        return Operation(name, input, output[0] if output else None, faults, action, headers)
