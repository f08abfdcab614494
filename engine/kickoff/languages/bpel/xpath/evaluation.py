"""XPath 1.0, compiled once, with functions that are written in Python."""

import math
import re
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from decimal import Decimal
from inspect import signature
from typing import Any, NamedTuple

from lxml import etree

from kickoff.languages.bpel.xpath import syntax
from kickoff.model.errors import Fault, InvalidInput, quoted, suggestion
from kickoff.model.xml import Element

# An attribute or a text node is a string that knows its parent.
Node = Element | str
Value = bool | float | str | list[Node]
# By namespace and name. Each takes the environment of the evaluation, and then its XPath arguments.
Functions = Mapping[tuple[str | None, str], Callable[..., Any]]

EXECUTION_FAULT = "subLanguageExecutionFault"
SELECTION_FAILURE = "selectionFailure"
# What Python raises where a function is given a bad pattern, name or number.
FUNCTION_ERRORS = (ArithmeticError, ValueError, re.error)

_NUMBER = re.compile(r"[+-]?((\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?|INF|Infinity)", re.ASCII)
_MANY = 1000
_CORE_FUNCTIONS = {
    name: arguments
    for names, arguments in (
        ("last position true false", range(1)),
        ("local-name namespace-uri name string string-length normalize-space number", range(2)),
        ("count id boolean not lang sum floor ceiling round", range(1, 2)),
        ("starts-with contains substring-before substring-after", range(2, 3)),
        ("substring", range(2, 4)),
        ("translate", range(3, 4)),
        ("concat", range(2, _MANY)),
    )
    for name in names.split()
}
# How many of its first arguments each function turns into text.
_TEXT_ARGUMENTS = {
    **dict.fromkeys(("string", "string-length", "normalize-space", "substring"), 1),
    **dict.fromkeys(("concat", "contains", "starts-with", "substring-before", "substring-after", "translate"), _MANY),
}
_environment: ContextVar[Any] = ContextVar("environment")


class Typed(NamedTuple):
    """A value of one of XML Schema's built-in types. Only XPath 2.0 takes it from a function."""

    type: str
    text: str


def parse(text: str, namespaces: Mapping[str, str], functions: Functions) -> syntax.Group:
    """Refuses what libxml2 would notice only when it comes to run it: unknown prefixes and functions."""
    try:
        # In brackets, because libxml2 overlooks a call that the text's end leaves open.
        etree.XPath(text), etree.XPath(f"({text})")
    except etree.XPathSyntaxError as error:
        raise InvalidInput(f"{quoted(' '.join(text.split()))} is not XPath 1.0: {str(error).lower()}") from None
    tree = syntax.parse(text)
    for prefix in syntax.prefixes(tree) - {*namespaces, "xml"}:
        raise InvalidInput(f"the namespace prefix {quoted(prefix)} is not declared")
    for _, call in tree.walk():
        if isinstance(call, syntax.Group) and call.is_call:
            check_call(call, namespaces, functions)
    return tree


def check_call(call: syntax.Group, namespaces: Mapping[str, str], functions: Functions) -> None:
    prefix, _, name = call.name.rpartition(":")
    given = len(call.arguments())
    if function := functions.get((namespaces.get(prefix, ""), name)):
        try:
            signature(function).bind(None, *range(given))
            return
        except TypeError:
            pass
    elif prefix or name not in _CORE_FUNCTIONS:
        known = [name for namespace, name in functions if namespace == namespaces.get(prefix)] or _CORE_FUNCTIONS
        raise InvalidInput(f"the function {call.name} is not supported{suggestion(name, known)}")
    elif given in _CORE_FUNCTIONS[name]:
        return
    raise InvalidInput(f"the function {call.name} cannot take {given} argument{'' if given == 1 else 's'}")


class XPath:
    def __init__(self, tree: syntax.Group, namespaces: Mapping[str, str], functions: Functions) -> None:
        # libxml2 writes 3000000000 as 3e+09, which XPath forbids.
        for _, item in [*tree.walk()]:
            if isinstance(item, syntax.Group) and item.name in _TEXT_ARGUMENTS:
                item.wrap_arguments("as-text", _TEXT_ARGUMENTS[item.name])
        functions = {**functions, (None, "as-text"): lambda _, value: string_of(value)}
        used = {prefix: namespaces[prefix] for prefix in syntax.prefixes(tree) - {"xml"}}
        # lxml registers every function anew for each evaluation, so it gets only those that are called.
        called = {item.name.rpartition(":")[2] for _, item in tree.walk() if isinstance(item, syntax.Group)}
        extensions = as_extensions({key: function for key, function in functions.items() if key[1] in called})
        self._evaluate = etree.XPath(str(tree), namespaces=used, extensions=extensions, regexp=False)

    def __call__(self, context: Element, environment: object) -> Value:
        """Elements in the result are the very ones only if they lie in the document of `context`; others are copies."""
        previous = _environment.set(environment)
        try:
            result: Any = self._evaluate(context)
        except etree.XPathError as error:
            raise Fault(EXECUTION_FAULT, f"{str(error).lower()} in XPath") from None
        except FUNCTION_ERRORS as error:
            raise Fault(EXECUTION_FAULT, f"a function cannot take its arguments: {error}") from None
        finally:
            _environment.reset(previous)
        value: Value = result
        return value


def as_extensions(functions: Functions) -> Any:
    """As lxml takes them. They get the environment of the `XPath` that is being evaluated."""
    return {key: _extension(function) for key, function in functions.items()}


def _extension(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda _, *arguments: function(_environment.get(), *arguments)


def string_of(value: Value | Node) -> str:
    """XPath's `string()`. A number never gets an exponent, as it would from libxml2."""
    if isinstance(value, list):
        return string_of(value[0]) if value else ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return f"{Decimal(f'{value + 0.0:.{16 if value.is_integer() else 15}g}'):f}"
    if isinstance(value, Element):
        return "".join(map(str, value.itertext())) if len(value) else value.text or ""
    return str(value)


def boolean_of(value: Value) -> bool:
    return bool(value) and not (isinstance(value, float) and math.isnan(value))


def number_of(value: Value | Node) -> float:
    if isinstance(value, bool | float):
        return float(value)
    return float(text) if _NUMBER.fullmatch(text := string_of(value).strip()) else math.nan
