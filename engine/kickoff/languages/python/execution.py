"""A workflow's live coroutine: it hears of one event at a time, and gives commands in answer."""

import asyncio
import contextvars
import inspect
import sys
from collections import Counter
from collections.abc import Coroutine
from typing import Any

from kickoff.activities.task.capture import begin_capture
from kickoff.activities.task.signature import Annotation
from kickoff.languages.python.context import WorkflowContext
from kickoff.languages.python.exceptions import ending_for, rebuild, with_origin
from kickoff.languages.python.functions import Workflow
from kickoff.languages.python.loop import Callback, DeterministicLoop, Future, not_durable
from kickoff.languages.python.records import MAX_CALLS, Ending, Record, for_its_steps
from kickoff.model.clock import SECOND
from kickoff.model.context import Context
from kickoff.model.errors import Fault, InvalidInput
from kickoff.model.identity import Identity
from kickoff.model.values import Fields, Json, digest, storable
from kickoff.timing.durations import LONGEST, Duration


class Reinstantiation(BaseException):
    """Its argument is the next instance's input."""


class Call(Future):
    """A step, sleep or receive that the coroutine waits for."""

    def __init__(self, execution: "Execution", command: Record, asked: Json) -> None:
        super().__init__(execution)
        self.execution = execution
        self.command = command
        self.digest = digest(asked)
        self.place: int | None = None
        self.cancelled_at: int | None = None
        """The event in answer to which it was cancelled."""
        self.timer: Callback | None = None

    def cancel(self, msg: Any = None) -> bool:
        """A step that may have begun raises only once it has stopped."""
        if self.done():
            return False
        if self.cancelled_at is None:
            self.cancelled_at = self.execution.event
            self.execution.withdraw(self)
        return super().cancel(msg) if self.place is None or self.command["call"] != "step" else True

    def end(self, event: Record) -> None:
        if self.cancelled_at is not None:
            super().cancel()
        elif self.timer:
            self.set_result(None)
            self.execution.run_soon(self.timer)
        else:
            self.set_result(event)


class Execution(DeterministicLoop):
    def __init__(self, workflow: Workflow[..., Any], arguments: Fields, instance: Identity) -> None:
        super().__init__()
        self.workflow = workflow
        self.event = 0
        """The place in the log of the event that it last heard of."""
        self.length = 0
        """Of the log, once its commands have their places."""
        self.patches: dict[str, bool] = {}
        self.open: dict[int, Call] = {}
        self.error: BaseException | None = None
        self.ending: Ending | None = None
        self._arguments = arguments
        self._instance = instance
        self._commands: dict[object, Record] = {}
        self._unplaced: dict[str, Call] = {}
        self._occurrences = Counter[str]()
        self._calls = 0
        self._unawaited: dict[int, tuple[str, Coroutine[Any, Any, Any]]] = {}
        self._result: Json = None
        self._is_winding_down = False

    def hear(self, event: Record, place: int, turn: Context) -> None:
        """`turn` is the context of the call in which it runs this time."""
        self.event, self.length = place, place + 1
        if "seed" in event:
            self._began = event["at"]
            self._context = WorkflowContext(self, self._instance, event["seed"], self._arguments)
            (variables := contextvars.Context()).run(begin_capture, self._context)
            self._main = self.create_task(self._run(), context=variables)
        elif "stop" in event:
            self.call_soon(self._main.cancel)
        elif call := self.open.pop(event["of"], None):
            call.end(event)
        self._context.turn, check = None if self.is_replaying else turn, turn.raise_if_cancelled
        self._context.instant = max(self._context.instant, event["at"])
        self.seconds = (self._context.instant - self._began) / SECOND
        self.run_until_idle(check)
        if self._main.done() and not self._is_winding_down:
            # As `asyncio.run` does.
            self._is_winding_down = True
            for task in self.tasks:
                self.call_soon(task.cancel)
            self.run_until_idle(check)
        self._context.turn = None
        self._look_for_end()

    def take_commands(self) -> list[Record]:
        """Each then needs `place`."""
        given, self._commands = self._commands, {}
        for call, command in given.items():
            if isinstance(call, Call):
                self._occurrences[call.digest] += 1
                command["key"] = f"{call.digest}.{self._occurrences[call.digest]}"
                self._unplaced[command["key"]] = call
        return [*given.values()]

    def place(self, command: Record, place: int) -> None:
        if "key" in command:
            call = self.open[place] = self._unplaced.pop(command["key"])
            call.place = place

    def step(self, command: Record, asked: Json, result: Annotation | None) -> Coroutine[Any, Any, Any]:
        self._note_handler()
        if self.workflow.fields and (defaults := for_its_steps(self.workflow.fields)):
            command["defaults"] = defaults
        number = next(self.numbers)

        async def step() -> Any:
            del self._unawaited[number]
            value = await self.call(command, asked)
            try:
                return result.read(value) if result else value
            except InvalidInput as error:
                cause = f"the result of {command['name']} does not fit its annotation: {error}"
                raise Fault("invalidResult", cause) from None

        self._unawaited[number] = command["name"], (coroutine := step())
        return coroutine

    async def call(self, command: Record, asked: Json) -> Json:
        call = self._open(command, asked)
        try:
            event: Record = await call
        except asyncio.CancelledError as error:
            with_origin(error, self.event if call.cancelled_at is None else call.cancelled_at)
            raise
        if "fault" in event:
            raise with_origin(rebuild(event["fault"]), self.event, event["fault"])
        if "envelope" in event:
            return event["envelope"]["message"]
        if "result" in event:
            return event["result"]
        raise TimeoutError(f"no message {command['name']} came in time")

    def patched(self, name: str) -> bool:
        if name not in self.patches:
            self.patches[name] = not self.is_replaying
            if not self.is_replaying:
                self._commands[name] = {"patch": name}
        return self.patches[name]

    def withdraw(self, call: Call) -> None:
        if call.place is None:
            self._commands.pop(call, None)
            self._calls -= 1
        else:
            self._commands[call.place] = {"cancel": call.place}
            if call.command["call"] != "step":
                self.open.pop(call.place, None)

    def call_later(self, delay: float, callback: Any, *args: Any, context: Any = None) -> Any:  # type: ignore[override]
        length = round(min(max(delay, 0) * SECOND, LONGEST))
        name = f"sleep {Duration(elapsed=length)}"
        call = self._open({"call": "sleep", "name": name, "length": length}, length)
        timer = call.timer = Callback(callback, args, context)
        timer.on_cancel = call.cancel
        return timer

    def create_task(self, coro: Any, **options: Any) -> Any:
        self._note_handler()
        return super().create_task(coro, **options)

    def close(self) -> None:
        super().close()
        for _, coroutine in self._unawaited.values():
            coroutine.close()

    def _open(self, command: Record, asked: Json) -> Call:
        self._calls += 1
        if self._calls > MAX_CALLS:
            cause = f"an instance makes at most {MAX_CALLS:,} steps, sleeps and receives; go on with reinstantiate()"
            self.fail(Fault("historyTooLong", cause))
        call = Call(self, command, asked)
        self._commands[call] = command
        return call

    def _note_handler(self) -> None:
        """Steps that an `except` or a `finally` runs may undo earlier ones, which `resume` needs to know."""
        if error := sys.exception():
            with_origin(error, self.event)

    async def _run(self) -> None:
        try:
            try:
                args, kwargs = self.workflow.signature.to_arguments(self._arguments, self._context)
            except InvalidInput as error:
                raise Fault("invalidInput", str(error)) from None
            self._result = await self.workflow(*args, **kwargs)
        except BaseException as error:
            self.error = error

    def _look_for_end(self) -> None:
        is_over = self._main.done() and not self.tasks
        if not (is_over or self.open or any(isinstance(it, Call) for it in self._commands)):
            self.failure = self.failure or not_durable("waiting for what is no step, sleep or receive")
        if self.failure:
            self._commands.clear()
        if self.failure or is_over:
            error = self.failure or self.error or self._forgotten_step()
            if isinstance(error, Reinstantiation):
                self.ending = {"successor": error.args[0]}
                return
            if error is None:
                try:
                    self.ending = {"result": storable(self._result)}
                    return
                except InvalidInput as problem:
                    error = Fault("invalidResult", f"the workflow's result cannot be kept: {problem}")
            self.ending = ending_for(error, self.event)

    def _forgotten_step(self) -> Fault | None:
        # A task that is cancelled early has a good reason to leave a step that it was given.
        for name, coroutine in () if self.has_cancelled_tasks else self._unawaited.values():
            if inspect.getcoroutinestate(coroutine) == inspect.CORO_CREATED:
                return Fault("notAwaited", f"step({name}) did not run, since nothing awaited it")
        return None
