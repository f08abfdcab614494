"""The XPath functions and variables of Apache ODE. Those that change a tree give a changed copy."""

import re
from collections.abc import Callable
from datetime import tzinfo
from functools import partial
from urllib.parse import quote, urljoin

from lxml import etree

from kickoff.languages.bpel.bundle import Bundle
from kickoff.languages.bpel.functions.arguments import element_of, elements_of, nodes_of, on_text
from kickoff.languages.bpel.names import ODE, local, qualified, resolve
from kickoff.languages.bpel.trees import copy_of, insert_nodes, remove_node, text_of
from kickoff.languages.bpel.types.variables import Evaluation
from kickoff.languages.bpel.xpath.dates import write_moment
from kickoff.languages.bpel.xpath.evaluation import (
    EXECUTION_FAULT,
    SELECTION_FAILURE,
    Functions,
    Typed,
    Value,
    string_of,
)
from kickoff.model.errors import Fault, quoted
from kickoff.model.xml import Element, parse_xml

VARIABLES = ("pid", "processQName", "currentEventDateTime")

_XDT = "http://www.w3.org/2003/11/xpath-datatypes"


def ode_functions(bundle: Bundle, zone: tzinfo) -> Functions:
    def process_property(_: Evaluation, name: Value) -> Value:
        if (written := bundle.properties.get(re.split("[:}]", string_of(name))[-1])) is None:
            raise Fault(SELECTION_FAILURE, f"deploy.xml has no property {quoted(string_of(name))}")
        holder = parse_xml(written.encode())
        return [holder[0]] if len(holder) else holder.text or ""

    functions: dict[str, Callable[..., object]] = {
        "pid": lambda evaluation: evaluation.variables.instance.id,
        "processQName": lambda _: qualified(bundle.process.get("targetNamespace"), bundle.process.get("name", "")),
        "currentEventDateTime": lambda evaluation: write_moment(evaluation.now(zone)),
        "process-property": process_property,
        "insert-before": partial(_insert_beside, False),
        "insert-after": partial(_insert_beside, True),
        "insert-as-first-into": lambda _, parent, nodes: _inserted(element_of(parent), 0, nodes),
        "insert-as-last-into": lambda _, parent, nodes: _inserted(element_of(parent), None, nodes),
        "delete": _delete,
        "rename": _rename,
        **dict.fromkeys(("split-to-elements", "splitToElements"), on_text(_split)),
        **dict.fromkeys(("combine-url", "combineUrl"), on_text(lambda base, relative: urljoin(base, relative))),
        **dict.fromkeys(("compose-url", "composeUrl"), partial(_expand, False)),
        **dict.fromkeys(("expand-template", "expandTemplate"), partial(_expand, True)),
        **dict.fromkeys(("dom-to-string", "domToString"), lambda _, node: text_of(element_of(node))),
    }
    return {(ODE, name): function for name, function in functions.items()}


def draft_durations() -> Functions:
    """Where a draft of XPath 2.0 had them, as ODE still does."""
    names = ("dayTimeDuration", "yearMonthDuration")
    return {(_XDT, name): on_text(partial(Typed, name)) for name in names}


def _inserted(parent: Element, place: int | None, nodes: Value) -> Value:
    insert_nodes(copy := copy_of(parent), place, nodes_of(nodes))
    return [copy]


def _insert_beside(is_after: bool, _: Evaluation, first: Value, second: Value, third: Value | None = None) -> Value:
    """The parent may be named first, or left out."""
    children, siblings = (first, second) if third is None else (second, third)
    child = elements_of(children)[-1 if is_after else 0]
    parent = _parent_of(child)
    return _inserted(parent, parent.index(child) + is_after, siblings)


def _delete(_: Evaluation, first: Value, second: Value | None = None) -> Value:
    if second == []:
        return [copy_of(element_of(first))]
    doomed = elements_of(first if second is None else second)
    parent = _parent_of(doomed[0]) if second is None else element_of(first)
    copy = copy_of(parent)
    for original, each in [*zip(parent.iterdescendants(), copy.iterdescendants(), strict=True)]:
        if original in doomed:
            remove_node(each)
    return [copy]


def _parent_of(child: Element) -> Element:
    if (parent := child.getparent()) is None:
        raise Fault(SELECTION_FAILURE, f"<{local(child.tag)}> is the whole of its value, so it has no parent")
    return parent


def _rename(evaluation: Evaluation, node: Value, name: Value, new_name: Value | None = None) -> Value:
    """With three arguments, the second is the namespace."""
    if new_name is not None:
        tag = qualified(string_of(name), string_of(new_name).rpartition(":")[2])
    elif isinstance(name, list) and name and isinstance(name[0], Element) and not string_of(name).strip():
        tag = name[0].tag
    else:
        text = string_of(name)
        tag = resolve(evaluation.site, text) if ":" in text and "{" not in text else text
    return [copy_of(element_of(node), tag)]


def _split(text: str, separator: str, name: str, namespace: str = "") -> Value:
    """`separator` is a regular expression. As in Java, empty pieces at the end are left out."""
    pieces = re.split(separator, text)[:: re.compile(separator).groups + 1]
    while len(pieces) > 1 and not pieces[-1]:
        pieces.pop()
    wrapper = etree.Element("wrapper")
    for piece in pieces:
        etree.SubElement(wrapper, qualified(namespace, name)).text = piece.strip()
    return [wrapper]


def _expand(keeps_unknown: bool, _: Evaluation, template: Value, first: Value, *rest: Value) -> str:
    """The values are names and texts by turns, or the children of one element."""
    if rest:
        texts = [*map(string_of, (first, *rest))]
        values = dict(zip(texts[::2], texts[1::2], strict=True))
    else:
        values = {local(each.tag): string_of(each) for each in element_of(first)}

    def expansion(found: re.Match[str]) -> str:
        if found[1].startswith("-"):
            raise Fault(EXECUTION_FAULT, f"the operator in {quoted(found[0])} is not supported")
        name, has_default, default = found[1].partition("=")
        if name in values:
            return quote(values[name], safe="")
        return default if has_default or not keeps_unknown else found[0]

    return re.sub(r"\{([^{}]+)\}", expansion, string_of(template))
