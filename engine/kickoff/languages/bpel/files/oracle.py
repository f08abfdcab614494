"""Oracle's descriptors: `bpel.xml` up to release 10g, and `composite.xml` with its `.componentType` files since."""

import posixpath
import re

from kickoff.languages.bpel.bundle import locate
from kickoff.languages.bpel.files.deployment import Deployment, source_of, wires_of
from kickoff.languages.bpel.files.gathering import NOT_RELATIVE
from kickoff.languages.bpel.names import child, children, file_of, local, qualified, required
from kickoff.model.errors import quoted, suggestion
from kickoff.model.values import Fields
from kickoff.model.xml import Element

_WSDL_LOCATION = "{http://xmlns.oracle.com/soa/designer/}wsdlLocation"
_ENDPOINT = re.compile(r"(.*)#wsdl\.endpoint\((.*)/(.*)\)")
_LIVE_WSDL = re.compile(r"(?!oramds:).*[/:].*\?wsdl", re.IGNORECASE)
_PREFERENCE = re.compile(r"(?:bpel\.)?preference\.(.+)")
_KINDS = {
    "binding.jca": "an adapter",
    "implementation.workflow": "a human task",
    "implementation.decision": "a rule",
    "implementation.mediator": "a mediator",
    "implementation.spring": "Java",
    "implementation.bpmn": "a BPMN process",
}
_SEND_INSTEAD = "have a schedule or another system send the process its message"


def read_suitcase(deployment: Deployment) -> None:
    if not (deployment.gathering.path.parent / "bpel.xml").is_file():
        return
    findings, name = deployment.findings, deployment.bundle.process.get("name")
    for entry in deployment.gathering.parse("bpel.xml").iter("BPELProcess"):
        if entry.get("src") == deployment.gathering.path.name or entry.get("id") == name:
            for binding in children(entry, "partnerLinkBindings", "partnerLinkBinding"):
                if binding.get("name") in deployment.links:
                    _read_binding(deployment, binding)
                else:
                    findings.warn(binding, f"the process has no partner link {quoted(binding.get('name'))}")
            for each in children(entry, "preferences", "property"):
                deployment.add_property(required(each, "name"), each)
            for agent in children(entry, "activationAgents", "activationAgent"):
                findings.warn(agent, "activation agents do not run; use a schedule instead")


def _read_binding(deployment: Deployment, binding: Element) -> None:
    settings, properties = deployment.settings(binding, "name"), children(binding, "property")
    for each in properties:
        if each.get("name") == "wsdlLocation":
            location = (each.text or "").strip()
            if not deployment.gathering.add_if_found(each, location):
                deployment.gathering.note_missing(each, location)
            if _LIVE_WSDL.fullmatch(location):
                settings["address"] = deployment.address(each, location)
    deployment.read_properties(settings, properties)


def read_composite(deployment: Deployment) -> None:
    for root in deployment.descriptors("composite.xml"):
        for component in children(root, "component"):
            source = source_of(root, component.get("name", ""))
            if source and locate(root, source) in _own_paths(deployment, root):
                _Composite(deployment, root, component).read()
                return


def _own_paths(deployment: Deployment, descriptor: Element) -> tuple[str, str]:
    """The process's file, also by way of the descriptor's folder."""
    path, folder = deployment.gathering.path, posixpath.dirname(file_of(descriptor))
    return path.name, posixpath.join(folder, *path.parts[-1 - folder.count("..") :])


class _Composite:
    def __init__(self, deployment: Deployment, root: Element, component: Element) -> None:
        self._deployment = deployment
        self._gathering = deployment.gathering
        self._root = root
        self._component = component
        self._entries = {each.get("name", ""): each for each in root}

    def read(self) -> None:
        deployment, name = self._deployment, required(self._component, "name")
        deployment.bundle.is_oracle = True
        deployment.bundle.composite = required(self._root, "name")
        type = self._component_type()
        for each in (*children(type, "service"), *children(type, "reference")):
            self._add_wsdl(each, each.get(_WSDL_LOCATION))
        for each in (*children(type, "property"), *children(self._component, "property")):
            if preference := _PREFERENCE.fullmatch(each.get("name", "")):
                deployment.add_property(preference[1], each)
            else:
                deployment.findings.warn(each, f"the property {each.get('name')} has no effect")
        for source, target in wires_of(self._root).items():
            owner, _, link = source.partition("/")
            with deployment.findings.noting_errors():
                if owner == name and link in deployment.links:
                    self._read_wire(deployment.bundle.partners.setdefault(link, {}), *target.partition("/")[::2])
                elif target.partition("/")[0] == name and owner in self._entries:
                    self._read_inbound(self._entries[owner])
        for binding in children(self._root, "reference", "binding.ws"):
            # A copy may point a partner link at any of them.
            if process := deployment.process_at(location := binding.get("location", "")):
                deployment.bundle.services[location.partition("?")[0]] = process
        if (self._gathering.path.parent / locate(self._root, "fault-bindings.xml")).is_file():
            deployment.findings.warn(self._root, "fault policies have no effect; faults go to the process's handlers")

    def _component_type(self) -> Element | None:
        """Inside the component since release 12c, and before that a file beside the process."""
        file = self._gathering.path.with_suffix(".componentType")
        inside = child(self._component, "componentType")
        return self._gathering.parse(file.name) if inside is None and file.is_file() else inside

    def _add_wsdl(self, entry: Element, location: str | None) -> None:
        interface = entry.find("{*}interface.wsdl")
        if location and interface is not None:
            self._gathering.add_if_found(entry, location, interface.get("interface", "").partition("#wsdl.")[0])

    def _read_inbound(self, service: Element) -> None:
        for binding in service.iterfind("{*}binding.jca"):
            self._deployment.findings.warn(binding, f"the adapter {service.get('name')} does not run; {_SEND_INSTEAD}")

    def _read_wire(self, settings: Fields, target: str, service: str) -> None:
        if (entry := self._entries.get(target)) is None:
            cause = f"a wire leads to {quoted(target)}, which is no component or reference"
            self._deployment.findings.warn(self._root, cause + suggestion(target, self._entries))
            return
        if source := source_of(self._root, target):
            file = self._gathering.path.parent / locate(self._root, source)
            process = self._gathering.surroundings.root(file)
            self._deployment.wire(settings, target if process is None else process.get("name", target), file, service)
        elif (binding := child(entry, "binding.ws")) is not None:
            self._read_reference(settings, entry, binding)
        else:
            tags = [local(each.tag) for each in entry if local(each.tag).startswith(("binding.", "implementation."))]
            settings["foreign"] = next((_KINDS.get(tag, f"a {tag}") for tag in tags), "a reference with no binding")

    def _read_reference(self, settings: Fields, reference: Element, binding: Element) -> None:
        deployment, location = self._deployment, binding.get("location", "").strip()
        if endpoint := _ENDPOINT.fullmatch(binding.get("port", "")):
            settings.update(service=qualified(endpoint[1], endpoint[2]), port=endpoint[3])
        if NOT_RELATIVE.match(location) and _LIVE_WSDL.fullmatch(location):
            settings["address"] = deployment.address(binding, location)
        else:
            self._add_wsdl(reference, location)
            if "service" in settings:
                deployment.want_service(settings, settings["service"], settings["port"])
        if binding.get("soapVersion") == "1.2":
            settings["version"] = "1.2"
        for policy in binding.iterfind("{*}PolicyReference"):
            if policy.get("{http://schemas.oracle.com/ws/2006/01/policy}category") != "addressing":
                deployment.findings.warn(policy, f"the policy {policy.get('URI')} has no effect")
        deployment.read_properties(settings, children(reference, "property") + children(binding, "property"))
