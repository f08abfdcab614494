"""Giving what users' code logs and prints to the log of the run that it belongs to."""

import logging
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from typing import Any, TextIO

from kickoff.model.context import Context

_FORMATTER = logging.Formatter("%(name)s: %(message)s")
_HANDLERS_WRITING = logging.StreamHandler.emit.__code__

current_run: ContextVar[Context | None] = ContextVar("kickoff.current_run", default=None)


class Capture:
    only_run: Context | None = None
    """In a worker process: the run that has it to itself, and so owns what any of its threads writes."""
    is_in_worker = False
    """There the node repeats what is captured in its own output, so nothing else should."""


def begin_capture(context: Context) -> None:
    """For the current context of variables, and the asyncio tasks that come from it."""
    current_run.set(context)
    if type(sys.stdout) is not _Stream or type(sys.stderr) is not _Stream:
        install()


def install() -> None:
    _capture_records()
    for name in ("stdout", "stderr"):
        if (stream := getattr(sys, name)) is not None and type(stream) is not _Stream:
            setattr(sys, name, _Stream(name, stream))


def _run() -> Context | None:
    return current_run.get() or Capture.only_run


@cache
def _capture_records() -> None:
    """By the factory, since a handler would be lost to `dictConfig`, and would make `basicConfig` do nothing."""
    make = logging.getLogRecordFactory()

    def make_and_capture(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make(*args, **kwargs)
        if record.name and (run := _run()):
            with suppress(Exception):  # a message that does not fit its arguments, which the handlers report
                run.log(record.levelname.lower(), _FORMATTER.format(logging.makeLogRecord(vars(record))) + "\n")
        return record

    logging.setLogRecordFactory(make_and_capture)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_end_capture)


def _end_capture() -> None:
    current_run.set(None)
    Capture.only_run = None


class _Stream:
    """Stands in for `sys.stdout` or `sys.stderr`."""

    def __init__(self, name: str, stream: TextIO) -> None:
        self._name = name
        self._stream = stream

    def write(self, text: str) -> int:
        run = _run()
        if run is None or not isinstance(text, str):
            return self._stream.write(text)
        if sys._getframe(1).f_code is not _HANDLERS_WRITING:  # a handler's record has been captured already
            run.log(self._name, text)
        return len(text) if Capture.is_in_worker else self._stream.write(text)

    def writelines(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.write(line)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
