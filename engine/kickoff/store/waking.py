"""Tells whoever waits for a write that it has been committed. It only saves time: they all poll as well."""

import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar
from zlib import crc32

from kickoff.store.channels import Channel

T = TypeVar("T")

WORK = "work"
"""The key that has nodes look at all that may have changed."""
DUE_IN = {lane: f"due in {lane}" for lane in ("", "task", "workflow")}
"""By lane: the key that says no more than that a new instance is due there, so that nodes claim it straight away."""

# Keys travel as bits of one number, so any number of them fit a message. Keys that share a bit wake each other.
_BITS = 1024
_OWN_BITS = {key: place for place, key in enumerate((WORK, *DUE_IN.values()), _BITS)}
# All in seconds.
_FIRST_GAP, _LONGEST_GAP = 0.001, 0.016
_FIRST_POLL, _LONGEST_POLL = 0.025, 0.1

_everyone: "weakref.WeakSet[Waking]" = weakref.WeakSet()


class Waking:
    def __init__(self, local: Channel, remote: Channel | None) -> None:
        self._local, self._remote = local, remote
        self._reset()
        _everyone.add(self)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._listeners = _Listeners()
        self._stop_hearing: Callable[[], object] | None = None
        self._sender: threading.Thread | None = None
        self._unsent = 0

    def ring(self, keys: Iterable[str]) -> None:
        """Wake those who listen to any of `keys`, in any process. It never waits, and never fails."""
        bits = 0
        for key in keys:
            bits |= _bit(key)
        self._listeners.wake(bits)
        with self._lock:
            if self._sender:
                self._unsent |= bits
                return
            message = self._send_locally(bits)
            self._sender = threading.Thread(target=self._keep_sending, args=[message], name="kickoff-ring")
            self._sender.daemon = False  # so that a script's last ring goes out
            try:
                self._sender.start()
            except RuntimeError:  # the process is exiting, or may have no more threads
                self._sender = None

    @contextmanager
    def listening(self, key: str, wake: Callable[[], None]) -> Iterator[None]:
        """`wake` is called from other threads, and must be quick. Now and then it is called for nothing."""
        listeners, listener = self._listeners, (_bit(key), wake)
        listeners.all.append(listener)
        with self._lock:
            if not self._stop_hearing:
                stopped = threading.Event()
                self._stop_hearing = weakref.finalize(self, stopped.set)
                for channel in filter(None, (self._local, self._remote)):
                    channel.listen(listeners.hear, stopped)
        try:
            yield
        finally:
            listeners.all.remove(listener)

    def wait_for(self, key: str, look: Callable[[], T | None], deadline: float) -> T | None:
        """What `look` finds, which is written with a ring of `key`. None once `time.monotonic()` is at `deadline`."""
        rung, pause = threading.Event(), _FIRST_POLL
        with self.listening(key, rung.set):
            while (found := look()) is None and (left := deadline - time.monotonic()) > 0:
                rung.wait(min(pause, left))
                rung.clear()
                pause = min(2 * pause, _LONGEST_POLL)
        return found

    def close(self) -> None:
        with self._lock:
            sender, stop_hearing, self._stop_hearing = self._sender, self._stop_hearing, None
        if stop_hearing:
            stop_hearing()
        if sender:
            sender.join()

    def _send_locally(self, bits: int) -> str:
        message = f"{bits:x} {os.urandom(6).hex()}"
        self._listeners.heard.append(message)
        self._local.send(message)
        return message

    def _keep_sending(self, message: str) -> None:
        """While rings keep coming, gather them for longer and longer."""
        gap = _FIRST_GAP
        while True:
            if self._remote:
                self._remote.send(message)
            time.sleep(gap)
            gap = min(2 * gap, _LONGEST_GAP)
            with self._lock:
                bits, self._unsent = self._unsent, 0
                if not bits:
                    self._sender = None
                    return
                message = self._send_locally(bits)


class _Listeners:
    """Apart from `Waking`, so that the channels' threads do not keep a forgotten one alive."""

    def __init__(self) -> None:
        self.all: list[tuple[int, Callable[[], None]]] = []
        self.heard: deque[str] = deque(maxlen=64)
        """A message may come by both channels, and comes back to its sender."""

    def hear(self, message: str | None) -> None:
        if message is None:
            self.wake(~0)
        elif message not in self.heard:
            self.heard.append(message)
            try:
                self.wake(int(message.partition(" ")[0], 16))
            except ValueError:
                return  # some other program's

    def wake(self, bits: int) -> None:
        for bit, wake in self.all.copy():
            if bit & bits:
                wake()


def end_of(chain: int) -> str:
    """The key that those listen to who wait for a chain's result."""
    return f"end of {chain}"


def _bit(key: str) -> int:
    return 1 << (_OWN_BITS.get(key) or crc32(key.encode()) % _BITS)


def _in_forked_child() -> None:
    for waking in _everyone:
        waking._reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_forked_child)
