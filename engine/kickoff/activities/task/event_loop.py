"""The one event loop on which a process's async tasks run. It lasts, so that a module's clients do too."""

import asyncio
import os
import threading
from collections import deque
from collections.abc import Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context, copy_context
from functools import cache
from typing import Any

# For `asyncio.to_thread`, whose default of a few threads would have the tasks wait for one another.
_MAX_THREADS = 256

_making = threading.Lock()


class EventLoop:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(ThreadPoolExecutor(_MAX_THREADS, "kickoff-to-thread"))
        self._arrived: deque[tuple[Coroutine[Any, Any, None], Context]] = deque()
        self._is_woken = False
        self._tasks: set[asyncio.Task[None]] = set()  # a loop holds its tasks only weakly
        threading.Thread(target=self._turn, name="kickoff-event-loop", daemon=True).start()

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        """From any thread, with a copy of that thread's context variables. Many that come at once wake it once."""
        self._arrived.append((work, copy_context()))
        if not self._is_woken:
            self._is_woken = True
            self._loop.call_soon_threadsafe(self._start_arrived)

    def run(self, work: Coroutine[Any, Any, Any]) -> Any:
        """Like `start`, but wait for the result."""
        future: Future[Any] = Future()

        async def fill() -> None:
            try:
                future.set_result(await work)
            except BaseException as error:
                future.set_exception(error)

        self.start(fill())
        return future.result()

    def _start_arrived(self) -> None:
        self._is_woken = False
        for _ in range(len(self._arrived)):
            work, context = self._arrived.popleft()
            self._tasks.add(task := self._loop.create_task(work, context=context))
            task.add_done_callback(self._tasks.discard)

    def _turn(self) -> None:
        asyncio.set_event_loop(self._loop)
        while True:
            # No task may end the loop of the others, by stopping it or by the two errors that asyncio lets out.
            with suppress(SystemExit, KeyboardInterrupt):
                self._loop.run_forever()


def event_loop() -> EventLoop:
    with _making:
        return _of_process(os.getpid())


@cache
def _of_process(pid: int) -> EventLoop:
    """A forked process inherits the loop, but not its thread."""
    return EventLoop()
