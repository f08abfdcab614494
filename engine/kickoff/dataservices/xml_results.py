"""A query's result as the XML that its `<result>` describes."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache

from lxml import etree

from kickoff.activities.soap.envelope import NOT_XML
from kickoff.dataservices.model import WSO2_NAMESPACE, NestedCall, Query, Shape, free_name
from kickoff.dataservices.parameters import as_text, convert
from kickoff.model.errors import Fault, InvalidInput, quoted
from kickoff.model.values import Fields, Json
from kickoff.model.xml import Element

NIL = "{http://www.w3.org/2001/XMLSchema-instance}nil"
ANY_RESULT = f"{{{WSO2_NAMESPACE}}}DATA_SERVICE_RESPONSE"
"""Holds a result that has no one element of its own."""


def result_as_xml(queries: Mapping[str, Query], id: str, result: Json, *, is_exact: bool = True) -> Element:
    """Unless it `is_exact`, a character that XML cannot hold becomes a question mark."""
    query = queries[id]
    shape = query.result or Shape(fields={})
    name = wrapper_of(shape)
    root = new_element(tag_of(name, query.namespace) if name else ANY_RESULT)
    shape, result = ((shape.fields or {})[name], result[name]) if name else (shape, result)
    _Writer(queries, is_exact and not query.replaces_unprintable).fill(root, shape, result, query.namespace)
    return root


def fields_as_xml(name: str, fields: Fields) -> Element:
    """An element for each field, or for each item of one that is a list."""
    root = new_element(tag_of(name, None))
    for field, value in fields.items():
        for item in value if isinstance(value, list) else [value]:
            _Writer({}, is_exact=False).fill(etree.SubElement(root, tag_of(field, None)), Shape(), item, None)
    return root


def new_element(tag: str, parent: Element | None = None) -> Element:
    """Like WSO2's, it has no prefix, on which some clients rely."""
    namespace = etree.QName(tag).namespace
    nsmap: dict[str, str] | None = {None: namespace} if namespace else None  # type: ignore[dict-item]
    return etree.Element(tag, nsmap=nsmap) if parent is None else etree.SubElement(parent, tag, nsmap=nsmap)


@lru_cache(4096)
def tag_of(name: str, namespace: str | None) -> str:
    """A field of a JSON template may have a name that XML does not allow."""
    name = re.sub(r"^(?![^\W\d])", "_", re.sub(r"[^\w.-]", "_", name))
    return f"{{{namespace}}}{name}" if namespace else name


def wrapper_of(result: Shape) -> str | None:
    """The name of the one element around all of a result."""
    if not result.fields or len(result.fields) > 1 or result.calls:
        return None
    ((name, content),) = result.fields.items()
    return None if repeats(content) else name


def repeats(shape: Shape) -> bool:
    """Whether each row has an element of its own."""
    return shape.each is not None and not shape.unwraps


def parts_in_order(shape: Shape) -> Iterator[tuple[str, Shape] | NestedCall]:
    for position, field in enumerate((shape.fields or {}).items()):
        yield from (call for call in shape.calls if call.position == position)
        yield field
    yield from (call for call in shape.calls if call.position not in range(len(shape.fields or {})))


class _Writer:
    def __init__(self, queries: Mapping[str, Query], is_exact: bool) -> None:
        self._queries = queries
        self._is_exact = is_exact

    def fill(self, element: Element, shape: Shape, value: Json, namespace: str | None) -> None:
        if shape.each:
            for row in value if isinstance(value, list) else [value]:
                self.fill(element, shape.each, row, namespace)
        elif shape.fields is not None:
            taken = {*shape.fields}
            for part in parts_in_order(shape):
                if isinstance(part, NestedCall):
                    self._add_nested(element, part, value, taken)
                elif part[0] in value:
                    self._add_field(element, *part, value[part[0]], part[1].namespace or namespace)
        elif value is None:
            element.set(NIL, "true")
        else:
            element.text = self._text(value, shape)

    def _add_field(self, parent: Element, name: str, shape: Shape, value: Json, namespace: str | None) -> None:
        if not name.startswith("@"):
            for item in value if repeats(shape) else [value]:
                self.fill(new_element(tag_of(name, namespace), parent), shape, item, namespace)
        elif value is not None:
            parent.set(tag_of(name[1:], None), self._text(value, shape))

    def _add_nested(self, parent: Element, call: NestedCall, row: Fields, taken: set[str]) -> None:
        """A nested result's fields stand among the row's. If one of their names was taken, it has the query's name."""
        query = self._queries[call.query]
        if query.result is None:
            return
        names = {*((query.result.each or query.result).fields or ())}
        if taken.isdisjoint(names) and not names.isdisjoint(row):
            self.fill(parent, query.result, row, query.namespace)
            taken |= names
        elif (name := free_name(call.query, taken)) in row:
            self.fill(parent, query.result, row[name], query.namespace)
            taken.add(name)

    def _text(self, value: Json, shape: Shape) -> str:
        text = _in_schema_form(value, (shape.xsd_type or "").lower())
        if self._is_exact and (character := NOT_XML.search(text)):
            cause = f"the column {quoted(shape.column)} holds U+{ord(character[0]):04X}, which XML cannot carry"
            raise Fault("resultMismatch", f"{cause}; ask for JSON, or set escapeNonPrintableChar on the <result>")
        return NOT_XML.sub("?", text)


def _in_schema_form(value: Json, xsd_type: str) -> str:
    if isinstance(value, float) and xsd_type == "decimal":
        return format(Decimal(repr(value)), "f")
    if value in ("Infinity", "-Infinity") and xsd_type in ("double", "float"):
        return str(value).replace("Infinity", "INF")
    if xsd_type in ("date", "datetime"):
        with suppress(InvalidInput):
            value = convert(value, "date" if xsd_type == "date" else "timestamp")
    return as_text(value)
