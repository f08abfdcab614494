"""Expressions in YAML processes: Jinja, sandboxed, each compiled once to a plain function."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from jinja2 import StrictUndefined, TemplateSyntaxError, Undefined, nodes
from jinja2.compiler import CodeGenerator, Frame
from jinja2.exceptions import SecurityError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from kickoff.expressions import time_filters
from kickoff.model import secrets
from kickoff.model.clock import to_iso
from kickoff.model.errors import Fault, InvalidInput, quoted, within
from kickoff.model.values import MAX_VALUE_BYTES, Fields, Json, storable
from kickoff.process.activity import Expression, Variables

BUILT_INS: dict[str, Expression] = {
    "now": lambda variables: to_iso(variables.now),
    "began": lambda variables: to_iso(variables.instance.began),
    "instance": lambda variables: {"id": variables.instance.id, "name": variables.instance.name},
}


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**"})

    def getattr(self, obj: Any, attribute: str) -> Any:
        # In JSON data, `order.items` means the field, not the method.
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator == "**":
            too_large = abs(right) > 1024 or abs(left) > 2**64
        else:
            sized, times = (left, right) if isinstance(left, str | list | tuple) else (right, left)
            too_large = isinstance(sized, str | list | tuple) and len(sized) * times > MAX_VALUE_BYTES
        if too_large:
            raise SecurityError(f"the result of {operator} would be too large")
        return super().call_binop(context, operator, left, right)


_sandbox = _Sandbox(undefined=StrictUndefined, keep_trailing_newline=True)
_GLOBALS = {name: _sandbox.globals[name] for name in ("range", "dict")}
_sandbox.globals.clear()
del _sandbox.filters["random"]  # a step that a crash cut off must come out the same again
_sandbox.filters.update(time_filters.FILTERS)
_sandbox.tests.update(time_filters.TESTS)


def is_template(value: object) -> bool:
    return isinstance(value, str) and ("{{" in value or "{%" in value)


def compile_value(value: Json, *, keep_secrets: bool = False) -> Expression:
    """Compile a YAML value whose strings may be templates. A string that is one `{{ }}` keeps its result's type.

    With `keep_secrets`, the `${env:NAME}` references written in the value stay live, and none can come from data.
    """
    if isinstance(value, dict):
        entries = dict(zip(value, _compile_each(value.items(), keep_secrets), strict=True))
        return lambda variables: {key: entry(variables) for key, entry in entries.items()}
    if isinstance(value, list):
        items = _compile_each(enumerate(value), keep_secrets)
        return lambda variables: [item(variables) for item in items]
    if not is_template(value):
        return lambda variables: value
    return _compile_around_secrets(value) if keep_secrets else compile_template(value, storable)


def compile_condition(value: Json) -> Expression:
    if isinstance(value, bool):
        return lambda variables: value
    if not isinstance(value, str) or _sole_expression(_parse(value)) is None:
        raise InvalidInput(f'{quoted(value)} should be one expression in quotes, like "{{{{ total > 100 }}}}"')
    return compile_template(value, bool)


def compile_template(source: str, convert: Callable[[Any], Any]) -> Expression:
    """Compile one string. `convert` is given the result, and may refuse it."""
    tree = _parse(source)
    names = sorted({name.name for name in tree.find_all(nodes.Name) if name.ctx == "load"} - _GLOBALS.keys())
    readers = [BUILT_INS.get(name) or _reader(name) for name in names]
    try:
        function = _function(tree, names)
    except TemplateSyntaxError as error:
        raise InvalidInput(f"{quoted(source)}: {error.message}") from None

    def evaluate(variables: Variables) -> Any:
        try:
            result = function(*[read(variables) for read in readers])
            if isinstance(result, Undefined):
                result._fail_with_undefined_error()
            return convert(result)
        except Exception as error:
            raise Fault("expressionFailed", f"{quoted(source)}: {error}") from None

    return evaluate


def in_order(values: dict[str, Expression]) -> Expression:
    """Evaluate named values in turn, each of which sees the earlier ones."""

    def evaluate(variables: Variables) -> Fields:
        overlay = _Overlay(variables)
        for name, value in values.items():
            overlay.values[name] = value(overlay)
        return overlay.values

    return evaluate


class _Overlay:
    def __init__(self, beneath: Variables) -> None:
        self.beneath = beneath
        self.now = beneath.now
        self.instance = beneath.instance
        self.values: Fields = {}

    def read(self, name: str) -> Json:
        return self.values[name] if name in self.values else self.beneath.read(name)


def _compile_each(entries: Iterable[tuple[str | int, Json]], keep_secrets: bool) -> list[Expression]:
    compiled = []
    for key, entry in entries:
        with within(key):
            compiled.append(compile_value(entry, keep_secrets=keep_secrets))
    return compiled


def _compile_around_secrets(source: str) -> Expression:
    pieces = re.split(r"(\$\{env:\w*\})", source)
    if len(pieces) == 1:
        return compile_template(source, lambda result: secrets.literal(storable(result)))
    parts = [
        compile_value(piece) if place % 2 else compile_template(piece, lambda result: secrets.literal(str(result)))
        for place, piece in enumerate(pieces)
    ]
    return lambda variables: "".join(part(variables) for part in parts)


def _reader(name: str) -> Expression:
    def read(variables: Variables) -> Any:
        try:
            return variables.read(name)
        except KeyError:
            return StrictUndefined(name=name)

    return read


def _parse(source: str) -> nodes.Template:
    try:
        return _sandbox.parse(source)
    except TemplateSyntaxError as error:
        raise InvalidInput(f"{quoted(source)}: {error.message}") from None
    except RecursionError:
        raise InvalidInput(f"{quoted(source)} is nested too deeply") from None


def _sole_expression(tree: nodes.Template) -> nodes.Expr | None:
    if len(tree.body) != 1 or not isinstance(tree.body[0], nodes.Output):
        return None
    parts = [part for part in tree.body[0].nodes if not isinstance(part, nodes.TemplateData) or part.data.strip()]
    return parts[0] if len(parts) == 1 and not isinstance(parts[0], nodes.TemplateData) else None


def _function(tree: nodes.Template, names: list[str]) -> Callable[..., Any]:
    """A function of the variables called `names`."""
    template = _sandbox.from_string(tree, _GLOBALS)
    expression = _sole_expression(tree)
    if expression is None:
        return lambda *values: template.render(zip(names, values, strict=True))
    # Rendering a template costs ten times what the expression does, so Jinja's compiler is asked for the latter alone.
    generator = CodeGenerator(_sandbox, None, None)
    frame = Frame(nodes.EvalContext(_sandbox))
    for name in (*names, *_GLOBALS):
        frame.symbols.declare_parameter(name)
    generator.pull_dependencies([nodes.Output([expression])])
    generator.writeline(f"function = lambda {', '.join(map(frame.symbols.ref, names))}: ")
    generator.visit(expression, frame)
    namespace: dict[str, Any] = {
        **template.root_render_func.__globals__,
        **{frame.symbols.ref(name): value for name, value in _GLOBALS.items()},
        "context": template.new_context(),
        "undefined": StrictUndefined,
        "cond_expr_undefined": StrictUndefined,
    }
    exec(generator.stream.getvalue(), namespace)  # type: ignore[attr-defined]
    function: Callable[..., Any] = namespace["function"]
    return function
