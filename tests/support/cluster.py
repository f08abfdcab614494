"""Several hand-turned nodes on one database, each with its own clock and its own faulty wire."""

import threading
import time
from datetime import timedelta

import sqlalchemy as sa

from kickoff import Engine
from kickoff.model.clock import SECOND
from kickoff.runtime.node.membership import HEARTBEAT
from kickoff.testing import ManualClock

NINE = "2027-01-04T09:00:00Z"


class Wire:
    """Breaks an engine's connections. A statement is one step, and a commit is two: its request and its reply."""

    def __init__(self, engine):
        self.is_down = False
        self.loses_next_reply = False
        self.cut_in = None
        """Cut the connection once, after this many more steps."""
        database = engine.core.database.engine
        self._commit, database.dialect.do_commit = database.dialect.do_commit, self._commit_in_two_steps
        sa.event.listen(database, "before_cursor_execute", lambda it, *_: self._step(it.connection))

    def _step(self, connection, is_lost=False):
        if self.cut_in is not None:
            is_lost, self.cut_in = is_lost or self.cut_in == 0, self.cut_in - 1 if self.cut_in else None
        if is_lost or self.is_down:
            connection.dbapi_connection.close()
        return is_lost

    def _commit_in_two_steps(self, connection):
        self._step(connection)
        self._commit(connection)
        is_lost, self.loses_next_reply = self.loses_next_reply, False
        if self._step(connection, is_lost):
            self._commit(connection)  # so that the driver raises its own error for a connection that is gone


class Peer:
    def __init__(self, db, name, now, **options):
        self.clock = ManualClock(now)
        self.engine = Engine(db, clock=self.clock)
        self.node = self.engine.make_node(name, **options)
        self.wire = Wire(self.engine)
        self.is_frozen = False

    def jobs(self):
        return [job for claimed in self.node.loop.workload.all for job in claimed.attempts.values()]

    def has_ended(self, job):
        return job in self.node.loop.workload.workers._reports._ended

    def vanish(self):
        """Like a killed process, it tells the database nothing."""
        self.node.loop.membership.id = None
        self.node.close()
        self.engine.close()


class Cluster:
    def __init__(self, db):
        self._db = db
        self._waiting = {}
        self.clock = ManualClock(NINE)
        self.engine = Engine(db, clock=self.clock)
        """An operator's, with no node."""
        self.peers = []

    def __enter__(self):
        return self

    def __exit__(self, *error):
        while self.peers:
            self.kill(self.peers[0])
        self.engine.close()

    def join(self, name, skew=0, **options):
        self.peers.append(Peer(self._db, name, self.engine.now() + timedelta(seconds=skew), **options))
        return self.peers[-1]

    def kill(self, peer):
        self.peers.remove(peer)
        peer.vanish()

    def hold(self, context):
        """A task's behaviour: run until it is cancelled, or the test lets it `finish`."""
        released = threading.Event()
        context.on_cancel(released.set)
        self._waiting[context] = released
        released.wait()
        return context.attempt

    def finish(self, peer, count=None):
        """Let a node's tasks end. It learns of that in its next turn."""
        for job in peer.jobs()[:count]:
            if job.context in self._waiting:
                self._waiting[job.context].set()
        self._await_jobs(peer)

    def release(self, context):
        self._waiting[context].set()

    def turn(self, peer):
        """One turn, and then wait until each of its jobs has either ended or come to wait for the test."""
        was_busy = peer.node.turn()
        self._await_jobs(peer)
        return was_busy

    def settle(self, *peers):
        for peer in peers or [peer for peer in self.peers if not peer.is_frozen]:
            peer.node.nudge()
            while self.turn(peer):
                pass

    def leap(self, seconds):
        for clock in (self.clock, *(peer.clock for peer in self.peers)):
            clock.advance_to(clock.now() + round(seconds * SECOND))

    def live(self, seconds, until=lambda: False):
        """Let time pass one heartbeat at a time. Returns how much did."""
        passed = 0
        while passed < seconds and not until():
            self.leap(HEARTBEAT)
            self.settle()
            passed += HEARTBEAT
        return passed

    def _await_jobs(self, peer):
        for job in peer.jobs():
            while not (
                peer.has_ended(job) or (job.context in self._waiting and not self._waiting[job.context].is_set())
            ):
                time.sleep(0.0002)
