"""A worker's way to its node, and the context through which a task uses it."""

import itertools
import os
import pickle
import select
import socket
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import astuple
from typing import Any, cast

from kickoff.model.context import Context, Host
from kickoff.model.identity import Identity
from kickoff.model.values import Fields, Json
from kickoff.runtime.workers.processes.protocol import APART, CHUNK, Decoder, Message, encode, read_available

_UNFINISHED_LINE_LENGTH = 1000
_PROGRESS_EVERY = 0.1


class NodeLink:
    def __init__(self, descriptor: int, output: int) -> None:
        """`output` is the reading end of the pipe that is this process's standard output and error."""
        self._socket = socket.socket(fileno=descriptor)
        self._output = output
        self._poller = select.poll()
        self._poller.register(output, select.POLLIN)
        self._sending = threading.RLock()
        self._questions: dict[int, Future[Any]] = {}
        self._progressed: set[WorkerContext] = set()
        self._numbers = itertools.count()
        # The node learns of this process's death by the socket's end, which a fork must not put off.
        os.register_at_fork(after_in_child=self._socket.close)

    def messages(self) -> Iterator[Message]:
        """Until the node has gone."""
        decoder = Decoder()
        with suppress(OSError):
            while data := self._socket.recv(CHUNK):
                yield from decoder.feed(data)

    def send(self, *message: Any, after_output_of: int = 0) -> None:
        """`after_output_of` is the call to which belongs what subprocesses and C code have written until now."""
        with self._sending:
            if after_output_of and self._poller.poll(0) and (output := read_available(self._output)):
                self._socket.sendall(encode("output", after_output_of, output))
            self._socket.sendall(encode(*message))

    def ask(self, call: int, method: str, *arguments: Any) -> Any:
        """Have the node do something for a call, and wait for the result."""
        number = next(self._numbers)
        answer = self._questions[number] = Future[Any]()
        self.send("question", call, number, method, pickle.dumps(arguments))
        return answer.result()

    def report_progress(self, context: "WorkerContext") -> None:
        """However often tasks report it, only the latest is sent, a few times a second."""
        with self._sending:
            if not self._progressed:
                timer = threading.Timer(_PROGRESS_EVERY, self._send_progress)
                timer.daemon = True
                timer.start()
            self._progressed.add(context)

    def _send_progress(self) -> None:
        with self._sending:
            while self._progressed:
                context = self._progressed.pop()
                self.send("progress", context.number, *(context.reported_progress or ()))

    def take_answer(self, number: int, pickled: bytes) -> None:
        result, error = pickle.loads(pickled)
        answer = self._questions.pop(number)
        answer.set_exception(error) if error else answer.set_result(result)


class WorkerContext(Context):
    """It asks the node for whatever needs a database."""

    __slots__ = ("_link", "_unfinished", "is_alone", "kind", "number", "request")

    def __init__(self, link: NodeLink, is_alone: bool, sent: tuple[Any, ...]) -> None:
        number, kind, request, identity, step, attempt, key = sent
        super().__init__(cast(Host, None), Identity(*identity), step, attempt, key)
        self.number: int = number
        self.kind: str = kind
        self.request: Fields = request
        self.input = request.get("input", {})
        self.is_alone = is_alone
        self._link = link
        self._unfinished: tuple[str, str] | None = None

    @property
    def idempotency_key(self) -> str:
        return self.key  # the node has sent it whole

    def invoke_operation(
        self, service: str, operation: str, parameters: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None
    ) -> Json:
        self.raise_if_cancelled()
        return self.ask("invoke_operation", service, operation, parameters)

    def progress(self, done: float, total: float | None = None) -> None:
        super().progress(done, total)
        self._link.report_progress(self)

    def apart(self) -> Context:
        sent: Message = (APART, self.kind, {}, astuple(self.instance), self.step, self.attempt, self.key)
        apart = WorkerContext(self._link, False, sent)
        apart.is_apart = True
        return apart

    def ask(self, method: str, *arguments: Any) -> Any:
        return self._link.ask(self.number, method, *arguments)

    def tell(self, name: str, *arguments: Any) -> None:
        if self._unfinished:
            unfinished, self._unfinished = self._unfinished, None
            self.tell("log", *unfinished)
        self._link.send(name, self.number, *arguments, after_output_of=self.number if self.is_alone else 0)

    def log(self, source: str, text: str) -> str:
        # `print` writes a line in several pieces.
        if (unfinished := self._unfinished) and unfinished[0] == source:
            text, self._unfinished = unfinished[1] + text, None
        if self._unfinished or "\n" in text or len(text) > _UNFINISHED_LINE_LENGTH:
            self.tell("log", source, text)
        else:
            self._unfinished = (source, text)
        return ""
