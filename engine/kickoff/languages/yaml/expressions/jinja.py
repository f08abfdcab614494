"""Expressions in YAML processes: Jinja, sandboxed, each compiled once to a plain function."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from secrets import token_hex
from typing import Any
from urllib.parse import quote

from jinja2 import TemplateError, nodes
from jinja2.compiler import CodeGenerator, Frame

from kickoff.interpreter.expression import Expression, Overlay, Variables
from kickoff.languages.yaml.expressions.sandbox import (
    GLOBALS,
    Missing,
    add_bounds,
    as_data,
    begin_evaluation,
    filtered,
    joined,
    sandbox,
)
from kickoff.model import secrets
from kickoff.model.clock import to_iso
from kickoff.model.errors import Fault, InvalidInput, quoted, within
from kickoff.model.identity import Identity
from kickoff.model.values import Fields, Json, map_text, storable, texts_in

BUILT_INS: dict[str, Expression] = {
    "now": lambda variables: to_iso(variables.now),
    "began": lambda variables: to_iso(variables.instance.began),
    "instance": lambda variables: _described(variables.instance),
}
MAX_TAGGED = 200_000
"""The characters between the braces of a file's templates. Compiling them is most of the time that a file takes."""
_TAG = re.compile(r"\{[{%].*?(?:[}%]\}|\Z)", re.DOTALL)
_BLANK = sandbox.from_string("", GLOBALS)
_URL_PART = "kickoff.url_part"
sandbox.filters[_URL_PART] = lambda value: quote(str(as_data(value)), safe="")


def _described(instance: Identity) -> Fields:
    slot = None if instance.slot is None else to_iso(instance.slot)
    return {"id": instance.id, "name": instance.name, "slot": slot, "date": instance.date}


def is_template(value: object) -> bool:
    return isinstance(value, str) and ("{{" in value or "{%" in value)


def check_amount(written: Json) -> None:
    if sum(len(tag) for text in texts_in(written) for tag in _TAG.findall(text)) > MAX_TAGGED:
        raise InvalidInput(f"the templates hold more than {MAX_TAGGED:,} characters in braces; split the file")


def names_in(text: str) -> set[str]:
    """The variables that a text reads, if it is a template."""
    try:
        return {name.name for name in _parse(text).find_all(nodes.Name)} if is_template(text) else set()
    except InvalidInput:
        return set()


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
    return _compile_around_secrets(value) if keep_secrets else compile_template(value, _storable)


def compile_condition(value: Json) -> Expression:
    if isinstance(value, bool):
        return lambda variables: value
    if not isinstance(value, str) or _sole_expression(_parse(value)) is None:
        raise InvalidInput(f'{quoted(value)} should be one expression in quotes, like "{{{{ total > 100 }}}}"')
    return compile_template(value, bool)


def compile_template(source: str, convert: Callable[[Any], Any]) -> Expression:
    """Compile one string. `convert` is given the result, and may refuse it."""
    return _compile(source, _parse(source), convert)


def compile_url(source: str) -> Expression:
    """Like `compile_value` with `keep_secrets`, but what is put into the path or the query is percent-encoded."""
    return _compile_around_secrets(source, _encode_url_parts)


def _compile(source: str, tree: nodes.Template, convert: Callable[[Any], Any]) -> Expression:
    with _explained(source):
        names = sorted({name.name for name in tree.find_all(nodes.Name) if name.ctx == "load"} - GLOBALS.keys())
        own, built_in = ([name for name in names if (name in BUILT_INS) == wanted] for wanted in (False, True))
        add_bounds(tree)
        function = _function(tree, own + built_in)
    readers = [BUILT_INS[name] for name in built_in]

    def evaluate(variables: Variables) -> Any:
        begin_evaluation()
        try:
            values: list[Any] = []
            for name in own:
                try:
                    values.append(variables.read(name))
                except KeyError:
                    values.append(Missing(name=name))
            for read in readers:
                values.append(read(variables))
            return convert(as_data(function(*values)))
        except Exception as error:
            raise Fault("expressionFailed", f"{quoted(source)}: {error}") from None

    return evaluate


def in_order(values: dict[str, Expression]) -> Expression:
    """Evaluate named values in turn, each of which sees the earlier ones."""

    def evaluate(variables: Variables) -> Fields:
        overlay = Overlay(variables)
        for name, value in values.items():
            overlay.values[name] = value(overlay)
        return overlay.values

    return evaluate


def _compile_each(entries: Iterable[tuple[str | int, Json]], keep_secrets: bool) -> list[Expression]:
    compiled = []
    for key, entry in entries:
        with within(key):
            compiled.append(compile_value(entry, keep_secrets=keep_secrets))
    return compiled


def _compile_around_secrets(source: str, change: Callable[[nodes.Template], None] | None = None) -> Expression:
    # While the template is rendered, a mark that no data can know stands for the opening of each reference.
    mark = token_hex(16)
    tree = _parse(source)
    with _explained(source):
        for text in tree.find_all(nodes.TemplateData):
            if secrets.OPENING in secrets.REFERENCE.sub("", text.data):
                raise InvalidInput(f"{quoted(source)}: write each ${{env:NAME}} whole; data may not choose a secret")
            text.data = text.data.replace(secrets.OPENING, mark)
        if change:
            change(tree)

    def convert(result: Any) -> Json:
        return map_text(secrets.literal(_storable(result)), lambda text: text.replace(mark, secrets.OPENING))

    return _compile(source, tree, convert)


def _encode_url_parts(tree: nodes.Template) -> None:
    written = ""
    for output in tree.find_all(nodes.Output):
        for place, part in enumerate(output.nodes):
            if isinstance(part, nodes.TemplateData):
                written += part.data.replace("://", "")
            elif {*"/?#"} & {*written} and not (isinstance(part, nodes.Filter) and part.name in ("safe", "urlencode")):
                output.nodes[place] = filtered(part, _URL_PART)


def _storable(result: Any) -> Json:
    try:
        return storable(result)
    except InvalidInput:
        return storable(_as_data_throughout(result))


def _as_data_throughout(result: Any) -> Any:
    """A list or mapping that an expression builds may hold lazy sequences and undefined variables."""
    result = as_data(result)
    if isinstance(result, dict):
        return {key: _as_data_throughout(item) for key, item in result.items()}
    return [*map(_as_data_throughout, result)] if isinstance(result, list) else result


def _parse(source: str) -> nodes.Template:
    with _explained(source):
        return sandbox.parse(source)


@contextmanager
def _explained(source: str) -> Iterator[None]:
    try:
        yield
    except TemplateError as error:
        raise InvalidInput(f"{quoted(source)}: {error.message}") from None
    except (RecursionError, SyntaxError, MemoryError):  # how Python's own compiler gives up
        raise InvalidInput(f"{quoted(source)} is nested too deeply") from None
    except ValueError:  # Python reads and writes no integer of thousands of digits
        raise InvalidInput(f"{quoted(source)} holds a number that cannot be read") from None


def _sole_expression(tree: nodes.Template) -> nodes.Expr | None:
    if len(tree.body) != 1 or not isinstance(tree.body[0], nodes.Output):
        return None
    parts = [part for part in tree.body[0].nodes if not isinstance(part, nodes.TemplateData) or part.data.strip()]
    return parts[0] if len(parts) == 1 and not isinstance(parts[0], nodes.TemplateData) else None


def _function(tree: nodes.Template, names: list[str]) -> Callable[..., Any]:
    """A function of the variables called `names`."""
    expression = _sole_expression(tree)
    if expression is None:
        template = sandbox.from_string(tree, GLOBALS)
        return lambda *values: joined(template.generate(zip(names, values, strict=True)))
    # Rendering a template costs ten times what the expression does, so Jinja's compiler is asked for the latter alone.
    generator = CodeGenerator(sandbox, None, None, optimized=False)
    frame = Frame(nodes.EvalContext(sandbox))
    for name in (*names, *GLOBALS):
        frame.symbols.declare_parameter(name)
    generator.pull_dependencies([nodes.Output([expression])])
    generator.writeline(f"function = lambda {', '.join(map(frame.symbols.ref, names))}: ")
    generator.visit(expression, frame)
    namespace: dict[str, Any] = {
        **_BLANK.root_render_func.__globals__,
        **{frame.symbols.ref(name): value for name, value in GLOBALS.items()},
        "context": _BLANK.new_context(),
        "undefined": Missing,
        "cond_expr_undefined": Missing,
    }
    exec(generator.stream.getvalue(), namespace)  # type: ignore[attr-defined]
    function: Callable[..., Any] = namespace["function"]
    return function
