"""The activity `task`: Python code, found by its name each time."""

import decimal
import math
from contextvars import copy_context
from typing import Any

from kickoff.activities import Performer, Style
from kickoff.activities.task.calls import call, call_async, find, is_async
from kickoff.activities.task.capture import begin_capture
from kickoff.activities.task.hooks import Hooks
from kickoff.activities.task.objects import TaskObjects, execute_once
from kickoff.activities.task.signature import Code
from kickoff.model import tracing
from kickoff.model.context import Context, Host
from kickoff.model.values import Fields, Json


class PythonTask(Performer):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._objects = TaskObjects()
        self._hooks = Hooks()

    def load(self, request: Fields) -> Style:
        code = self._find(request)
        return Style.OBJECT if isinstance(code, type) else Style.ASYNC if is_async(code) else Style.PLAIN

    def perform(self, request: Fields, context: Context) -> Json:
        return copy_context().run(self._perform, request, context)

    def close(self) -> None:
        self._objects.close()

    def _find(self, request: Fields) -> Code:
        self._hooks.load()
        return find(request["task"])

    def _perform(self, request: Fields, context: Context) -> Any:
        _begin(context)
        code = self._find(request)
        if is_async(code):
            return self._perform_async(code, context)
        if not self._hooks.are_needed:
            return self._call(code, request, context)
        with self._hooks.around(context):
            return self._call(code, request, context)

    async def _perform_async(self, code: Code, context: Context) -> Any:
        _begin(context)
        if not self._hooks.are_needed:
            return await call_async(code, context.input, context)
        async with self._hooks.around_async(context):
            return await call_async(code, context.input, context)

    def _call(self, code: Code, request: Fields, context: Context) -> Any:
        if not isinstance(code, type):
            return call(code, context.input, context)
        if not context.instance.is_scheduled or request.get("isolate"):
            return execute_once(code, context)
        context.affinity = math.inf
        return self._objects.execute(code, context)


def _begin(context: Context) -> None:
    """Each run has its own copy of the context variables. That of `decimal` holds an object that runs change."""
    if copy_context():
        decimal.setcontext(decimal.getcontext().copy())
    begin_capture(context)
    if context.instance.trace:
        tracing.continue_from(str(context.traceparent))
