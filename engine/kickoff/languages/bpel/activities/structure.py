"""Which elements may stand where. Whatever would be skipped in silence is refused."""

from kickoff.languages.bpel.activities.edits import EDITS
from kickoff.languages.bpel.declarations import Project
from kickoff.languages.bpel.expressions.languages import check_languages
from kickoff.languages.bpel.names import BPELX, ODE_REST, is_yes, local, namespace_of, qualified, refusal, required
from kickoff.model.errors import suggestion
from kickoff.model.xml import Element

MAX_DEPTH = 100
REST_METHODS = ("GET", "POST", "PUT", "DELETE")

_DECLARATIONS = "partnerLinks messageExchanges variables correlationSets faultHandlers eventHandlers"
# Beside targets and sources. A * stands for any activity.
_IN_ACTIVITIES = {
    "assign": "copy extensionAssignOperation",
    "compensate": "",
    "compensateScope": "",
    "empty": "empty",
    "exec": "",
    "exit": "",
    "flow": "links *",
    "flowN": "*",
    "forEach": "startCounterValue finalCounterValue completionCondition scope",
    "if": "condition elseif else *",
    "invoke": "correlations catch catchAll compensationHandler toParts fromParts",
    "pick": "onMessage onAlarm",
    "receive": "correlations fromParts",
    "repeatUntil": "condition *",
    "reply": "correlations toParts",
    "rethrow": "",
    "scope": f"{_DECLARATIONS} compensationHandler terminationHandler *",
    "sequence": "*",
    "switch": "case otherwise",
    "terminate": "",
    "throw": "",
    "validate": "",
    "wait": "for until",
    "while": "condition *",
}
_CONTENT = {
    **{activity: f"{content} targets sources target source" for activity, content in _IN_ACTIVITIES.items()},
    **dict.fromkeys(("catch", "catchAll", "compensationHandler", "terminationHandler", "else", "otherwise"), "*"),
    **dict.fromkeys(("elseif", "case"), "condition *"),
    **{f"{name}s": name for name in ("partnerLink", "messageExchange", "variable", "correlationSet", "correlation")},
    **{f"{name}s": name for name in ("link", "source", "fromPart", "toPart", "extension", "partner")},
    "process": f"extensions import partners {_DECLARATIONS} *",
    "completionCondition": "branches",
    "copy": "from to",
    "eventHandlers": "onEvent onMessage onAlarm",
    "faultHandlers": "catch catchAll",
    "onAlarm": "for until repeatEvery *",
    "onEvent": "correlations fromParts *",
    "onMessage": "correlations fromParts *",
    "partner": "partnerLink",
    "source": "transitionCondition",
    "targets": "joinCondition target",
    "to": "query",
    "variable": "from",
}
_IGNORED = ("annotation", "documentation")
_ORACLE_ACTIVITIES = ("exec", "flowN", "validate")
# What to do instead of Oracle's extensions.
_INSTEAD = {
    **dict.fromkeys(("signal", "receiveSignal"), "have the two processes invoke and receive an operation"),
    **dict.fromkeys(
        ("bindEntity", "createEntity", "removeEntity", "entity.si"), "invoke the service that has the data"
    ),
    **dict.fromkeys(("assert", "preAssert", "postAssert"), "write an <if> with a <throw>"),
    **dict.fromkeys(("for", "until"), "write a <pick> with an <onAlarm>"),
    "eventName": "declare the event as an operation of a partner link",
    "call": "write the subprocess in place, or invoke it as a process",
}
_ORACLE_ATTRIBUTES = "ignoreMissingFromData insertMissingToData skipCondition invokeAsDetail detailLabel name"


def is_activity(element: Element) -> bool:
    parent = element.getparent()
    assert parent is not None
    own = namespace_of(parent.getroottree().getroot().tag)
    is_rest_call = namespace_of(element.tag) == ODE_REST and local(element.tag) in REST_METHODS
    return is_rest_call or (local(element.tag) in _IN_ACTIVITIES and namespace_of(element.tag) in (own, BPELX))


def activities_in(parent: Element) -> list[Element]:
    found = [each for each in parent if is_activity(each)]
    if not found:
        raise refusal(parent, f"<{local(parent.tag)}> needs an activity")
    return found


def activity_in(parent: Element) -> Element:
    first, *others = activities_in(parent)
    if others:
        raise refusal(others[0], f"<{local(parent.tag)}> holds only one activity; put them in a <sequence>")
    return first


def check_structure(element: Element, project: Project, depth: int = 0) -> None:
    """What is refused is taken out of the tree, so that the rest can be read for further errors."""
    name, own = local(element.tag), namespace_of(project.bundle.process.tag)
    if depth > MAX_DEPTH:
        raise refusal(element, f"the process nests more than {MAX_DEPTH} levels")
    with project.findings.noting_errors():
        _check_attributes(element)
    allowed = _CONTENT.get(name, "").split()
    allowed += _IN_ACTIVITIES if "*" in allowed else ()
    for each in () if name == "from" else [*element]:
        namespace, tag = namespace_of(each.tag), local(each.tag)
        if tag in _IGNORED or (namespace not in (own, BPELX) and name != "extensionAssignOperation"):
            continue
        is_edit = name in ("assign", "extensionAssignOperation") and tag in EDITS
        if namespace == BPELX and (is_edit or (tag == "skipCondition" and name in _IN_ACTIVITIES)):
            continue
        if cause := _objection(each, name, allowed):
            project.findings.refuse(each, cause)
            each.clear()
            each.tag = qualified(own, "empty" if "empty" in allowed and tag not in _CONTENT else "documentation")
        else:
            check_structure(each, project, depth + 1)


def _objection(element: Element, parent: str, allowed: list[str]) -> str | None:
    tag = local(element.tag)
    if parent == "extensionAssignOperation":
        return f"the assign operation {tag} is not supported; write it as copies, or as a stylesheet"
    if namespace_of(element.tag) == BPELX:
        return None if tag in _ORACLE_ACTIVITIES and tag in allowed else _unsupported(tag)
    if tag == "extensionActivity":
        advice = "invoke a partner link instead, and bind it under partners: in a YAML file"
        return f"the extension activity {' '.join(local(it.tag) for it in element)} is not supported; {advice}"
    return None if tag in allowed else f"<{tag}> cannot stand in <{parent}>{suggestion(tag, allowed)}"


def _unsupported(name: str) -> str:
    return f"bpelx:{name} is not supported; {_INSTEAD.get(name, 'remove it, or write it in standard BPEL')}"


def _check_attributes(element: Element) -> None:
    check_languages(element)
    for attribute in map(str, element.attrib):
        if namespace_of(attribute) == BPELX and local(attribute) not in _ORACLE_ATTRIBUTES.split():
            raise refusal(element, _unsupported(local(attribute)))
    if is_yes(element, "abstractProcess"):
        raise refusal(element, "an abstract process cannot run")
    if is_yes(element, "mustUnderstand") and required(element, "namespace") not in (BPELX, ODE_REST):
        advice = 'if the process can do without it, write mustUnderstand="no"'
        raise refusal(element, f"SA00009: the extension {element.get('namespace')} is not supported; {advice}")


def inherited(element: Element, attribute: str) -> bool:
    """The yes or no that is written nearest around an element."""
    holder = next((each for each in (element, *element.iterancestors()) if attribute in each.attrib), None)
    return holder is not None and is_yes(holder, attribute)


def by_name(declarations: list[Element]) -> dict[str, Element]:
    return {required(each, "name"): each for each in declarations}
