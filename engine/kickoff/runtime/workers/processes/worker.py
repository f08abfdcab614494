"""A worker process. Its main thread imports users' code and runs sync calls; async ones share its event loop."""

import asyncio
import faulthandler
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from pkgutil import resolve_name
from queue import SimpleQueue
from types import CoroutineType
from typing import Any, TextIO, cast

import kickoff.activities.task.performer  # noqa: F401  (so that the template has it)
from kickoff.activities import ACTIVITIES, Performer, Style
from kickoff.activities.signals import handle_signals
from kickoff.activities.task import capture
from kickoff.activities.task.event_loop import event_loop
from kickoff.activities.task.hooks import set_up_django
from kickoff.model.context import Host
from kickoff.model.errors import Fault
from kickoff.runtime.workers.outcome import NOTHING, Outcome, awaited, raised, returned
from kickoff.runtime.workers.processes.node_link import NodeLink, WorkerContext
from kickoff.runtime.workers.processes.process_state import ProcessState, conventions, reseed, wait_for_threads
from kickoff.runtime.workers.processes.protocol import Mode, Setup, Tickets

THREAD_SECONDS = 10.0
"""For how long a run waits for the threads that it has left."""


class Worker:
    _state: ProcessState

    def __init__(self, node: int, tickets: int, output_reading: int, output_writing: int) -> None:
        for descriptor in (node, tickets, output_reading):
            os.set_inheritable(descriptor, False)
        sys.stdout, sys.stderr = (_open_standard_stream(number, output_writing) for number in (1, 2))
        vars(sys).update(__stdout__=sys.stdout, __stderr__=sys.stderr)
        os.close(output_writing)
        self._link = NodeLink(node, output_reading)
        self._tickets = Tickets(tickets)
        self._for_main_thread: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self._calls: dict[int, WorkerContext] = {}
        self._performers: dict[str, Performer] = {}
        self._styles: dict[tuple[str, str], Style] = {}
        self._set_up_django = cache(set_up_django)
        self._memory_limit = 0
        self._async_runs = 0
        self._is_retiring = False

    def serve(self) -> None:
        # A service manager may send SIGTERM to every process, while the node drains.
        handle_signals([signal.SIGTERM], lambda *_: threading.Thread(target=self._retire, daemon=True).start())
        threading.Thread(target=self._listen, name="kickoff-node-link", daemon=True).start()
        while work := self._for_main_thread.get():
            work()
        for performer in self._performers.values():
            performer.close()

    def _listen(self) -> None:
        for name, *arguments in self._link.messages():
            getattr(self, f"_on_{name}")(*arguments)
        os.killpg(0, signal.SIGKILL)  # the template does the same, unless it has been killed too

    def _on_setup(self, setup: Setup) -> None:
        os.environ.clear()
        os.environ.update(setup.environment)
        with suppress(OSError):
            os.chdir(setup.folder)
        sys.path[:], sys.argv[:] = setup.path, ["kickoff"]
        for code in setup.code:
            code.install()
        with suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("500")  # short of memory, Linux then spares the node
        faulthandler.enable()
        capture.Capture.is_in_worker = True
        capture.install()
        logging.basicConfig(level=logging.INFO, format="%(levelname)s %(name)s: %(message)s")
        self._memory_limit = setup.memory_limit
        self._state = ProcessState(self._memory_limit)
        self._link.send("responsive")

    def _on_calls(self, calls: list[tuple[Mode, tuple[Any, ...]]]) -> None:
        for mode, sent in calls:
            context = WorkerContext(self._link, mode != Mode.SHARED, sent)
            self._calls[context.number] = context
            if mode == Mode.SHARED:
                event_loop().start(self._run_shared(context))
            else:
                self._for_main_thread.put(partial(self._run_alone, context, mode))

    def _on_cancel(self, number: int, reason: Fault) -> None:
        if context := self._calls.get(number):
            context.cancel(reason)

    def _on_answer(self, number: int, pickled: bytes) -> None:
        self._link.take_answer(number, pickled)

    def _on_ping(self) -> None:
        async def answer() -> None:
            self._link.send("responsive")

        event_loop().start(answer())

    def _on_exit(self) -> None:
        self._for_main_thread.put(None)

    def _retire(self, *, has_grown: bool = False) -> None:
        self._is_retiring = True
        self._link.send("retiring", has_grown)

    def _may_begin(self, context: WorkerContext) -> bool:
        if self._is_retiring or not self._tickets.take(context.number):
            del self._calls[context.number]
            return False
        return True

    def _load(self, context: WorkerContext) -> Style:
        """Import the call's code, on the main thread as modules expect. The node does not count that as run time."""
        kind = context.kind
        if style := self._styles.get(key := (kind, context.request[kind])):
            return style
        began, capture.Capture.only_run = time.monotonic(), context
        before = None
        try:
            self._set_up_django()
            before = conventions()
            if kind not in self._performers:
                self._performers[kind] = resolve_name(ACTIVITIES[kind].performer)(cast(Host, None))
            style = self._styles[key] = self._performers[kind].load(context.request)
        finally:
            capture.Capture.only_run = None
            self._state = ProcessState(self._memory_limit)
            if before and before != conventions():
                context.tell("dedicated")
        context.tell("loaded", style, time.monotonic() - began)
        return style

    def _run_alone(self, context: WorkerContext, mode: Mode) -> None:
        if not self._may_begin(context):
            return
        try:
            style = self._load(context)
        except BaseException as error:
            self._end(context, raised(error, context))
            return
        if mode == Mode.IF_PLAIN and style != Style.PLAIN:
            self._calls.pop(context.number).tell("declined")
            return
        threads, began, capture.Capture.only_run = threading.enumerate(), time.monotonic(), context
        try:
            if "onCrash" in context.request:
                context.ask("mark_started")
            result = self._perform(context)
            outcome = returned(event_loop().run(result) if type(result) is CoroutineType else result, context)
        except BaseException as error:
            outcome = raised(error, context)
        # What a task class's object has started or set up is meant to last.
        if not context.affinity and threading.enumerate() != threads:
            for thread in wait_for_threads(threads, THREAD_SECONDS):
                context.log("warning", f"kickoff: the run has ended, but its thread {thread.name} goes on\n")
        capture.Capture.only_run = None
        reseed()
        if self._state.is_changed() and not self._state.put_back():
            self._retire()
        self._end(context, outcome, time.monotonic() - began)

    async def _run_shared(self, context: WorkerContext) -> None:
        if self._async_runs and not self._is_retiring and self._state.is_changed():
            self._retire()  # a run that is under way has changed the process, so this one begins in another
        if not self._may_begin(context):
            return
        self._async_runs += 1
        outcome = await awaited(self._perform_shared(context), context)
        self._async_runs -= 1
        if self._state.is_changed() and (self._async_runs or not self._state.put_back()):
            self._retire()
        self._end(context, outcome)

    async def _perform_shared(self, context: WorkerContext) -> Any:
        if (context.kind, context.request[context.kind]) not in self._styles:
            await self._on_main_thread(partial(self._load, context))
        if "onCrash" in context.request:
            await asyncio.to_thread(context.ask, "mark_started")
        result = self._perform(context)
        return await result if type(result) is CoroutineType else result

    def _on_main_thread(self, work: Callable[[], object]) -> asyncio.Future[object]:
        future: Future[object] = Future()

        def fill() -> None:
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

        self._for_main_thread.put(fill)
        return asyncio.wrap_future(future)

    def _perform(self, context: WorkerContext) -> Any:
        context.raise_if_cancelled()
        return self._performers[context.kind].perform(context.request, context)

    def _end(self, context: WorkerContext, outcome: Outcome, seconds: float = 0.0) -> None:
        state = self._state
        if self._is_retiring:
            pass
        elif state.has_grown():
            self._retire(has_grown=True)
        elif state.is_beyond_repair() or (context.is_alone and not context.affinity and state.has_leftovers()):
            self._retire()
        else:
            sys.stdout.flush()
        del self._calls[context.number]
        context.tell("ended", None if outcome is NOTHING else outcome, seconds, context.affinity)


def _open_standard_stream(number: int, pipe: int) -> TextIO:
    os.dup2(pipe, number)
    return open(number, "w", buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False)
