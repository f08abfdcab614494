"""Finding and calling a user's Python code, sync or async."""

import asyncio
import importlib
import inspect
import os
import sys
import traceback
from contextlib import suppress
from operator import attrgetter
from typing import Any, NoReturn

from kickoff.activities.task.signature import Code, signature_of
from kickoff.model.context import Context
from kickoff.model.errors import Fault, InvalidInput
from kickoff.model.values import Fields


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


def call(code: Code, input: Fields, context: Context, loop: asyncio.AbstractEventLoop | None = None) -> Any:
    """Async code runs on `loop`, or else on one of its own, and is cancelled with the run."""
    pid = os.getpid()
    try:
        result = _call(code, input, context, loop)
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


def _call(code: Code, input: Fields, context: Context, loop: asyncio.AbstractEventLoop | None) -> Any:
    try:
        args, kwargs = signature_of(code).to_arguments(input, context)
    except InvalidInput as error:
        raise Fault("invalidInput", str(error)) from None
    result = code(*args, **kwargs)
    if result is None:
        return None
    if inspect.isgenerator(result):
        return [*result]
    if not _is_pending(result):
        return result
    if loop is None:
        return asyncio.run(_until_cancelled(result, context))
    return asyncio.run_coroutine_threadsafe(_until_cancelled(result, context), loop).result()


def _is_pending(result: object) -> bool:
    return inspect.isawaitable(result) or inspect.isasyncgen(result)


async def _until_cancelled(work: Any, context: Context) -> Any:
    task = asyncio.current_task()
    assert task

    def cancel() -> None:
        with suppress(RuntimeError):  # the loop has closed already
            task.get_loop().call_soon_threadsafe(task.cancel)

    context.on_cancel(cancel)
    try:
        while _is_pending(work):
            work = [item async for item in work] if inspect.isasyncgen(work) else await work
        return work
    except asyncio.CancelledError:
        context.raise_if_cancelled()
        raise
