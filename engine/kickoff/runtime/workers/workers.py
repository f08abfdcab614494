"""A pool for each kind of activity, and the watch on their jobs' time."""

import threading
from collections import deque
from collections.abc import Callable

from kickoff.activities import ACTIVITIES
from kickoff.model.errors import Fault
from kickoff.runtime.workers.attempt import Attempt
from kickoff.runtime.workers.threads import Threads

MAX_ABANDONED_PER_CHAIN = 10


class Workers:
    def __init__(self, size: int, wakeup: threading.Event) -> None:
        self._wakeup = wakeup
        self._ended: deque[Attempt] = deque()
        self._abandoned: dict[int, list[threading.Thread]] = {}
        self._pools = {kind: Threads(kind, size, self._report) for kind in ACTIVITIES}

    @property
    def has_backlog(self) -> bool:
        return any(pool.has_backlog for pool in self._pools.values())

    def room(self, kind: str, now: float) -> int | None:
        """How many more calls of this kind would start soon. None if `kind` is not an activity."""
        pool = self._pools.get(kind)
        return pool.room(now) if pool else None

    def submit(self, job: Attempt) -> None:
        if self._abandoned and self._count_abandoned(job.context.instance.chain) >= MAX_ABANDONED_PER_CHAIN:
            job.context.cancel(
                Fault("tooManyStuckRuns", f"{MAX_ABANDONED_PER_CHAIN} earlier runs were given up but are still going")
            )
        self._pools[job.call.kind].submit(job)

    def collect(self, now: float) -> list[Attempt]:
        """The jobs that have ended, or have been given up, since the last call."""
        for pool in self._pools.values():
            for job in pool.running():
                if job.is_overdue(now) and (thread := pool.abandon(job)):
                    self._abandoned.setdefault(job.context.instance.chain, []).append(thread)
                    job.fault = job.context.cancellation
                    self._ended.append(job)
        ended = [self._ended.popleft() for _ in range(len(self._ended))]
        for job in ended:
            self._pools[job.call.kind].collected(now)
        return ended

    def withdraw(self, wanted: Callable[[Attempt], bool]) -> list[Attempt]:
        return [job for pool in self._pools.values() if pool.has_backlog for job in pool.withdraw(wanted)]

    def next_deadline(self, now: float) -> float | None:
        deadlines = [job.deadline(now) for pool in self._pools.values() for job in pool.running()]
        return min((deadline for deadline in deadlines if deadline is not None), default=None)

    def close(self) -> None:
        for pool in self._pools.values():
            pool.close()

    def _report(self, job: Attempt) -> None:
        self._ended.append(job)
        if not self._wakeup.is_set():
            self._wakeup.set()

    def _count_abandoned(self, chain: int) -> int:
        alive = [thread for thread in self._abandoned.pop(chain, ()) if thread.is_alive()]
        if alive:
            self._abandoned[chain] = alive
        return len(alive)
