"""The life of a node's worker processes: starting, retiring and killing them, and what follows a death."""

import logging
import math
import os
import select
import signal
import sys
import time
from collections.abc import Mapping
from contextlib import suppress

from kickoff.activities.process_group import describe_exit, kill_with_descendants
from kickoff.activities.task.folder_code import FolderCode
from kickoff.model.errors import Fault
from kickoff.runtime.workers.outcome import Outcome
from kickoff.runtime.workers.processes.calls import Call
from kickoff.runtime.workers.processes.handle import Handle, Listener
from kickoff.runtime.workers.processes.placement import MOVE_AFTER
from kickoff.runtime.workers.processes.process_state import current_folder
from kickoff.runtime.workers.processes.protocol import Setup
from kickoff.runtime.workers.processes.template import Template
from kickoff.runtime.workers.room import DEFAULT_MEMORY_MIB

log = logging.getLogger("kickoff")

MAX_HOMES = 100_000
# All in seconds.
KILL_GRACE = 2.0
STUCK_LOOP = 10.0  # a shared worker that is to be killed is drained first, unless its loop stands still this long
EXIT_GRACE = 60.0  # for `destroy`, `atexit` and the threads that runs have left
IDLE = 10.0
LAST_IDLE = 90.0  # one stays for a schedule that runs every minute
_LONGEST_IDLE = 600.0
_IDLE_PER_IMPORT_SECOND = 100
_START_AGAIN = 1.0
_ALONE = 600.0


class Fleet:
    """It belongs to the supervisor's thread."""

    def __init__(self, listener: Listener) -> None:
        self.workers: list[Handle] = []
        self.homes: dict[tuple[str, int], list[Handle]] = {}
        self.memory_mib = DEFAULT_MEMORY_MIB
        self._listener = listener
        self._template: Template | None = None
        self._template_used_at = self._no_start_before = 0.0
        self._orphans: set[Handle] = set()
        """Those whose template has died, so that nothing reports their exit."""
        self._closed: set[int] = set()
        """Descriptors of workers that are at their end, and would be ready for ever."""

    @property
    def needs_watching(self) -> bool:
        """Whether something may have to be done within a moment, although no worker has anything to say."""
        lately = time.monotonic() - 2 * MOVE_AFTER
        return any(
            it.is_cancelling or max(next(reversed(it.calls.values())).sent_at, it.responded_at or 0) > lately
            for it in self.workers
            if it.calls
        )

    def template(self) -> Template:
        self._template = self._template or Template()
        self._template_used_at = time.monotonic()
        return self._template

    def start_worker(self, kind: str, now: float) -> Handle | None:
        if now < self._no_start_before:
            return None
        try:
            setup = Setup({**os.environ}, current_folder(), [*sys.path], FolderCode.installed, self.memory_mib * 2**20)
            self.workers.append(worker := Handle(kind, setup, self.template().fork, self._listener))
        except OSError as error:
            self._start_failed(str(error))
            return None
        return worker

    def register(self, poller: select.poll) -> None:
        if self._template:
            poller.register(self._template.socket, select.POLLIN)
        for worker in self.workers:
            if worker.socket.fileno() not in self._closed:
                poller.register(worker.socket, select.POLLIN | (select.POLLOUT if worker.has_outgoing else 0))
            if worker.output not in self._closed:
                poller.register(worker.output, select.POLLIN)

    def read(self, ready: Mapping[int, int]) -> None:
        for worker in self.workers:
            if worker.socket.fileno() in ready and worker.read() is False:
                self._closed.add(worker.socket.fileno())
                worker.is_retiring = True
                if worker.calls:  # it may only have closed the socket, and live on
                    worker.kill_at = time.monotonic() + KILL_GRACE
            if worker.output in ready and not worker.read_output():
                self._closed.add(worker.output)
        if self._template and self._template.socket.fileno() in ready:
            self._read_template(self._template)
        for worker in [it for it in self._orphans if it.socket.fileno() in self._closed]:
            self._bury(worker, None)

    def note_affinity(self, worker: Handle, call: Call, seconds: float) -> None:
        homes = [it for it in self.homes.pop((worker.kind, call.chain), ()) if it is not worker and not it.is_retiring]
        if seconds:
            homes.insert(0, worker)
            worker.stays_until = max(worker.stays_until, time.monotonic() + seconds)
        if homes:
            self.homes[worker.kind, call.chain] = homes
        if len(self.homes) > MAX_HOMES:
            del self.homes[next(iter(self.homes))]

    def pass_on_cancellations(self, now: float) -> None:
        for worker in self.workers:
            for number, call in worker.calls.items():
                if call.kill_at is None and (reason := call.attempt.context.cancellation):
                    call.kill_at = now + max(call.attempt.grace, KILL_GRACE)
                    worker.is_cancelling = True
                    worker.send("cancel", number, reason)

    def look_after(self, now: float, closes_at: float | None) -> None:
        for worker in self.workers:
            if worker.calls:
                self._move_waiting_calls(worker, now)
                self._watch_cancelled_calls(worker, now)
            elif not worker.is_retiring:
                worker.holds_objects &= worker.stays_until == math.inf
                worker.is_retiring = now > max(worker.stays_until, worker.idle_since + self._idle_seconds(worker))
            if not worker.calls and (worker.is_retiring or closes_at) and worker.kill_at is None:
                worker.send("exit")
                worker.is_retiring, worker.kill_at = True, now + EXIT_GRACE
            is_out_of_time = closes_at and (now > closes_at or (worker.calls and not worker.is_cancelling))
            if worker.pid and (is_out_of_time or now >= (worker.kill_at or math.inf)):
                kill_with_descendants(worker.pid)
                worker.is_retiring, worker.kill_at = True, now + KILL_GRACE
        if self.workers:
            self._template_used_at = now
        elif now > self._template_used_at + IDLE:
            self.close()

    def close(self) -> None:
        if self._template:
            self._template.close()
            self._template = None

    def _idle_seconds(self, worker: Handle) -> float:
        """The dearer it was to start, the longer it stays."""
        is_last = not any(it is not worker and it.idle_since >= worker.idle_since for it in self.workers)
        least = LAST_IDLE if is_last else IDLE
        return max(least, min(_IDLE_PER_IMPORT_SECOND * worker.import_seconds, _LONGEST_IDLE))

    def _move_waiting_calls(self, worker: Handle, now: float) -> None:
        if (worker.is_shared or len(worker.calls) > 1) and now - (worker.waiting_since() or now) > MOVE_AFTER:
            if worker.is_shared:
                worker.ping(now)  # a task holds up its loop, so it gets nothing more until that turns again
            elif first := worker.first:
                first.code.seconds = max(first.code.seconds, now - worker.busy_since)
            worker.take_back()

    def _watch_cancelled_calls(self, worker: Handle, now: float) -> None:
        if not worker.is_cancelling:
            return
        overdue = [call for call in worker.calls.values() if call.kill_at is not None and now >= call.kill_at]
        if not overdue:
            return
        worker.retire()
        if len(overdue) >= len(worker.calls) or now - (worker.pinged_at or now) > STUCK_LOOP:
            worker.kill_at = worker.kill_at or now
        elif now - (worker.responded_at or now) > STUCK_LOOP / 10:
            worker.ping(now)

    def _read_template(self, template: Template) -> None:
        by_number = {worker.number: worker for worker in self.workers}
        try:
            for number, pid, code in template.read():
                by_number[number].pid = pid
                if code is not None:
                    self._bury(by_number[number], code)
        except EOFError:
            log.warning("The template of the workers has died. Another takes its place")
            self.close()
            self._orphans.update(self.workers)
            for worker in self.workers:
                worker.retire()

    def _bury(self, worker: Handle, code: int | None) -> None:
        while worker.read():
            pass
        worker.retire()
        worker.read_output()
        calls = [*worker.calls.values()]
        if calls and worker.pid:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(worker.pid, signal.SIGKILL)
        self.workers.remove(worker)
        self._orphans.discard(worker)
        self._closed -= {worker.socket.fileno(), worker.output}
        worker.close()
        end = "died" if code is None else describe_exit(code)
        if worker.responded_at is None:
            self._start_failed(f"its process {end}")
        for call in calls:
            reason = call.attempt.context.cancellation
            if reason or len(calls) == 1:
                call.code.alone_until = time.monotonic() + _ALONE
                self._listener.ended(
                    worker, call, Outcome(fault=reason or Fault("taskCrashed", f"its process {end}")), 0
                )
            else:
                call.is_repeat = True
                call.attempt.context.attempt += 1
        if repeats := [call for call in calls if call.is_repeat and worker.is_shared]:
            log.warning("A worker %s. Its %s async runs are repeated, each in a worker of its own", end, len(repeats))
            self._listener.declined(repeats)

    def _start_failed(self, cause: str) -> None:
        log.error("A worker could not be started: %s", cause)
        self._no_start_before = time.monotonic() + _START_AGAIN
