"""The two ends of a copy: what <from> gives, and where <to> leads."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from lxml import etree

from kickoff.interpreter.expression import Overlay, Variables
from kickoff.languages.bpel.declarations import Declarations, Project, place_in
from kickoff.languages.bpel.expressions import kinds
from kickoff.languages.bpel.expressions.queries import Query, Selection, query_in
from kickoff.languages.bpel.names import (
    BPELS,
    BPELX,
    XSI,
    child,
    children,
    namespace_of,
    own_text,
    prefixes_at,
    qname,
    qualified,
    refusal,
)
from kickoff.languages.bpel.partners import endpoints
from kickoff.languages.bpel.trees import text_of
from kickoff.languages.bpel.types.skeletons import Step, grow, skeleton
from kickoff.languages.bpel.types.variables import Evaluation, MessageType, Place, Variable
from kickoff.languages.bpel.xpath.evaluation import SELECTION_FAILURE, Node, Value
from kickoff.languages.bpel.xpath.syntax import NAME, Group
from kickoff.model.errors import Fault, quoted
from kickoff.model.xml import Element, parse_xml

Source = Callable[[Variables], Value]
Change = Callable[[Overlay], None]


def whole_message(end: Element, declared: Declarations) -> Variable | None:
    """The message variable, if a <from> or <to> names no less than that."""
    if "variable" not in end.attrib and (named := re.fullmatch(rf"\s*\$({NAME})\s*", own_text(end))):
        found = declared.variables.get(named[1])
        return found if found and isinstance(found.type, MessageType) else None
    if "variable" not in end.attrib or end.get("part") or "property" in end.attrib or query_in(end)[1]:
        return None
    variable = declared.variable(end, "variable")
    return variable if isinstance(variable.type, MessageType) else None


def read_source(end: Element, declared: Declarations) -> Source:
    if "variable" in end.attrib:
        return source_of(_selection(end, declared))
    if "partnerLink" in end.attrib:
        return endpoints.reference_source(end, declared)
    if "opaque" in end.attrib or children(end, "opaqueFrom"):
        raise refusal(end, "an opaque <from> belongs in an abstract process, which cannot run")
    if "expression" in end.attrib:
        return kinds.general(end, end.get("expression", ""), declared)
    if (expression := child(end, "expression")) is not None:  # as the draft of 2004 has it
        return kinds.general(expression, own_text(expression), declared)
    if (literal := end.find("{*}literal")) is not None and namespace_of(literal.tag) in (*BPELS, BPELX):
        return _literal(literal)
    has_content = any(namespace_of(each.tag) not in (*BPELS, BPELX) for each in end) and not own_text(end).strip()
    if declared.project.is_version_1 or has_content:
        return _literal(end)
    return kinds.general(end, own_text(end), declared)


def source_of(selection: Selection) -> Source:
    if selection.place.shape.built_in and not selection.query:
        return selection.place.text  # as it stands, not rounded to one of XPath's numbers
    return lambda variables: selection.value(Evaluation(variables))


def _literal(holder: Element) -> Source:
    elements = [each for each in holder if namespace_of(each.tag) != BPELX]
    text = own_text(holder)
    if not elements:
        return lambda _: text
    parent = holder.getparent()
    takes_several = BPELX in (namespace_of(holder.tag), parent is not None and namespace_of(parent.tag))
    if (len(elements) > 1 and not takes_several) or text.strip():
        raise refusal(holder, "SA00038: a literal is either text or one element")
    stored = [*map(_detached, elements)]
    return lambda _: [*map(parse_xml, stored)]


def _detached(element: Element) -> bytes:
    """It keeps only those of the process's prefixes that it uses, in a name or in a value."""
    root = parse_xml(text_of(element).encode())
    content = " ".join(str(value) for each in root.iter() for value in (each.text, *each.values()))
    used = [prefix for prefix in prefixes_at(root) if f"{prefix}:" in content]
    if not any(f"{{{XSI}}}type" in each.attrib for each in root.iter()):  # which may rely on the default namespace
        etree.cleanup_namespaces(root, keep_ns_prefixes=used)
    return text_of(root).encode()


@dataclass
class Target:
    project: Project
    place: Place
    query: Query | None = None
    inserts_missing: bool = False
    """True if a path is made even where the schema does not declare it."""

    def open(self, draft: Overlay) -> tuple[Element, Node]:
        """A tree of the whole value, to be changed and stored, and the one node in it that is meant."""
        root, nodes = self.select(draft)
        return root, one_node(nodes, self.query.text) if self.query else root

    def select(self, draft: Overlay, grows: bool = True) -> tuple[Element, list[Node]]:
        """The same, with one or more nodes."""
        evaluation = Evaluation(draft)
        if grows and self.place.peek(draft) is None:
            evaluation.trees[str(self.place)] = self._new_value()
        root = evaluation.tree(self.place)
        if not self.query:
            return root, [root]
        found = self.query.at(root, evaluation)
        if found == [] and grows and (self.project.is_oracle or self.inserts_missing):
            grow(self.project.schemas, root, self.place.shape.type, self._steps, self.inserts_missing)
            found = self.query.at(root, evaluation)
        nodes = found if isinstance(found, list) and found else [one_node(found, self.query.text)]
        for node in nodes:
            element = node if isinstance(node, Element) else getattr(node, "getparent", lambda: None)()
            if element is None or root not in (element, *element.iterancestors()):
                raise Fault(SELECTION_FAILURE, f"{quoted(self.query.text)} selects nothing inside {self.place}")
        return root, nodes

    def _new_value(self) -> Element:
        shape = self.place.shape
        return shape.load(self._skeleton) if self.query and self.project.is_oracle else etree.Element(shape.tag)

    @cached_property
    def _skeleton(self) -> str:
        return self.place.shape.dump(skeleton(self.project.schemas, self.place.shape))

    @cached_property
    def _steps(self) -> list[Step]:
        """Those below the value's own element, if the query is a plain path."""
        assert self.query
        items = [item for item in self.query.tree.items if not (isinstance(item, Group) and str(item) == "[1]")]
        path = "".join(map(str, items)).split("/")
        prefixes, steps = prefixes_at(self.query.element), []
        for word in path[2:] if not path[0] else path[1:] if path[0][0] in "$." else path:
            prefix, _, name = word.removeprefix("@").rpartition(":")
            if not re.fullmatch(rf"@?({NAME}:)?{NAME}", word):
                break
            steps.append(Step(qualified(prefixes.get(prefix), name), word.startswith("@")))
        return steps


def read_target(end: Element, declared: Declarations) -> Target:
    if "variable" in end.attrib:
        selection = _selection(end, declared)
        return Target(declared.project, selection.place, selection.query)
    query = Query(end, own_text(end), declared)
    first, *rest = query.tree.items
    if not str(first).startswith("$") or not query.places:
        raise refusal(end, f"SA00033: {quoted(query.text)} must begin with the variable that takes the copy")
    return Target(declared.project, query.places[0], query if rest else None)


def one_node(value: Value, what: str) -> Node:
    if not isinstance(value, list) or len(value) != 1:
        found = f"{len(value)} nodes" if isinstance(value, list) else "a value that is no node"
        raise Fault(SELECTION_FAILURE, f"{quoted(what)} selects {found}, where exactly one node is needed")
    return value[0]


def describe(end: Element) -> str:
    """A <from> as a message names it."""
    return " ".join((query_in(end)[1] or end.get("expression") or end.get("property") or own_text(end)).split())


def _selection(end: Element, declared: Declarations) -> Selection:
    variable = declared.variable(end, "variable")
    if "property" in end.attrib:
        return Selection.by_alias(end, variable, qname(end, "property"), declared)
    holder, path = query_in(end)
    return Selection.of(holder, place_in(end, variable, end.get("part") or None), path, declared)
