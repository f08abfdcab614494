"""Finding and calling a user's Python code, sync or async."""

import asyncio
import importlib
import inspect
import os
import sys
import traceback
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import lru_cache
from operator import attrgetter
from types import FunctionType
from typing import Any, NoReturn

from kickoff.model.context import Context
from kickoff.model.errors import Fault

Code = Callable[..., Any]


def find(name: str) -> Code:
    module, _, path = name.partition(":")
    try:
        code: Code = attrgetter(path)(importlib.import_module(module))
    except (ImportError, AttributeError) as error:
        importlib.invalidate_caches()  # so that a module which is put back is found at the next run
        in_script = "it is defined in a script, so only that script's own node can run it; move it to a module"
        raise Fault("taskNotFound", f"cannot load {name}: {in_script if module == '__main__' else error}") from error
    if not callable(code):
        raise Fault("invalidTask", f"{name} is neither a function nor a class")
    return code


def call(code: Code, context: Context, loop: asyncio.AbstractEventLoop | None = None) -> Any:
    """Async code runs on `loop`, or else on one of its own, and is cancelled with the run."""
    pid = os.getpid()
    try:
        result = _call(code, context, loop)
    except BaseException as error:
        if os.getpid() != pid:
            _end_forked_child(error)
        raise
    if os.getpid() != pid:
        _end_forked_child(SystemExit())
    return result


def _end_forked_child(error: BaseException) -> NoReturn:
    """As a script would end. Otherwise it would live on as a copy of the worker, with the jobs that were queued."""
    code = error.code if isinstance(error, SystemExit) else "".join(traceback.format_exception(error))
    try:
        if not isinstance(code, int | None):
            print(code, file=sys.stderr)
        sys.stdout.flush()
    finally:
        os._exit(code if isinstance(code, int) else int(code is not None))


def _call(code: Code, context: Context, loop: asyncio.AbstractEventLoop | None) -> Any:
    parameter = context_parameter(code)
    if parameter is None:
        result = code()
    else:
        result = code(**{parameter.name: context}) if parameter.kind is parameter.KEYWORD_ONLY else code(context)
    if result is None or not inspect.isawaitable(result):
        return result
    if loop is None:
        return asyncio.run(_until_cancelled(result, context))
    return asyncio.run_coroutine_threadsafe(_until_cancelled(result, context), loop).result()


def context_parameter(code: Code) -> inspect.Parameter | None:
    # Only functions are cached: a method would keep its instance alive.
    return _cached_context_parameter(code) if type(code) is FunctionType else _context_parameter(code)


def _context_parameter(code: Code) -> inspect.Parameter | None:
    try:
        parameters = inspect.signature(code).parameters
    except ValueError:
        return None
    first = next(iter(parameters.values()), None)
    if "context" in parameters and parameters["context"] is not first:
        return parameters["context"].replace(kind=inspect.Parameter.KEYWORD_ONLY)
    if first is None or first.kind is first.VAR_KEYWORD:
        return None
    # An option such as dry_run=False must keep its default.
    return first if first.default is first.empty or first.name in ("context", "ctx") else None


_cached_context_parameter = lru_cache(maxsize=4096)(_context_parameter)


async def _until_cancelled(work: Awaitable[Any], context: Context) -> Any:
    task = asyncio.current_task()
    assert task

    def cancel() -> None:
        with suppress(RuntimeError):  # the loop has closed already
            task.get_loop().call_soon_threadsafe(task.cancel)

    context.on_cancel(cancel)
    try:
        return await work
    except asyncio.CancelledError:
        context.raise_if_cancelled()
        raise
