"""What one attempt has logged and printed, until its node stores it."""

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from kickoff.model.values import clean, shorten

MAX_LINE_LENGTH = 8000
LINES_IN_A_PIECE = 999
MAX_UNSTORED_LENGTH = 256 * 1024
_LINE_OVERHEAD = 40


class Line(NamedTuple):
    at: float
    """By `time.monotonic`."""
    source: str
    """`stdout` or `stderr`, or a log record's level."""
    text: str


class RunLog:
    """Any thread may write. Text is masked in whole lines, so that no secret slips through in two pieces."""

    def __init__(self, mask: Callable[[str], str]) -> None:
        self._mask = mask
        self._lock = threading.RLock()
        self._unfinished: dict[str, str] = {}
        self._first: list[Line] = []
        self._last: deque[Line] = deque()
        self._first_length = self._last_length = self._left_out = 0

    def write(self, source: str, text: str) -> str:
        """Returns the lines that `text` completes, masked."""
        with self._lock:
            text = self._unfinished.pop(source, "") + text
            lines, end, rest = text.rpartition("\n")
            # A progress bar never ends its line. Only what it drew last is worth keeping.
            rest = rest[rest.rfind("\r", 0, -1) + 1 :]
            if rest:
                self._unfinished[source] = rest[: 2 * MAX_LINE_LENGTH]
            if not end:
                return ""
            lines = clean(self._mask(lines))
            now = time.monotonic()
            for line in lines.split("\n"):
                self._add(Line(now, source, shorten(line.removesuffix("\r").rpartition("\r")[2], MAX_LINE_LENGTH)))
            return f"{lines}\n"

    def finish(self) -> str:
        """End the lines that are unfinished, and return them."""
        with self._lock:
            return "".join(self.write(source, "\n") for source in [*self._unfinished])

    def take(self) -> list[Line]:
        """The lines since the last call. Of a flood, the first and the last."""
        with self._lock:
            gap = [Line(self._last[0].at, "kickoff", f"[{self._left_out:,} lines left out]")] if self._left_out else []
            lines = [*self._first, *gap, *self._last]
            self._first, self._last = [], deque()
            self._first_length = self._last_length = self._left_out = 0
            return lines

    def _add(self, line: Line) -> None:
        if self._first_length < MAX_UNSTORED_LENGTH // 2:
            self._first.append(line)
            self._first_length += _length(line)
            return
        self._last.append(line)
        self._last_length += _length(line)
        while self._last_length > MAX_UNSTORED_LENGTH // 2:
            self._last_length -= _length(self._last.popleft())
            self._left_out += 1


def _length(line: Line) -> int:
    return len(line.text) + _LINE_OVERHEAD
