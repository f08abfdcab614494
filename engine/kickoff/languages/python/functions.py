"""`@task` and `@workflow`, and the action that stands for a call of a function."""

import inspect
from collections.abc import Callable, Coroutine, Mapping, Sequence
from functools import cached_property, lru_cache, update_wrapper
from typing import Any, ClassVar, Generic, ParamSpec, Protocol, Self, TypeVar, overload

from pydantic.alias_generators import to_camel

from kickoff.activities.task.signature import Signature, signature_of
from kickoff.model.action import KINDS, Action
from kickoff.model.action_values import name_of_code
from kickoff.model.errors import InvalidInput, quoted, suggestion, within
from kickoff.model.job import JobOptions
from kickoff.model.secrets import OPENING, literal
from kickoff.model.values import Fields, dumps, storable
from kickoff.timing.durations import parse_duration
from kickoff.timing.resolve import resolve_durations

P = ParamSpec("P")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)

_OF_OTHER_KINDS = {field for kind in KINDS.values() if kind.fields for field in kind.fields.model_fields} - {"isolate"}
_OF_ANY_STEP = Action.model_fields.keys() - _OF_OTHER_KINDS - {"input"} | {"on_fault"}
_OPTIONS = _OF_ANY_STEP | JobOptions.model_fields.keys()
STEP_OPTIONS = {*map(to_camel, _OF_ANY_STEP)}
"""The fields of an action that say how it is run, rather than what it does."""


class Task(Generic[P, R_co]):
    """A function with options for running it durably. Calling it is still a plain call."""

    field: ClassVar[str] = "task"
    """The field of an action that names it."""

    def __init__(self, function: Callable[P, R_co], options: Fields) -> None:
        if isinstance(function, Task):
            options, function = function.options | options, function.__wrapped__
        self.__wrapped__: Callable[P, R_co] = function
        update_wrapper(self, function, updated=())
        self.options: Fields = options
        for name in options.keys() - _OPTIONS:
            raise InvalidInput(f"unknown option{suggestion(name, _OPTIONS)}", name)
        of_a_job = {name: options[name] for name in JobOptions.model_fields if name in options}
        self.job = JobOptions.parse(of_a_job)
        with within("delay"):
            self.delay = parse_duration(self.job.delay).length if self.job.delay else 0
        self.fields = _read_options(self.field, {name: it for name, it in options.items() if name not in of_a_job})

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R_co:
        return self.__wrapped__(*args, **kwargs)

    def using(self, **options: Any) -> Self:
        """The same function with further options."""
        return type(self)(self, options)

    @cached_property
    def name(self) -> str:
        """`module:function`."""
        try:
            return name_of_code(self.__wrapped__ if inspect.ismethod(self.__wrapped__) else self)
        except ValueError as error:
            raise InvalidInput(str(error)) from None

    @cached_property
    def signature(self) -> Signature:
        return signature_of(self.__wrapped__)

    def input(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Fields:
        name = self.name
        try:
            return self.signature.to_input(args, kwargs)
        except InvalidInput as error:
            raise InvalidInput(error.cause, name, *error.path) from None

    def action(self, input: Fields) -> Fields:
        return {self.field: self.name, **self.fields, "input": as_data(input) if self.field == "task" else input}

    def complete_action(self, given: Fields) -> Fields:
        """The fields of a schedule or a step that names this. Its options are their defaults."""
        try:
            if isinstance(input := given.get("input") or {}, dict):
                self.signature.to_arguments(storable(input), None)
        except InvalidInput as error:
            raise InvalidInput(error.cause, "input", *error.path) from None
        own = {*map(to_camel, given), "onFault"}
        defaults = {field: value for field, value in self.fields.items() if field not in own}
        return {**defaults, **{field: it for field, it in given.items() if it is not self}, self.field: self.name}

    def __eq__(self, other: object) -> bool:
        """Options aside, so that a name which leads to the function leads to this."""
        return self.__wrapped__ == (other.__wrapped__ if isinstance(other, Task) else other)

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __repr__(self) -> str:
        return f"<{type(self).__name__.lower()} {self.__wrapped__!r}>"

    def __reduce__(self) -> str:
        return self.__wrapped__.__qualname__


class Workflow(Task[P, Coroutine[Any, Any, R_co]]):
    field = "process"


class _TaskDecorator(Protocol):
    def __call__(self, function: Callable[P, R], /) -> Task[P, R]: ...


class _WorkflowDecorator(Protocol):
    def __call__(self, function: Callable[P, Coroutine[Any, Any, R]], /) -> Workflow[P, R]: ...


@overload
def task(function: Callable[P, R], /, **options: Any) -> Task[P, R]: ...
@overload
def task(**options: Any) -> _TaskDecorator: ...
def task(function: Any = None, /, **options: Any) -> Any:
    """Give a function options, such as `retries` and `timeout`, for when it runs as a job or a step."""
    if function is None:
        return lambda function: task(function, **options)
    if isinstance(function, Workflow):
        raise InvalidInput(f"{function.name} is a workflow; give it options with its own using()")
    if isinstance(function, type) or not callable(function):
        raise InvalidInput(f"expected a function, not {_described(function)}")
    inner = inspect.unwrap(function, stop=lambda it: isinstance(it, Task))
    if isinstance(inner, Workflow):
        raise InvalidInput(f"{quoted(function.__qualname__)} has another decorator above @workflow; put that below it")
    return Task(function, inner.options | options if isinstance(inner, Task) else options)


@overload
def workflow(function: Callable[P, Coroutine[Any, Any, R]], /, **options: Any) -> Workflow[P, R]: ...
@overload
def workflow(**options: Any) -> _WorkflowDecorator: ...
def workflow(function: Any = None, /, **options: Any) -> Any:
    """Make an async function durable. It reaches the world only through `step`, `receive` and sleeping."""
    if function is None:
        return lambda function: workflow(function, **options)
    if not (callable(function) and inspect.iscoroutinefunction(inspect.unwrap(function))):
        raise InvalidInput(f"a workflow is written with async def, and this is {_described(function)}")
    return Workflow(function, options)


def as_task(function: object) -> Task[..., Any]:
    if isinstance(function, Task):
        return function
    return _plain_task(function) if inspect.isfunction(function) else task(function)  # type: ignore[call-overload]


def as_data(arguments: Fields) -> Fields:
    """So that nothing in them is taken for a reference to a secret."""
    protected: Fields = literal(arguments) if OPENING in dumps(arguments) else arguments
    return protected


def read_action(fields: Fields) -> Fields:
    """An action from its fields in Python. In YAML `onFault` belongs to the process, and here to the action."""
    action = Action.parse({name: value for name, value in fields.items() if name != "on_fault"})
    read = resolve_durations(storable(action.model_dump(exclude_defaults=True)))
    if (on_fault := fields.get("on_fault")) not in (None, "block", "raise"):
        raise InvalidInput(f"{quoted(on_fault)} should be block or raise", "on_fault")
    return {**read, "onFault": on_fault} if on_fault else read


_plain_task: Callable[[Any], Task[..., Any]] = lru_cache(maxsize=4096)(task)


def _read_options(kind: str, options: Fields) -> Fields:
    fields = read_action({kind: "any:name", **options}) if options else {}
    fields.pop(kind, None)
    return fields


def _described(value: object) -> str:
    if inspect.iscoroutine(value):
        value.close()
        return f"a call of {value.__qualname__}; give the function itself, and then its arguments"
    return quoted(getattr(value, "__qualname__", value))
