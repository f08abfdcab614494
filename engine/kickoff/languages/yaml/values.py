"""The parts of a YAML process that become expressions rather than activities."""

from collections.abc import Callable
from typing import Any

from pydantic import PositiveInt, TypeAdapter, ValidationError

from kickoff.interpreter.expression import Expression, Variables
from kickoff.languages.yaml.expressions.jinja import (
    BUILT_INS,
    compile_condition,
    compile_template,
    compile_url,
    compile_value,
    in_order,
    is_template,
)
from kickoff.languages.yaml.expressions.sandbox import GLOBALS
from kickoff.languages.yaml.expressions.time_filters import later
from kickoff.languages.yaml.fields import mapping, only, optional, required
from kickoff.languages.yaml.syntax import DEADLINE
from kickoff.model.action import KINDS, Action, kind_of
from kickoff.model.clock import FromNow
from kickoff.model.errors import Fault, InvalidInput, quoted, within
from kickoff.model.secrets import NOT_FOR_A_PROCESS, REFERENCE
from kickoff.model.values import Fields, Json, storable, texts_in
from kickoff.timing.durations import parse_duration
from kickoff.timing.moments import instant_of
from kickoff.timing.resolve import resolve_durations

_COUNT = TypeAdapter(PositiveInt)


def deadline(written: Json) -> Expression:
    if len(only(written, DEADLINE)) != 1:
        raise InvalidInput("needs either until or for")
    if "until" in written:
        return required(written, "until", lambda moment: checked(moment, lambda it: instant_of(str(it))))
    return required(written, "for", from_now)


def from_now(written: Json) -> Expression:
    length = duration(written)
    return lambda variables: FromNow(later(variables.now, length(variables)))


def duration(written: Json) -> Expression:
    return checked(written, lambda it: str(parse_duration(str(it))))


def checked(written: Json, parse: Callable[[Any], Any]) -> Expression:
    """A literal is parsed now, and a template each time that it is evaluated."""
    if is_template(written):
        return compile_template(written, parse)
    value = parse(written)
    return lambda variables: value


def items(written: Json) -> Expression:
    def parse(result: Any) -> Json:
        if not isinstance(result, list):
            raise InvalidInput(f"{quoted(result)} should be a list")
        # Consecutive numbers are stored as their bounds.
        if result and all(type(item) is int for item in result):
            numbers = range(result[0], result[0] + len(result))
            return numbers if result == [*numbers] else storable(result)
        return storable(result)

    return compile_value(written) if isinstance(written, list) else checked(written, parse)


def count(written: Json) -> int:
    try:
        return _COUNT.validate_python(str(written))
    except ValidationError:
        raise InvalidInput(f"{quoted(written)} should be a whole number from 1") from None


def parallelism(written: Json) -> bool | int:
    flag = str(written).strip().lower()
    return flag == "true" if flag in ("true", "false") else count(written)


def blocks(written: Json) -> bool:
    if written not in ("block", "raise"):
        raise InvalidInput(f"{quoted(written)} should be block or raise")
    return bool(written == "block")


def validation(step: Fields) -> Expression:
    condition, message = required(step, "validate", compile_condition), optional(step, "message", compile_value)

    def check(variables: Variables) -> None:
        if not condition(variables):
            cause = message(variables) if message else f"{quoted(step['validate'])} does not hold"
            raise Fault("invalidVariables", str(cause))

    return check


def request(written: Json) -> Expression:
    kind = kind_of(mapping(written))
    try:
        _check_request(written)
    except InvalidInput as error:
        # What a template will give can only be checked when it runs.
        if "unknown field" in error.cause or not error.path or not _has_template(written.get(str(error.path[0]))):
            raise
    if kind is None:
        raise InvalidInput(f"needs one of {', '.join(kind for kind in KINDS if kind in Action.model_fields)}")
    if kind == "process" and any(map(REFERENCE.search, texts_in(written.get("input")))):
        return _refuse_secret  # only when it runs, since versions that are stored must still compile
    if not _has_template(written):
        constant = _check_request(written)
        return lambda variables: constant
    _check_code(written)
    fields = compile_value(written, keep_secrets=kind != "process")
    url = required(written, "url", compile_url) if is_template(written.get("url")) else None

    def evaluate(variables: Variables) -> Fields:
        try:
            return _check_request({**fields(variables), "url": url(variables)} if url else fields(variables))
        except InvalidInput as error:
            raise Fault("invalidRequest", str(error)) from None

    return evaluate


def _refuse_secret(variables: Variables) -> Fields:
    raise Fault("invalidRequest", f"input: {NOT_FOR_A_PROCESS}")


def _check_code(written: Fields) -> None:
    """Only whoever deploys may say what runs."""
    command = written.get("command")
    if written.get("shell") and _has_template(command):
        raise InvalidInput("data in a shell command would be run as code; pass it through env instead", "command")
    if is_template(command):
        cause = 'data could add arguments to it; write it as a list, like [gzip, --, "{{ file }}"]'
        raise InvalidInput(cause, "command")
    program = command[:1] if isinstance(command, list) else None
    for field, code in {"command": program, "task": written.get("task"), "celery": written.get("celery")}.items():
        if _has_template(code):
            raise InvalidInput("data may not name what runs; write the name out, and choose among steps with if", field)


def _check_request(fields: Fields) -> Fields:
    return resolve_durations(Action.parse(fields).model_dump(exclude_defaults=True))


def _has_template(written: Json) -> bool:
    return any(map(is_template, texts_in(written)))


def assignments(written: Json) -> Expression:
    return in_order({name: required(written, name, compile_value, True) for name in variables(written)})


def variables(written: Json) -> Fields:
    for name in mapping(written):
        with within(name):
            variable(name)
    return dict(written)


def variable(name: Json) -> str:
    if not isinstance(name, str) or not name.isidentifier():
        raise InvalidInput(f"{quoted(name)} cannot name a variable; use letters, digits and underscores")
    if name in BUILT_INS or name in GLOBALS:
        raise InvalidInput(f"{quoted(name)} is built in; choose another name")
    return name
