"""What the body of a workflow calls: `step`, `receive`, `patched` and `reinstantiate`."""

import asyncio
import inspect
import re
import sys
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from datetime import timedelta
from functools import lru_cache
from typing import Any, NoReturn, ParamSpec, TypeVar, overload

from kickoff.activities.task.signature import Annotation
from kickoff.interpreter.inbound import field_values
from kickoff.languages.python.execution import Execution, Reinstantiation
from kickoff.languages.python.functions import STEP_OPTIONS, as_task, read_action
from kickoff.languages.python.records import Record
from kickoff.model.action import kind_of
from kickoff.model.action_values import duration_text
from kickoff.model.errors import Fault, InvalidInput, KickoffError, within, without_logins
from kickoff.model.inputs import check_name
from kickoff.model.secrets import OPENING, REFERENCE, literal
from kickoff.model.values import Fields, Json, dumps, map_text, shorten, storable
from kickoff.timing.durations import parse_duration

P = ParamSpec("P")
R = TypeVar("R")

_DATA_FIELDS = ("input", "body", "stdin", "args", "mail")


@overload
def step(
    function: Callable[P, Coroutine[Any, Any, R]], /, *args: P.args, **kwargs: P.kwargs
) -> Coroutine[Any, Any, R]: ...
@overload
def step(function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> Coroutine[Any, Any, R]: ...
@overload
def step(**fields: Any) -> Coroutine[Any, Any, Any]: ...
def step(*args: Any, **kwargs: Any) -> Coroutine[Any, Any, Any]:
    """Run a function, a child workflow, or the activity that some fields describe. Its result is recorded."""
    execution = _execution("step")
    if not args:
        return execution.step(*_activity(kwargs, sys._getframe(1).f_globals["__name__"]), None)
    task = as_task(args[0])
    for option in task.job.model_fields_set - {"group"}:
        raise InvalidInput("is an option of a job, and has no meaning for a step", task.name, option)
    input = task.input(args[1:], kwargs)
    command: Record = {"call": "step", "name": task.name.partition(":")[2], "request": task.action(input)}
    return execution.step(command, [task.name, input], task.signature.result)


@overload
async def receive(
    name: str, *, match: Mapping[str, Any] | None = None, timeout: str | timedelta | float | None = None
) -> Any: ...
@overload
async def receive(
    name: str, type: type[R], *, match: Mapping[str, Any] | None = None, timeout: str | timedelta | float | None = None
) -> R: ...
async def receive(
    name: str,
    type: Any = Any,
    *,
    match: Mapping[str, Any] | None = None,
    timeout: str | timedelta | float | None = None,
) -> Any:
    """Wait for a message that has the fields in `match`, and read it as `type`. Raises `TimeoutError`."""
    execution = _execution("receive")
    name = check_name(name)
    with within("match"):
        expected = storable(dict(match or {}))
        try:
            values = dict(zip(sorted(expected), field_values(sorted(expected), expected), strict=True))
        except Fault as fault:
            raise InvalidInput(fault.message) from None
    command: Record = {"call": "receive", "name": name, "request": values}
    if timeout is not None:
        with within("timeout"):
            length = timedelta(seconds=timeout) if isinstance(timeout, int | float) else timeout
            length = max(length, timedelta()) if isinstance(length, timedelta) else length
            command["length"] = parse_duration(str(duration_text(length))).length
    message = await execution.call(command, ["receive", command["name"], values])
    with within("message"):
        return _annotation(type).read(message)


def patched(name: str) -> bool:
    """True, unless this instance had passed this point before the call was written."""
    return _execution("patched").patched(str(name))


def reinstantiate(*args: Any, **kwargs: Any) -> NoReturn:
    """End this instance, and go on in a new one with these arguments and an empty log."""
    raise Reinstantiation(_execution("reinstantiate").workflow.input(args, kwargs))


@lru_cache(maxsize=1024)
def _annotation(type: Any) -> Annotation:
    return Annotation(type, None)


def _execution(caller: str) -> Execution:
    loop = asyncio._get_running_loop()
    if not isinstance(loop, Execution):
        raise KickoffError(f"{caller}() is for the body of a workflow that Kickoff runs; start one with engine.enqueue")
    return loop


def _activity(fields: Fields, module: str) -> tuple[Record, Json]:
    action = read_action(fields)
    if (kind := kind_of(action)) is None:
        raise InvalidInput("step() needs a function, or an activity's field such as url, operation or process")
    if kind != "process" and OPENING in dumps(action):
        action = {
            name: literal(it) if name in _DATA_FIELDS else _own_references(it, module) for name, it in action.items()
        }
    target = " ".join(action[kind]) if isinstance(action[kind], list) else action[kind]
    name = shorten(without_logins(target.partition("?")[0]), 100) if isinstance(target, str) else kind
    # How a call is retried may change under a running instance; what it asks for may not.
    asked = {field: value for field, value in action.items() if field not in STEP_OPTIONS}
    return {"call": "step", "name": name, "request": action}, asked


def _own_references(value: Json, module: str) -> Json:
    """Text is put together from data too, so only a reference that the code itself spells out reads a secret."""
    source = ""
    with suppress(OSError, TypeError, KeyError):
        source = inspect.getsource(sys.modules[module])

    def keep_or_protect(reference: re.Match[str]) -> str:
        return reference[0] if reference[1] and reference[0] in source else str(literal(reference[0]))

    return map_text(value, lambda text: REFERENCE.sub(keep_or_protect, text))
