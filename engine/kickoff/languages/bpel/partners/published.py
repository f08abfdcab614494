"""A process's WSDL as it is served: its own port types, bound to SOAP 1.1 at the address where it runs."""

from urllib.parse import quote

from kickoff.languages.bpel.bundle import locate, references
from kickoff.languages.bpel.declarations import PartnerLink, Project
from kickoff.languages.bpel.names import WSDL, WSDL_SOAP, children, file_of, local, namespace_of, qualified
from kickoff.languages.bpel.trees import add_child, text_of
from kickoff.languages.bpel.types.wsdl import PortType
from kickoff.model.errors import NotFound, quoted
from kickoff.model.xml import Element, parse_xml

_HTTP = "http://schemas.xmlsoap.org/soap/http"


def published(project: Project, url: str, path: str = "") -> str:
    """The WSDL of the process at `url`, or the file `path` that this imports."""
    links = {each.link.name: each.link for each in project.entrances.values()}
    sources = [*dict.fromkeys(file_of(link.mine.declaration) for link in links.values() if link.mine)]
    main, path = sources[0], path or sources[0]
    if path not in project.bundle.reachable_from(*sources):
        raise NotFound(f"the WSDL of {project.name} imports no file {quoted(path)}")

    def url_of(file: str) -> str:
        return f"{url}?wsdl" if file == main else f"{url}?wsdl={quote(file, safe='')}"

    original = project.bundle.files[path]
    root = parse_xml(text_of(original).encode())
    for element, attribute in references(root):
        element.set(attribute, url_of(locate(original, element.get(attribute, ""))))
    for each in children(root, "service") + children(root, "binding"):
        root.remove(each)
    if path == main:
        for other in (each for each in sources if each not in project.bundle.reachable_from(main)):
            namespace = project.bundle.files[other].get("targetNamespace", "")
            root.insert(0, _add(root, "import", namespace=namespace, location=url_of(other)))
        _add_service(root, project, [*links.values()], url)
    return text_of(root)


def _add_service(root: Element, project: Project, links: list[PartnerLink], url: str) -> None:
    """Bindings, the service and its ports keep the names that the files gave them, which clients may know."""
    port_types = {link.mine.name: link.mine for link in links if link.mine}
    bindings = {name: _add_binding(root, port_type) for name, port_type in port_types.items()}
    known = {name: next(iter(project.wsdl.ports(each)), None) for name, each in port_types.items()}
    service = _add(root, "service", name=next((local(port[0]) for port in known.values() if port), project.name))
    for link in links:
        assert link.mine
        is_shared = sum(other.mine == link.mine for other in links) > 1
        written = known[link.mine.name]
        name = written[1] if written and len(links) == 1 else link.name
        port = _refer(
            service, "port", "binding", qualified(root.get("targetNamespace"), bindings[link.mine.name]), name
        )
        _add_soap(port, "address", location=f"{url}?partnerLink={quote(link.name)}" if is_shared else url)


def _add_binding(root: Element, port_type: PortType) -> str:
    name = f"{local(port_type.name)}Binding" if port_type.binding is None else port_type.binding.get("name", "")
    binding = _refer(root, "binding", "type", port_type.name, name)
    _add_soap(binding, "binding", style="document", transport=_HTTP)
    for operation in port_type.operations.values():
        bound = _add(binding, "operation", name=operation.name)
        _add_soap(bound, "operation", soapAction=operation.action)
        input, in_body = (
            _add(bound, "input"),
            [part for part in operation.input.parts if part not in operation.header_parts],
        )
        _add_soap(input, "body", use="literal", **({"parts": " ".join(in_body)} if operation.header_parts else {}))
        for part in sorted(operation.header_parts):
            header = add_child(input, f"{{{WSDL_SOAP}}}header", {"m": namespace_of(operation.input.name)})
            header.attrib.update({"message": f"m:{local(operation.input.name)}", "part": part, "use": "literal"})
        if operation.output:
            _add_soap(_add(bound, "output"), "body", use="literal")
        for fault in map(local, operation.faults):
            _add_soap(_add(bound, "fault", name=fault), "fault", name=fault, use="literal")
    return name


def _add(parent: Element, tag: str, **attributes: str) -> Element:
    element = add_child(parent, f"{{{WSDL}}}{tag}")
    element.attrib.update([*attributes.items()])
    return element


def _add_soap(parent: Element, tag: str, **attributes: str) -> None:
    add_child(parent, f"{{{WSDL_SOAP}}}{tag}", {"soap": WSDL_SOAP}).attrib.update([*attributes.items()])


def _refer(parent: Element, tag: str, attribute: str, target: str, name: str) -> Element:
    element = add_child(parent, f"{{{WSDL}}}{tag}", {"target": namespace_of(target)})
    element.attrib.update({"name": name, attribute: f"target:{local(target)}"})
    return element
