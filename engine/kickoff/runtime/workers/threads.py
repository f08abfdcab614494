"""The threads that perform one kind of activity."""

import logging
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from kickoff.runtime.workers.attempt import Attempt, Reports
from kickoff.runtime.workers.outcome import Outcome, awaited
from kickoff.runtime.workers.room import Admission, Room

log = logging.getLogger("kickoff")


class Threads:
    """Its public methods are for the node's own thread."""

    def __init__(self, kind: str, room: Room, reports: Reports) -> None:
        self._kind = kind
        self._room = room
        self._reports = reports
        self._queue: SimpleQueue[Attempt | None] = SimpleQueue()
        self._threads = 0
        self._has_warned = False
        # Whoever takes an attempt out of one of these two reports its end.
        self._running: dict[Attempt, bool] = {}
        """True for those on one of the lasting threads."""
        self._on_event_loop: dict[Attempt, bool] = {}

    @property
    def has_backlog(self) -> bool:
        return not self._queue.empty()

    def running(self) -> list[Attempt]:
        """Those that have a thread."""
        return [*self._running]

    def submit(self, attempt: Attempt) -> None:
        self._queue.put(attempt)
        if self._threads < self._room.size:
            self._add_threads()

    def withdraw(self, wanted: Callable[[Attempt], bool]) -> list[Attempt]:
        """Take back those of the attempts that have not started which are `wanted`."""
        waiting = []
        with suppress(Empty):
            while attempt := self._queue.get_nowait():
                waiting.append(attempt)
        withdrawn = []
        for attempt in waiting:
            if wanted(attempt):
                withdrawn.append(attempt)
            else:
                self._queue.put(attempt)
        return withdrawn

    def pass_long_runs(self) -> None:
        """Give a thread of their own to attempts that long runs would keep waiting."""
        if self.has_backlog and len(running := self.running()) >= self._room.size:
            admission = Admission(self._room.size, running)
            for attempt in [] if admission.is_full else self.withdraw(admission.admit):
                self._running[attempt] = False
                if not self._start_thread(self._perform, attempt):
                    del self._running[attempt]
                    self._queue.put(attempt)
        elif self.has_backlog:
            self._add_threads()  # those that could not start earlier

    def abandon(self, attempt: Attempt) -> bool:
        """Stop waiting for an attempt, and replace its thread. False if it is not running here."""
        is_on_lasting_thread = self._running.pop(attempt, None)
        if is_on_lasting_thread:
            self._threads -= 1
            self._add_threads()
        return is_on_lasting_thread is not None or self._on_event_loop.pop(attempt, False)

    def close(self) -> None:
        for _ in range(self._threads):
            self._queue.put(None)
        self._threads = 0

    def _add_threads(self) -> None:
        while self._threads < min(self._room.size, len(self._room.taken)) and self._start_thread(self._work):
            self._threads += 1

    def _start_thread(self, target: Callable[..., object], *args: object) -> bool:
        try:
            threading.Thread(target=target, args=args, name=f"kickoff-{self._kind}", daemon=True).start()
        except RuntimeError as error:
            if not self._has_warned:
                log.warning("Calls of %s wait: %s; raise this process's limit on threads or memory", self._kind, error)
            self._has_warned = True
            return False
        return True

    def _work(self) -> None:
        while attempt := self._queue.get():
            self._running[attempt] = True
            if not self._perform(attempt):
                return
            del attempt  # or an idle thread would keep its last instance alive

    def _perform(self, attempt: Attempt) -> bool:
        """False if it was abandoned meanwhile."""
        outcome = attempt.perform()
        if self._running.pop(attempt, None) is None:
            if not isinstance(outcome, Outcome):
                outcome.close()
            return False
        if isinstance(outcome, Outcome):
            self._reports.ended(attempt, outcome)
        else:
            from kickoff.activities.task.event_loop import event_loop  # other activities need no asyncio

            self._on_event_loop[attempt] = True
            event_loop().start(self._await(attempt, outcome))
        return True

    async def _await(self, attempt: Attempt, work: Coroutine[Any, Any, Any]) -> None:
        self._reports.moved_to_event_loop(attempt)
        outcome = await awaited(work, attempt.context)
        if self._on_event_loop.pop(attempt, False):
            self._reports.ended(attempt, outcome)
