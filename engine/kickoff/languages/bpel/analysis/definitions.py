"""Rules on imports, and on what the WSDL and schema files define."""

from collections.abc import Iterator

from kickoff.languages.bpel.analysis.findings import Findings, failure_of, repeated, repeated_names, warning
from kickoff.languages.bpel.analysis.outline import Outline, attempt, find_port_type, tag
from kickoff.languages.bpel.bundle import DEFINITIONS, SCHEMA, locate
from kickoff.languages.bpel.names import (
    WSDL,
    XSD,
    children,
    file_of,
    local,
    look_up,
    namespace_of,
    optional_qname,
    qname,
    resolve,
)
from kickoff.languages.bpel.types.schemas import Schemas
from kickoff.languages.bpel.types.variables import Shape
from kickoff.languages.bpel.types.wsdl import Wsdl
from kickoff.model.xml import Element

_IMPORT_TYPES = {DEFINITIONS: WSDL, SCHEMA: XSD}
_ALIAS_FORMS = ({"messageType", "part"}, {"type"}, {"element"})


def imports(outline: Outline) -> Findings:
    for each in outline.all("import"):
        root = outline.bundle.files.get(locate(each, each.get("location", "")))
        if root is None or root.tag not in _IMPORT_TYPES:
            continue
        wanted, found = each.get("namespace", "").strip(), root.get("targetNamespace", "")
        if wanted and wanted != found:
            yield warning(11, each, f"{file_of(root)} has the namespace {found or 'none'}, not {wanted}")
        if found and not wanted:
            yield warning(12, each, f"this import names no namespace, but {file_of(root)} has {found}")
        if each.get("importType", _IMPORT_TYPES[root.tag]).strip() != _IMPORT_TYPES[root.tag]:
            yield warning(13, each, f"the importType of {file_of(root)} should be {_IMPORT_TYPES[root.tag]}")


def conflicting_definitions(outline: Outline) -> Findings:
    holders = [each for root in outline.bundle.files.values() for each in root.iter(DEFINITIONS, SCHEMA)]
    first: dict[tuple[str | None, ...], Element] = {}
    for holder in holders:
        for each in children(holder, "redefine"):
            yield warning(14, each, "<redefine> is not supported")
        for each in holder.iterfind("*[@name]"):
            kind = "type" if tag(each) in ("simpleType", "complexType") else tag(each)
            other = first.setdefault((holder.get("targetNamespace"), kind, each.get("name")), each)
            # Oracle's designer copies a partner's files into each project that calls it.
            if other is not each and not (outline.bundle.is_oracle and _content(other) == _content(each)):
                yield warning(14, each, f"the {kind} {each.get('name')} is defined in {file_of(other)} too")


def _content(definition: Element) -> list[object]:
    return [(each.tag, sorted(each.items())) for each in definition.iter()]


def port_types(outline: Outline) -> Findings:
    for port_type in _defined(outline, "portType"):
        operations = children(port_type, "operation")
        for each in operations:
            if [tag(it) for it in each if tag(it) in ("input", "output")][:1] == ["output"]:
                yield warning(1, each, f"the operation {each.get('name')} must begin with an <input>")
        for each in repeated_names(operations):
            yield warning(2, each, f"{port_type.get('name')} has another operation {each.get('name')}")


def properties(outline: Outline) -> Findings:
    for each in _defined(outline, "property"):
        if ("type" in each.attrib) == ("element" in each.attrib):
            yield warning(19, each, f"the property {each.get('name')} needs exactly one of type and element")
    aliases = [*_defined(outline, "propertyAlias")]
    for each in aliases:
        if {"messageType", "part", "type", "element"} & {*each.attrib} not in _ALIAS_FORMS:
            yield warning(20, each, "a propertyAlias has a messageType and a part, or a type, or an element")
    for each in repeated(aliases, _subject):
        yield warning(22, each, f"another propertyAlias finds {each.get('propertyName')} in the same type")


def _subject(alias: Element) -> tuple[str | None, ...]:
    return tuple(attempt(optional_qname, alias, it) for it in ("propertyName", "messageType", "type", "element"))


def undefined_names(outline: Outline) -> Findings:
    wsdl, schemas = outline.wsdl, outline.schemas
    if not wsdl or not schemas:
        return
    users = outline.all("variable", "onEvent", "catch", "partnerLink", "from", "to", "invoke", "reply")
    users += [*outline.all("receive", "onMessage"), *_defined(outline, "propertyAlias")]
    for each in users:
        for attribute in map(str, each.attrib):
            yield from failure_of(10, each, _find, attribute, wsdl, schemas)
    for link in outline.all("partnerLink"):
        for role in (each for each in ("myRole", "partnerRole") if each in link.attrib):
            yield from failure_of(10, link, find_port_type, role, wsdl)
            for use in children(attempt(find_port_type, link, role, wsdl), "operation", "*"):
                yield from failure_of(10, use, _find, "message", wsdl, schemas) if "message" in use.attrib else ()


def _find(user: Element, attribute: str, wsdl: Wsdl, schemas: Schemas) -> None:
    match attribute:
        case "message" | "messageType" | "faultMessageType":
            wsdl.message(user, attribute)
        case "portType" | "partnerLinkType" | "property":
            wsdl.find(user, attribute, attribute)
        case "propertyName":
            wsdl.find(user, attribute, "property")
        case "element" | "faultElement":
            look_up(user, "element", qname(user, attribute), schemas.declared["element"])
        case "type" if namespace_of(qname(user, attribute)) != XSD:
            look_up(user, "type", qname(user, attribute), schemas.declared["type"])
        case "type":
            schemas.named_type(user, attribute)


def correlation_properties(outline: Outline) -> Findings:
    wsdl, schemas = outline.wsdl, outline.schemas
    if not wsdl or not schemas:
        return
    for each in outline.all("correlationSet"):
        for name in filter(None, (attempt(resolve, each, it) for it in each.get("properties", "").split())):
            yield from failure_of(10, each, look_up, "property", name, wsdl.declared["property"])
            if (declaration := wsdl.declared["property"].get(name)) is not None:
                shape = attempt(Shape.declared_by, declaration, "property", schemas)
                if not (shape and attempt(schemas.built_in, shape.type)):
                    yield warning(45, each, f"the property {local(name)} should have a simple type")


def _defined(outline: Outline, kind: str) -> Iterator[Element]:
    for root in outline.bundle.files.values():
        yield from root.iterchildren(f"{{*}}{kind}") if root.tag == DEFINITIONS else ()
