"""A database's connections, shared by this process's threads and never by a process that it forks."""

import math
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, cast

import sqlalchemy as sa

from kickoff.store.dialects.base import STALL_SECONDS

_TRUSTED_SECONDS = 0.02
# One beyond `pool_size` is closed after each use, and opening another costs more than most requests do.
_POOL = {"pool_size": 12, "max_overflow": 18}

# ClaimedInstance while a connection to a file is taken, and all through a fork.
_gate = threading.Lock()
_thread = threading.local()
_everyone: "weakref.WeakSet[Connections]" = weakref.WeakSet()


def connect_to_server(
    url: sa.URL, configure: Callable[[Any, object], None], lost_a_race: Callable[[BaseException], bool]
) -> sa.Engine:
    """A pool that pings a connection before lending it, unless it has only just been used."""
    # Closing a connection ends its transaction. The pool's further rollback logs a traceback if it is cut off.
    engine = sa.create_engine(url, isolation_level="AUTOCOMMIT", **_POOL, pool_use_lifo=True, pool_reset_on_return=None)

    def note_use(connection: Any, record: Any) -> None:
        if connection:  # or else it has been thrown away
            record.info["used"] = time.monotonic()

    def ping(connection: Any, record: Any, _: object) -> None:
        if time.monotonic() - record.info.get("used", math.inf) > _TRUSTED_SECONDS:
            try:
                engine.dialect.do_ping(connection)
            except engine.dialect.loaded_dbapi.Error as error:
                raise sa.exc.InvalidatePoolError from error

    def distrust(context: sa.engine.ExceptionContext) -> None:
        # After a failover the old primary answers pings and refuses writes, and only a new connection leaves it.
        if isinstance(context.sqlalchemy_exception, sa.exc.OperationalError | sa.exc.InternalError):
            context.is_disconnect |= not lost_a_race(context.original_exception)

    listeners: dict[str, Callable[..., None]] = {
        "connect": configure,
        "checkin": note_use,
        "checkout": ping,
        "handle_error": distrust,
    }
    for event, listener in listeners.items():
        sa.event.listen(engine, event, listener)
    return engine


class Connections:
    def __init__(self, engine: sa.Engine, *, to_a_file: bool) -> None:
        self.engine = engine
        self.to_a_file = to_a_file
        self.writers = self._new_queue()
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
        time.sleep(0.001)
    for engine in files:
        engine.dispose()


def _in_forked_child() -> None:
    _gate.release()
    for connections in _everyone:
        connections.disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_gate.release, after_in_child=_in_forked_child)
