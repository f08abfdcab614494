"""How much of one kind of activity a node takes on."""

from collections import deque
from collections.abc import Collection, Iterable

from kickoff.runtime.workers.attempt import Attempt

# A node takes on as much as it got through in this many seconds, so batches double while they drain quickly.
PACE_WINDOW = 0.1
# A run that has lasted this many seconds no longer keeps out a schedule that has nothing running.
LONG_RUN = 1.0
CEILING = 4
"""As a multiple of the number of workers."""
MAX_ASYNC_RUNS = 10_000
DEFAULT_MEMORY_MIB = 512
"""By how much a worker process may grow once it has imported its code."""


class Room:
    """Counts the attempts that have a worker to themselves, or wait for one. It belongs to the node's thread."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.taken: set[Attempt] = set()
        self.on_event_loop: set[Attempt] = set()
        self._recent: deque[float] = deque()

    @property
    def is_loop_full(self) -> bool:
        return len(self.on_event_loop) >= MAX_ASYNC_RUNS

    def free(self, now: float, running: Iterable[Attempt]) -> int:
        """How many more would start soon."""
        recent = self._recent
        while recent and recent[0] < now - PACE_WINDOW:
            recent.popleft()
        return min(limit(self.size, running) + len(recent) - len(self.taken), MAX_ASYNC_RUNS - len(self.on_event_loop))

    def moved_to_event_loop(self, attempt: Attempt, now: float) -> None:
        if attempt in self.taken:
            self.release(attempt, now)
            self.on_event_loop.add(attempt)

    def release(self, attempt: Attempt, now: float | None = None) -> None:
        """Without `now`, it was never performed."""
        if attempt not in self.taken:
            self.on_event_loop.discard(attempt)
            return
        self.taken.remove(attempt)
        if now is not None:
            self._recent.append(now)


def limit(size: int, running: Iterable[Attempt]) -> int:
    """How many may run at once. Those beyond `size` are for names that have nothing running."""
    return min(size + sum(map(is_long, running)), CEILING * size)


def is_long(attempt: Attempt) -> bool:
    started = attempt.started
    return started is not None and attempt.clock.monotonic() - started > LONG_RUN


class Admission:
    """Decides which of the waiting attempts may start beside those that are running."""

    def __init__(self, size: int, running: Collection[Attempt]) -> None:
        self._size = size
        self._count = len(running)
        self._limit = limit(size, running)
        self._names = {attempt.name for attempt in running}

    @property
    def is_full(self) -> bool:
        return self._count >= self._limit

    def allows(self, attempt: Attempt) -> bool:
        return self._count < self._size or not (self.is_full or attempt.name in self._names)

    def admit(self, attempt: Attempt) -> bool:
        if is_allowed := self.allows(attempt):
            self._count += 1
            self._names.add(attempt.name)
        return is_allowed
