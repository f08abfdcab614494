"""Where a partner is: as deployed, and as a copy may change it."""

import re
from collections.abc import Callable
from urllib.parse import unquote, urlsplit
from xml.sax.saxutils import escape

from kickoff.activities.soap.envelope import ADDRESSING
from kickoff.interpreter.expression import Overlay, Variables
from kickoff.languages.bpel.declarations import Declarations, PartnerLink, Project
from kickoff.languages.bpel.names import local, look_up, namespace_of, refusal, required
from kickoff.languages.bpel.partners import human_tasks
from kickoff.languages.bpel.partners.conversations import is_called_first
from kickoff.languages.bpel.xpath.evaluation import Node, Value, string_of
from kickoff.model.errors import Fault, quoted
from kickoff.model.secrets import OPENING
from kickoff.model.xml import Element, parse_xml

# With a name after it, the address of a process that can only be deployed here.
HERE = "kickoff:"
PROCESS_PATH = re.compile(
    r"/(?:soa-infra/services/[^/]+|services|ode/processes|orabpel/[^/]+)/(?P<name>[^/?!]+)", re.IGNORECASE
)

_SERVICE_REF = "http://docs.oasis-open.org/wsbpel/2.0/serviceref"
_HOST = re.compile(r"https?://([^/]*)", re.IGNORECASE)
_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)
_URL = re.compile(r"""(?:https?://|\$\{)[^\s'"<]+""")
# What designers write where the address is not known yet.
_PLACEHOLDERS = ("http://set.by.caller", "http://openuri.org")


def process_at(address: str, project: Project) -> str | None:
    """The process that an address means, should one of that name be deployed here."""
    if address.startswith(HERE):
        return address.removeprefix(HERE) or None
    if address in project.bundle.services:
        return project.bundle.services[address] or None
    host, name = _host_and_process(address)
    return name if _LOOPBACK.fullmatch(host) else None


def _host_and_process(address: str) -> tuple[str, str | None]:
    host = _HOST.match(address)
    path = host and PROCESS_PATH.match(address, host.end())
    return host[1] if host else "", unquote(path["name"]) if path else None


def foreign_kind(link: PartnerLink, project: Project) -> str | None:
    """What the partner is, if only its old server could call it."""
    assert link.partners
    settings = project.bundle.partners.get(link.name, {})
    if human_tasks.FILE in project.bundle.files and namespace_of(link.partners.name) == human_tasks.SERVICE:
        return "a human task"
    if link.partners.foreign_binding is not None and not settings.keys() & {"address", "process"}:
        return "bound to something other than SOAP, such as an adapter"
    if link.partners.binding and link.partners.binding.is_encoded and "process" not in settings:
        return "bound to SOAP with encoded use, where only literal use is supported"
    return settings.get("foreign")


def namesake(link: PartnerLink, project: Project) -> str | None:
    """Where there is no address, designers have given the partner's WSDL or service the name of its process."""
    assert link.partners
    service = local(project.bundle.partners.get(link.name, {}).get("service", ""))
    is_declared = any(local(name) == service for name in project.wsdl.declared["service"])
    return link.partners.declaration.getroottree().getroot().get("name") or (service if is_declared else None)


def deployed_address(link: PartnerLink, project: Project) -> str | None:
    assert link.partners
    settings, ports = project.bundle.partners.get(link.name, {}), project.wsdl.ports(link.partners)
    if "process" in settings:
        return f"{HERE}{settings['process']}"
    address: str | None = settings.get("address")
    if settings.get("isOutside"):
        return address
    if "service" in settings and not address and ports and not (project.bundle.composite and len(ports) == 1):
        known = {f"{service}/{port}": each for (service, port), each in ports.items()}
        address = look_up(link.partners.declaration, "port", f"{settings['service']}/{settings['port']}", known)
        address = address if _is_usable(address) else None
    address = address or next(filter(_is_usable, ports.values()), None)
    return HERE + project.name if _means_itself(link, address, project) else address


def _means_itself(link: PartnerLink, address: str | None, project: Project) -> bool:
    """On whatever host: a process that has moved here must not go on calling its old server."""
    receiving = {each.get("partnerLink") for each in project.receivers}
    links = (each for each in project.bundle.process.iter("{*}partnerLink") if "myRole" in each.attrib)
    providers = (each for each in links if each.get("name") in receiving)
    if link.partners not in (project.wsdl.role(each, "myRole") for each in providers):
        return False
    if address is None and (project.bundle.composite or "service" in project.bundle.partners.get(link.name, {})):
        return False  # the descriptor would have said so
    if address is None:
        return link.mine == link.partners or not is_called_first(link, project)
    return project.bundle.services.get(address, _host_and_process(address)[1]) == project.name


def _is_usable(address: str) -> bool:
    return bool(_URL.fullmatch(address)) and address.rstrip("/") not in _PLACEHOLDERS


def no_endpoint(link: PartnerLink) -> Fault:
    return Fault("uninitializedPartnerRole", f"the partner link {link.name} has no address")


def reference_source(end: Element, declared: Declarations) -> Callable[[Variables], Value]:
    """`<from partnerLink endpointReference>`."""
    link, role, project = declared.partner_link(end), required(end, "endpointReference"), declared.project
    if look_up(end, "endpointReference", role, {"myRole": link.mine, "partnerRole": link.partners}) is None:
        raise refusal(end, f"the partner link {link.name} has no {role}")
    deployed = deployed_address(link, project) if role == "partnerRole" else _own_address(link, project)

    def reference(variables: Variables) -> Value:
        chosen = variables.read(link.variable) if role == "partnerRole" else None
        address = HERE + chosen["process"] if isinstance(chosen, dict) else chosen or deployed
        if not address:
            raise no_endpoint(link)
        text = f'<EndpointReference xmlns="{ADDRESSING}"><Address>{escape(address)}</Address></EndpointReference>'
        if not project.is_version_1:
            text = f'<service-ref xmlns="{_SERVICE_REF}">{text}</service-ref>'
        return [parse_xml(text.encode())]

    return reference


def _own_address(link: PartnerLink, project: Project) -> str:
    assert link.mine
    return next(filter(_is_usable, project.wsdl.ports(link.mine).values()), HERE + project.name)


def adoption(end: Element, declared: Declarations) -> Callable[[Overlay, Node], None]:
    """`<to partnerLink>`. Only whoever deploys may name a URL, so a message can merely choose among those."""
    link, project = declared.partner_link(end), declared.project
    bundle = project.bundle
    if link.partners is None:
        raise refusal(end, f"the partner link {link.name} has no partnerRole")
    written = written_urls(project)
    hosts = bundle.partners.get(link.name, {}).get("allowedHosts", [])

    def adopt(draft: Overlay, reference: Node) -> None:
        address = _address_in(reference)
        if not (address in written or (address.startswith(HERE) and address != HERE) or is_on(address, hosts)):
            cause = f"is neither written in the process's files nor on one of the allowedHosts of {link.name}"
            raise Fault("unsupportedReference", f"{quoted(address)} {cause}")
        caller = draft.read(link.variable)
        # The endpoint of the process that called is no news, and the conversation with its instance goes on.
        if not (isinstance(caller, dict) and caller["process"] == process_at(address, project)):
            draft.values[link.variable] = address

    return adopt


def written_urls(project: Project) -> set[str]:
    bundle = project.bundle
    sources = [each for start in bundle.process.iter("{*}from") for each in start.iter()]
    texts = [str(text) for each in sources for text in (each.text, each.get("expression"), each.get("location"))]
    texts += [each.get("location", "") for root in bundle.files.values() for each in root.iter("{*}address")]
    texts += [settings.get("address", "") for settings in bundle.partners.values()]
    texts += bundle.properties.values()
    return {url for text in texts for url in _URL.findall(text)} | bundle.services.keys()


def _address_in(reference: Node) -> str:
    for each in reference.iter() if isinstance(reference, Element) else ():
        if local(each.tag) in ("Address", "address"):
            return (each.get("location") or string_of(each)).strip()
    if _URL.fullmatch(text := string_of(reference).strip()):
        return text
    raise Fault("unsupportedReference", "an endpoint must be a URL, or a WS-Addressing reference that has an Address")


def is_on(address: str, hosts: list[str]) -> bool:
    is_plain = re.fullmatch(r"https?://[\w.:-]+(/\S*)?", address, re.ASCII) and OPENING not in address
    return bool(is_plain) and urlsplit(address).netloc.lower() in hosts
