"""The web server of `kickoff serve`: Waitress, with bounds that idle or stalled clients cannot use up."""

import logging
import time
from collections import deque
from contextlib import suppress
from threading import Condition, Thread
from typing import Any
from wsgiref.types import WSGIApplication

from waitress.channel import HTTPChannel
from waitress.server import BaseWSGIServer, create_server
from waitress.utilities import Error

from kickoff.console import long_requests
from kickoff.model.errors import InvalidInput

log = logging.getLogger("kickoff")

MAX_CONNECTIONS = 500
MAX_UPLOADING_BYTES = 64 * 2**20
"""For all bodies that are still arriving. Waitress takes in a whole body before anyone can check its login."""

_SMALL_BYTES = 64 * 2**10
_MAX_REQUEST_BYTES = 32 * 2**20  # the console's own, lower limit gives the clearer message
_STALLED_SECONDS = 2
_IDLE_SECONDS = 5


class WebServer:
    def __init__(self, app: WSGIApplication, host: str, port: int) -> None:
        sockets: dict[int, Any] = {}
        try:
            self._server = create_server(
                app,
                sockets,
                host=host,
                port=port,
                threads=0,
                ident="Kickoff",
                max_request_header_size=_SMALL_BYTES,
                max_request_body_size=_MAX_REQUEST_BYTES,
                recv_bytes=_SMALL_BYTES,
                connection_limit=MAX_CONNECTIONS + 20,  # reached only when none is idle
                asyncore_use_poll=True,
                clear_untrusted_proxy_headers=False,  # the console decides which to trust
            )
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise InvalidInput(f"cannot listen on {host}:{port}: {cause}") from None
        self._threads = _Threads()
        listeners: list[Any] = [each for each in sockets.values() if isinstance(each, BaseWSGIServer)]
        for listener in listeners:
            listener.channel_class, listener.task_dispatcher = _Connection, self._threads
        self.address = f"http://{f'[{host}]' if ':' in host else host}:{listeners[0].effective_port}"

    def start(self) -> None:
        """Raises `RuntimeError` if the process may have no more threads."""
        self._threads.start_one(idle_seconds=None)  # which stays, however few more can be had later
        Thread(target=self._server.run, name="kickoff-web", daemon=True).start()


class _Threads:
    """Starts a thread when a request finds none free, and ends idle ones. Waitress would always keep them all."""

    def __init__(self) -> None:
        self._queue: deque[HTTPChannel] = deque()
        self._changed = Condition()
        self._count = self._idle = 0

    def add_task(self, connection: HTTPChannel) -> None:
        with self._changed:
            self._queue.append(connection)
            self._changed.notify()
            if len(self._queue) > self._idle and self._count < long_requests.THREADS:
                with suppress(RuntimeError):  # the system allows no more, so the request waits for one that there is
                    self.start_one(_IDLE_SECONDS)

    def start_one(self, idle_seconds: float | None) -> None:
        with self._changed:
            Thread(target=self._serve, args=[idle_seconds], name="kickoff-request", daemon=True).start()
            self._count += 1

    def _serve(self, idle_seconds: float | None) -> None:
        while (connection := self._next(idle_seconds)) is not None:
            try:
                connection.service()
            except BaseException:
                log.exception("A request could not be answered")

    def _next(self, idle_seconds: float | None) -> HTTPChannel | None:
        with self._changed:
            self._idle += 1
            self._changed.wait_for(lambda: self._queue, idle_seconds)
            self._idle -= 1
            if self._queue:
                return self._queue.popleft()
            self._count -= 1
            return None


class _TooManyUploads(Error):
    code = 503
    reason = "Service Unavailable"


class _Connection(HTTPChannel):
    def __init__(self, server: Any, *arguments: Any, map: dict[int, Any]) -> None:
        self._sockets = map
        if len(map) > MAX_CONNECTIONS and (idle := self._longest_idle()):
            idle[0].handle_close()
        super().__init__(server, *arguments, map=map)  # type: ignore[misc]

    @property
    def uploaded(self) -> int:
        return self.request.body_bytes_received if self.request else 0

    def writable(self) -> bool:
        """A request's thread sends a small reply itself. Waitress's loop would spin until that thread had finished."""
        is_being_sent = self.requests and self.total_outbufs_len <= _SMALL_BYTES and not self.will_close
        return not is_being_sent and bool(super().writable())

    def received(self, data: bytes) -> bool:
        if self.request and self.uploaded > _SMALL_BYTES and not self._make_room():
            self.request.error = _TooManyUploads("too many large requests are arriving at once; try again")
            self.request.completed, data = True, b" "  # the rest of the body is no request
        return super().received(data)

    def _longest_idle(self) -> list["_Connection"]:
        """Those that have no request being answered."""
        idle = [each for each in self._sockets.values() if isinstance(each, _Connection) and not each.requests]
        return sorted(idle, key=lambda connection: connection.last_activity)

    def _make_room(self) -> bool:
        """Close stalled uploads until the rest fit. False if they still do not."""
        uploads = [each for each in self._longest_idle() if each.uploaded > _SMALL_BYTES]
        total = sum(upload.uploaded for upload in uploads)
        for upload in uploads:
            if total > MAX_UPLOADING_BYTES and upload.last_activity < time.time() - _STALLED_SECONDS:
                total -= upload.uploaded
                upload.handle_close()
        return total <= MAX_UPLOADING_BYTES

    def handle_close(self) -> None:
        if self.request:
            self.request.close()  # its file on disk
        super().handle_close()
