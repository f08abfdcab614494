"""The thread that hands calls to worker processes and takes in what they send."""

import logging
import select
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from kickoff.activities.task.folder_code import FolderCode
from kickoff.runtime.workers.attempt import Attempt, Reports
from kickoff.runtime.workers.outcome import Outcome, raised
from kickoff.runtime.workers.processes.calls import Call, Code
from kickoff.runtime.workers.processes.fleet import Fleet
from kickoff.runtime.workers.processes.handle import Handle, Listener
from kickoff.runtime.workers.processes.placement import Placement

log = logging.getLogger("kickoff")

# All in seconds.
_TICK = 0.02
_IDLE_TICK = 1.0
_GATHER = 0.001  # while batches are under way, results are read together, and so take less from the node's loop
_CLOSE = 10.0


class Supervisor:
    """Its public methods are for the node's own thread."""

    def __init__(self, size: int, reports: Reports) -> None:
        self._size = size
        self._reports = reports
        self._submitted: deque[Attempt] = deque()
        self._queue: list[Call] = []
        self._codes: dict[tuple[str, str], Code] = {}
        self._folder_code = FolderCode.installed
        self._fleet = Fleet(Listener(self._ended, self._declined, self._wake))
        self._running: list[Attempt] = []
        self._has_batches = self._has_cancellations = self._is_woken = False
        self._closes_at: float | None = None
        self._lock = threading.Lock()
        self._woken, self._waker = socket.socketpair()
        self._thread = threading.Thread(target=self._run, name="kickoff-supervisor", daemon=True)
        self._thread.start()

    @property
    def has_backlog(self) -> bool:
        return bool(self._submitted or self._queue or self._has_batches)

    def running(self) -> list[Attempt]:
        """Those that have a worker to themselves."""
        return self._running

    def prepare(self, memory_mib: int) -> None:
        """Start the template, since work may be due as soon as the node has started."""
        with self._lock:
            self._fleet.memory_mib = memory_mib
            self._fleet.template()
        self._wake()

    def submit(self, attempt: Attempt) -> None:
        attempt.context.on_cancel(self._notice_cancellation)
        self._submitted.append(attempt)
        self._wake()

    def withdraw(self, wanted: Callable[[Attempt], bool]) -> list[Attempt]:
        with self._lock:
            self._take_submitted()
            # Nothing but this queue knows that a repeat must run alone.
            withdrawn = {call.attempt: None for call in self._queue if not call.is_repeat and wanted(call.attempt)}
            self._queue = [call for call in self._queue if call.attempt not in withdrawn]
        return [*withdrawn]

    def close(self) -> None:
        """Idle workers get time to destroy their objects. The others are killed."""
        if self._closes_at is None:
            self._closes_at = time.monotonic() + _CLOSE
            self._wake()
            self._thread.join()

    def _wake(self) -> None:
        if not self._is_woken:
            self._is_woken = True
            with suppress(OSError):  # it has closed
                self._waker.send(b"\0")

    def _notice_cancellation(self) -> None:
        self._has_cancellations = True
        self._wake()

    def _run(self) -> None:
        with self._woken, self._waker:
            while self._closes_at is None or self._fleet.workers:
                try:
                    self._turn()
                except Exception:
                    log.exception("Supervising the workers failed")
                    time.sleep(_IDLE_TICK)
            self._fleet.close()

    def _turn(self) -> None:
        if self._has_batches:
            time.sleep(_GATHER)
        poller = select.poll()
        poller.register(self._woken, select.POLLIN)
        self._fleet.register(poller)
        is_urgent = self._queue or self._closes_at or self._fleet.needs_watching
        ready = dict(poller.poll(1000 * (_TICK if is_urgent else _IDLE_TICK)))
        with self._lock:
            if self._woken.fileno() in ready:
                self._woken.recv(4096)
                self._is_woken = False
            self._fleet.read(ready)
            now = time.monotonic()
            self._notice_new_code()
            self._take_submitted()
            if self._has_cancellations:
                self._has_cancellations = False
                self._fleet.pass_on_cancellations(now)
            self._fleet.look_after(now, self._closes_at)
            if self._queue and self._closes_at is None:
                self._place(now)
            workers = self._fleet.workers
            self._running = [it.first.attempt for it in workers if it.first and not it.is_shared]
            self._has_batches = any(len(it.calls) > 1 and not it.is_shared for it in workers)
            for worker in workers:
                worker.flush()

    def _notice_new_code(self) -> None:
        if self._folder_code != (code := FolderCode.installed):
            self._folder_code, self._codes = code, {}
            for worker in self._fleet.workers:
                worker.retire()
            for call in self._queue:
                call.code = self._code_of(call.attempt)

    def _code_of(self, attempt: Attempt) -> Code:
        key = (attempt.call.kind, attempt.code)
        return self._codes.get(key) or self._codes.setdefault(key, Code())

    def _take_submitted(self) -> None:
        for _ in range(len(self._submitted)):
            attempt = self._submitted.popleft()
            try:
                request, key = attempt.resolved_request(), attempt.context.idempotency_key
                self._queue.append(Call(attempt, request, key, self._code_of(attempt)))
            except Exception as error:
                self._reports.ended(attempt, raised(error, attempt.context))

    def _place(self, now: float) -> None:
        placements: dict[str, Placement] = {}
        queue, self._queue = self._queue, []
        for call in queue:
            attempt, kind = call.attempt, call.attempt.call.kind
            if reason := attempt.context.cancellation:
                self._reports.ended(attempt, Outcome(fault=reason))
                continue
            if kind not in placements:
                workers = [it for it in self._fleet.workers if it.kind == kind]
                start = partial(self._fleet.start_worker, kind, now)
                placements[kind] = Placement(self._size, workers, self._fleet.homes, start, now)
            if (worker := placements[kind].choose(call)) is None:
                self._queue.append(call)
                continue
            worker.add(call, now)
            if worker.is_shared:
                self._reports.moved_to_event_loop(attempt)

    def _ended(self, worker: Handle, call: Call, outcome: Outcome, affinity: float) -> None:
        if affinity or self._fleet.homes:
            self._fleet.note_affinity(worker, call, affinity)
        self._reports.ended(call.attempt, outcome)

    def _declined(self, calls: list[Call]) -> None:
        for call in calls:
            call.attempt.started = call.kill_at = None
            call.code = self._code_of(call.attempt)  # which may have been replaced since
        self._queue[:0] = calls
