"""The XPath functions of Oracle's dialect, but for those on dates and those that name a variable."""

import math
import re
from base64 import b64decode, b64encode
from collections.abc import Callable
from hashlib import blake2b
from uuid import uuid4

from lxml import etree

from kickoff.interpreter.expression import Overlay
from kickoff.interpreter.run import Run
from kickoff.interpreter.state import HIDDEN
from kickoff.languages.bpel.bundle import Bundle
from kickoff.languages.bpel.functions.arguments import element_of, nodes_of, on_text
from kickoff.languages.bpel.names import BPEL_2, ORA, ORAEXT, XP20, qualified
from kickoff.languages.bpel.trees import copy_of, insert_nodes, text_of
from kickoff.languages.bpel.types.variables import Evaluation
from kickoff.languages.bpel.xpath.evaluation import SELECTION_FAILURE, Functions, Value, number_of, string_of
from kickoff.model.errors import Fault, quoted
from kickoff.model.xml import Element, parse_text, parse_xml

# The variable in which a handler has its fault, if it asks for it by a function.
HANDLED_FAULT = f"{HIDDEN}fault"

_IDS = (
    "getInstanceId",
    "getCompositeInstanceId",
    "getComponentInstanceId",
    "getFlowId",
    "getECID",
    "getConversationId",
)
# The designer passes these to rules and human tasks, for Oracle's console.
_UNKNOWN_HERE = ("getProcessVersion", "getProcessOwnerId", "getCreator", "getParentComponentInstanceId")

Table = dict[str, Callable[..., object]]


def oracle_functions(bundle: Bundle) -> Functions:
    def preference(_: Evaluation, name: Value) -> str:
        if (written := bundle.properties.get(string_of(name))) is None:
            raise Fault(SELECTION_FAILURE, f"the project has no preference {quoted(string_of(name))}")
        return string_of(parse_xml(written.encode())).strip()

    name = bundle.process.get("name", "")
    about_the_instance: Table = {
        **dict.fromkeys(_IDS, lambda evaluation: evaluation.variables.instance.id),
        **dict.fromkeys(("getProcessId", "getComponentName"), lambda _: name),
        "getCompositeName": lambda _: bundle.composite or name,
        **dict.fromkeys(_UNKNOWN_HERE, lambda _: ""),
        "getDomainId": lambda _: "default",
        "getPreference": preference,
        "getFaultName": lambda evaluation: _handled(evaluation).name,
        "getFaultAsString": lambda evaluation: str(_handled(evaluation)),
        # A title shows only in Oracle's console.
        **dict.fromkeys(("setCompositeInstanceTitle", "setFlowInstanceTitle"), on_text(lambda title: title)),
        **dict.fromkeys(("generate-guid", "generateGUID"), _guid),
    }
    # Functions have moved between these namespaces from one release to the next.
    table = about_the_instance | _ON_TEXT | _ON_NUMBERS | _ON_NODES
    return {(namespace, name): function for namespace in (ORA, ORAEXT, XP20) for name, function in table.items()}


def _handled(evaluation: Evaluation) -> Fault:
    try:
        fault = Fault.load(evaluation.variables.read(HANDLED_FAULT))
    except KeyError:
        raise Fault(SELECTION_FAILURE, "there is a fault to ask for only in a catch without a faultVariable") from None
    return Fault(fault.name if "{" in fault.name else qualified(BPEL_2, fault.name), fault.message)


def _guid(evaluation: Evaluation) -> str:
    """A step that a crash makes the engine take again gets the same one, so its request is known for a repeat."""
    run = evaluation.variables
    while isinstance(run, Overlay):
        run = run.beneath
    if not isinstance(run, Run) or run.creating:
        return uuid4().hex.upper()
    evaluation.guids += 1
    site = evaluation.site.getroottree().getpath(evaluation.site)
    place = (run.instance.id, run.instance.began, run.frame.id, run.state.last_frame, site, evaluation.guids)
    return blake2b(repr(place).encode(), digest_size=16).hexdigest().upper()


def _compare(first: str, second: str) -> int:
    return (first > second) - (first < second)


def _format(template: str, *values: str) -> str:
    return re.sub(
        r"\{(\d+)\}", lambda found: values[int(found[1])] if int(found[1]) < len(values) else found[0], template
    )


def _from_delimited(name: str, text: str, delimiter: str) -> list[Element]:
    holder = etree.Element("pieces")
    for piece in text.split(delimiter) if text else ():
        etree.SubElement(holder, name).text = piece
    return [*holder]


def _content(_: Evaluation, value: Value) -> str:
    return "".join(text_of(node) if isinstance(node, Element) else node for node in nodes_of(value))


def _with_children(parent: Value, children: Value) -> Value:
    insert_nodes(copy := copy_of(element_of(parent)), None, nodes_of(children))
    return [copy]


def nth(nodes: Value, place: Value) -> Value:
    """Counting from 1."""
    return [node for number, node in enumerate(nodes_of(nodes), 1) if number == number_of(place)]


def _extreme(choose: Callable[..., float]) -> Callable[..., float]:
    return lambda _, nodes: choose(map(number_of, nodes_of(nodes)), default=math.nan)


_ON_TEXT: Table = {
    "upper-case": on_text(lambda text: text.upper()),
    "lower-case": on_text(lambda text: text.lower()),
    "left-trim": on_text(lambda text: text.lstrip()),
    "right-trim": on_text(lambda text: text.rstrip()),
    "ends-with": on_text(lambda text, end: text.endswith(end)),
    "matches": on_text(lambda text, pattern: re.search(pattern, text) is not None),
    "compare": on_text(_compare),
    "compare-ignore-case": on_text(lambda first, second: _compare(first.lower(), second.lower())),
    "index-within-string": on_text(lambda text, part: text.find(part)),
    "last-index-within-string": on_text(lambda text, part: text.rfind(part)),
    "format-string": on_text(_format),
    "addQuotes": on_text(lambda text: f"'{text}'"),
    "encodeBase64": on_text(lambda text: b64encode(text.encode()).decode()),
    "decodeBase64": on_text(lambda text: b64decode(text).decode()),
    "getNodeValue": on_text(lambda text: text),
}
_ON_NUMBERS: Table = {
    "abs": lambda _, number: abs(number_of(number)),
    "integer": lambda _, number: math.trunc(number_of(number)),
    "square-root": lambda _, number: math.sqrt(number_of(number)),
    "max-value-among-nodeset": _extreme(max),
    "min-value-among-nodeset": _extreme(min),
}
_ON_NODES: Table = {
    "create-delimited-string": lambda _, nodes, delimiter: string_of(delimiter).join(map(string_of, nodes_of(nodes))),
    "create-nodeset-from-delimited-string": on_text(_from_delimited),
    **dict.fromkeys(("getContentAsString", "get-content-as-string"), _content),
    **dict.fromkeys(("parseEscapedXML", "parseXML"), on_text(lambda text: [parse_text(text)])),
    "getChildElement": lambda _, parent, place: nth([*element_of(parent)], place),
    "addChildNode": lambda _, parent, child: _with_children(parent, child),
    "mergeChildNodes": lambda _, first, second: _with_children(first, [*element_of(second)]),
}
