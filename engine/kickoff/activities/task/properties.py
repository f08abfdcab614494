"""Making an object of a task class, with its `input` as properties."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, get_args

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic.alias_generators import to_snake

from kickoff.activities.task.signature import Annotation, read_annotations, read_signature, signature_of
from kickoff.model.errors import Fault, InvalidInput, quoted, suggestion
from kickoff.model.values import Fields, Json
from kickoff.model.xml import Element, parse_xml

XML_KEY = "$xml"

# Every application job is given this, whether its class asks for it or not.
_ALWAYS_TAKEN = "database"
_LENIENT = ConfigDict(arbitrary_types_allowed=True, coerce_numbers_to_str=True)


def construct(task_class: type, properties: Fields) -> Any:
    arguments, others = {}, {}
    parameters = read_signature(task_class).parameters
    for name, value in properties.items():
        parameter = parameters.get(name) or parameters.get(_snake(name))
        if (
            parameter
            and parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
            and (parameter.default is parameter.empty or not _setter_method(task_class, name))
        ):
            arguments[parameter.name] = _convert(name, value, _resolve(parameter.annotation, task_class))
        else:
            others[name] = value
    task = task_class(**arguments)
    known = [*_properties_of(task), *parameters]
    for name, value in others.items():
        if way := _way_to_set(task, name):
            way[0](_convert(name, value, way[1]))
        elif name == _ALWAYS_TAKEN:
            setattr(task, name, value)
        # A class with no properties at all reads its input from the context.
        elif known or not signature_of(task.execute).takes_context:
            raise Fault(
                "invalidProperty", f"{task_class.__name__} has no property {quoted(name)}{suggestion(name, known)}"
            )
    return task


def _snake(name: str) -> str:
    return to_snake(name.replace(".", "_"))


def _setter_method(task_class: type, name: str) -> str | None:
    candidates = (f"set_{name}", f"set_{_snake(name)}", f"set{name[:1].upper()}{name[1:]}")
    return next((method for method in candidates if callable(getattr(task_class, method, None))), None)


def _way_to_set(task: object, name: str) -> tuple[Callable[[Any], object], Any] | None:
    """What sets the property, and the type that it takes."""
    task_class = type(task)
    if method := _setter_method(task_class, name):
        return getattr(task, method), _type_taken_by(getattr(task, method))
    attributes = _attributes_of(task)
    for attribute in (name, _snake(name)):
        if attribute in attributes:
            return partial(setattr, task, attribute), _type_of(task_class, attribute)
    return None


def _properties_of(task: object) -> list[str]:
    setters = [name[3:].lstrip("_") for name in dir(task) if name.startswith("set") and _snake(name).startswith("set_")]
    return [*_attributes_of(task), *map(_snake, setters)]


def _attributes_of(task: object) -> set[str]:
    """The public ones that can be set."""
    annotated = {name for base in type(task).__mro__ for name in read_annotations(base)}
    found = {name: inspect.getattr_static(task, name, None) for name in (*dir(task), *annotated) if name[:1] != "_"}
    return {
        name
        for name, value in found.items()
        if (value.fset if isinstance(value, property) else not inspect.isroutine(value))
    }


def _type_of(task_class: type, attribute: str) -> Any:
    accessor = getattr(task_class, attribute, None)
    if isinstance(accessor, property) and accessor.fset and accessor.fget:
        taken = _type_taken_by(accessor.fset)
        return _resolve(read_signature(accessor.fget).return_annotation, accessor.fget) if taken is Any else taken
    for base in task_class.__mro__:
        if attribute in (annotations := read_annotations(base)):
            return _resolve(annotations[attribute], base)
    return Any


def _type_taken_by(setter: Callable[..., Any]) -> Any:
    parameters = [parameter for parameter in read_signature(setter).parameters.values() if parameter.name != "self"]
    return _resolve(parameters[0].annotation, setter) if parameters else Any


def _resolve(annotation: Any, owner: Any) -> Any:
    return Annotation(annotation, owner).type


def _convert(name: str, value: Json, wanted: Any) -> Any:
    choices = (wanted, *get_args(wanted))
    try:
        if isinstance(value, dict) and value.keys() == {XML_KEY}:
            return value[XML_KEY] if str in choices else parse_xml(value[XML_KEY].encode())
        if isinstance(value, str) and Element in choices and str not in choices:
            return parse_xml(value.encode())
        if wanted is Any:
            return value
        if isinstance(value, bool) and wanted in (str, str | None):
            return str(value).lower()
        # Inside a tuple, since a model or a dataclass by itself takes no configuration.
        return TypeAdapter(tuple[wanted], config=_LENIENT).validate_python([value])[0]
    except InvalidInput as error:
        raise Fault("invalidProperty", f"{name}: {error}") from None
    except ValidationError as error:
        cause = error.errors()[0]["msg"].removeprefix("Input ").partition(", unable to")[0]
        raise Fault("invalidProperty", f"{name}: the value {cause}") from None
