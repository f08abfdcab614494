"""What a bundle's WSDL files declare. A declaration is checked only once the process uses it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from kickoff.languages.bpel.bundle import DEFINITIONS, Bundle
from kickoff.languages.bpel.names import (
    WSDL,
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
from kickoff.languages.bpel.types.bindings import Layout, SoapBinding, address_of, rpc_wrapper
from kickoff.languages.bpel.types.schemas import Schemas
from kickoff.languages.bpel.types.variables import RUNTIME_FAULT, MessageType, Shape
from kickoff.model.values import Fields
from kickoff.model.xml import Element

_KINDS = ("message", "portType", "binding", "service", "partnerLinkType", "property")


class Style(NamedTuple):
    """How the messages of an operation lie in their envelopes."""

    request: Layout
    response: Layout | None


@dataclass(frozen=True)
class Operation:
    name: str
    input: MessageType
    output: MessageType | None
    faults: dict[str, MessageType]
    """By the qualified name that a process catches."""
    action: str
    styles: list[Style]
    """That of its binding. Without one it is taken in both, and sent in the first."""


@dataclass(frozen=True)
class PortType:
    name: str
    operations: dict[str, Operation] = field(compare=False)
    declaration: Element = field(compare=False)
    binding: SoapBinding | None = field(compare=False)
    foreign_binding: Element | None = field(compare=False)
    """Set if it is bound only to something that is not SOAP, such as an adapter."""


class Wsdl:
    def __init__(self, bundle: Bundle, schemas: Schemas) -> None:
        self._schemas = schemas
        self._partners = bundle.partners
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
        user, naming = (role, "portType") if nested is None else (nested, "name")
        settings = self._partners.get(partner_link.get("name", ""), {}) if attribute == "partnerRole" else {}
        return self._port_type(user, naming, settings)

    def ports(self, port_type: PortType) -> dict[tuple[str, str], str]:
        """The SOAP addresses of a port type, by service and port. Those of the binding in use come first."""
        found = [
            (service, port, self.declared["binding"].get(qname(port, "binding"), port))
            for service, declaration in self.declared["service"].items()
            for port in children(declaration, "port")
        ]
        in_use = port_type.binding and port_type.binding.declaration
        return {
            (service, required(port, "name")): address
            for service, port, binding in sorted(found, key=lambda each: each[2] is not in_use)
            if (address := address_of(port)) is not None and optional_qname(binding, "type") == port_type.name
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

    def _port_type(self, user: Element, attribute: str, settings: Fields) -> PortType:
        name, declaration = qname(user, attribute), self.find(user, attribute, "portType")
        bindings = [each for each in self.declared["binding"].values() if qname(each, "type") == name]
        ports = children(self.declared["service"].get(settings.get("service", "")), "port")
        deployed = [qname(port, "binding") for port in ports if port.get("name") == settings.get("port")]

        def rank(binding: SoapBinding) -> tuple[bool, bool, str]:
            is_deployed = binding.declaration in map(self.declared["binding"].get, deployed)
            return not is_deployed, binding.is_encoded, binding.version.number

        binding = min(filter(None, map(SoapBinding.of, bindings)), key=rank, default=None)
        operations = [self._operation(each, name, binding) for each in children(declaration, "operation")]
        # A binding that names no protocol at all, as ODE allows, is as good as none.
        foreign = [each for each in bindings if not binding and any(namespace_of(it.tag) != WSDL for it in each)]
        return PortType(name, {each.name: each for each in operations}, declaration, binding, next(iter(foreign), None))

    def _operation(self, declaration: Element, port_type: str, binding: SoapBinding | None) -> Operation:
        name = required(declaration, "name")
        directions = [each for each in declaration if local(each.tag) in ("input", "output")]
        if not directions or local(directions[0].tag) != "input":
            raise refusal(declaration, f"the operation {name} must begin with an <input>")
        input, *output = (self.message(each, "message") for each in directions)
        faults = {
            qualified(namespace_of(port_type), required(fault, "name")): self.message(fault, "message")
            for fault in children(declaration, "fault")
        }
        reply, namespace = output[0] if output else None, namespace_of(port_type)
        if binding:
            response = binding.layout(name, "output", reply, namespace) if reply else None
            style = Style(binding.layout(name, "input", input, namespace), response)
            return Operation(name, input, reply, faults, binding.action(name), [style])
        document = Style(Layout(input), Layout(reply) if reply else None)
        response = Layout(reply, rpc_wrapper(namespace, name, "output")) if reply else None
        rpc = Style(Layout(input, rpc_wrapper(namespace, name, "input")), response)
        return Operation(name, input, reply, faults, "", [document, rpc])
