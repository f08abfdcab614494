"""What XPath functions have in common."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from typing import Any

from kickoff.languages.bpel.xpath.evaluation import SELECTION_FAILURE, Node, Value, string_of
from kickoff.model.errors import Fault
from kickoff.model.xml import Element


def on_text(function: Callable[..., Any]) -> Callable[..., Any]:
    """An XPath function from one that takes only strings."""

    @wraps(function)
    def call(_: object, *arguments: Value) -> Any:
        return function(*map(string_of, arguments))

    own = signature(function).parameters.values()
    call.__signature__ = signature(function).replace(parameters=[Parameter("_", Parameter.POSITIONAL_ONLY), *own])  # type: ignore[attr-defined]
    return call


def nodes_of(value: Value) -> list[Node]:
    return value if isinstance(value, list) else [string_of(value)]


def elements_of(value: Value) -> list[Element]:
    """One or more."""
    elements = [node for node in nodes_of(value) if isinstance(node, Element)]
    if not elements or len(elements) != len(nodes_of(value)):
        raise Fault(SELECTION_FAILURE, "a function that needs an element was given something else, or nothing")
    return elements


def element_of(value: Value) -> Element:
    first, *others = elements_of(value)
    if others:
        raise Fault(SELECTION_FAILURE, f"a function that needs one element was given {len(others) + 1}")
    return first
