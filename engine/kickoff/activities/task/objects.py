"""The life of task classes' objects. A schedule keeps one, so that its fields last from run to run."""

import copy
import logging
import threading
import traceback
from collections import OrderedDict
from typing import Any

from kickoff.activities.task.calls import call
from kickoff.model.context import Context
from kickoff.model.errors import Fault

log = logging.getLogger("kickoff")

MAX_OBJECTS = 10_000
CLOSE_SECONDS = 10.0


class TaskObject:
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
        self._making = threading.Lock()

    def execute(self, context: Context) -> Any:
        with self._making:
            context.raise_if_cancelled()
            if self._task is None:
                self._make(context)
        return call(self._task.execute, {}, context)

    def destroy(self) -> None:
        try:
            if hasattr(self._task, "destroy"):
                call(self._task.destroy, {}, self._context)
        except (Exception, SystemExit):
            log.error("%s: destroy failed\n%s", self._context.name, self._secrets.mask(traceback.format_exc()))

    def _make(self, context: Context) -> None:
        from kickoff.activities.task.properties import construct  # it brings lxml, which functions do not need

        task = construct(*copy.deepcopy(self.recipe))
        if hasattr(task, "init"):
            call(task.init, {}, context)
        self._task = task


def execute_once(task_class: type, context: Context) -> Any:
    kept = TaskObject(task_class, context)
    try:
        return kept.execute(context)
    finally:
        kept.destroy()


class TaskObjects:
    """By chain, the least recently used first. None is destroyed while it runs."""

    def __init__(self) -> None:
        self._by_chain: OrderedDict[int, TaskObject] = OrderedDict()
        self._lock = threading.Lock()

    def execute(self, task_class: type, context: Context) -> Any:
        chain, retired = context.instance.chain, []
        with self._lock:
            kept = self._by_chain.get(chain)
            if kept is None or kept.recipe != (task_class, context.input):
                retired = [kept] if kept else []
                kept = self._by_chain[chain] = TaskObject(task_class, context)
            self._by_chain.move_to_end(chain)
            if len(self._by_chain) > MAX_OBJECTS:
                retired.append(self._by_chain.popitem(last=False)[1])
            kept.runs_under_way += 1
            idle = [old for old in retired if not old.runs_under_way]
        try:
            _destroy(idle)
            return kept.execute(context)
        finally:
            with self._lock:
                kept.runs_under_way -= 1
                is_last = not kept.runs_under_way and self._by_chain.get(chain) is not kept
            if is_last:
                kept.destroy()

    def close(self) -> None:
        with self._lock:
            idle = [kept for kept in self._by_chain.values() if not kept.runs_under_way]
            self._by_chain.clear()
        if idle:
            # A `destroy` that hangs must not keep the node from stopping.
            thread = threading.Thread(target=_destroy, args=(idle,), name="kickoff-task-destroy", daemon=True)
            try:
                thread.start()
            except RuntimeError:  # no thread starts while the interpreter exits
                _destroy(idle)
            else:
                thread.join(CLOSE_SECONDS)


def _destroy(objects: list[TaskObject]) -> None:
    for kept in objects:
        kept.destroy()
