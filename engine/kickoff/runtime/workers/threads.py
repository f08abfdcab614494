"""The threads that perform one kind of activity. All but `_work` runs on the node's own thread."""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

from kickoff.runtime.workers.attempt import Attempt

# A pool takes on as much as it got through in this many seconds, so batches double while they drain quickly.
PACE_WINDOW = 0.1


class Threads:
    def __init__(self, kind: str, size: int, report: Callable[[Attempt], None]) -> None:
        self._kind = kind
        self._size = size
        self._report = report
        self._queue: SimpleQueue[Attempt | None] = SimpleQueue()
        self._running: dict[Attempt, threading.Thread] = {}
        self._threads = 0
        self._outstanding = 0
        self._recent: deque[float] = deque()

    def room(self, now: float) -> int:
        """How many more jobs would start soon."""
        recent = self._recent
        while recent and recent[0] < now - PACE_WINDOW:
            recent.popleft()
        return self._size + len(recent) - self._outstanding

    @property
    def has_backlog(self) -> bool:
        return not self._queue.empty()

    def running(self) -> list[Attempt]:
        return [*self._running]

    def submit(self, job: Attempt) -> None:
        self._outstanding += 1
        self._queue.put(job)
        if self._threads < self._size:
            self._staff()

    def collected(self, now: float) -> None:
        self._outstanding -= 1
        self._recent.append(now)

    def withdraw(self, wanted: Callable[[Attempt], bool]) -> list[Attempt]:
        """Take back those of the jobs that have not started which are `wanted`."""
        waiting = []
        with suppress(Empty):
            while job := self._queue.get_nowait():
                waiting.append(job)
        withdrawn = []
        for job in waiting:
            if wanted(job):
                withdrawn.append(job)
            else:
                self._queue.put(job)
        self._outstanding -= len(withdrawn)
        return withdrawn

    def abandon(self, job: Attempt) -> threading.Thread | None:
        """Stop waiting for a running job, and replace its thread. None if it has just ended after all."""
        if thread := self._running.pop(job, None):
            self._threads -= 1
            self._staff()
        return thread

    def close(self) -> None:
        for _ in range(self._threads):
            self._queue.put(None)
        self._threads = 0

    def _staff(self) -> None:
        while self._threads < min(self._size, self._outstanding):
            threading.Thread(target=self._work, name=f"kickoff-{self._kind}", daemon=True).start()
            self._threads += 1

    def _work(self) -> None:
        thread = threading.current_thread()
        while job := self._queue.get():
            self._running[job] = thread
            result = job.perform()
            if not self._running.pop(job, None):
                return
            job.end(result)
            self._report(job)
            del job, result  # or an idle thread would keep its last instance alive
