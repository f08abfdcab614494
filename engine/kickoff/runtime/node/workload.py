"""Everything that a node holds, between its transactions: instances in memory, and their jobs."""

import threading
from collections.abc import Sequence

from kickoff.interpreter.signals import TICK, stopped
from kickoff.model.clock import Clock, Instant
from kickoff.model.context import Context, Host
from kickoff.model.errors import Fault
from kickoff.runtime.catalog import Catalog
from kickoff.runtime.node.claimed import ClaimedInstance
from kickoff.runtime.node.commit import Commit
from kickoff.runtime.workers.attempt import Attempt
from kickoff.runtime.workers.workers import Workers
from kickoff.store.chains import Claim
from kickoff.store.claims import CRASHES_BEFORE_RUNNING_ALONE
from kickoff.store.inbox import Letter

# A job that no worker has started after this many seconds goes back to the database, where another node can take it.
PATIENCE = 0.25
# A claim needs no checkpoint before its first call, but one that lasts is saved, so that its page shows the call.
SHOW_AFTER = 1.0

HANDED_BACK = Fault("handedBack", "its node is stopping")


class Workload:
    def __init__(self, catalog: Catalog, host: Host, clock: Clock, label: str, size: int, wakeup: threading.Event):
        self._catalog = catalog
        self._host = host
        self._clock = clock
        self._label = label
        self._next_give_back = 0.0
        self.workers = Workers(size, wakeup)
        self.all: dict[ClaimedInstance, None] = {}
        self.unsaved: dict[ClaimedInstance, None] = {}

    def take(self, row: Claim, letters: Sequence[Letter], now: Instant, monotonic: float) -> None:
        held = ClaimedInstance(row, monotonic)
        held.open(self._catalog, letters, now)
        self.all[held] = None
        if held.is_dirty:
            self.unsaved[held] = None
        else:
            self._dispatch(held)

    def progress(self, now: Instant, monotonic: float) -> None:
        """Take in the jobs that have ended and the timers that are due, and give back what has waited too long."""
        for job in self.workers.collect(monotonic):
            held = job.instance
            if held.jobs.get(job.call.step) is job and held in self.all:
                del held.jobs[job.call.step]
                if job.fault is None or job.fault.name != HANDED_BACK.name:
                    held.take_result(job, self._label, now)
                self.unsaved[held] = None
        for held in self.all:
            if (wake := held.wake_at(now)) is not None and wake <= now:
                held.advance(TICK, now)
                self.unsaved[held] = None
            elif held.row.began_at is None and held.taken < monotonic - SHOW_AFTER and not held.is_lost:
                self.unsaved[held] = None
        if monotonic >= self._next_give_back:
            self._next_give_back = monotonic + PATIENCE / 2
            self._give_back(monotonic - PATIENCE)

    def next_wake(self, now: Instant) -> Instant | None:
        wakes = [held.wake_at(now) for held in self.all]
        return min((wake for wake in wakes if wake is not None), default=None)

    def saved(self, commit: Commit, *, may_dispatch: bool) -> None:
        """The transaction that saved `unsaved` has been committed."""
        batch, self.unsaved = self.unsaved, {}
        for held in commit.lost:
            del batch[held]
            self.lose(held)
        for held in batch:
            if row := commit.kept.get(held):
                held.row, row.began_at = row, held.identity.began
                held.effects, held.messages, held.letters_read, held.is_dirty = [], [], set(), False
                if may_dispatch:
                    self._dispatch(held)
                elif not held.jobs:
                    self.unsaved[held] = None  # it was kept for its next calls just before the drain began
            else:
                del self.all[held]
                for job in held.jobs.values():
                    job.cancel(stopped("its instance was set aside"))

    def lose(self, held: ClaimedInstance) -> None:
        """An abort has taken its row. Once its jobs have ended, it is saved one last time for their outcome."""
        held.is_lost = True
        for job in held.jobs.values():
            job.cancel(stopped("it was aborted"))

    def hand_back(self, *, running_too: bool) -> None:
        """The node is stopping."""
        for job in self.workers.withdraw(lambda job: True):
            self._unassign(job)
        if running_too:
            for held in self.all:
                for job in held.jobs.values():
                    job.cancel(HANDED_BACK, grace=0)

    def drop_all(self) -> None:
        """The node was taken for dead, and its work belongs to others."""
        self.hand_back(running_too=True)
        self.all, self.unsaved = {}, {}

    def _dispatch(self, held: ClaimedInstance) -> None:
        for call in held.take_calls():
            context = Context(self._host, held.identity, call.step, call.attempt + held.crashes)
            job = held.jobs[call.step] = Attempt(held, call, context, self._clock)
            self.workers.submit(job)
        if not held.jobs:
            self.unsaved[held] = None

    def _give_back(self, queued_before: float) -> None:
        def is_stale(job: Attempt) -> bool:
            # Work that must run alone would be claimed again at once, and keep the node from all other lanes.
            may_move = len(job.instance.jobs) == 1 and job.instance.crashes < CRASHES_BEFORE_RUNNING_ALONE
            return job.give_up_at is not None or (job.queued < queued_before and may_move)

        if self.workers.has_backlog:
            for job in self.workers.withdraw(is_stale):
                self._unassign(job)

    def _unassign(self, job: Attempt) -> None:
        held = job.instance
        if held.jobs.get(job.call.step) is job and held in self.all:
            del held.jobs[job.call.step]
            if job.context.cancellation:
                job.fault = job.context.cancellation
                held.take_result(job, self._label, self._clock.now())
            self.unsaved[held] = None
