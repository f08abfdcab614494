"""Building and copying XML trees so that every name keeps its namespace."""

from collections.abc import Callable, Iterable
from typing import Any

from lxml import etree

from kickoff.languages.bpel.names import XSI, qualified
from kickoff.model.xml import Element, parse_xml

_TYPE = f"{{{XSI}}}type"


def text_of(element: Element) -> str:
    return etree.tostring(element, encoding="unicode", with_tail=False)


def add_child(parent: Element, tag: str, prefixes: Any = None) -> Element:
    if "}" not in tag and parent.nsmap.get(None):
        # lxml would let the child fall into its parent's default namespace.
        prefixes = {**(prefixes or {}), None: ""}
    return etree.SubElement(parent, tag, nsmap=prefixes)


def copy_of(source: Element, tag: str | None = None) -> Element:
    """A tree of its own."""
    prefixes: Any = {prefix: namespace for prefix, namespace in source.nsmap.items() if prefix or not tag}
    fill(copy := etree.Element(tag or source.tag, nsmap=prefixes), source)
    return copy


def insert_nodes(parent: Element, place: int | None, nodes: Iterable[Element | str], tag: str | None = None) -> None:
    """Copies, before the child at `place` or else at the end. With `tag`, each becomes an element of that name."""
    place = len(parent) if place is None else place
    for node in nodes:
        if isinstance(node, str) and not tag:
            _add_text(parent, place, node)
            continue
        if isinstance(node, str):
            copy = add_child(parent, tag or "")
            copy.text = node
        else:
            prefixes = {prefix: namespace for prefix, namespace in node.nsmap.items() if prefix or not tag}
            fill(copy := add_child(parent, tag or node.tag, prefixes), node)
        if place < len(parent) - 1:
            parent.insert(place, copy)
        place += 1


def remove_node(node: Any) -> None:
    """An element, or an attribute or text that XPath has found."""
    parent = node.getparent()
    if isinstance(node, Element):
        _add_text(parent, parent.index(node), node.tail or "")
        parent.remove(node)
    elif node.is_attribute:
        del parent.attrib[node.attrname]
    else:
        setattr(parent, "tail" if node.is_tail else "text", None)


def _add_text(parent: Element, place: int, text: str) -> None:
    if text and place:
        parent[place - 1].tail = (parent[place - 1].tail or "") + text
    elif text:
        parent.text = (parent.text or "") + text


def fill(target: Element, source: Element) -> None:
    """Give `target` the attributes and content of `source` in place of its own."""
    target.clear(keep_tail=True)  # type: ignore[call-arg]
    target.text = source.text
    for name, value in source.items():
        target.set(name, value)
    if written := source.get(_TYPE):
        prefix, _, name = written.strip().rpartition(":")
        if namespace := source.nsmap.get(prefix or None):
            target.set(_TYPE, etree.QName(qualified(namespace, name)))  # type: ignore[arg-type]
    for child in source:
        copy = add_child(target, child.tag, child.nsmap)
        copy.tail = child.tail
        fill(copy, child)


class _Resolver(etree.Resolver):
    def __init__(self, find: Callable[[str], str | None]) -> None:
        self.find = find

    def resolve(self, url: str, public_id: str, context: object) -> Any:  # type: ignore[override]
        # To answer None would send libxml2 to the file system.
        return self.resolve_string(self.find(url) or "<absent/>", context, base_url=url)


def parse_with_imports(text: str, find: Callable[[str], str | None]) -> Element:
    """A schema or stylesheet whose imports are answered by `find` alone."""
    root = parse_xml(text.encode())
    root.getroottree().parser.resolvers.add(_Resolver(find))
    return root
