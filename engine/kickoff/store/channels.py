"""How a short message reaches other processes that use the same database. It may be lost."""

import logging
import os
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any, Protocol
from zlib import crc32

import sqlalchemy as sa

log = logging.getLogger("kickoff")

Hear = Callable[[str | None], None]
"""Is given each message, or None if some may have been missed."""

_MOST_LISTENERS = 256
_MOST_VACANCIES = 8
# All in seconds.
_STOP_WITHIN = 0.5
_PING_EVERY = 5.0
_RETRY = 2.0


class Channel(Protocol):
    def send(self, message: str) -> None: ...

    def listen(self, hear: Hear, stopped: threading.Event) -> None:
        """Returns at once, and calls `hear` from a thread of its own."""


class LocalChannel:
    """Between the processes of one Linux machine. Each listener takes the first free one of a row of socket names.

    The names are abstract: they are no files, need no rights, and go when their process does.
    """

    def __init__(self, database: str) -> None:
        self._prefix = f"\0kickoff-{crc32(os.fsencode(database)):x}-"

    def send(self, message: str) -> None:
        if sys.platform != "linux":
            return
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as sender:
            vacancies = 0
            for number in range(_MOST_LISTENERS):
                try:
                    sender.sendto(message.encode(), f"{self._prefix}{number}")
                except BlockingIOError:
                    pass  # that listener is behind
                except ConnectionRefusedError:
                    if (vacancies := vacancies + 1) == _MOST_VACANCIES:
                        return

    def listen(self, hear: Hear, stopped: threading.Event) -> None:
        if sys.platform != "linux":
            return
        with suppress(OSError):
            receiver = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
            for number in range(_MOST_LISTENERS):
                with suppress(OSError):
                    receiver.bind(f"{self._prefix}{number}")
                    _start(self._receive, receiver, hear, stopped)
                    return
            receiver.close()

    @staticmethod
    def _receive(receiver: socket.socket, hear: Hear, stopped: threading.Event) -> None:
        with receiver:
            receiver.settimeout(_STOP_WITHIN)
            while not stopped.is_set():
                with suppress(TimeoutError):
                    hear(receiver.recv(1024).decode("latin-1"))


class NotifyChannel:
    """PostgreSQL's. A NOTIFY inside the writer's transaction would make all commits queue for one lock."""

    def __init__(self, engine: sa.Engine, connect: Callable[[], Any]) -> None:
        """`connect` gives a connection that can listen, or None if there can be none."""
        self._engine = engine
        self._connect = connect
        self._error = engine.dialect.loaded_dbapi.Error

    def send(self, message: str) -> None:
        with suppress(self._error, sa.exc.SQLAlchemyError), closing(self._engine.raw_connection()) as connection:
            try:
                connection.cursor().execute("SELECT pg_notify('kickoff', %s)", [message])
            except self._error:
                connection.invalidate()

    def listen(self, hear: Hear, stopped: threading.Event) -> None:
        _start(self._receive, hear, stopped)

    def _receive(self, hear: Hear, stopped: threading.Event) -> None:
        has_ever_listened = has_warned = False
        while not stopped.is_set():
            try:
                if not (connection := self._connect()):
                    return
                with closing(connection):
                    connection.execute("LISTEN kickoff")
                    has_ever_listened = True
                    hear(None)
                    _relay(connection, hear, stopped)
            except self._error as error:
                if not (has_ever_listened or has_warned or stopped.is_set()):
                    log.warning("Cannot listen to the database, so changes are noticed only by polling: %s", error)
                    has_warned = True
                stopped.wait(_RETRY)


def _relay(connection: Any, hear: Hear, stopped: threading.Event) -> None:
    while True:
        for _ in range(round(_PING_EVERY / _STOP_WITHIN)):
            for notice in connection.notifies(timeout=_STOP_WITHIN):
                hear(notice.payload)
            if stopped.is_set():
                return
        connection.execute("SELECT 1")


def _start(receive: Callable[..., None], *arguments: Any) -> None:
    with suppress(RuntimeError):  # no more threads; polling remains
        threading.Thread(target=receive, args=arguments, name="kickoff-listen", daemon=True).start()
