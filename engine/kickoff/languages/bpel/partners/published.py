"""A process's WSDL as it is served: its own port types, bound to SOAP at the address where it runs."""

from urllib.parse import quote

from kickoff.activities.soap.envelope import SOAP_11
from kickoff.languages.bpel.bundle import locate, references
from kickoff.languages.bpel.declarations import PartnerLink, Project
from kickoff.languages.bpel.names import WSDL, children, file_of, local, namespace_of, qualified
from kickoff.languages.bpel.trees import add_child, text_of
from kickoff.languages.bpel.types.bindings import Layout
from kickoff.languages.bpel.types.wsdl import Operation, PortType, Style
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
        address = f"{url}?partnerLink={quote(link.name)}" if is_shared else url
        _add_soap(_soap_of(link.mine), port, "address", location=address)


def _add_binding(root: Element, port_type: PortType) -> str:
    written, soap = port_type.binding, _soap_of(port_type)
    name = written.declaration.get("name", "") if written else f"{local(port_type.name)}Binding"
    binding = _refer(root, "binding", "type", port_type.name, name)
    styles = {name: _style_of(each) for name, each in port_type.operations.items()}
    is_rpc = all(style.request.wrapper for style in styles.values())
    _add_soap(soap, binding, "binding", style="rpc" if is_rpc else "document", transport=_HTTP)
    for operation in port_type.operations.values():
        bound, (request, response) = _add(binding, "operation", name=operation.name), styles[operation.name]
        _add_soap(soap, bound, "operation", soapAction=operation.action, style="rpc" if request.wrapper else "document")
        _add_layout(soap, _add(bound, "input"), request)
        if response:
            _add_layout(soap, _add(bound, "output"), response)
        for fault in map(local, operation.faults):
            _add_soap(soap, _add(bound, "fault", name=fault), "fault", name=fault, use="literal")
    return name


def _style_of(operation: Operation) -> Style:
    """Where the files leave it open: only the rpc style has a rule for parts that are declared by a type."""
    is_typed = any(shape.type_name for shape in operation.input.parts.values())
    return operation.styles[-1 if is_typed else 0]


def _soap_of(port_type: PortType) -> str:
    return (port_type.binding.version if port_type.binding else SOAP_11).wsdl_namespace


def _add_layout(soap: str, side: Element, layout: Layout) -> None:
    body, message = _add_soap(soap, side, "body", use="literal"), layout.type.name
    if namespace := namespace_of(layout.wrapper or ""):
        body.set("namespace", namespace)
    if layout.header_parts:
        body.set("parts", " ".join(part for part in layout.type.parts if part not in layout.header_parts))
    for part in sorted(layout.header_parts):
        header = add_child(side, f"{{{soap}}}header", {"m": namespace_of(message)})
        header.attrib.update({"message": f"m:{local(message)}", "part": part, "use": "literal"})


def _add(parent: Element, tag: str, **attributes: str) -> Element:
    element = add_child(parent, f"{{{WSDL}}}{tag}")
    element.attrib.update([*attributes.items()])
    return element


def _add_soap(soap: str, parent: Element, tag: str, **attributes: str) -> Element:
    element = add_child(parent, f"{{{soap}}}{tag}", {"soap": soap})
    element.attrib.update([*attributes.items()])
    return element


def _refer(parent: Element, tag: str, attribute: str, target: str, name: str) -> Element:
    element = add_child(parent, f"{{{WSDL}}}{tag}", {"target": namespace_of(target)})
    element.attrib.update({"name": name, attribute: f"target:{local(target)}"})
    return element
