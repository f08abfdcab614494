"""The activity `task`: Python code, found by its name each time."""

import asyncio
import importlib
import inspect
from collections.abc import Callable
from functools import lru_cache
from pkgutil import resolve_name
from typing import Any

from kickoff.activities import Performer
from kickoff.model.context import Context
from kickoff.model.errors import Fault
from kickoff.model.values import Fields, Json


class PythonTask(Performer):
    def perform(self, request: Fields, context: Context) -> Json:
        function = _find(request["task"])
        result = function(context) if _takes_context(function) else function()
        return asyncio.run(result) if inspect.iscoroutine(result) else result


def _find(name: str) -> Callable[..., Any]:
    try:
        function: Callable[..., Any] = resolve_name(name)
    except (ImportError, AttributeError) as error:
        importlib.invalidate_caches()  # so that a module which is put back is found at the next run
        raise Fault("taskNotFound", f"cannot load {name}: {error}") from error
    return function


@lru_cache(maxsize=4096)
def _takes_context(function: Callable[..., Any]) -> bool:
    return bool(inspect.signature(function).parameters)
