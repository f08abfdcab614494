"""A local TCP proxy in front of a database, which can be slow or go silent, and counts round trips."""

import socket
import threading
import time
from contextlib import suppress

import sqlalchemy as sa


class Proxy:
    def __init__(self, url, delay=0.0):
        """Each answer is `delay` seconds late."""
        url = sa.make_url(url)
        self._target = (url.host, url.port or (3306 if url.get_backend_name() == "mysql" else 5432))
        self._delay = delay
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = []
        self._silent = set()
        self._last_words = None
        self.round_trips = 0
        """Is exact only if `delay` gives a client the time to send all that it sends without waiting."""
        self.url = url.set(host="127.0.0.1", port=self._listener.getsockname()[1]).render_as_string(False)

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *error):
        self._close([self._listener, *self._sockets])

    def go_silent(self):
        """Keep the open connections, but forward nothing on them. New ones work."""
        self._silent.update(self._sockets)

    def go_silent_at(self, text):
        """As `go_silent`, from the middle of the first message that holds `text`."""
        self._last_words = text.encode()

    def hang_up(self):
        self._close(self._sockets)

    def _accept(self):
        with suppress(OSError):
            while True:
                pair = self._listener.accept()[0], socket.create_connection(self._target)
                for each in pair:
                    each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._sockets += pair
                asked = threading.Event()
                threading.Thread(target=self._forward, args=[*pair, asked.set], daemon=True).start()
                on_answer = lambda asked=asked: self._answer(asked)  # noqa: E731
                threading.Thread(target=self._forward, args=[*pair[::-1], on_answer], daemon=True).start()

    def _answer(self, asked):
        if asked.is_set():
            time.sleep(self._delay)
            asked.clear()
            self.round_trips += 1

    def _forward(self, source, target, before):
        with suppress(OSError):
            while data := source.recv(2**16):
                if self._last_words and self._last_words in data:
                    target.sendall(data.partition(self._last_words)[0])
                    self._last_words = None
                    self.go_silent()
                if source not in self._silent:
                    before()
                    target.sendall(data)
        if source not in self._silent:
            self._close([source, target])

    @staticmethod
    def _close(sockets):
        for each in list(sockets):
            with suppress(OSError), each:
                each.shutdown(socket.SHUT_RDWR)
