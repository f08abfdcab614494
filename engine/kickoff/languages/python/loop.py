"""An event loop with no clock, no I/O and no threads, on which the same events always give the same run."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context, copy_context
from itertools import count
from typing import Any, NoReturn

from kickoff.model.errors import Fault

log = logging.getLogger("kickoff")

# Each `finally` that awaits takes one.
_UNWIND_ATTEMPTS = 1000


class Unloaded(BaseException):
    """Unwinds a coroutine that leaves memory. Its instance goes on, and nothing that it awaits from now on is done."""


class Callback:
    """Stands in for asyncio's handles."""

    __slots__ = ("arguments", "context", "function", "is_cancelled", "on_cancel")

    def __init__(self, function: Callable[..., object], arguments: tuple[Any, ...], context: Context | None) -> None:
        self.function = function
        self.arguments = arguments
        self.context = copy_context() if context is None else context
        self.is_cancelled = False
        self.on_cancel: Callable[[], object] | None = None

    def cancel(self) -> None:
        self.is_cancelled = True
        if self.on_cancel:
            self.on_cancel()

    def cancelled(self) -> bool:
        return self.is_cancelled


class Future(asyncio.Future[Any]):
    """It hashes by the order of its creation, so that a set of them, as in `asyncio.wait`, always has one order."""

    def __init__(self, loop: "DeterministicLoop") -> None:
        self._number = next(loop.numbers)
        super().__init__(loop=loop)

    def __hash__(self) -> int:
        return self._number


class Task(asyncio.Task[Any]):
    def __init__(self, work: Any, loop: "DeterministicLoop", name: str | None, context: Context | None) -> None:
        self._number = next(loop.numbers)
        super().__init__(work, loop=loop, name=name or f"Task-{self._number}", context=context)

    def __hash__(self) -> int:
        return self._number


class DeterministicLoop(asyncio.AbstractEventLoop):
    """A subclass gives it timers, by `call_later`."""

    def __init__(self) -> None:
        self.numbers = count(1)
        self.tasks: dict[asyncio.Task[Any], None] = {}
        self.seconds = 0.0
        self.is_replaying = False
        self.failure: BaseException | None = None
        """What ends the run at once, even if the code catches it."""
        self.has_cancelled_tasks = False
        self._ready: deque[Callback] = deque()
        self._is_closed = False

    def run_until_idle(self, check: Callable[[], object]) -> None:
        """`check` may raise, to end a run that never waits."""
        ready, outer = self._ready, asyncio._get_running_loop()
        asyncio._set_running_loop(self)
        try:
            while ready and not self.failure:
                check()
                if not (callback := ready.popleft()).is_cancelled:
                    self._call(callback)
        finally:
            asyncio._set_running_loop(outer)

    def run_soon(self, callback: Callback) -> None:
        self._ready.append(callback)

    def fail(self, fault: Fault) -> NoReturn:
        self.failure = self.failure or fault
        raise fault

    def close(self) -> None:
        """Unwind the tasks now. The garbage collector would run their `finally` blocks inside some other workflow."""
        self._is_closed, self.failure = True, None
        self._ready.clear()
        if self.tasks:
            self.call_soon(self._unwind)
            self.run_until_idle(lambda: None)

    def is_closed(self) -> bool:
        return self._is_closed

    def is_running(self) -> bool:
        return True

    def get_debug(self) -> bool:
        return False

    def get_task_factory(self) -> None:
        return None

    def time(self) -> float:
        return self.seconds

    def call_soon(self, callback: Any, *args: Any, context: Context | None = None) -> Any:  # type: ignore[override]
        handle = Callback(callback, args, context)
        self._ready.append(handle)
        return handle

    def call_at(self, when: float, callback: Any, *args: Any, context: Context | None = None) -> Any:  # type: ignore[override]
        return self.call_later(when - self.seconds, callback, *args, context=context)

    def create_future(self) -> Future:
        return Future(self)

    def create_task(self, coro: Any, *, name: str | None = None, context: Context | None = None, **_: Any) -> Any:
        if self._is_closed:
            coro.close()
            return Future(self)
        task = Task(coro, self, name, context)
        self.tasks[task] = None
        task.add_done_callback(self._forget)
        return task

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        if not (self._is_closed or self.is_replaying):
            log.error("In a workflow: %s", context["message"], exc_info=context.get("exception"))

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self.tasks.pop(task, None)
        self.has_cancelled_tasks |= task.cancelled()

    def _call(self, callback: Callback) -> None:
        try:
            callback.context.run(callback.function, *callback.arguments)
        except BaseException as error:
            self.failure = error

    def _unwind(self) -> None:
        for task in [*self.tasks]:
            with suppress(BaseException):
                for _ in range(_UNWIND_ATTEMPTS):
                    task.get_coro().throw(Unloaded)
        self.tasks.clear()
        self._ready.clear()


def not_durable(what: str, remedy: str = "put it in a function, and await step() on that") -> Fault:
    return Fault("notDurable", f"{what} cannot be part of a workflow's body, which is replayed; {remedy}")


def _refusal(method: str) -> Callable[..., NoReturn]:
    def refuse(loop: DeterministicLoop, *args: object, **kwargs: object) -> NoReturn:
        loop.fail(not_durable(f"real I/O or work in a thread ({method})"))

    return refuse


# All else that a loop offers reaches sockets, threads, signals or other programs.
for _method in vars(asyncio.AbstractEventLoop).keys() - vars(DeterministicLoop).keys():
    if not _method.startswith("_"):
        setattr(DeterministicLoop, _method, _refusal(_method))
