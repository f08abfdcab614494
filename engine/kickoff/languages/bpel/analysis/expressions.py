"""Rules on what expressions and queries may use."""

import re
from collections.abc import Iterator

from kickoff.languages.bpel.analysis.findings import Findings, failure_of, warning
from kickoff.languages.bpel.analysis.outline import Outline, attempt, implicit_variables, says_yes, tag
from kickoff.languages.bpel.names import BPEL_2, child, local, look_up, namespace_of, own_text, resolve
from kickoff.languages.bpel.xpath.syntax import NAME, Group, parse
from kickoff.model.xml import Element

_COUNTS = {"startCounterValue": 74, "finalCounterValue": 74, "branches": 75}
_HOLDERS = ("from", "to", "query", "condition", "transitionCondition", "for", "until", "repeatEvery", *_COUNTS)
_VARIABLE_ATTRIBUTES = ("variable", "inputVariable", "outputVariable", "fromVariable", "toVariable", "faultVariable")
_QNAME = re.compile(rf"({NAME}:)?{NAME}")
_MAX_UNSIGNED = 2**32 - 1


def functions(outline: Outline) -> Findings:
    for holder in outline.all(*_HOLDERS):
        for name, call in _bpel_calls(holder):
            arguments = call.arguments()
            if name == "getVariableProperty":
                yield from _property_call(outline, holder, arguments)
            elif name == "doXslTransform" and not all(_QNAME.fullmatch(each or "") for each in arguments[2::2]):
                yield warning(41, holder, "the name of a parameter of doXslTransform should be a QName in quotes")
    for holder in outline.all("joinCondition") if outline.is_version_2 else ():
        for name, _ in _bpel_calls(holder):
            yield warning(28, holder, f"a join condition may not call {name}")
    for root in outline.bundle.files.values():
        for query in root.iterfind("{*}propertyAlias/{*}query"):
            if [*_variables(query), *_bpel_calls(query)]:
                yield warning(
                    29, query, "the query of a propertyAlias may use no variable and none of BPEL's functions"
                )


def _property_call(outline: Outline, holder: Element, arguments: list[str | None]) -> Findings:
    if len(arguments) != 2 or None in arguments:
        yield warning(30, holder, "getVariableProperty takes the names of a variable and a property, in quotes")
    elif not _QNAME.fullmatch(written := str(arguments[1])):
        yield warning(31, holder, f"the property of getVariableProperty should be a QName, not {written}")
    elif outline.wsdl and (type := outline.type_of(holder, arguments[0])):
        yield from failure_of(21, holder, outline.wsdl.alias, attempt(resolve, holder, written) or written, type)


def initial_values(outline: Outline) -> Findings:
    """Each of several start activities may be the one to enter its scopes, and all must get the same values."""
    starts = (each for each in outline.all("receive", "pick") if says_yes(each, "createInstance"))
    for scope in {each: None for start in starts for each in start.iterancestors()}:
        for source in scope.iterfind("{*}variables/{*}variable/{*}from"):
            for name, _ in _calls(source):
                if namespace_of(name) not in ("", BPEL_2):
                    yield warning(
                        26, source, f"{local(name)} may differ between calls, which a first value here may not"
                    )


def counts(outline: Outline) -> Findings:
    for loop in outline.all("forEach"):
        holders = [child(loop, "startCounterValue"), child(loop, "finalCounterValue")]
        holders.append(child(loop, "completionCondition", "branches"))
        first, last, branches = numbers = [*map(_constant, holders)]
        for holder, number in zip(holders, numbers, strict=True):
            if holder is not None and number is not None and not (0 <= number <= _MAX_UNSIGNED and number % 1 == 0):
                yield warning(_COUNTS[tag(holder)], holder, f"{own_text(holder).strip()} is not an unsignedInt")
        if first is not None and last is not None and branches is not None and branches > max(last - first + 1, 0):
            yield warning(75, loop, f"the loop cannot complete {branches:g} branches, since it has fewer")


def _constant(holder: Element | None) -> float | None:
    text = "" if holder is None else own_text(holder).strip()
    return float(text) if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", text) else None


def event_variables(outline: Outline) -> Findings:
    """What an onEvent declares is seen only in its scope."""
    of_events = {name for each in outline.all("onEvent") for name in implicit_variables(each)}
    for user in outline.elements if of_events else ():
        names = [user.get(attribute) for attribute in _VARIABLE_ATTRIBUTES] + user.get("variables", "").split()
        names += _variables(user) if tag(user) in _HOLDERS else ()
        for name in of_events.intersection(names):
            if outline.declaration(user, "variable", name) is None:
                yield from failure_of(95, user, look_up, "variable", name, outline.visible(user, "variable"))


def _items(holder: Element) -> Iterator[str | Group]:
    """Of an expression that is malformed, nothing: the compiler says what is wrong with it."""
    try:
        tree = attempt(parse, own_text(holder))
    except IndexError:
        return
    yield from (item for _, item in tree.walk()) if tree else ()


def _variables(holder: Element) -> list[str]:
    return [item[1:].partition(".")[0] for item in _items(holder) if isinstance(item, str) and item.startswith("$")]


def _calls(holder: Element) -> Iterator[tuple[str, Group]]:
    """With the qualified name of each function. XPath's own have no namespace."""
    for item in _items(holder):
        if isinstance(item, Group) and item.is_call:
            yield (attempt(resolve, holder, item.name) if ":" in item.name else None) or item.name, item


def _bpel_calls(holder: Element) -> list[tuple[str, Group]]:
    return [(local(name), call) for name, call in _calls(holder) if namespace_of(name) == BPEL_2]
