"""XML schemas for the requests and results of a service."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from graphlib import CycleError, TopologicalSorter

from lxml import etree

from kickoff.dataservices.model import NestedCall, Query, Shape
from kickoff.dataservices.xml_results import ANY_RESULT, parts_in_order, repeats, tag_of, wrapper_of
from kickoff.languages.bpel.names import XSD, local, namespace_of
from kickoff.model.xml import Element

_BUILT_IN = "integer int long short byte decimal double float boolean date time dateTime base64Binary anyURI"
_TYPES = {name.lower(): name for name in _BUILT_IN.split()}


def node(namespace: str, tag: str, *children: Element, **attributes: str) -> Element:
    element = etree.Element(f"{{{namespace}}}{tag}", attributes)
    element.extend(children)
    return element


_xs = partial(node, XSD)


@dataclass(eq=False)
class Declaration:
    """An element. Where several results give theirs one name, it allows for what each of them puts in it."""

    tag: str
    is_global: bool
    types: set[str] = field(default_factory=set)
    """The simple types that it is used with."""
    attributes: dict[str, str] = field(default_factory=dict)
    children: dict[str, "Use"] = field(default_factory=dict)
    last_child: str | None = None


@dataclass
class Use:
    declaration: Declaration
    after: set[str] = field(default_factory=set)
    repeats: bool = False
    is_required: bool = False


class Schemas:
    def __init__(self, queries: Mapping[str, Query]) -> None:
        self._queries = queries
        self._globals: dict[str, Declaration] = {}
        self._declared: set[str] = set()

    def element(self, tag: str) -> Declaration:
        """A global element, ready to be given its children from the first."""
        declaration = self._globals.setdefault(tag, Declaration(tag, is_global=True))
        declaration.last_child = None
        return declaration

    def child(self, parent: Declaration, tag: str, *, is_global: bool = False) -> Use:
        """It follows the child that was added last. A schema can declare in place only what is in its own namespace."""
        is_own = not is_global and namespace_of(tag) == namespace_of(parent.tag)
        declaration = (
            Declaration(tag, is_global=False) if is_own else self._globals.setdefault(tag, Declaration(tag, True))
        )
        use = parent.children.setdefault(tag, Use(declaration))
        use.repeats |= parent.last_child == tag
        use.after |= {parent.last_child or tag} - {tag}
        parent.last_child = tag
        return use

    def result(self, id: str) -> str:
        """Declare a query's result, and give the name of its root."""
        query = self._queries[id]
        wrapper = wrapper_of(query.result or Shape())
        self._add_result(Declaration("", False) if wrapper else self.element(ANY_RESULT), id, ())
        return tag_of(wrapper, query.namespace) if wrapper else ANY_RESULT

    def prefixes(self) -> dict[str, str]:
        """By namespace."""
        return {namespace: f"ns{n}" for n, namespace in enumerate(dict.fromkeys(map(namespace_of, self._globals)))}

    def write(self, types: Element) -> None:
        """Add a schema for each namespace to an element around which the `prefixes` are declared."""
        prefixes = self.prefixes()
        for namespace in prefixes:
            schema = etree.SubElement(types, f"{{{XSD}}}schema", targetNamespace=namespace)
            schema.set("elementFormDefault", "qualified")
            schema.extend(
                etree.Element(f"{{{XSD}}}import", namespace=other) for other in prefixes if other != namespace
            )
            schema.extend(
                _element(each, prefixes) for tag, each in self._globals.items() if namespace_of(tag) == namespace
            )

    def _add_result(self, parent: Declaration, id: str, around: tuple[str, ...]) -> None:
        """A result's outermost elements are global, so that a query which is nested in itself can refer to them."""
        query, is_new = self._queries[id], id not in self._declared
        self._declared.add(id)
        shape = query.result and (query.result.each or query.result)
        for part in parts_in_order(shape) if shape else ():
            if not isinstance(part, NestedCall):
                self._add_field(parent, *part, query.namespace, is_global=True, is_new=is_new)
            elif part.query not in around:
                self._add_result(parent, part.query, (*around, id))

    def _add_field(
        self, parent: Declaration, name: str, shape: Shape, namespace: str | None, *, is_global: bool, is_new: bool
    ) -> None:
        namespace, content = shape.namespace or namespace, shape.each or shape
        type = _TYPES.get((content.xsd_type or "").lower(), "string")
        if name.startswith("@"):
            parent.attributes[tag_of(name[1:], None)] = type
            return
        use = self.child(parent, tag_of(name, namespace), is_global=is_global)
        use.repeats |= repeats(shape)
        if content.fields is None:
            use.declaration.types.add(type)
        elif is_new:
            use.declaration.last_child = None
            for part in parts_in_order(content):
                if isinstance(part, NestedCall):
                    self._add_result(use.declaration, part.query, ())
                else:
                    self._add_field(use.declaration, *part, namespace, is_global=False, is_new=True)


def _element(declaration: Declaration, prefixes: dict[str, str]) -> Element:
    element = _xs("element", name=local(declaration.tag))
    if declaration.types and not declaration.children:
        element.set("type", f"xs:{min(declaration.types) if len(declaration.types) == 1 else 'string'}")
        element.set("nillable", "true")
        return element
    uses = declaration.children
    try:
        group, order = "sequence", [*TopologicalSorter({tag: use.after for tag, use in uses.items()}).static_order()]
    except CycleError:
        group, order = "all", [*uses]
    attributes = (_xs("attribute", name=name, type=f"xs:{type}") for name, type in declaration.attributes.items())
    element.append(_xs("complexType", _xs(group, *(_particle(uses[tag], prefixes) for tag in order)), *attributes))
    return element


def _particle(use: Use, prefixes: dict[str, str]) -> Element:
    tag = use.declaration.tag
    is_global = use.declaration.is_global
    element = (
        _xs("element", ref=f"{prefixes[namespace_of(tag)]}:{local(tag)}")
        if is_global
        else _element(use.declaration, prefixes)
    )
    if not use.is_required:
        element.set("minOccurs", "0")
    if use.repeats:
        element.set("maxOccurs", "unbounded")
    return element
