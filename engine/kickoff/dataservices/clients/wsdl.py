"""A service's WSDL: document/literal, under the names that WSO2 gives."""

from functools import partial
from typing import NamedTuple

from lxml import etree

from kickoff.activities.soap.envelope import VERSIONS, Version
from kickoff.dataservices.clients.replies import FAULT, STATUS
from kickoff.dataservices.clients.requests import BATCH, arguments_of, request_names
from kickoff.dataservices.clients.schemas import Schemas, node
from kickoff.dataservices.model import WSO2_NAMESPACE, DataService, Endpoint, ValueType
from kickoff.dataservices.xml_results import tag_of
from kickoff.languages.bpel.names import WSDL, XSD, local, namespace_of
from kickoff.model.xml import Element

_XSD_TYPES: dict[ValueType | None, str] = {
    None: "string",
    "integer": "long",
    "number": "double",
    "timestamp": "dateTime",
    "binary": "base64Binary",
}
_HTTP = "http://schemas.xmlsoap.org/soap/http"
_wsdl = partial(node, WSDL)


class _Operation(NamedTuple):
    name: str
    elements: dict[str, str]
    """Of its `input`, and of its `output` and `fault` if it is answered."""
    description: str | None

    def message(self, direction: str) -> str:
        return {"input": f"{self.name}Request", "output": f"{self.name}Response", "fault": FAULT}[direction]


def wsdl_of(name: str, service: DataService, address: str) -> bytes:
    schemas, name = Schemas(service.queries), tag_of(name, None)
    operations = [
        operation
        for request, key in request_names(service).items()
        for operation in _declare(schemas, service, tag_of(request, None), service.endpoint(key))
    ]
    prefixes = schemas.prefixes()
    nsmap = {"wsdl": WSDL, "xs": XSD, "tns": str(service.namespace), **{p: each for each, p in prefixes.items()}}
    nsmap |= {f"soap{_number(version)}": version.wsdl_namespace for version in VERSIONS}
    root = etree.Element(f"{{{WSDL}}}definitions", targetNamespace=str(service.namespace), nsmap=nsmap)
    root.extend(_documentation(service.description))
    schemas.write(etree.SubElement(root, f"{{{WSDL}}}types"))
    for message, tag in {each.message(way): tag for each in operations for way, tag in each.elements.items()}.items():
        part = _wsdl("part", name="parameters", element=f"{prefixes[namespace_of(tag)]}:{local(tag)}")
        root.append(_wsdl("message", part, name=message))
    root.append(_wsdl("portType", *map(_abstract, operations), name=f"{name}PortType"))
    root.extend(_binding(name, version, operations) for version in VERSIONS)
    root.append(_wsdl("service", *(_port(name, version, address) for version in VERSIONS), name=name))
    return etree.tostring(root, encoding="utf-8", xml_declaration=True, pretty_print=True)


def _declare(schemas: Schemas, service: DataService, name: str, endpoint: Endpoint) -> list[_Operation]:
    """An operation, and its batch form if it has one."""
    query, request = service.queries[endpoint.query], schemas.element(tag_of(name, service.namespace))
    for argument, parameter in arguments_of(service, endpoint).items():
        use = schemas.child(request, tag_of(argument, service.namespace))
        use.declaration.types.add(_XSD_TYPES.get(parameter.type, str(parameter.type)))
        use.repeats = parameter.is_list
        use.is_required = parameter.required and not (parameter.is_list or parameter.caller_property)
    output = {}
    if query.result or endpoint.reports_status:
        output["output"] = schemas.result(endpoint.query) if query.result else _wso2_element(schemas, STATUS)
        output["fault"] = _wso2_element(schemas, FAULT)
    operations = [_Operation(name, {"input": request.tag, **output}, endpoint.description)]
    if service.offers_batches and (not query.result or query.gives != "rows"):
        batch = schemas.element(request.tag + BATCH)
        schemas.child(batch, request.tag, is_global=True).repeats = True
        operations.append(_Operation(name + BATCH, {"input": batch.tag, **output}, None))
    return operations


def _wso2_element(schemas: Schemas, name: str) -> str:
    declaration = schemas.element(tag_of(name, WSO2_NAMESPACE))
    declaration.types.add("string")
    return declaration.tag


def _abstract(operation: _Operation) -> Element:
    messages = (_wsdl(way, message=f"tns:{operation.message(way)}", **_name_of(way)) for way in operation.elements)
    return _wsdl("operation", *_documentation(operation.description), *messages, name=operation.name)


def _binding(name: str, version: Version, operations: list[_Operation]) -> Element:
    soap = partial(node, version.wsdl_namespace)

    def bound(way: str) -> Element:
        return _wsdl(way, soap("fault" if way == "fault" else "body", use="literal", **_name_of(way)), **_name_of(way))

    binding = _wsdl("binding", name=f"{name}SOAP{_number(version)}Binding", type=f"tns:{name}PortType")
    binding.append(soap("binding", transport=_HTTP, style="document"))
    for each in operations:
        action = soap("operation", soapAction=f"urn:{each.name}")
        binding.append(_wsdl("operation", action, *map(bound, each.elements), name=each.name))
    return binding


def _name_of(way: str) -> dict[str, str]:
    """Of an operation's input, output and fault, only the last has a name."""
    return {"name": FAULT} if way == "fault" else {}


def _port(name: str, version: Version, address: str) -> Element:
    location = node(version.wsdl_namespace, "address", location=address)
    return _wsdl(
        "port", location, name=f"SOAP{_number(version)}Endpoint", binding=f"tns:{name}SOAP{_number(version)}Binding"
    )


def _documentation(text: str | None) -> list[Element]:
    element = _wsdl("documentation")
    element.text = text
    return [element] if text else []


def _number(version: Version) -> str:
    return version.number.replace(".", "")
