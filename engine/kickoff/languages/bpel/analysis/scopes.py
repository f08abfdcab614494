"""Rules on what scopes declare, and on their handlers."""

from collections import defaultdict

from kickoff.interpreter.faults import STANDARD_FAULTS
from kickoff.languages.bpel.analysis.findings import Findings, error, failure_of, repeated, repeated_names, warning
from kickoff.languages.bpel.analysis.outline import (
    FAULT_HANDLERS,
    HANDLERS,
    Outline,
    attempt,
    enclosing,
    implicit_variables,
    named,
    says_yes,
    tag,
)
from kickoff.languages.bpel.names import BPEL_1, BPEL_2, child, children, local, look_up, namespace_of, optional_qname
from kickoff.model.xml import Element

_UNIQUE = {"partnerLink": 18, "variable": 23, "correlationSet": 44, "link": 64}
# An invoke that has handlers stands for a scope.
_SCOPES = ("process", "scope", "invoke")
_FAULT_TYPES = ("faultMessageType", "faultElement")


def unique_names(outline: Outline) -> Findings:
    for kind, rule in _UNIQUE.items():
        for holder in outline.all(f"{kind}s"):
            for each in repeated_names(children(holder, kind)):
                yield error(rule, each, f"the {kind} {each.get('name')} is declared twice")
    for peers in _scopes_inside(outline).values():
        for each in repeated_names(it for it in peers if tag(it) == "scope"):
            yield warning(92, each, f"the enclosing scope holds another scope {each.get('name')}")


def partner_links(outline: Outline) -> Findings:
    for each in outline.all("partnerLink"):
        if "partnerRole" not in each.attrib and enclosing(each, "partner") is None:
            if "myRole" not in each.attrib:
                yield warning(16, each, f"the partner link {each.get('name')} needs a myRole or a partnerRole")
            if "initializePartnerRole" in each.attrib:
                yield warning(17, each, f"{each.get('name')} has initializePartnerRole, but no partnerRole")


def variables(outline: Outline) -> Findings:
    for holder in (
        outline.all("variables", "onEvent", "catch", "forEach") if namespace_of(outline.process.tag) != BPEL_1 else ()
    ):
        declared = named(children(holder, "variable"))
        for name, each in (declared or implicit_variables(holder)).items():
            if "." in name:
                yield (error if declared else warning)(24, each, f"the name of the variable {name} may not hold a dot")
    for each in outline.all("variable"):
        if len({"messageType", "element", "type"} & {*each.attrib}) != 1:
            cause = f"the variable {each.get('name')} needs exactly one of messageType, element and type"
            yield warning(25, each, cause)
    for holder in outline.all("forEach", "flowN", "onEvent"):
        for each in holder.iterfind("{*}scope/{*}variables/{*}variable"):
            if (name := each.get("name", "")) in implicit_variables(holder) and tag(holder) == "onEvent":
                yield warning(86, each, f"the variable {name} would hide the one that the <onEvent> declares")
            elif name in implicit_variables(holder):
                yield error(76, each, f"the variable {name} would hide the loop's counter")


def isolation(outline: Outline) -> Findings:
    for each in filter(_is_isolated, outline.all("scope")):
        if any(map(_is_isolated, each.iterancestors())):
            yield error(91, each, "an isolated scope cannot stand inside another")


def _is_isolated(scope: Element) -> bool:
    return says_yes(scope, "isolated") or says_yes(scope, "variableAccessSerializable")


def empty_handlers(outline: Outline) -> Findings:
    for each in outline.all("faultHandlers"):
        if not any(tag(it) in FAULT_HANDLERS for it in each):
            yield warning(80, each, "<faultHandlers> needs a <catch> or a <catchAll>")
    for each in outline.all("eventHandlers"):
        if not any(tag(it) in ("onEvent", "onAlarm", "onMessage") for it in each):
            yield warning(83, each, "<eventHandlers> needs an <onEvent> or an <onAlarm>")


def catches(outline: Outline) -> Findings:
    for each in outline.all("catch"):
        fault = attempt(optional_qname, each, "faultName") or ""
        if namespace_of(fault) == BPEL_2 and local(fault) in STANDARD_FAULTS - {"joinFailure"} and _exits(each):
            yield warning(3, each, f"with exitOnStandardFault, {local(fault)} is never caught")
        types = [name for name in _FAULT_TYPES if name in each.attrib]
        if outline.is_version_2 and "faultVariable" in each.attrib and not types:
            yield warning(81, each, "a faultVariable needs a faultMessageType or a faultElement")
        elif len(types) > ("faultVariable" in each.attrib):
            yield warning(81, each, "one faultMessageType or faultElement goes with a faultVariable, and none without")
    for each in repeated(outline.all(*FAULT_HANDLERS), _caught):
        yield warning(93, each, f"an earlier <{tag(each)}> takes the same faults, so this one never runs")


def _exits(element: Element) -> bool:
    holder = next((each for each in element.iterancestors() if "exitOnStandardFault" in each.attrib), None)
    return holder is not None and says_yes(holder, "exitOnStandardFault")


def _caught(catch: Element) -> tuple[object, ...]:
    names = (attempt(optional_qname, catch, name) for name in ("faultName", *_FAULT_TYPES))
    typed_by = None if namespace_of(catch.tag) == BPEL_2 else catch.get("faultVariable")  # as in BPEL 1.1
    return catch.getparent(), tag(catch), typed_by, *names


def handler_activities(outline: Outline) -> Findings:
    for each in outline.all("rethrow"):
        if enclosing(each, *FAULT_HANDLERS) is None:
            yield error(6, each, "<rethrow> can stand only in a fault handler")
    for each in outline.all("compensateScope", "compensate"):
        if enclosing(each, *HANDLERS) is None:
            cause = f"<{tag(each)}> can stand only in a fault, compensation or termination handler"
            yield error(8 if tag(each) == "compensate" else 7, each, cause)
    for each in outline.all("compensationHandler"):
        owner = enclosing(each, *_SCOPES)
        around = None if owner is None else enclosing(owner, "scope", *HANDLERS)
        if around is not None and tag(around) in HANDLERS:
            yield warning(
                79, each, f"nothing can run the compensationHandler of a scope at the top of a <{tag(around)}>"
            )


def compensation_targets(outline: Outline) -> Findings:
    inside = {owner: named(scopes) for owner, scopes in _scopes_inside(outline).items()}
    for each in outline.all("compensateScope", "compensate"):
        handler, name = enclosing(each, *HANDLERS), (each.get("target") or each.get("scope") or "").strip()
        if handler is None or not name:
            continue
        known = inside.get(enclosing(handler, *_SCOPES), {})
        for unknown in failure_of((77, 78), each, look_up, "scope directly inside this handler's", name, known):
            yield unknown._replace(is_error=True)
        if name in known and not _has_handler(known[name]):
            yield warning(78, each, f"{name} has no fault handler and no compensation handler of its own")


def _has_handler(scope: Element) -> bool:
    return any(child(scope, name) is not None for name in (*FAULT_HANDLERS, "faultHandlers", "compensationHandler"))


def _scopes_inside(outline: Outline) -> dict[Element | None, list[Element]]:
    """By the scope that is directly around them."""
    inside = defaultdict(list)
    for each in outline.all("scope", "invoke"):
        inside[enclosing(each, *_SCOPES)].append(each)
    return inside
