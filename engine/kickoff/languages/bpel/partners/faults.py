"""The names and the data of BPEL's faults.

Data holds its `value`, the same as `xml` for SOAP, and the `messageType`, `element` or `type` that chooses a catch.
"""

from collections.abc import Callable

from kickoff.activities.soap.envelope import NOT_XML
from kickoff.languages.bpel.names import BPELS, BPELX, local, namespace_of, qname
from kickoff.languages.bpel.types.variables import RUNTIME_FAULT, MessageType, Shape
from kickoff.model.errors import Fault
from kickoff.model.values import Fields, Json
from kickoff.model.xml import Element


def remote_fault(code: str, summary: str) -> Fault:
    """Oracle's, with the data that a catch of its RuntimeFaultMessage expects."""
    data = {
        "messageType": RUNTIME_FAULT.name,
        "value": {"code": code, "summary": NOT_XML.sub("?", summary), "detail": ""},
    }
    return Fault(f"{{{BPELX}}}remoteFault", f"{code}: {summary}", data)


def no_counterpart(name: str) -> Fault:
    return Fault("notRunnable", f"{name} has no counterpart")


def fault_name(element: Element) -> str:
    """The standard's faults have bare names, as the engine's own do. No other may pass for one of those."""
    name = qname(element, "faultName")
    return local(name) if namespace_of(name) in BPELS else foreign_name(name)


def foreign_name(name: str) -> str:
    return f"{{{namespace_of(name)}}}{local(name)}"


def typed(type: MessageType | Shape, value: Json) -> Fields:
    """The element is the value's own, which may stand in for the declared one."""
    if isinstance(type, MessageType):
        element = type.parts[part].load(value[part]).tag if (part := type.only_element) else None
        return {"messageType": type.name, "element": element, "value": value, "xml": [*type.elements(value).values()]}
    kind = {"type": type.type_name} if type.type_name else {"element": type.load(value).tag}
    return {**kind, "value": value, "xml": [type.as_element(value)]}


def detail_of(fault: Fault) -> list[str]:
    """The elements of a SOAP fault's detail."""
    detail: list[str] = _data_of(fault).get("xml", [])
    return detail


def fit_for(type: MessageType | Shape, stands_for: Callable[[str], list[str]]) -> Callable[[Fault], float]:
    """The data's own type fits better than that of its only part, and an element better than a head of its group."""

    def fit(fault: Fault) -> float:
        data = _data_of(fault)
        if isinstance(type, MessageType):
            return 2 if data.get("messageType") == type.name else 0
        if type.type_name:
            return 2 if data.get("type") == type.type_name else 0
        if type.tag not in (names := stands_for(data.get("element") or "")):
            return 0
        return (1 if "messageType" in data else 2) - names.index(type.tag) / len(names)

    return fit


def value_as(type: MessageType | Shape) -> Callable[[Fault], Json]:
    return lambda fault: fault.data["xml"][0] if isinstance(type, Shape) and not type.built_in else fault.data["value"]


def _data_of(fault: Fault) -> Fields:
    return fault.data if isinstance(fault.data, dict) else {}
