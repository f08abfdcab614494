"""Finding and calling a user's Python code, sync or async."""

import asyncio
import importlib
import inspect
import os
import sys
import traceback
from types import GeneratorType
from typing import Any, NoReturn

from kickoff.activities import MissingCode
from kickoff.activities.task.event_loop import event_loop
from kickoff.activities.task.signature import Code, signature_of
from kickoff.model.context import Context
from kickoff.model.errors import Fault, InvalidInput
from kickoff.model.values import Fields


def find(name: str) -> Code:
    module, _, path = name.partition(":")
    code: Any = sys.modules.get(module)
    try:
        # Python's import takes as long as a short task, even for a module that it has.
        if code is None or getattr(getattr(code, "__spec__", None), "_initializing", False):
            code = importlib.import_module(module)
    except (ImportError, SyntaxError) as error:
        importlib.invalidate_caches()  # so that a module which is put back is found at the next try
        raise MissingCode(f"cannot import {name}: {error}") from None
    try:
        for part in path.split("."):
            code = getattr(code, part)
    except AttributeError as error:
        in_script = "it is defined in a script, so only that script's own node can run it; move it to a module"
        raise MissingCode(f"cannot find {name}: {in_script if module == '__main__' else error}") from None
    if not callable(code):
        raise Fault("invalidTask", f"{name} is neither a function nor a class")
    # What `@task` makes only adds options.
    return code.__wrapped__ if getattr(type(code), "field", None) == "task" else code  # type: ignore[no-any-return]


def is_async(code: Code) -> bool:
    return not isinstance(code, type) and signature_of(code).is_async


def call(code: Code, input: Fields, context: Context) -> Any:
    """Whatever is async in it runs on the event loop, while this thread waits."""
    with _NoForkReturns():
        result = _begin(code, input, context)
        if type(result) is GeneratorType:
            return [*result]
    return event_loop().run(_finish(result, context)) if result is not None and _is_pending(result) else result


async def call_async(code: Code, input: Fields, context: Context) -> Any:
    return await _finish(_begin(code, input, context), context)


def _begin(code: Code, input: Fields, context: Context) -> Any:
    try:
        args, kwargs = signature_of(code).to_arguments(input, context)
    except InvalidInput as error:
        raise Fault("invalidInput", str(error)) from None
    return code(*args, **kwargs)


def _is_pending(result: object) -> bool:
    return inspect.isawaitable(result) or inspect.isasyncgen(result)


async def _finish(work: Any, context: Context) -> Any:
    """It is cancelled with the run."""
    task = asyncio.current_task()
    assert task
    try:
        with context.watching(lambda: task.get_loop().call_soon_threadsafe(task.cancel)), _NoForkReturns():
            while _is_pending(work):
                work = [item async for item in work] if inspect.isasyncgen(work) else await work
            return work
    except asyncio.CancelledError:
        context.raise_if_cancelled()
        raise


class _NoForkReturns:
    """A fork that reaches the block's end exits as a script would. It must not live on as a copy of the worker."""

    def __enter__(self) -> None:
        self._pid = os.getpid()

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if os.getpid() != self._pid:
            _exit(error or SystemExit())


def _exit(error: BaseException) -> NoReturn:
    code = error.code if isinstance(error, SystemExit) else "".join(traceback.format_exception(error))
    try:
        if not isinstance(code, int | None):
            print(code, file=sys.stderr)
        sys.stdout.flush()
    finally:
        os._exit(code if isinstance(code, int) else int(code is not None))
