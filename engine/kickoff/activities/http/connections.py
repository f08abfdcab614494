"""Kept-alive connections which another thread can cut, and which never fault a call by being stale."""

import logging
import os
import socket
import threading
import time
from contextlib import suppress
from functools import lru_cache
from http import HTTPStatus
from http.client import HTTPResponse
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from requests.utils import get_environ_proxies
from urllib3.connection import HTTPConnection, HTTPSConnection

from kickoff.model.context import Context

# Firewalls forget idle connections without a word, and a call on one would hang until its timeout.
MAX_IDLE_SECONDS = 30
CONNECT_SECONDS = 30

_thread = threading.local()
_handover = threading.Lock()

# These log the whole URL, which may hold a secret; one does so as a warning, for any malformed header.
for _name in ("urllib3.connection", "urllib3.connectionpool"):
    logging.getLogger(_name).addFilter(lambda record: getattr(_thread, "line", None) is None)


class Line:
    """One call's hold on whichever connection it is using."""

    def __init__(self, context: Context, *, fresh: bool) -> None:
        self.context = context
        self.fresh = fresh
        self.may_be_stale = False
        self._held: tuple[_Connection, Any] | None = None
        context.on_cancel(self._cut)

    def hold(self, connection: "_Connection") -> None:
        with _handover:
            connection.holder = id(self)
            self._held = connection, connection.sock
        self.context.raise_if_cancelled()

    def _cut(self) -> None:
        with _handover, suppress(OSError):
            connection, sock = self._held or (None, None)
            if connection and sock and connection.holder == id(self):
                getattr(sock, "socket", sock).shutdown(socket.SHUT_RDWR)  # TLS through a TLS proxy is wrapped


class _Response(HTTPResponse):
    def _read_status(self) -> tuple[str, int, str]:
        if self.fp.peek(1):
            _thread.line.may_be_stale = False  # the server has the call, whatever becomes of its reply
        version, status, reason = super()._read_status()  # type: ignore[misc]
        # http.client reads past 100 alone. It would take 102 or 103 for the answer, and leave that to the next call.
        is_interim = HTTPStatus.PROCESSING <= status < HTTPStatus.OK
        return version, HTTPStatus.CONTINUE if is_interim else status, reason


class _Connection(HTTPConnection):
    response_class = _Response
    holder = 0
    _last_used: float | None = None

    @property
    def is_connected(self) -> bool:
        """The pool asks this before it hands a connection out again."""
        idle = time.monotonic() - (self._last_used or 0)
        return idle < MAX_IDLE_SECONDS and not _thread.line.fresh and super().is_connected

    def connect(self) -> None:
        super().connect()
        self._last_used, _thread.line.may_be_stale = None, False
        _thread.line.hold(self)

    def request(self, *arguments: Any, **options: Any) -> None:
        _thread.line.may_be_stale = self.sock is not None and self._last_used is not None
        _thread.line.hold(self)
        super().request(*arguments, **options)
        self._last_used = time.monotonic()


class _SecureConnection(_Connection, HTTPSConnection):
    pass


_OURS = {HTTPConnection: _Connection, HTTPSConnection: _SecureConnection}


class Connections(HTTPAdapter):
    """Used without a session, so there are no cookies and no .netrc, and the environment is read only once."""

    def __init__(self) -> None:
        super().__init__(pool_connections=32, pool_maxsize=100)
        self._authorities = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE") or True
        self._proxies = lru_cache(maxsize=1024)(get_environ_proxies)

    def get_connection_with_tls_context(self, *arguments: Any, **options: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*arguments, **options)
        pool.ConnectionCls = _OURS.get(pool.ConnectionCls, pool.ConnectionCls)
        return pool

    def open(self, request: requests.PreparedRequest, line: Line, read_seconds: float) -> requests.Response:
        """Send `request`, and return once the reply's headers have come."""
        _thread.line, line.may_be_stale = line, False
        url = urlsplit(request.url or "")
        proxies = self._proxies(f"{url.scheme}://{url.netloc}")
        timeout = (min(CONNECT_SECONDS, read_seconds), read_seconds)
        try:
            return self.send(request, stream=True, timeout=timeout, verify=self._authorities, proxies=proxies)
        except requests.ConnectionError:
            if not line.may_be_stale or line.fresh or line.context.cancelled:
                raise
        finally:
            _thread.line = None
        # The server closed an idle connection just as we used it. The idempotency key makes a second try safe.
        line.fresh = True
        return self.open(request, line, read_seconds)
