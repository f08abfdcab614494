"""Where a node's calls are performed, on threads or in processes, and the watch on their time."""

import threading
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from kickoff.activities import ACTIVITIES
from kickoff.runtime.workers.attempt import Attempt, Reports
from kickoff.runtime.workers.outcome import Outcome
from kickoff.runtime.workers.room import Room, is_long
from kickoff.runtime.workers.threads import Threads

if TYPE_CHECKING:
    from kickoff.runtime.workers.processes.supervisor import Supervisor

# All in seconds.
_IMPORT_AGAIN = 5.0
_MISSING_FOR = 10.0  # for how long a call whose code was missing is reported

_MOST_MISSING = 100


class Workers:
    """All of it is for the node's own thread."""

    def __init__(self, size: int, wakeup: threading.Event) -> None:
        self._size = size
        self._prefers_processes = False
        self._reports = Reports(wakeup)
        self._rooms = {kind: Room(size) for kind in ACTIVITIES}
        self._threads = {kind: Threads(kind, room, self._reports) for kind, room in self._rooms.items()}
        self._executors: list[Threads | Supervisor] = [*self._threads.values()]
        self._failed_imports: dict[str, tuple[float, str]] = {}
        """By code: when, and why."""
        self._turned_away: dict[str, tuple[float, str]] = {}
        """By the name of a schedule or a process: when, and why."""

    def use_processes(self, memory_mib: int) -> None:
        """From now on, users' code runs in worker processes unless it asks not to."""
        self._prefers_processes = True
        self._processes.prepare(memory_mib)

    @cached_property
    def _processes(self) -> "Supervisor":
        from kickoff.runtime.workers.processes.supervisor import Supervisor  # needs POSIX, and many nodes need none

        self._executors.append(supervisor := Supervisor(self._size, self._reports))
        return supervisor

    @property
    def has_backlog(self) -> bool:
        return any(executor.has_backlog for executor in self._executors)

    def room(self, kind: str, now: float) -> int | None:
        """How many more calls of this kind would start soon. None if `kind` is not an activity."""
        room = self._rooms.get(kind)
        return room.free(now, self._running(kind) if room.taken else ()) if room else None

    def kept_out(self, kind: str) -> set[str]:
        """The names whose further calls cannot start, since long runs have taken all regular workers."""
        if kind not in self._rooms or len(self._rooms[kind].taken) < self._size:
            return set()
        long = [*filter(is_long, self._running(kind))]
        return {attempt.name for attempt in long} if len(long) >= self._size else set()

    def full_kinds(self) -> dict[str, list[Attempt]]:
        """Those whose regular workers are all busy, with what is running."""
        running = {kind: self._running(kind) for kind, room in self._rooms.items() if len(room.taken) >= self._size}
        full = {kind: attempts for kind, attempts in running.items() if len(attempts) >= self._size}
        return full | {kind: [*room.on_event_loop] for kind, room in self._rooms.items() if room.is_loop_full}

    def has_waiting(self, kind: str) -> bool:
        return any(attempt.started is None for attempt in self._rooms[kind].taken)

    def missing_code(self, now: float) -> dict[str, str]:
        """The names whose calls this node has lately had to leave to others, with the cause."""
        if self._turned_away:
            self._turned_away = {name: it for name, it in self._turned_away.items() if now < it[0] + _MISSING_FOR}
        return {name: cause for name, (_, cause) in self._turned_away.items()}

    def under_way(self) -> list[Attempt]:
        return [attempt for room in self._rooms.values() for attempt in (*room.taken, *room.on_event_loop)]

    def submit(self, attempt: Attempt) -> None:
        kind = attempt.call.kind
        self._rooms[kind].taken.add(attempt)
        if not ACTIVITIES[kind].runs_users_code:
            self._threads[kind].submit(attempt)
        elif (failed := self._failed_imports.get(attempt.code)) and attempt.queued < failed[0] + _IMPORT_AGAIN:
            self._reports.ended(attempt, Outcome(missing=failed[1]))
        elif attempt.call.request.get("isolate", self._prefers_processes):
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
            if attempt.missing:
                self._note_missing(attempt, attempt.missing, now)
        return ended

    def withdraw(self, wanted: Callable[[Attempt], bool]) -> list[Attempt]:
        """Take back those of the attempts that have not started which are `wanted`."""
        withdrawn = [
            attempt for executor in self._executors if executor.has_backlog for attempt in executor.withdraw(wanted)
        ]
        for attempt in withdrawn:
            self._rooms[attempt.call.kind].release(attempt)
        return withdrawn

    def next_deadline(self, now: float) -> float | None:
        deadlines = [attempt.deadline() for attempt in self._watched()]
        return min((deadline for deadline in deadlines if deadline is not None and deadline > now), default=None)

    def close(self) -> None:
        for executor in self._executors:
            executor.close()

    def _note_missing(self, attempt: Attempt, cause: str, now: float) -> None:
        if attempt.started is not None:
            self._failed_imports[attempt.code] = (now, cause)
        if attempt.name in self._turned_away or len(self._turned_away) < _MOST_MISSING:
            self._turned_away[attempt.name] = (now, cause)

    def _running(self, kind: str) -> list[Attempt]:
        return [attempt for executor in self._executors for attempt in executor.running() if attempt.call.kind == kind]

    def _watched(self) -> list[Attempt]:
        """Those that have started, and have a deadline."""
        return [it for it in self.under_way() if it.started is not None and (it.timeout or it.is_cancelled)]
