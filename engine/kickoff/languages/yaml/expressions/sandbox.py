"""Jinja's sandbox, with bounds. Expressions run on a node's loop, so no data may make one slow or huge."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from functools import wraps
from typing import Any

import orjson
from jinja2 import StrictUndefined, Undefined, nodes
from jinja2.exceptions import SecurityError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from kickoff.languages.yaml.expressions import time_filters
from kickoff.model.values import MAX_VALUE_BYTES

MAX_TURNS = 200_000
"""Of all the loops in one template."""
MAX_BUILT = 6 * MAX_VALUE_BYTES
"""The size of all that one template puts together on the way to its result."""
_MAX_BITS = 65_536
_MAX_WIDTH = 10_000
# The filters and methods whose result or effort grows with a number that they are given.
_PADDING = {"center", "ljust", "rjust", "zfill", "expandtabs", "indent", "slice", "round", "tojson", "to_bytes"}
_WIDE_FIELD = re.compile(r"%(?:\([^)]*\))?[-#0 +.\d]{0,9}(?:\*|\d{5})|\{[^{}:]*:[^{}]*(?:\{|\d{5})")
_STATEMENTS = (nodes.Output, nodes.If, nodes.For, nodes.Assign)
_DATA = (str, int, dict, list, float, type(None))
_TURNS = "kickoff.turns"
_WEIGHED = "kickoff.weighed"
# The filters whose result may be larger than what they are given.
_GROWING = {
    "e",
    "escape",
    "forceescape",
    "list",
    "pprint",
    "string",
    "sum",
    "urlencode",
    "urlize",
    "wordwrap",
    "xmlattr",
}

_turns_left: ContextVar[int] = ContextVar(_TURNS)
_room_left: ContextVar[int] = ContextVar(_WEIGHED)


class Missing(StrictUndefined):
    """Fails even where it is only shown as part of a list."""

    __slots__ = ()

    def __repr__(self) -> str:
        self._fail_with_undefined_error()


def as_data(result: Any) -> Any:
    """A result as data: a filter's lazy sequence is a list, and a method that nobody called is a fault."""
    if isinstance(result, _DATA):
        return result
    if isinstance(result, Undefined):
        result._fail_with_undefined_error()
    if callable(result):
        raise TypeError(f"there is no field {getattr(result, '__name__', '')!r}, only a method of that name")
    return list(result) if isinstance(result, Iterable) and not isinstance(result, bytes) else result


def _check_size(name: str, subject: Any, arguments: list[Any]) -> None:
    texts = [len(argument) for argument in arguments if isinstance(argument, str)]
    numbers = [abs(argument) for argument in arguments if isinstance(argument, int)]
    if name == "format":
        too_large = _formats_too_much(str(subject), "%", arguments)
    elif name == "replace" and len(texts) > 1:
        too_large = str(subject).count(arguments[0]) * (texts[1] - texts[0]) > MAX_VALUE_BYTES
    elif name == "join":
        too_large = len(subject) * max(texts, default=0) > MAX_VALUE_BYTES
    else:
        times = len(subject) if name in ("indent", "expandtabs") else 1
        widest = max(numbers + texts, default=0)
        too_large = widest > _MAX_WIDTH or widest * times > 16 * MAX_VALUE_BYTES
    if too_large:
        raise SecurityError(f"the result of {name} would be too large")


def _formats_too_much(pattern: str, opening: str, values: Iterable[Any]) -> bool:
    """Each field of the pattern may take the largest value."""
    largest = max(map(_size, values), default=0)
    return bool(_WIDE_FIELD.search(pattern)) or pattern.count(opening) * largest > MAX_BUILT


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**", "%"})

    def getattr(self, obj: Any, attribute: str) -> Any:
        # In JSON data, `order.items` means the field, not the method.
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)

    def wrap_str_format(self, value: Any) -> Callable[..., str] | None:
        if (fill_in := super().wrap_str_format(value)) is None:
            return None

        def checked(*arguments: Any, **named: Any) -> str:
            values = arguments[0].values() if value.__name__ == "format_map" else (*arguments, *named.values())
            if _formats_too_much(value.__self__, "{", values):
                raise SecurityError("the result of format would be too large")
            return fill_in(*arguments, **named)

        return checked

    def call(self, context: Any, function: Any, /, *arguments: Any, **named: Any) -> Any:
        name, subject = getattr(function, "__name__", ""), getattr(function, "__self__", None)
        if name == "join" and arguments:
            arguments = (list(arguments[0]), *arguments[1:])
            _check_size(name, arguments[0], [subject])
        elif name in _PADDING or name == "replace":
            _check_size(name, subject, [*arguments, *named.values()])
        result = super().call(context, function, *arguments, **named)
        return result if name == "get" else _weighed(result)

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator == "%":
            values = right.values() if isinstance(right, dict) else ()  # only a named one can be repeated
            too_large = isinstance(left, str) and _formats_too_much(left, "%", values)
        elif isinstance(left, int) and isinstance(right, int):
            bits = left.bit_length() * right if operator == "**" else left.bit_length() + right.bit_length()
            too_large = bits > _MAX_BITS
        else:
            sized, times = (left, right) if isinstance(right, int) else (right, left)
            is_repeated = isinstance(sized, str | list | tuple) and isinstance(times, int)
            too_large = is_repeated and len(str(sized)) * times > 4 * MAX_VALUE_BYTES
        if too_large:
            raise SecurityError(f"the result of {operator} would be too large")
        return _weighed(super().call_binop(context, operator, left, right))


def _bounded(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    place = int(hasattr(function, "jinja_pass_arg"))  # of the filtered value among the arguments

    @wraps(function)
    def checked(*arguments: Any, **named: Any) -> Any:
        if name in _GROWING:
            return _weighed(function(*arguments, **named))
        subject, rest = as_data(arguments[place]), arguments[place + 1 :]
        if name != "batch" or len(rest) + len(named) > 1:
            _check_size(name, subject, [*rest, *named.values()])
        return _weighed(function(*arguments[:place], subject, *rest, **named))

    return checked


def _counted(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        _turns_left.set(_turns_left.get() - 1)
        if _turns_left.get() < 0:
            raise SecurityError(f"its loops take more than {MAX_TURNS:,} turns")
        yield item


def _size(value: Any) -> int:
    """A part that it holds twice counts twice, as it will once written."""
    if isinstance(value, str):
        return len(value)
    if not isinstance(value, list | tuple | dict):
        return 0
    try:
        return len(orjson.dumps(value, default=lambda _: None, option=orjson.OPT_NON_STR_KEYS))
    except orjson.JSONEncodeError:
        return len(str(value))


def _weighed(value: Any) -> Any:
    """Count a value against the template's room."""
    if not (size := _size(value)):
        return value
    _room_left.set(room := _room_left.get() - size)
    if room < 0:
        raise SecurityError(f"what it builds is too large: more than {MAX_BUILT:,} characters in all")
    return value


class _Weighing(NodeTransformer):
    """Has the parts of a text, list or mapping weighed before they are put together."""

    def generic_visit(self, node: nodes.Node, *arguments: Any, **named: Any) -> nodes.Node:
        super().generic_visit(node)
        if isinstance(node, nodes.Concat):
            node.nodes = [*map(self._weigh, node.nodes)]
        elif isinstance(node, nodes.List) or (isinstance(node, nodes.Tuple) and node.ctx == "load"):
            node.items = [*map(self._weigh, node.items)]
        elif isinstance(node, nodes.Add):
            node.left, node.right = self._weigh(node.left), self._weigh(node.right)
        elif isinstance(node, nodes.Pair):
            node.value = self._weigh(node.value)
        return node

    def _weigh(self, part: nodes.Expr) -> nodes.Expr:
        is_weighed = isinstance(part, nodes.Const | nodes.Add | nodes.Concat | nodes.List | nodes.Dict)
        return part if is_weighed else filtered(part, _WEIGHED)


def begin_evaluation() -> None:
    _room_left.set(MAX_BUILT)


def add_bounds(tree: nodes.Template) -> None:
    """Refuse what could recur or read files, have every loop count its turns, and weigh what is built."""
    _Weighing().visit(tree)
    for statement in [*tree.find_all(nodes.Stmt)]:
        if not isinstance(statement, _STATEMENTS) or getattr(statement, "recursive", False):
            raise SecurityError("only the statements if, for and set may be used")
        if isinstance(statement, nodes.For):
            statement.iter = filtered(statement.iter, _TURNS)


def filtered(expression: nodes.Node, filter: str) -> nodes.Expr:
    return nodes.Filter(expression, filter, [], [], None, None, lineno=expression.lineno, environment=sandbox)


def joined(pieces: Iterable[str]) -> str:
    """Render a template from its pieces."""
    _turns_left.set(MAX_TURNS)
    kept, length = [], 0
    for piece in pieces:
        kept.append(piece)
        if (length := length + len(piece)) > MAX_VALUE_BYTES:
            raise SecurityError(f"the text is longer than {MAX_VALUE_BYTES:,} characters")
    return "".join(kept)


sandbox = _Sandbox(undefined=Missing, keep_trailing_newline=True, finalize=as_data, optimized=False)
GLOBALS = {name: sandbox.globals[name] for name in ("range", "dict")}
sandbox.globals.clear()
del sandbox.filters["random"]  # a step that a crash cut off must come out the same again
for _name in (_PADDING | _GROWING | {"format", "replace", "join", "batch"}) & sandbox.filters.keys():
    sandbox.filters[_name] = _bounded(_name, sandbox.filters[_name])
sandbox.filters.update({**time_filters.FILTERS, _TURNS: _counted, _WEIGHED: _weighed})
sandbox.tests.update(time_filters.TESTS)
