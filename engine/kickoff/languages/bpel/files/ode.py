"""Apache ODE's descriptor, `deploy.xml`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from kickoff.languages.bpel.files.deployment import Deployment
from kickoff.languages.bpel.names import XSD, child, children, file_of, optional_qname, qname, qualified, required
from kickoff.languages.bpel.types.bindings import address_of
from kickoff.model.errors import InvalidInput, quoted
from kickoff.model.xml import Element

_PATH_IN_A_PART = re.compile(r"\$([\w-]+)\.([\w.-]+)/+(?!text\()[\w*]")
_SPLIT = re.compile(r"\s*[\w.-]+:(splitToElements|split-to-elements)\s*\(")


class _Provider(NamedTuple):
    service: str
    port: str
    process: str
    link: str


def read_deploy(deployment: Deployment) -> Element | None:
    """Gives the descriptor that names the process, if there is one."""
    for root in deployment.descriptors("deploy.xml"):
        for entry in children(root, "process"):
            if _name(entry, "name") == deployment.bundle.process.get("name"):
                deployment.bundle.is_ode = True
                _read_process(deployment, root, entry)
                return root
    return None


def add_services(deployment: Deployment, root: Element) -> None:
    """Once the WSDL is at hand. A copy may point a partner link at the address of a process in the same unit."""
    bundle, providers = deployment.bundle, {each[:2]: each.process for each in _providers(root)}
    for file in bundle.files.values() if bundle.process.find(".//{*}to[@partnerLink]") is not None else ():
        for service in children(file, "service"):
            for port in children(service, "port"):
                name = f"{{{file.get('targetNamespace')}}}{service.get('name')}"
                if (process := providers.get((name, port.get("name", "")))) and (address := address_of(port)):
                    bundle.services[address] = process


def widen_string_parts(deployment: Deployment) -> None:
    """ODE lets a string part hold elements. One that the process uses so is given anyType."""
    bundle = deployment.bundle
    types = {each.get("name"): _name(each, "messageType") for each in bundle.process.iter("{*}variable")}
    trees = {(types.get(variable), part) for variable, part in _parts_with_elements(bundle.process)}
    for each in (part for root in bundle.files.values() for part in children(root, "message", "part")):
        is_tree = (each.xpath("string(../@name)"), each.get("name")) in trees
        if is_tree and optional_qname(each, "type") == qualified(XSD, "string"):
            deployment.findings.warn(
                each, "the process keeps elements in this part, so its type is taken to be anyType"
            )
            each.set("type", each.get("type", "").replace("string", "anyType"))


def _parts_with_elements(process: Element) -> Iterator[tuple[str, str]]:
    for each in process.iter():
        yield from _PATH_IN_A_PART.findall(each.text or "")
    for copy in process.iter("{*}copy"):
        gives_a_tree = _SPLIT.match(copy.findtext("{*}from", "")) or copy.find("{*}from/{*}literal/*/*") is not None
        if gives_a_tree and (end := copy.find("{*}to")) is not None:
            variable, _, part = (end.text or "").strip().removeprefix("$").partition(".")
            yield end.get("variable", variable), end.get("part", part)


def _read_process(deployment: Deployment, root: Element, entry: Element) -> None:
    findings = deployment.findings
    if (active := child(entry, "active")) is not None and (active.text or "").strip() == "false":
        findings.warn(active, "<active> has no effect; a deployed process takes messages")
    for sharing in children(entry, "provide", "enableSharing"):
        findings.warn(sharing, "<enableSharing> has no effect; a message goes only to the process that it is sent to")
    for file in (deployment.gathering.path.parent / file_of(root)).parent.glob("*.endpoint"):
        findings.warn(entry, f"{file.name} has no effect; give addresses under partners: in a YAML file")
    for each in children(entry, "property"):
        deployment.add_property(_name(each, "name"), each)
    for invoke in children(entry, "invoke"):
        if invoke.get("partnerLink") not in deployment.links:
            findings.warn(invoke, f"the process has no partner link {quoted(invoke.get('partnerLink'))}")
            continue
        for service in children(invoke, "service"):
            with findings.noting_errors():
                _read_invoke(deployment, root, invoke, (qname(service, "name"), _name(service, "port")))


def _read_invoke(deployment: Deployment, own: Element, invoke: Element, port: tuple[str, str]) -> None:
    """ODE calls a service that one of its processes provides without SOAP, whatever the WSDL says of it."""
    settings, process = deployment.settings(invoke, "partnerLink"), deployment.gathering.path
    surroundings = deployment.gathering.surroundings

    def provider_in(root: Element | None) -> _Provider | None:
        return next((each for each in _providers(root) if each[:2] == port), None)

    def is_deployed_provider(path: Path) -> bool:
        return path in surroundings.deployed and bool(provider_in(surroundings.root(path)))

    others = map(surroundings.root, surroundings.near(process, ("deploy.xml",), is_deployed_provider))
    if (provider := next(filter(None, map(provider_in, (own, *others))), None)) is None:
        deployment.want_service(settings, *port)
        return

    def is_provider(path: Path) -> bool:
        return (root := surroundings.root(path)) is not None and root.get("name") == provider.process

    file = next(iter(surroundings.near(process, (".bpel",), is_provider)), None)
    deployment.wire(settings, provider.process, file, provider.link)


def _providers(root: Element | None) -> Iterator[_Provider]:
    for entry in children(root, "process"):
        for provide in children(entry, "provide"):
            for service in children(provide, "service"):
                with suppress(InvalidInput):
                    link = required(provide, "partnerLink")
                    yield _Provider(qname(service, "name"), _name(service, "port"), _name(entry, "name"), link)


def _name(element: Element, attribute: str) -> str:
    """Without any prefix, which ODE overlooks."""
    return element.get(attribute, "").strip().rpartition(":")[2]
