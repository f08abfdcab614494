"""What a rule reports."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple

from kickoff.languages.bpel.names import refusal
from kickoff.model.errors import InvalidInput
from kickoff.model.xml import Element


class Finding(NamedTuple):
    rules: tuple[int, ...]
    """The standard states some things under two numbers."""
    problem: InvalidInput
    is_error: bool


Findings = Iterator[Finding]
Rules = int | tuple[int, ...]


def error(rules: Rules, element: Element, cause: str) -> Finding:
    """The process cannot run as it is written."""
    return warning(rules, element, cause)._replace(is_error=True)


def warning(rules: Rules, element: Element, cause: str) -> Finding:
    """It becomes an error if the compiler stops at the same line for the same cause."""
    return Finding(rules if isinstance(rules, tuple) else (rules,), refusal(element, cause), False)


def failure_of(rules: Rules, element: Element, look_up: Callable[..., object], *arguments: object) -> Findings:
    """A warning, if one of the compiler's own look-ups finds nothing."""
    try:
        look_up(element, *arguments)
    except InvalidInput as failure:
        yield warning(rules, element, failure.cause)._replace(problem=failure)


def repeated(elements: Iterable[Element], key: Callable[[Element], Hashable]) -> Iterator[Element]:
    """Those whose key an earlier one has. None is no key."""
    seen = set()
    for element in elements:
        if (own := key(element)) in seen and own is not None:
            yield element
        seen.add(own)


def repeated_names(elements: Iterable[Element], attribute: str = "name") -> Iterator[Element]:
    return repeated(elements, lambda element: element.get(attribute, "").strip() or None)
