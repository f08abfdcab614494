"""Building and copying XML trees so that every name keeps its namespace."""

from collections.abc import Callable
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


def append_copy(parent: Element, source: Element) -> None:
    fill(add_child(parent, source.tag, source.nsmap), source)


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
