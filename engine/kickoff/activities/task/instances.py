"""The life of task classes' objects. A schedule keeps one, so that its fields last from run to run."""

import asyncio
import copy
import inspect
import logging
import threading
import traceback
from collections import OrderedDict
from contextlib import suppress
from typing import Any

from kickoff.activities.task.calls import call
from kickoff.activities.task.properties import construct
from kickoff.model.context import Context
from kickoff.model.errors import Fault

log = logging.getLogger("kickoff")

MAX_INSTANCES = 10_000
CLOSE_SECONDS = 10.0


class Instance:
    """Made at its first run. If that fails, the next run tries again."""

    def __init__(self, task_class: type, context: Context) -> None:
        if not callable(getattr(task_class, "execute", None)):
            raise Fault("invalidTask", f"the class {task_class.__name__} has no method execute")
        self.recipe = (task_class, copy.deepcopy(context.input))
        self.runs_under_way = 0
        # For `destroy`, which must run even if the last run was cancelled.
        self._context = context.apart()
        self._secrets = context.secrets
        self._task: Any = None
        self._loop: asyncio.AbstractEventLoop | None = None
        self._making = threading.Lock()

    def execute(self, context: Context) -> Any:
        with self._making:
            context.raise_if_cancelled()
            if self._task is None:
                self._make(context)
        return call(self._task.execute, {}, context, self._loop)

    def destroy(self) -> None:
        try:
            if hasattr(self._task, "destroy"):
                call(self._task.destroy, {}, self._context, self._loop)
        except (Exception, SystemExit):
            log.error("%s: destroy failed\n%s", self._context.name, self._secrets.mask(traceback.format_exc()))
        if self._loop:
            self._loop.call_soon_threadsafe(self._loop.stop)

    def _make(self, context: Context) -> None:
        task = construct(*copy.deepcopy(self.recipe))
        if hasattr(task, "init"):
            # What an async `init` opens belongs to its loop, which therefore lives as long as the object.
            if inspect.iscoroutinefunction(task.init) and self._loop is None:
                self._loop = asyncio.new_event_loop()
                threading.Thread(target=_turn, args=(self._loop,), name="kickoff-task-loop", daemon=True).start()
            call(task.init, {}, context, self._loop)
        self._task = task


def _turn(loop: asyncio.AbstractEventLoop) -> None:
    with asyncio.Runner(loop_factory=lambda: loop):
        while True:
            # asyncio lets these two out of the loop, as well as handing them to the run that raised them.
            with suppress(SystemExit, KeyboardInterrupt):
                return loop.run_forever()


def execute_once(task_class: type, context: Context) -> Any:
    instance = Instance(task_class, context)
    try:
        return instance.execute(context)
    finally:
        instance.destroy()


class Instances:
    """By chain, the least recently used first. None is destroyed while it runs."""

    def __init__(self) -> None:
        self._kept: OrderedDict[int, Instance] = OrderedDict()
        self._lock = threading.Lock()

    def execute(self, task_class: type, context: Context) -> Any:
        chain, retired = context.instance.chain, []
        with self._lock:
            instance = self._kept.get(chain)
            if instance is None or instance.recipe != (task_class, context.input):
                retired = [instance] if instance else []
                instance = self._kept[chain] = Instance(task_class, context)
            self._kept.move_to_end(chain)
            if len(self._kept) > MAX_INSTANCES:
                retired.append(self._kept.popitem(last=False)[1])
            instance.runs_under_way += 1
            idle = [old for old in retired if not old.runs_under_way]
        try:
            _destroy(idle)
            return instance.execute(context)
        finally:
            with self._lock:
                instance.runs_under_way -= 1
                is_last = not instance.runs_under_way and self._kept.get(chain) is not instance
            if is_last:
                instance.destroy()

    def close(self) -> None:
        with self._lock:
            idle = [instance for instance in self._kept.values() if not instance.runs_under_way]
            self._kept.clear()
        if idle:
            # A `destroy` that hangs must not keep the node from stopping.
            thread = threading.Thread(target=_destroy, args=(idle,), name="kickoff-task-destroy", daemon=True)
            try:
                thread.start()
            except RuntimeError:  # no thread starts while the interpreter exits
                _destroy(idle)
            else:
                thread.join(CLOSE_SECONDS)


def _destroy(instances: list[Instance]) -> None:
    for instance in instances:
        instance.destroy()
