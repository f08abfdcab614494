"""One worker process, as its node sees it."""

import codecs
import itertools
import logging
import os
import pickle
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any

from kickoff.activities import Style
from kickoff.activities.process_group import discard_output
from kickoff.model.context import Context
from kickoff.model.errors import Fault, KickoffError
from kickoff.model.identity import Identity
from kickoff.model.secrets import Secrets
from kickoff.runtime.workers.outcome import NOTHING, Outcome
from kickoff.runtime.workers.processes.calls import Call, Code
from kickoff.runtime.workers.processes.echo import echo
from kickoff.runtime.workers.processes.protocol import APART, Decoder, Mode, Setup, Tickets, encode, read_available

log = logging.getLogger("kickoff")

IMPORT_SECONDS = 60.0
"""What importing a task may take beyond its timeout."""

_identity_fields = attrgetter(*(field.name for field in fields(Identity)))
_numbers = itertools.count(1)


@dataclass(frozen=True)
class Listener:
    ended: Callable[["Handle", Call, Outcome, float], None]
    """The last is the call's `Context.affinity`."""
    declined: Callable[[list[Call]], None]
    wake: Callable[[], None]


class Handle:
    """It belongs to the supervisor's thread."""

    def __init__(self, kind: str, setup: Setup, fork: Callable[[int, list[int]], None], listener: Listener) -> None:
        self.kind = kind
        self.number = next(_numbers)
        self.pid: int | None = None
        self.calls: dict[int, Call] = {}
        """In the order in which they begin."""
        self.loaded: set[Code] = set()
        self.only_for: str | None = None
        """The module whose import has changed the process in a way that other modules would not expect."""
        self.import_seconds = 0.0
        self.expected_seconds = 0.0
        self.is_shared = self.is_retiring = self.holds_objects = self.is_cancelling = False
        self.busy_since = self.idle_since = self.stays_until = time.monotonic()
        self.responded_at: float | None = None
        self.pinged_at: float | None = None
        self.kill_at: float | None = None
        self._listener = listener
        self._unsent: list[tuple[Mode, tuple[Any, ...]]] = []
        self._outgoing = bytearray(encode("setup", setup))
        self._memory_limit = setup.memory_limit
        self._secrets = Secrets()
        self._last_context: Context | None = None
        self._decoder = Decoder()
        self._text = codecs.getincrementaldecoder("utf-8")("replace")
        self.socket, theirs = socket.socketpair()
        self._tickets = Tickets(*os.pipe())
        self.output, writing = os.pipe()
        for descriptor in (self.socket.fileno(), self._tickets.reading, self.output):
            os.set_blocking(descriptor, False)
        try:
            fork(self.number, [theirs.fileno(), self._tickets.reading, self.output, writing])
        except OSError:
            self._close_descriptors()
            raise
        finally:
            theirs.close()
            os.close(writing)

    @property
    def first(self) -> Call | None:
        return next(iter(self.calls.values()), None)

    @property
    def has_outgoing(self) -> bool:
        return bool(self._outgoing)

    def waiting_since(self) -> float | None:
        """When it was sent the oldest call that it has not begun; or when it had started, if that was later."""
        if self.responded_at is None or not (count := self._tickets.count()):
            return None
        oldest = next(itertools.islice(reversed(self.calls.values()), count - 1, None))
        return max(oldest.sent_at, self.responded_at)

    def add(self, call: Call, now: float) -> None:
        attempt, number = call.attempt, next(_numbers)
        context = self._last_context = attempt.context
        if context.has_secrets:
            self._secrets.take_over(context.secrets)  # to mask what it writes between runs
        if self.is_shared or not self.calls:
            self._begin(call, now)
        self.calls[number], call.sent_at = call, now
        call.expected_seconds = call.code.seconds
        self.expected_seconds += call.expected_seconds
        is_known = call.code.style or call.is_isolated
        mode = Mode.SHARED if self.is_shared else Mode.ALONE if is_known else Mode.IF_PLAIN
        identity = _identity_fields(context.instance)
        self._unsent.append(
            (mode, (number, self.kind, call.request, identity, context.step, context.attempt, call.key))
        )

    def send(self, *message: Any) -> None:
        """From any thread. It goes out at the next `flush`."""
        self._outgoing += encode(*message)

    def flush(self) -> None:
        if self._unsent:
            self._tickets.issue(sent[0] for _, sent in self._unsent)
            self.send("calls", self._unsent)
            self._unsent = []
        if self._outgoing:
            with suppress(BlockingIOError, ConnectionError):
                del self._outgoing[: self.socket.send(self._outgoing[: 1024 * 1024])]

    def ping(self, now: float) -> None:
        """Ask whether its event loop turns."""
        if self.pinged_at is None:
            self.pinged_at = now
            self.send("ping")

    def take_back(self) -> None:
        """The calls that have not begun."""
        self.flush()
        self._listener.declined([self._remove(number) for number in self._tickets.take_back()])

    def retire(self) -> None:
        """It begins nothing more, and exits once its calls have ended."""
        self.is_retiring = True
        self.take_back()

    def read(self) -> bool | None:
        """Take in its messages. False if it has closed its end, and None if there was nothing."""
        data = read_available(self.socket.fileno())
        try:
            for name, *arguments in self._decoder.feed(data or b""):
                getattr(self, f"_on_{name}")(*arguments)
        except Exception:
            log.exception("A worker has sent what cannot be read, and is killed")
            return False
        return None if data is None else bool(data)

    def read_output(self) -> bool:
        """What subprocesses and C code write. False once nothing can."""
        if len(self.calls) > 1 and not self.is_shared:
            return True  # only the worker knows whose it is; it sends it with each result
        if data := read_available(self.output):
            self._on_output(next(iter(self.calls)) if len(self.calls) == 1 else APART, data)
        return data != b""

    def close(self) -> None:
        discard_output(self.output)
        self._close_descriptors()

    def _close_descriptors(self) -> None:
        self.socket.close()
        for descriptor in (self._tickets.reading, self._tickets.writing, self.output):
            os.close(descriptor)

    def _begin(self, call: Call, now: float) -> None:
        self.busy_since = now
        call.attempt.begin(0 if call.code in self.loaded else IMPORT_SECONDS)

    def _remove(self, number: int) -> Call:
        was_first = number == next(iter(self.calls))
        call = self.calls.pop(number)
        self.expected_seconds -= call.expected_seconds
        if not self.calls:
            self.expected_seconds, self.idle_since, self.is_cancelling = 0.0, time.monotonic(), False
        elif was_first and not self.is_shared and (first := self.first):
            self._begin(first, time.monotonic())
        return call

    def _on_responsive(self) -> None:
        self.responded_at, self.pinged_at = time.monotonic(), None

    def _on_retiring(self, has_grown: bool) -> None:
        if has_grown:
            names = ", ".join({call.request[self.kind] for call in itertools.islice(self.calls.values(), 1)})
            limit = self._memory_limit // 2**20
            log.info("A worker has grown by over %s MiB (--worker-memory), and is replaced after %s", limit, names)
        self.retire()

    def _on_loaded(self, number: int, style: Style, seconds: float) -> None:
        code = self.calls[number].code
        code.style = style
        self.loaded.add(code)
        self.import_seconds += seconds
        for call in self.calls.values() if self.is_shared else [self.calls[number]]:
            if call.code is code:
                self._begin(call, time.monotonic())

    def _on_progress(self, number: int, done: float, total: float | None) -> None:
        if call := self.calls.get(number):
            call.attempt.context.progress(done, total)

    def _on_dedicated(self, number: int) -> None:
        self.only_for = self.calls[number].module
        self.take_back()

    def _on_declined(self, number: int) -> None:
        self._listener.declined([self._remove(number)])

    def _on_ended(self, number: int, outcome: Outcome | None, seconds: float, affinity: float) -> None:
        call = self._remove(number)
        code = call.code
        if seconds:
            code.seconds, code.has_run = (code.seconds + seconds) / 2 if code.has_run else seconds, True
        echo(call.attempt.name, "stdout", call.attempt.context.finish_log())
        self._listener.ended(self, call, outcome or NOTHING, affinity)

    def _on_output(self, number: int, data: bytes) -> None:
        self._on_log(number, "output", self._text.decode(data))

    def _on_log(self, number: int, source: str, text: str) -> None:
        if call := self.calls.get(number):
            echo(call.attempt.name, source, call.attempt.context.log(source, text))
        else:
            echo("A task", source, self._secrets.mask(text))

    def _on_question(self, call: int, number: int, method: str, pickled: bytes) -> None:
        asking, last = self.calls.get(call), self._last_context

        def result() -> object:
            if asking and method == "mark_started":
                asking.attempt.mark_started()
                return None
            context = asking.attempt.context if asking else last.apart() if last and call == APART else None
            if context is None:
                raise Fault("runEnded", "the run that this context belongs to has ended")
            return getattr(context, method)(*pickle.loads(pickled))

        def answer() -> None:
            try:
                reply: tuple[object, Exception | None] = (result(), None)
            except (Fault, KickoffError) as error:
                reply = (None, error)
            except Exception as error:
                reply = (None, Fault(type(error).__name__, str(error)))
            self.send("answer", number, pickle.dumps(reply))
            self._listener.wake()

        threading.Thread(target=answer, name="kickoff-answer", daemon=True).start()
