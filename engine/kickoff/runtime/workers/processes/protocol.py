"""How a node and a worker talk. A message is a name and its arguments; each side has a method `_on_NAME`."""

import fcntl
import os
import pickle
import struct
import termios
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import IntEnum
from typing import Any, NamedTuple

from kickoff.activities.task.folder_code import FolderCode

Message = tuple[Any, ...]

APART = 0
"""In place of a call's number, for what belongs to none."""
CHUNK = 256 * 1024
_NUMBER = struct.Struct("Q")


class Setup(NamedTuple):
    """What makes a copy of the template a worker of this node, as the node is now."""

    environment: dict[str, str]
    folder: str
    path: list[str]
    code: tuple[FolderCode, ...]
    memory_limit: int


class Mode(IntEnum):
    ALONE = 0
    """The call has its worker to itself."""
    IF_PLAIN = 1
    """The same, but the node does not know the code yet. It takes the call back unless that is a plain function."""
    SHARED = 2
    """On the event loop, beside others."""


def encode(*message: Any) -> bytes:
    body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return _NUMBER.pack(len(body)) + body


class Decoder:
    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> Iterator[Message]:
        """The messages that `data` completes."""
        buffer = self._buffer
        buffer += data
        while len(buffer) >= _NUMBER.size and len(buffer) >= (end := _NUMBER.size + _NUMBER.unpack_from(buffer)[0]):
            body = buffer[_NUMBER.size : end]
            del buffer[:end]
            yield pickle.loads(body)


class Tickets:
    """A pipe that holds the number of each call that a worker has been sent and has not begun.

    The worker begins a call only if it can read its ticket. The node can read the pipe too, so it can take calls back,
    and knows which had not begun, even from a worker that is stuck or dead.
    """

    def __init__(self, reading: int, writing: int = -1) -> None:
        self.reading = reading
        self.writing = writing
        self._last_read = 0

    def issue(self, numbers: Iterable[int]) -> None:
        """In rising order, and before the calls are sent."""
        os.write(self.writing, b"".join(map(_NUMBER.pack, numbers)))

    def count(self) -> int:
        size: int = struct.unpack("i", fcntl.ioctl(self.reading, termios.FIONREAD, b"\0" * 4))[0]
        return size // _NUMBER.size

    def take_back(self) -> list[int]:
        return [number for (number,) in _NUMBER.iter_unpack(read_available(self.reading) or b"")]

    def take(self, number: int) -> bool:
        if self._last_read < number and (ticket := read_available(self.reading, _NUMBER.size)):
            (self._last_read,) = _NUMBER.unpack(ticket)
        return self._last_read == number


def read_available(descriptor: int, size: int = CHUNK) -> bytes | None:
    """None if there is nothing yet, and empty once the other end is closed."""
    with suppress(BlockingIOError):
        try:
            return os.read(descriptor, size)
        except ConnectionError:
            return b""
    return None
