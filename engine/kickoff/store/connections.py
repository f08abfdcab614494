"""A database's connections, shared by this process's threads and never by a process that it forks."""

import os
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import cast

import sqlalchemy as sa

from kickoff.store.dialects.base import FILE_PATIENCE_SECONDS, STALL_SECONDS

# Held while a connection to a file is taken, and all through a fork.
_gate = threading.Lock()
_thread = threading.local()
_everyone: "weakref.WeakSet[Connections]" = weakref.WeakSet()


class Connections:
    def __init__(self, engine: sa.Engine, *, to_a_file: bool) -> None:
        self.engine = engine
        self.to_a_file = to_a_file
        self._writer = threading.Lock()
        with _gate:
            _everyone.add(self)

    @contextmanager
    def open(self) -> Iterator[sa.Connection]:
        # A thread that has a connection may need a second in order to finish, so a fork must not hold it up.
        has_one = getattr(_thread, "has_connection", False)
        with _gate if self.to_a_file and not has_one else nullcontext():
            connection = self.engine.connect()
        _thread.has_connection = True
        try:
            with connection:
                yield connection
        finally:
            _thread.has_connection = has_one

    @contextmanager
    def turn_to_write(self) -> Iterator[None]:
        # SQLite's own wait for its write lock is a poll with growing sleeps; threads queue better here.
        if not self.to_a_file:
            yield
            return
        if not (writer := self._writer).acquire(timeout=FILE_PATIENCE_SECONDS):
            raise sa.exc.TimeoutError("database is locked")
        try:
            yield
        finally:
            writer.release()

    def disown(self) -> None:
        """Forget the connections without closing them, since the parent process still uses them."""
        self.engine.dispose(close=False)
        self._writer = threading.Lock()


def _before_fork() -> None:
    # SQLite's file locks go wrong in a child that inherits an open connection, even one that it never uses.
    deadline = time.monotonic() + STALL_SECONDS
    _gate.acquire()
    files = [connections.engine for connections in _everyone if connections.to_a_file]
    while any(cast(sa.QueuePool, engine.pool).checkedout() for engine in files) and time.monotonic() < deadline:
        time.sleep(0.001)
    for engine in files:
        engine.dispose()


def _in_forked_child() -> None:
    _gate.release()
    for connections in _everyone:
        connections.disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_gate.release, after_in_child=_in_forked_child)
