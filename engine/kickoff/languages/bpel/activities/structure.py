"""Which elements may stand where. Whatever would be skipped in silence is refused."""

from kickoff.languages.bpel.declarations import Project
from kickoff.languages.bpel.expressions.queries import check_languages
from kickoff.languages.bpel.names import BPELX, is_yes, local, namespace_of, refusal, required
from kickoff.model.errors import suggestion
from kickoff.model.xml import Element

MAX_DEPTH = 100

_DECLARATIONS = "partnerLinks messageExchanges variables correlationSets faultHandlers eventHandlers"
# Beside targets and sources. A * stands for any activity.
_IN_ACTIVITIES = {
    "assign": "copy extensionAssignOperation",
    "compensate": "",
    "compensateScope": "",
    "empty": "",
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
    "onEvent": "correlations fromParts scope",
    "onMessage": "correlations fromParts *",
    "partner": "partnerLink",
    "source": "transitionCondition",
    "targets": "joinCondition target",
    "to": "query",
    "variable": "from",
}
_IGNORED = ("annotation", "documentation")
_ORACLE_OPERATIONS = {"assign": "append", "extensionAssignOperation": "append"}
_HARMLESS_ATTRIBUTES = ("ignoreMissingFromData", "insertMissingToData", "invokeAsDetail", "detailLabel", "name")


def is_activity(element: Element) -> bool:
    parent = element.getparent()
    assert parent is not None
    own = namespace_of(parent.getroottree().getroot().tag)
    return local(element.tag) in _IN_ACTIVITIES and namespace_of(element.tag) in (own, BPELX)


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
    name, own = local(element.tag), namespace_of(project.bundle.process.tag)
    if depth > MAX_DEPTH:
        raise refusal(element, f"the process nests more than {MAX_DEPTH} levels")
    _check_attributes(element)
    allowed = _CONTENT.get(name, "").split()
    allowed += _IN_ACTIVITIES if "*" in allowed else ()
    for each in () if name == "from" else element:
        namespace, tag = namespace_of(each.tag), local(each.tag)
        if tag in _IGNORED or namespace not in (own, BPELX):
            continue
        if namespace == BPELX and tag != _ORACLE_OPERATIONS.get(name) and not (tag == "flowN" and tag in allowed):
            raise refusal(each, f"bpelx:{tag} is not supported")
        if tag == "extensionActivity":
            raise refusal(each, f"the extension activity {' '.join(local(it.tag) for it in each)} is not supported")
        if namespace == own and tag not in allowed:
            raise refusal(each, f"<{tag}> cannot stand in <{name}>{suggestion(tag, allowed)}")
        if tag != "append":
            check_structure(each, project, depth + 1)


def _check_attributes(element: Element) -> None:
    check_languages(element)
    for attribute in map(str, element.attrib):
        if namespace_of(attribute) == BPELX and local(attribute) not in _HARMLESS_ATTRIBUTES:
            raise refusal(element, f"bpelx:{local(attribute)} is not supported")
    if is_yes(element, "abstractProcess"):
        raise refusal(element, "an abstract process cannot run")
    if is_yes(element, "mustUnderstand") and required(element, "namespace") != BPELX:
        raise refusal(element, f"the extension {element.get('namespace')} is not supported")
    if local(element.tag) == "extensionAssignOperation":
        for each in element:
            if each.tag != f"{{{BPELX}}}append" and local(each.tag) not in _IGNORED:
                raise refusal(each, f"the assign operation {local(each.tag)} is not supported")


def inherited(element: Element, attribute: str) -> bool:
    """The yes or no that is written nearest around an element."""
    holder = next((each for each in (element, *element.iterancestors()) if attribute in each.attrib), None)
    return holder is not None and is_yes(holder, attribute)


def by_name(declarations: list[Element]) -> dict[str, Element]:
    named: dict[str, Element] = {}
    for each in declarations:
        if named.setdefault(required(each, "name"), each) is not each:
            raise refusal(each, f"the {local(each.tag)} {each.get('name')} is declared twice")
    return named
