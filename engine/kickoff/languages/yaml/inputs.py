"""The `inputs` of a YAML process."""

from collections.abc import Callable
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from kickoff.interpreter.definition import Parameter
from kickoff.model.errors import InvalidInput, quoted, suggestion, within
from kickoff.model.inputs import Input
from kickoff.model.values import Fields, Json, loads, storable, unrounded
from kickoff.timing.durations import parse_duration
from kickoff.timing.moments import read_moment


class Declaration(Input):
    type: Literal["any", "string", "integer", "number", "boolean", "list", "object", "dateTime", "duration"] = "any"
    default: Any = None
    description: str = ""


def _structured(kind: type) -> Callable[[Json], Json]:
    adapter: TypeAdapter[Any] = TypeAdapter(kind)
    return lambda value: adapter.validate_python(loads(value) if isinstance(value, str) else value)


_INTEGER, _FLOAT = TypeAdapter(int), TypeAdapter(float, config={"allow_inf_nan": False})


def _unless_boolean(value: Json) -> Json:
    """pydantic would take true for 1, but does not take its text."""
    return str(value).lower() if isinstance(value, bool) else value


def _number(value: Json) -> Json:
    """A whole number that a float would round stays whole."""
    number = _FLOAT.validate_python(_unless_boolean(value))
    is_rounded = str(value).strip().lstrip("+-").isdecimal() and int(value) != number
    return storable(int(value)) if is_rounded else unrounded(str(value))


# Forms and command lines give text, so each type is also taken as text.
_CONVERTERS: dict[str, Callable[[Json], Json]] = {
    "any": lambda value: value,
    "string": TypeAdapter(str, config={"coerce_numbers_to_str": True}).validate_python,
    "integer": lambda value: storable(_INTEGER.validate_python(_unless_boolean(value))),
    "number": _number,
    "boolean": TypeAdapter(bool).validate_python,
    "list": _structured(list),
    "object": _structured(dict),
    "dateTime": lambda value: read_moment(str(value)).isoformat().replace("+00:00", "Z"),
    "duration": lambda value: str(parse_duration(str(value))),
}


_TYPES = {bool: "boolean", int: "number", float: "number", list: "list", dict: "object"}


def read_parameters(inputs: Fields) -> tuple[Parameter, ...]:
    parameters = []
    for name, written in inputs.items():
        with within(name):
            declared = Declaration.parse({"type": written} if isinstance(written, str) else written or {})
            required = "default" not in declared.model_fields_set
            default = None if declared.default is None else _convert(declared.type, declared.default)
            parameters.append(Parameter(name, declared.type, required, default, declared.description))
    return tuple(parameters)


def accept(parameters: tuple[Parameter, ...], given: Fields) -> Fields:
    names = [parameter.name for parameter in parameters]
    for name in given:
        if name not in names:
            raise InvalidInput(f"unknown field{suggestion(name, names)}", name)
    accepted = {}
    for parameter in parameters:
        with within(parameter.name):
            value = storable(given.get(parameter.name))
            if value is None and parameter.required:
                raise InvalidInput("is required")
            accepted[parameter.name] = parameter.default if value is None else _convert(parameter.type, value)
    return accepted


def accept_variable(parameters: tuple[Parameter, ...], name: str, given: Json, current: Json) -> Json:
    """An input is checked as at the start. Text for another variable is read as the type that it has now."""
    if declared := tuple(parameter for parameter in parameters if parameter.name == name):
        try:
            return accept(declared, {name: given})[name]
        except InvalidInput as error:
            raise InvalidInput(error.cause, *error.path[1:]) from None
    kind = _TYPES.get(type(current)) if isinstance(given, str) else None
    if kind == "number" and given.strip().lstrip("+-").isdecimal():
        kind = "integer"
    return _convert(kind, given) if kind else storable(given)


def _convert(type: str, value: Json) -> Json:
    try:
        return _CONVERTERS[type](value)
    except ValidationError:
        raise InvalidInput(f"{quoted(value)} is not of the type {type}") from None
