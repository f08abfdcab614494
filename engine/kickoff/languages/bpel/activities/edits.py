"""Oracle's assign operations, which change a tree in place."""

from collections.abc import Callable

from lxml import etree

from kickoff.interpreter.expression import Overlay
from kickoff.languages.bpel.activities.copy_ends import Change, Target, read_source, read_target
from kickoff.languages.bpel.declarations import Declarations
from kickoff.languages.bpel.functions.arguments import nodes_of
from kickoff.languages.bpel.names import XSI, local, optional_qname, refusal
from kickoff.languages.bpel.trees import insert_nodes, remove_node
from kickoff.languages.bpel.xpath.evaluation import SELECTION_FAILURE, Node
from kickoff.model.errors import Fault
from kickoff.model.xml import Element

# It is given the nodes that <to> selects, and those that <from> does.
Edit = Callable[[list[Node], list[Node]], None]


def read_edit(element: Element, declared: Declarations) -> Change:
    name = local(element.tag)
    if name in ("remove", "rename"):
        target = read_target(_end(element, "target"), declared)
        return _change(target, _remove if name == "remove" else _renaming(element), lambda _: [], grows=False)
    source, target = read_source(_end(element, "from"), declared), read_target(_end(element, "to"), declared)
    return _change(target, _WITH_SOURCE[name], lambda draft: nodes_of(source(draft)), grows=True)


def _end(element: Element, name: str) -> Element:
    if (end := element.find(f"{{*}}{name}")) is None:
        raise refusal(element, f"<{local(element.tag)}> needs a <{name}>")
    return end


def _change(target: Target, edit: Edit, source: Callable[[Overlay], list[Node]], grows: bool) -> Change:
    def change(draft: Overlay) -> None:
        nodes = source(draft)
        root, selected = target.select(draft, grows)
        edit(selected, nodes)
        target.place.store(draft, root)

    return change


def _append(selected: list[Node], nodes: list[Node]) -> None:
    if not nodes or len(selected) != 1 or not isinstance(selected[0], Element):
        raise Fault(SELECTION_FAILURE, "append needs something to add, and one element to add it to")
    insert_nodes(selected[0], None, nodes)


def _insert_beside(sibling: Node, offset: int, nodes: list[Node]) -> None:
    if not isinstance(sibling, Element) or (parent := sibling.getparent()) is None:
        raise Fault(SELECTION_FAILURE, "nodes can be put only beside an element that has a parent")
    insert_nodes(parent, parent.index(sibling) + offset, nodes)


def _copy_list(selected: list[Node], nodes: list[Node]) -> None:
    """The new elements take the place and the name of the old."""
    first = selected[0]
    if not isinstance(first, Element) or (parent := first.getparent()) is None:
        raise Fault(SELECTION_FAILURE, "copyList can replace only elements that have a parent")
    insert_nodes(parent, parent.index(first), nodes, first.tag)
    _remove(selected, [])


def _remove(selected: list[Node], _: list[Node]) -> None:
    if any(isinstance(node, Element) and node.getparent() is None for node in selected):
        raise Fault(SELECTION_FAILURE, "the whole of a value cannot be removed")
    for node in selected:
        remove_node(node)


def _renaming(element: Element) -> Edit:
    tag, type = optional_qname(element, "elementTo"), optional_qname(element, "typeCastTo")

    def rename(selected: list[Node], _: list[Node]) -> None:
        for node in selected:
            if not isinstance(node, Element):
                raise Fault(SELECTION_FAILURE, "only an element can be renamed")
            node.tag = tag or node.tag
            if type:
                node.set(f"{{{XSI}}}type", etree.QName(type))  # type: ignore[arg-type]

    return rename


_WITH_SOURCE: dict[str, Edit] = {
    "append": _append,
    "copyList": _copy_list,
    "insertBefore": lambda selected, nodes: _insert_beside(selected[0], 0, nodes),
    "insertAfter": lambda selected, nodes: _insert_beside(selected[-1], 1, nodes),
}
EDITS = (*_WITH_SOURCE, "remove", "rename")
