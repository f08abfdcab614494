"""Where a node's calls are performed, on threads or in processes, and the watch on their time."""

import threading
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from kickoff.activities import ACTIVITIES
from kickoff.runtime.workers.attempt import Attempt, Reports
from kickoff.runtime.workers.outcome import Outcome
from kickoff.runtime.workers.room import Room
from kickoff.runtime.workers.threads import Threads

if TYPE_CHECKING:
    from kickoff.runtime.workers.processes.supervisor import Supervisor


class Workers:
    """All of it is for the node's own thread."""

    def __init__(self, size: int, wakeup: threading.Event) -> None:
        self._size = size
        self._prefers_processes = False
        self._reports = Reports(wakeup)
        self._rooms = {kind: Room(size) for kind in ACTIVITIES}
        self._threads = {kind: Threads(kind, room, self._reports) for kind, room in self._rooms.items()}
        self._places: list[Threads | Supervisor] = [*self._threads.values()]

    def use_processes(self, memory_mib: int) -> None:
        """From now on, users' code runs in worker processes unless it asks not to."""
        self._prefers_processes = True
        self._processes.prepare(memory_mib)

    @cached_property
    def _processes(self) -> "Supervisor":
        from kickoff.runtime.workers.processes.supervisor import Supervisor  # needs POSIX, and many nodes need none

        self._places.append(supervisor := Supervisor(self._size, self._reports))
        return supervisor

    @property
    def has_backlog(self) -> bool:
        return any(place.has_backlog for place in self._places)

    def room(self, kind: str, now: float) -> int | None:
        """How many more calls of this kind would start soon. None if `kind` is not an activity."""
        room = self._rooms.get(kind)
        return room.free(now, self._running(kind) if room.taken else ()) if room else None

    def submit(self, attempt: Attempt) -> None:
        kind = attempt.call.kind
        self._rooms[kind].taken.add(attempt)
        if ACTIVITIES[kind].runs_users_code and attempt.call.request.get("isolate", self._prefers_processes):
            self._processes.submit(attempt)
        else:
            self._threads[kind].submit(attempt)

    def collect(self, now: float) -> list[Attempt]:
        """The attempts that have ended, or have been given up, since the last call."""
        for attempt in self._reports.take_moved():
            self._rooms[attempt.call.kind].moved_to_event_loop(attempt, now)
        for attempt in self._watched():
            if attempt.is_overdue(now) and self._threads[attempt.call.kind].abandon(attempt):
                self._reports.ended(attempt, Outcome(fault=attempt.context.cancellation))
        for threads in self._threads.values():
            threads.pass_long_runs()
        ended = self._reports.take_ended()
        for attempt in ended:
            self._rooms[attempt.call.kind].release(attempt, now)
        return ended

    def withdraw(self, wanted: Callable[[Attempt], bool]) -> list[Attempt]:
        """Take back those of the attempts that have not started which are `wanted`."""
        withdrawn = [attempt for place in self._places if place.has_backlog for attempt in place.withdraw(wanted)]
        for attempt in withdrawn:
            self._rooms[attempt.call.kind].release(attempt)
        return withdrawn

    def next_deadline(self, now: float) -> float | None:
        deadlines = [attempt.deadline() for attempt in self._watched()]
        return min((deadline for deadline in deadlines if deadline is not None and deadline > now), default=None)

    def close(self) -> None:
        for place in self._places:
            place.close()

    def _running(self, kind: str) -> list[Attempt]:
        return [attempt for place in self._places for attempt in place.running() if attempt.call.kind == kind]

    def _watched(self) -> list[Attempt]:
        """Those that have started, and have a deadline."""
        return [
            attempt
            for room in self._rooms.values()
            for attempt in (*room.taken, *room.on_event_loop)
            if attempt.started is not None and (attempt.timeout or attempt.is_cancelled)
        ]
