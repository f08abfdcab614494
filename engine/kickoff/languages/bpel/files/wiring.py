"""Settles, once all files are at hand, whom each partner link of a process calls."""

from contextlib import suppress
from pathlib import Path

from kickoff.languages.bpel.declarations import PartnerLink, Project, receivers_in
from kickoff.languages.bpel.files.deployment import TOKEN, Deployment
from kickoff.languages.bpel.names import BPELX, children, local, qname, resolve
from kickoff.languages.bpel.partners import endpoints
from kickoff.languages.bpel.partners.conversations import is_called_first
from kickoff.languages.bpel.partners.counterparts import java_name
from kickoff.model.errors import InvalidInput
from kickoff.model.values import Fields
from kickoff.model.xml import Element


def wire(deployment: Deployment, project: Project) -> None:
    process = project.bundle.process
    for code in process.iter(f"{{{BPELX}}}exec"):
        _bind(deployment, project, java_name(code))
    invoked = {each.get("partnerLink") for each in process.iter("{*}invoke")}
    for name, element in deployment.links.items():
        with suppress(InvalidInput):  # the compiler will say so
            link = PartnerLink(name, project.wsdl.role(element, "myRole"), project.wsdl.role(element, "partnerRole"))
            if link.partners and name in invoked:
                _wire_link(deployment, project, link, element)


def _wire_link(deployment: Deployment, project: Project, link: PartnerLink, element: Element) -> None:
    assert link.partners
    bundle, settings = project.bundle, project.bundle.partners.get(link.name, {})
    for operation in link.partners.operations:
        _bind(deployment, project, f"{link.name}.{operation}")
    _bind(deployment, project, link.name, _java_class(project, link))
    written = bundle.counterparts.get(link.name, {})
    is_address = "{{" not in written.get("url", "{{") and written.keys() <= {"url", "timeout"}
    if is_address and not endpoints.foreign_kind(link, project):
        del bundle.counterparts[link.name]
        settings = {key: value for key, value in settings.items() if key not in ("process", "operations")}
        bundle.partners[link.name] = settings | _soap_address(written)
    elif not (written or "process" in settings or endpoints.foreign_kind(link, project)):
        found = _found(deployment, project, link, element)
        bundle.partners |= {link.name: settings | found} if found else {}


def _bind(deployment: Deployment, project: Project, name: str, java_class: str | None = None) -> None:
    surroundings, key = deployment.gathering.surroundings, f"{project.name}.{name}"
    surroundings.partner_names.add(key)
    if key in surroundings.partners:
        project.bundle.counterparts[name] = surroundings.partners[key]
    elif task := surroundings.classes.get(key) or surroundings.classes.get(java_class or ""):
        project.bundle.counterparts[name] = {"task": task}


def _java_class(project: Project, link: PartnerLink) -> str | None:
    """That of a port which is bound to Java."""
    binding = link.partners and link.partners.foreign_binding
    ports = (port for service in project.wsdl.declared["service"].values() for port in children(service, "port"))
    own = (port for port in ports if project.wsdl.declared["binding"].get(qname(port, "binding"), port) is binding)
    return next((each.get("className") for port in own for each in port.iterfind("{*}address[@className]")), None)


def _soap_address(written: Fields) -> Fields:
    return {"address": written["url"], "isOutside": True, **{key: written[key] for key in written.keys() - {"url"}}}


def _found(deployment: Deployment, project: Project, link: PartnerLink, element: Element) -> Fields:
    """What the project's other files add to the descriptor."""
    assert link.partners
    found: Fields = {}
    address = endpoints.deployed_address(link, project)
    imported = deployment.gathering.urls.get(
        link.partners.declaration.getroottree().getroot().get("targetNamespace", "")
    )
    is_answer = is_called_first(link, project)
    if not address and not is_answer and imported and imported.lower().endswith("?wsdl"):
        address = found["address"] = deployment.address(element, imported)
    elif address and TOKEN.search(address):
        address = found["address"] = deployment.address(element, address)
    if address and (process := deployment.process_at(address)) is not None:
        project.bundle.services[address] = process
    if address or is_answer or project.bundle.process.find(f".//{{*}}to[@partnerLink={link.name!r}]") is not None:
        return found
    if project.bundle.composite:
        return {"foreign": "a partner with no address"}
    if project.bundle.is_ode and (provider := _provider(deployment, link.partners.name)):
        return {"process": provider}
    namesake = endpoints.namesake(link, project)
    where = f"its calls go to a process named {namesake}" if namesake else "its calls will fault"
    advice = f"to call something else, name {project.name}.{link.name} under partners: in a YAML file"
    deployment.findings.warn(element, f"{link.name} has no address, so {where}; {advice}")
    return {}


def _provider(deployment: Deployment, port_type: str) -> str | None:
    """The one deployed process that takes the messages of a port type."""
    surroundings, process = deployment.gathering.surroundings, deployment.gathering.path

    def provides(path: Path) -> bool:
        root = surroundings.root(path) if path in surroundings.deployed and path != process else None
        with suppress(InvalidInput):
            return root is not None and port_type in _provided(deployment, path, root)
        return False

    roots = map(surroundings.root, surroundings.near(process, (".bpel",), provides))
    names = {root.get("name") for root in roots if root is not None}
    return names.pop() if len(names) == 1 else None


def _provided(deployment: Deployment, path: Path, process: Element) -> set[str]:
    surroundings, found = deployment.gathering.surroundings, set()
    receiving = {each.get("partnerLink") for each in receivers_in(process)}
    for link in (each for each in process.iter("{*}partnerLink") if each.get("name") in receiving):
        type = qname(link, "partnerLinkType")
        file = surroundings.declaring(path, ("partnerLinkType", type))
        root = surroundings.root(file) if file else None
        for role in () if root is None else root.iterfind("{*}partnerLinkType/{*}role"):
            if (role.xpath("string(../@name)"), role.get("name")) == (local(type), link.get("myRole")):
                found.add(resolve(role, role.get("portType") or "".join(each.get("name", "") for each in role)))
    return found
