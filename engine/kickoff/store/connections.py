"""A database's connections, shared by this process's threads and never by a process that it forks."""

import os
import threading
import time
import weakref
from contextlib import AbstractContextManager, nullcontext
from typing import Any, cast

import sqlalchemy as sa

from kickoff.store.dialect import STALL_SECONDS

# Held while a connection to a file is taken, and all through a fork.
_gate = threading.Lock()
_everyone: "weakref.WeakSet[Connections]" = weakref.WeakSet()


class Connections:
    def __init__(self, engine: sa.Engine, *, to_a_file: bool) -> None:
        self.engine = engine
        self.to_a_file = to_a_file
        self.writers = self._new_queue()
        with _gate:
            _everyone.add(self)

    def open(self) -> sa.Connection:
        with _gate if self.to_a_file else nullcontext():
            return self.engine.connect()

    def disown(self) -> None:
        """Forget the connections without closing them, since the parent process still uses them."""
        self.engine.dispose(close=False)
        self.writers = self._new_queue()

    def _new_queue(self) -> AbstractContextManager[Any]:
        # SQLite's own wait for its write lock is a poll with growing sleeps; threads queue better here.
        return threading.Lock() if self.to_a_file else nullcontext()


def _before_fork() -> None:
    # SQLite's file locks go wrong in a child that inherits an open connection, even one that it never uses.
    deadline = time.monotonic() + STALL_SECONDS
    _gate.acquire()
    files = [connections.engine for connections in _everyone if connections.to_a_file]
    while any(cast(sa.QueuePool, engine.pool).checkedout() for engine in files) and time.monotonic() < deadline:
        _gate.release()  # a transaction may need a second connection in order to end
        time.sleep(0.001)
        _gate.acquire()
    for engine in files:
        engine.dispose()


def _in_forked_child() -> None:
    _gate.release()
    for connections in _everyone:
        connections.disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_gate.release, after_in_child=_in_forked_child)
