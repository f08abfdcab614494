"""Checking values against a bundle's schemas."""

import re
from functools import cache
from threading import Lock
from xml.sax.saxutils import quoteattr

from lxml import etree

from kickoff.languages.bpel.names import XSD, children, local, namespace_of, qualified
from kickoff.languages.bpel.trees import parse_with_imports, text_of
from kickoff.languages.bpel.types.schemas import Schemas
from kickoff.languages.bpel.types.variables import Shape
from kickoff.model.errors import InvalidInput
from kickoff.model.xml import Element, parse_xml

_WRAPPER = "{urn:kickoff}value"


class Validator:
    """Compiles on first use: most processes never validate."""

    def __init__(self, schemas: Schemas) -> None:
        self._schemas = schemas
        self._compiled = cache(self._compile)
        self._unusable: set[str | None] = set()
        self._lock = Lock()  # a compiled schema has one error log for all threads

    def prepare(self, shape: Shape) -> etree.XMLSchema:
        return self._compiled(shape.type_name)

    def can_check(self, shape: Shape) -> bool:
        """Not if a schema is missing or broken."""
        if not (shape.type_name or shape.tag in self._schemas.declared["element"]):
            return False
        if shape.type_name not in self._unusable:
            try:
                self.prepare(shape)
            except InvalidInput:
                self._unusable.add(shape.type_name)
        return shape.type_name not in self._unusable

    def complaint(self, shape: Shape, text: str) -> str | None:
        """What is wrong with a stored value, if anything."""
        root = shape.load(text)
        if shape.type_name:
            root.tag = _WRAPPER
        with self._lock:
            try:
                self.prepare(shape).assertValid(root)
            except etree.DocumentInvalid as error:
                return re.sub(r"\{[^}']*\}|, line \d+$", "", str(error).replace(f"Element '{_WRAPPER}': ", ""))
        return None

    def _compile(self, type_name: str | None) -> etree.XMLSchema:
        """libxml2 reads only one file for a namespace, so each namespace gets one that includes all its schemas."""
        namespaces = [*dict.fromkeys(self._schemas.namespaces.values())]
        imports = {
            namespace: f"<xs:import {_attribute('namespace', namespace)} schemaLocation='namespace:{place}'/>"
            for place, namespace in enumerate(namespaces)
        }
        files = {}
        includes = dict.fromkeys(namespaces, "")
        for place, (schema, namespace) in enumerate(self._schemas.namespaces.items()):
            files[f"schema:{place}"] = self._detached(schema, namespaces)
            includes[namespace] += f"<xs:include schemaLocation='schema:{place}'/>"
        files |= {f"namespace:{place}": _schema(each, includes[each]) for place, each in enumerate(namespaces)}
        content = "".join(imports.values())
        if type_name:
            prefix = _attribute("xmlns:t", namespace_of(type_name))
            content += f"<xs:element name='value' {prefix} type='{'t:' if prefix else ''}{local(type_name)}'/>"
        try:
            return etree.XMLSchema(parse_with_imports(_schema(namespace_of(_WRAPPER), content), files.get))
        except etree.XMLSchemaParseError as error:
            raise InvalidInput(f"the schemas cannot be used to validate: {error}") from None

    def _detached(self, schema: Element, namespaces: list[str]) -> str:
        """A schema that names no real file, less what an earlier one has declared already."""
        copy = parse_xml(text_of(schema).encode())
        own = self._schemas.namespaces[schema]
        for original, each in [*zip(schema, copy, strict=True)]:
            name = qualified(own, original.get("name", ""))
            is_first = any(declared.get(name) is original for declared in self._schemas.declared.values())
            if not is_first and local(each.tag) != "import":
                copy.remove(each)
        for each in children(copy, "import"):
            if (namespace := each.get("namespace", "")) in namespaces:
                each.set("schemaLocation", f"namespace:{namespaces.index(namespace)}")
            else:
                each.attrib.pop("schemaLocation", "")
        return text_of(copy)


def _attribute(name: str, value: str) -> str:
    return f"{name}={quoteattr(value)}" if value else ""


def _schema(namespace: str, content: str) -> str:
    return f"<xs:schema xmlns:xs='{XSD}' {_attribute('targetNamespace', namespace)}>{content}</xs:schema>"
