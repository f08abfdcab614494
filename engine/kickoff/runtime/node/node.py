"""A running engine: the loop and its housekeeping, each on a thread."""

import atexit
import gc
import logging
import os
import socket
import threading
import time
from collections.abc import Collection
from contextlib import ExitStack
from functools import partial

from kickoff.model.clock import SET_BACK, Clock, Instant
from kickoff.model.errors import InvalidInput, StoreError
from kickoff.model.inputs import check_name
from kickoff.runtime import wrong_clock
from kickoff.runtime.catalog import Catalog
from kickoff.runtime.host import ActivityHost
from kickoff.runtime.node.housekeeping import Housekeeping
from kickoff.runtime.node.loop import Loop
from kickoff.runtime.node.membership import LEASE
from kickoff.runtime.node.workload import Workload
from kickoff.runtime.workers.workers import Workers
from kickoff.store.database import Database, LostRace
from kickoff.store.waking import DUE_IN, WORK

log = logging.getLogger("kickoff")

DEFAULT_WORKERS = 16
MAX_WORKERS = 1000
# All in seconds.
DEFAULT_DRAIN = 30.0
_WIND_DOWN = 15.0
_RETRY = 0.5

_PYTHONS_OWN_THRESHOLDS = (700, 2000)
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


class Node:
    def __init__(
        self,
        database: Database,
        catalog: Catalog,
        clock: Clock,
        label: str | None,
        workers: int = DEFAULT_WORKERS,
        pools: Collection[str] = (),
    ) -> None:
        if not 1 <= workers <= MAX_WORKERS:
            raise InvalidInput(f"should be between 1 and {MAX_WORKERS:,}", "workers")
        self.label = check_name(label or socket.gethostname())
        self._clock = clock
        self.host = ActivityHost(database, catalog)
        self._database = database
        self._catalog = catalog
        catalog.deployed(catalog.installation.timer_kickoff)  # compiled now, so that the first slot is not late
        self.wakeup = threading.Event()
        self.workers = Workers(workers, self.wakeup)
        workload = Workload(database, catalog, self.host, clock, self.label, self.workers, sorted(pools) or None)
        self.loop = Loop(database, catalog, clock, self.label, workload)
        self.metrics = self.loop.metrics
        self.housekeeping = Housekeeping(clock)
        self._pid = os.getpid()
        self._threads: list[threading.Thread] = []
        self._stopping = threading.Event()
        self._is_closed = False
        self._turned_at: float | None = None
        self._trouble: str | None = None
        self._latest_time: Instant | None = None
        self._next_rewind = 0.0

    @property
    def is_running(self) -> bool:
        """False in a forked child, which inherits this object but none of its threads or claims."""
        return self._pid == os.getpid() and not self._stopping.is_set()

    @property
    def trouble(self) -> str | None:
        """Why the node is not ready, if it is not."""
        if not self.is_running:
            return "the node is stopping"
        if self._turned_at is None or self._clock.monotonic() - self._turned_at > LEASE:
            return self._trouble or "the node's loop is not turning"
        return self._trouble

    def start(self) -> None:
        _collect_garbage_less_often()
        self.turn()
        for name, target in (("loop", self._run), ("housekeeping", self._keep_house)):
            self._threads.append(thread := threading.Thread(target=target, name=f"kickoff-{name}", daemon=True))
            thread.start()
        # An application that never calls `stop`, such as a recycled web worker, should not count as a crash.
        atexit.register(self.stop)

    def nudge(self) -> None:
        """Look at the database now, rather than at the next poll."""
        self.loop.is_stale = True
        self.wakeup.set()

    def begin_draining(self, seconds: float = DEFAULT_DRAIN) -> None:
        """Claim nothing more. What still runs after `seconds` is cancelled and handed back, to run again."""
        self.loop.drain_ends = self._clock.monotonic() + seconds
        self._stopping.set()
        self.wakeup.set()

    def stop(self, drain: float = DEFAULT_DRAIN) -> None:
        """Drain, and wait until the node has left."""
        if self._pid == os.getpid() and not self._is_closed:
            self.begin_draining(drain)
            for thread in self._threads:
                thread.join()
            self.close()

    def turn(self) -> bool:
        """One turn of the loop. It says whether there was anything to do, and survives a database that is away."""
        try:
            self._mind_the_clock()
            was_busy = self.loop.turn()
        except LostRace:
            return True
        except StoreError as error:
            if self._trouble is None:
                log.warning("Scheduling waits for the database: %s", error)
            self._trouble = str(error)
            self.loop.membership.interrupted()
            self.loop.is_stale = True
            return False
        if self._trouble is not None:
            log.warning("The database answers again")
        self._trouble, self._turned_at = None, self._clock.monotonic()
        return was_busy

    def close(self) -> None:
        """Leave the cluster at once. Whatever is still held goes back as it was last saved."""
        atexit.unregister(self.stop)
        self._is_closed = True
        self._stopping.set()
        self.loop.workload.drop_all()
        self.workers.close()
        try:
            self.loop.membership.leave()
        except StoreError as error:
            log.warning("Other nodes will take this one's work after its lease: %s", error)
        self.host.close()
        if tracer := self.loop.workload.tracer:
            tracer.flush()

    def _mind_the_clock(self) -> None:
        """When the node starts, and whenever the clock is set back, undo what a leap has done to schedules."""
        now = self._clock.now()
        if self._latest_time is None or now < self._latest_time - SET_BACK:
            if self._clock.monotonic() < self._next_rewind:
                return
            with self._database.reading() as tx:
                has_leapt = wrong_clock.has_leapt(tx, now)
            if has_leapt:
                if not self._database.write(lambda tx: wrong_clock.rewind(tx, self._catalog, now)):
                    self._next_rewind = self._clock.monotonic() + _RETRY  # what is left is running
                self.loop.is_stale = True
                return
        elif now > self._latest_time + SET_BACK:
            self._database.write(lambda tx: wrong_clock.note_latest(tx, now))
        self._latest_time = now

    def _run(self) -> None:
        waking = self._database.waking
        with waking.listening(WORK, self.nudge), ExitStack() as stack:
            for lane, key in DUE_IN.items():
                stack.enter_context(waking.listening(key, partial(self._hear_of, lane)))
            self._keep_turning()

    def _hear_of(self, lane: str) -> None:
        if lane not in self.loop.rung:
            self.loop.rung.add(lane)
            self.wakeup.set()

    def _keep_turning(self) -> None:
        while not self._has_drained():
            self.wakeup.clear()
            try:
                if not self.turn():
                    self.wakeup.wait(_RETRY if self._trouble else self.loop.idle_seconds())
                elif self.loop.rest > 0:
                    time.sleep(self.loop.rest)
            except Exception as error:
                # Unless the loop mends, its heartbeats stop too, and other nodes take over.
                log.exception("The node's loop failed, and tries again")
                self._trouble = repr(error)
                time.sleep(2 * _RETRY)

    def _has_drained(self) -> bool:
        ends = self.loop.drain_ends
        return ends is not None and (self.loop.holds_nothing or self._clock.monotonic() > ends + _WIND_DOWN)

    def _keep_house(self) -> None:
        # Between the pieces of a long routine, the loop gets its turn at the database.
        while not self._stopping.wait(0.02 if self.housekeeping.do_due() else 1.0):
            pass


def _collect_garbage_less_often() -> None:
    """By default a batch outlives several collections, so the whole heap is searched again and again."""
    youngest, *older = gc.get_threshold()
    if youngest in _PYTHONS_OWN_THRESHOLDS:
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS, *older)
