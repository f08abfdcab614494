"""Between a function's parameters and the JSON `input` that fills them."""

import inspect
import re
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from inspect import Parameter
from types import FunctionType, MethodType, SimpleNamespace, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

import orjson
from pydantic import ConfigDict, TypeAdapter, ValidationError

from kickoff.model.context import Context
from kickoff.model.errors import InvalidInput, suggestion, within
from kickoff.model.values import Fields, Json, storable

Code = Callable[..., Any]

_CONTEXT_AS_TEXT = re.compile(r"(Optional\[)?(\w+\.)*Context\]?( \| None)?")

if sys.version_info >= (3, 14):
    from annotationlib import Format

    # Annotations are evaluated when they are read, and a name that only type checkers know would raise.
    read_signature = partial(inspect.signature, annotation_format=Format.FORWARDREF)
    read_annotations = partial(inspect.get_annotations, format=Format.FORWARDREF)
else:
    read_signature, read_annotations = inspect.signature, inspect.get_annotations


class Signature:
    """Its methods raise `InvalidInput` with the parameter as the path, and never quote a value, which may be secret."""

    def __init__(self, code: Code, skip: int = 0) -> None:
        """`skip` is the number of leading parameters that are bound already, as a method's `self` is."""
        try:
            self._signature = read_signature(code)
        except ValueError:  # some built-in functions have none
            self._signature = inspect.Signature()
        parameters = [*self._signature.parameters.values()]
        if parameters and parameters[0].kind is not Parameter.VAR_POSITIONAL:
            del parameters[:skip]
        owner = inspect.unwrap(getattr(code, "func", code))
        self.result = Annotation(self._signature.return_annotation, owner)
        self.is_async = any(
            inspect.iscoroutinefunction(it) or inspect.isasyncgenfunction(it) for it in (code, type(code).__call__)
        )
        self._parameters = parameters
        self._types = {it.name: Annotation(it.annotation, owner) for it in parameters}
        self._rest = next((it.name for it in parameters if it.kind is it.VAR_KEYWORD), None)
        self._contexts = {
            it.name
            for it in parameters
            if it.name != self._rest and (it.name == "context" or self._types[it.name].is_context)
        }
        self._named = self._types.keys() - self._contexts - {self._rest}

    def to_arguments(self, input: Fields, context: Context | None) -> tuple[list[Any], dict[str, Any]]:
        """What to call the function with. Without a `context`, this only checks `input`."""
        if not (input or self._parameters):
            return [], {}
        if not self._contexts and self._by_position == [*input]:
            return [], {name: self._read(name, value, name) for name, value in input.items()}
        contexts = self._contexts or self._implied_context(input)
        extra = [name for name in input if name not in self._named]
        if extra and not (contexts or self._rest):
            raise InvalidInput(f"the function has no such parameter{suggestion(extra[0], self._named)}", extra[0])
        args: list[Any] = []
        kwargs: dict[str, Any] = {}
        for parameter in self._parameters:
            name, kind = parameter.name, parameter.kind
            if kind is Parameter.VAR_KEYWORD:
                kwargs |= {it: self._read(name, input[it], it) for it in extra if it not in contexts}
            elif kind is Parameter.VAR_POSITIONAL:
                items = input.get(name, [])
                if not isinstance(items, list):
                    raise InvalidInput("should be a list", name)
                args += [context] if name in contexts else [self._read(name, it, name) for it in items]
            else:
                value = context if name in contexts else self._value(parameter, input)
                if kind is not Parameter.KEYWORD_ONLY and self._is_called_by_position:
                    args.append(value)
                elif name in contexts or name in input:
                    kwargs[name] = value
        return args, kwargs

    def to_input(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Fields:
        """The `input` that stands for a call with these arguments, which leave out the context."""
        by_position = self._by_position
        if by_position is not None and len(args) == len(by_position) and not kwargs:  # `bind` takes five times as long
            input = dict(zip(by_position, args, strict=False))
        else:
            input = self._bind(args, kwargs)
        stored: Fields = storable(input)
        self.to_arguments(stored, None)
        return stored

    def _bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Fields:
        try:
            input = self._without_context.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise InvalidInput(str(error)) from None
        input |= {it.name: () for it in self._parameters if it.kind is it.VAR_POSITIONAL and it.name not in input}
        for name, value in input.pop(self._rest or "", {}).items():
            if name in self._types and name != self._rest:
                raise InvalidInput("is the name of a parameter too, and arguments are stored by name", name)
            input[name] = value
        return input

    @cached_property
    def _without_context(self) -> inspect.Signature:
        return inspect.Signature([it for it in self._parameters if it.name not in self._contexts])

    @cached_property
    def _by_position(self) -> list[str] | None:
        """The parameters but for the context, if all are ordinary ones."""
        parameters = self._without_context.parameters
        return [*parameters] if all(it.kind is it.POSITIONAL_OR_KEYWORD for it in parameters.values()) else None

    @cached_property
    def takes_context(self) -> bool:
        return bool(self._contexts or self._implied_context({}))

    @cached_property
    def _is_called_by_position(self) -> bool:
        """Otherwise by name, which also suits a decorator that adds or looks up arguments."""
        return any(it.kind in (it.POSITIONAL_ONLY, it.VAR_POSITIONAL) for it in self._parameters)

    def _implied_context(self, input: Fields) -> set[str]:
        """A lone parameter with no annotation and no entry. An option such as `dry_run=False` keeps its default."""
        first = self._parameters[0] if self._parameters else None
        if first is None or first.name in input or first.name == self._rest or first.annotation is not first.empty:
            return set()
        if first.kind is first.VAR_POSITIONAL:
            return set() if input and self._rest else {first.name}
        is_alone = len(self._parameters) == 1 and first.default is first.empty
        return {first.name} if is_alone or first.name == "ctx" else set()

    def _value(self, parameter: Parameter, input: Fields) -> Any:
        if parameter.name in input:
            return self._read(parameter.name, input[parameter.name], parameter.name)
        if parameter.default is parameter.empty:
            raise InvalidInput("is required", parameter.name)
        return parameter.default

    def _read(self, parameter: str, value: Json, entry: str) -> Any:
        annotation = self._types[parameter]
        if annotation.type is Any or annotation.type is type(value):
            return value
        with within(entry):
            return annotation.read(value)


class Annotation:
    """Each is resolved by itself, so that a name which only type checkers know spoils no other."""

    def __init__(self, annotation: Any, owner: Any) -> None:
        self._annotation = annotation
        self._names = vars(sys.modules.get(getattr(owner, "__module__", ""), sys))

    @cached_property
    def type(self) -> Any:
        if self._annotation is Parameter.empty:
            return Any
        try:
            holder = SimpleNamespace(__annotations__={"it": self._annotation})
            return get_type_hints(holder, self._names, include_extras=True)["it"]
        except (NameError, TypeError, AttributeError, SyntaxError):
            return Any

    @property
    def is_context(self) -> bool:
        if self.type is Any:
            written = getattr(self._annotation, "__forward_arg__", self._annotation)
            return isinstance(written, str) and bool(_CONTEXT_AS_TEXT.fullmatch(written))
        wrapped = get_args(self.type) if get_origin(self.type) in (Union, UnionType, Annotated) else ()
        return Context in (self.type, *wrapped)

    def read(self, value: Json) -> Any:
        """A JSON value as this type."""
        if self.type is Any or type(value) is self.type:
            return value
        try:
            return self._adapter.validate_json(orjson.dumps([value]), by_alias=True, by_name=True)[0]
        except ValidationError as error:
            mistake = error.errors()[0]
            cause = mistake["msg"].removeprefix("Input ").removeprefix("Value error, ").partition(", unable to")[0]
            raise InvalidInput("is required" if mistake["type"] == "missing" else cause, *mistake["loc"][1:]) from None

    @cached_property
    def _adapter(self) -> Any:
        # Inside a tuple, since a model or a dataclass by itself takes no configuration.
        return TypeAdapter(tuple[self.type], config=ConfigDict(arbitrary_types_allowed=True))  # type: ignore[name-defined]


_cached = lru_cache(maxsize=4096)(Signature)


def signature_of(code: Code) -> Signature:
    if type(code) is FunctionType:
        return _cached(code)
    # A method is remembered by its function, or the cache would keep its object alive.
    if type(code) is MethodType and type(code.__func__) is FunctionType:
        return _cached(code.__func__, 1)
    return _cached(code) if isinstance(code, Hashable) and not inspect.ismethod(code) else Signature(code)
