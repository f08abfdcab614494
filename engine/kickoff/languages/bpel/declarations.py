"""What an element of a process can refer to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import tzinfo

from kickoff.interpreter.state import HIDDEN
from kickoff.languages.bpel.bundle import Bundle
from kickoff.languages.bpel.findings import Findings
from kickoff.languages.bpel.functions.ode import ode_functions
from kickoff.languages.bpel.functions.oracle import oracle_functions
from kickoff.languages.bpel.functions.oracle_dates import date_functions
from kickoff.languages.bpel.functions.stylesheets import Stylesheets
from kickoff.languages.bpel.names import (
    BPEL_1,
    local,
    look_up,
    namespace_of,
    refusal,
    required,
)
from kickoff.languages.bpel.types.schemas import Schemas
from kickoff.languages.bpel.types.validation import Validator
from kickoff.languages.bpel.types.variables import MessageType, Place, Shape, Variable
from kickoff.languages.bpel.types.wsdl import Operation, PortType, Wsdl
from kickoff.model.errors import InvalidInput
from kickoff.model.xml import Element
from kickoff.timing.moments import find_zone


class Project:
    """What is the same throughout a process."""

    def __init__(self, name: str, bundle: Bundle, findings: Findings) -> None:
        self.name = name
        self.findings = findings
        self.bundle = bundle
        self.schemas = Schemas(bundle)
        self.wsdl = Wsdl(bundle, self.schemas)
        self.validator = Validator(self.schemas)
        self.zone: tzinfo = find_zone(bundle.timezone)
        self.functions = {**oracle_functions(bundle), **date_functions(self.zone), **ode_functions(bundle, self.zone)}
        self.stylesheets = Stylesheets(bundle, self.functions)
        self.is_version_1 = namespace_of(bundle.process.tag) == BPEL_1
        self.is_oracle = bundle.is_oracle
        self.lacks: list[str] = []
        """What must be given a counterpart before the process can start."""
        self.entrances: dict[str, Entrance] = {}
        """What the process receives, by the name that senders use."""
        self.variable_types: dict[str, list[MessageType | Shape]] = {}
        """By name, in all scopes."""
        self.receivers = receivers_in(bundle.process)

    def entrance_name(self, link: str, operation: str) -> str:
        return entrance_name(self.receivers, link, operation)

    def refuse_if_lacking(self) -> None:
        if self.lacks:
            raise InvalidInput(f"{self.name} cannot start, since {'. And '.join(self.lacks)}")

    def lack(self, element: Element, what: str, key: str, section: str = "partners") -> None:
        example = '{task: "module:function"}' if section == "partners" else '"module:function"'
        cause = f"{what}; in a YAML file, write {section}: {{{self.name}.{key}: {example}}}"
        if cause not in self.lacks:
            self.lacks.append(cause)
            self.findings.warn(element, f"the process cannot start, since {cause}")


def receivers_in(process: Element) -> list[Element]:
    return [each for each in process.iter("{*}receive", "{*}onMessage", "{*}onEvent") if "partnerLink" in each.attrib]


def entrance_name(receivers: list[Element], link: str, operation: str) -> str:
    """An operation goes by its own name, unless it is received through several partner links."""
    links = {each.get("partnerLink") for each in receivers if each.get("operation") == operation}
    return operation if links == {link} else f"{link}.{operation}"


@dataclass(frozen=True)
class PartnerLink:
    name: str
    mine: PortType | None
    partners: PortType | None

    @property
    def variable(self) -> str:
        """Holds the partner's endpoint, once a copy or a message has given one."""
        return f"{HIDDEN}endpoint {self.name}"


@dataclass(frozen=True)
class Entrance:
    name: str
    link: PartnerLink
    operation: Operation


@dataclass(frozen=True)
class Declarations:
    project: Project
    variables: Mapping[str, Variable] = field(default_factory=dict)
    partner_links: Mapping[str, PartnerLink] = field(default_factory=dict)
    correlation_sets: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The names of each set's properties."""
    exchanges: Mapping[str, Element] = field(default_factory=dict)

    def variable(self, user: Element, attribute: str) -> Variable:
        return look_up(user, "variable", required(user, attribute), self.variables)

    def partner_link(self, user: Element) -> PartnerLink:
        return look_up(user, "partner link", required(user, "partnerLink"), self.partner_links)

    def operation(self, user: Element, role: str) -> tuple[PartnerLink, Operation]:
        link = self.partner_link(user)
        port_type = link.mine if role == "myRole" else link.partners
        if port_type is None:
            raise refusal(user, f"the partner link {link.name} has no {role}")
        return link, look_up(user, "operation", required(user, "operation"), port_type.operations)

    def declare(self, declaration: Element, name: str) -> Variable:
        """The variable whose type an element gives."""
        given = [kind for kind in ("messageType", "element", "type") if kind in declaration.attrib]
        if len(given) != 1:
            raise refusal(declaration, f"the variable {name} needs exactly one of messageType, element and type")
        project = self.project
        is_message = given == ["messageType"]
        type = (
            project.wsdl.message(declaration, given[0])
            if is_message
            else Shape.declared_by(declaration, name, project.schemas)
        )
        project.variable_types.setdefault(name, []).append(type)
        return Variable(name, type)


def place_in(user: Element, variable: Variable, part: str | None) -> Place:
    type = variable.type
    if isinstance(type, MessageType):
        if part is None:
            raise refusal(user, f"{variable.name} is a message {local(type.name)}, so one of its parts must be named")
        return Place(variable.name, part, look_up(user, f"part of {variable.name}", part, type.parts))
    if part is not None:
        raise refusal(user, f"{variable.name} is not a message, so it has no part {part}")
    return Place(variable.name, None, type)
