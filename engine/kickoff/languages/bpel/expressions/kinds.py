"""BPEL's kinds of expression: general, boolean, deadline, duration and unsigned integer."""

from collections.abc import Collection
from typing import NoReturn

from kickoff.interpreter.expression import Expression, Variables
from kickoff.languages.bpel.declarations import Declarations
from kickoff.languages.bpel.expressions.queries import Query
from kickoff.languages.bpel.names import child, children, local, own_text, refusal, required, required_child
from kickoff.languages.bpel.xpath.dates import INVALID_VALUE, add_duration, in_zone, moment_of
from kickoff.languages.bpel.xpath.evaluation import EXECUTION_FAULT, boolean_of, number_of, string_of
from kickoff.model.clock import FromNow, to_datetime, to_instant
from kickoff.model.errors import Fault, quoted
from kickoff.model.xml import Element

MAX_UNSIGNED_INT = 2**32 - 1


def written(owner: Element, name: str, declared: Declarations) -> tuple[Element, str]:
    """An expression and the element that holds it: an attribute in BPEL 1.1, a child in 2.0."""
    if child(owner, name) is None and (declared.project.is_version_1 or name in owner.attrib):
        return owner, required(owner, name)
    holder = required_child(owner, name)
    return holder, own_text(holder)


def has(owner: Element, name: str) -> bool:
    return name in owner.attrib or bool(children(owner, name))


def general(element: Element, text: str, declared: Declarations, links: Collection[str] = ()) -> Expression:
    rule, cause = "", "the expression is empty"
    if text.strip():
        with declared.project.findings.noting_errors():
            query = Query(element, text, declared, links)
            if not query.needs_context_node:
                return query
            rule, cause = "SA00027: ", f"{quoted(query.text)} has a path that begins with no variable"
    # The standard has these fault when they are evaluated.
    if not declared.project.findings.errors:
        declared.project.findings.warn(element, f"{rule}{cause}, so this will fault with {EXECUTION_FAULT}")

    def fail(_: Variables) -> NoReturn:
        raise Fault(EXECUTION_FAULT, cause)

    return fail


def condition(owner: Element, name: str, declared: Declarations, links: Collection[str] = ()) -> Expression:
    value = general(*written(owner, name, declared), declared, links)
    return lambda variables: boolean_of(value(variables))


def optional_condition(
    owner: Element, name: str, declared: Declarations, links: Collection[str] = ()
) -> Expression | None:
    return condition(owner, name, declared, links) if has(owner, name) else None


def unsigned(owner: Element, name: str, declared: Declarations) -> Expression:
    value = general(*written(owner, name, declared), declared)

    def evaluate(variables: Variables) -> int:
        number = number_of(result := value(variables))
        if not (0 <= number <= MAX_UNSIGNED_INT and number.is_integer()):
            raise Fault(
                INVALID_VALUE, f"{quoted(string_of(result))} is not a whole number from 0 to {MAX_UNSIGNED_INT:,}"
            )
        return int(number)

    return evaluate


def after(owner: Element, name: str, declared: Declarations) -> Expression:
    """The instant at which a duration that begins now ends."""
    value = general(*written(owner, name, declared), declared)
    return lambda variables: FromNow(to_instant(add_duration(to_datetime(variables.now), string_of(value(variables)))))


def deadline(owner: Element, declared: Declarations) -> Expression:
    """The instant that `for` or `until` gives."""
    if has(owner, "for") == has(owner, "until"):
        raise refusal(owner, f"<{local(owner.tag)}> needs exactly one of for and until")
    if has(owner, "for"):
        return after(owner, "for", declared)
    value, zone = general(*written(owner, "until", declared), declared), declared.project.zone
    return lambda variables: to_instant(in_zone(moment_of(string_of(value(variables))), zone))
