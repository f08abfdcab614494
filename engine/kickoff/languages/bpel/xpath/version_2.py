"""XPath 2.0, on elementpath, with the values and functions that `evaluation` has for XPath 1.0."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cache
from typing import Any

from elementpath import (
    AttributeNode,
    ElementNode,
    ElementPathError,
    XPath2Parser,
    XPathContext,
    XPathNode,
    XPathToken,
    get_node_tree,
)
from elementpath.datatypes import Timezone, UntypedAtomic
from elementpath.tdop import Parser

from kickoff.languages.bpel.xpath import syntax
from kickoff.languages.bpel.xpath.evaluation import (
    EXECUTION_FAULT,
    FUNCTION_ERRORS,
    Functions,
    Node,
    Typed,
    Value,
    check_call,
)
from kickoff.model.errors import Fault, InvalidInput, quoted
from kickoff.model.xml import Element

_READ_FILES = ("doc", "doc-available", "collection")
_EXACT_DIGITS = 15
_ERRORS = (ElementPathError, TypeError, *FUNCTION_ERRORS)


class _Call:
    """One evaluation. An element is the same node each time that it comes into it."""

    def __init__(self, environment: object) -> None:
        self.environment = environment
        self._trees: dict[Element, Any] = {}

    def item(self, value: Any) -> Any:
        if isinstance(value, list):
            return [*map(self.item, value)]
        if isinstance(value, Element):
            root = value.getroottree().getroot()
            if root not in self._trees:
                self._trees[root] = get_node_tree(root.getroottree())
            return self._trees[root].get_element_node(value)
        if isinstance(value, Typed):
            return _cast(value)
        return UntypedAtomic(str(value)) if isinstance(value, str) else value


_call: ContextVar[_Call] = ContextVar("call")


def parse(text: str, namespaces: Mapping[str, str], functions: Functions) -> syntax.Group:
    try:
        tree = syntax.parse(text)
        _compile(text, tree, namespaces, functions)
    except (*_ERRORS, IndexError) as error:
        cause = getattr(error, "message", "its brackets do not match")
        raise InvalidInput(f"{quoted(' '.join(text.split()))} is not XPath 2.0: {cause}") from None
    return tree


class XPath2:
    def __init__(
        self,
        tree: syntax.Group,
        namespaces: Mapping[str, str],
        functions: Functions,
        now: Callable[[Any], datetime],
    ) -> None:
        """`now` gives the time and the zone from the environment of an evaluation."""
        self._token = _compile(str(tree), tree, namespaces, functions)
        self._now = now

    def __call__(self, context: Element, environment: object) -> Value:
        call, now = _Call(environment), self._now(environment)
        previous = _call.set(call)
        try:
            root, zone = call.item(context.getroottree().getroot()).parent, Timezone(now.utcoffset() or timedelta())
            focus = XPathContext(root, item=call.item(context), current_dt=now.astimezone(zone), timezone=zone)
            return _value(self._token, [*self._token.select(focus)])
        except _ERRORS as error:
            raise Fault(EXECUTION_FAULT, f"{getattr(error, 'message', error)} in XPath") from None
        finally:
            _call.reset(previous)


class _Parser(XPath2Parser):
    def parse(self, source: str) -> XPathToken:
        """With no trial evaluation: what fails is a fault of the instance, which a handler may be there to catch."""
        self.tokenizer = self.tokenizer or self.create_tokenizer(self.symbol_table)
        token: XPathToken = Parser.parse(self, source)
        return token


def _compile(text: str, tree: syntax.Group, namespaces: Mapping[str, str], functions: Functions) -> XPathToken:
    parser = _Parser(dict(namespaces))
    calls = [item for _, item in tree.walk() if isinstance(item, syntax.Group) and item.name]
    own = {}
    for call in calls:
        prefix, _, name = call.name.rpartition(":")
        if name in _READ_FILES:
            raise InvalidInput(f"the function {call.name} is not supported: a process reads no files")
        if function := functions.get((namespaces.get(prefix, ""), name)):
            check_call(call, namespaces, functions)
            own[namespaces[prefix], name] = prefix, function
    for (_, name), (prefix, function) in own.items():
        parser.external_function(lambda *_: None, name, prefix).evaluate = _evaluator(function)  # type: ignore[method-assign]
    return parser.parse(text)


def _evaluator(function: Callable[..., Any]) -> Callable[..., Any]:
    def evaluate(token: XPathToken, context: XPathContext | None = None) -> Any:
        call = _call.get()
        arguments = (_value(token, [*each.select(context and context.__copy__())]) for each in token)
        return call.item(function(call.environment, *arguments))

    return evaluate


def _value(token: XPathToken, items: list[Any]) -> Value:
    if len(items) != 1 or isinstance(items[0], XPathNode):
        return [_node(token, item) for item in items]
    [item] = items
    if isinstance(item, bool):
        return item
    text = token.string_value(item)
    is_exact = isinstance(item, float) or (isinstance(item, int | Decimal) and len(text) <= _EXACT_DIGITS)
    return float(item) if is_exact else text


def _node(token: XPathToken, item: Any) -> Node:
    """As lxml gives it, so that it can be the target of a copy."""
    if isinstance(item, ElementNode):
        element: Element = item.value  # type: ignore[assignment]
        return element
    if isinstance(item, AttributeNode) and item.parent:
        owner: Any = item.parent.value
        found: Node = next(each for each in owner.xpath("@*") if each.attrname == item.name)
        return found
    return token.string_value(item)


def _cast(value: Typed) -> Any:
    type, text = value
    if type == "duration":  # only its two subtypes have arithmetic
        type = "yearMonthDuration" if "T" not in text and "D" not in text else "dayTimeDuration"
    return _constructor(type).evaluate(XPathContext(item=text))


@cache
def _constructor(type: str) -> XPathToken:
    return _Parser().parse(f"xs:{type}(.)")
