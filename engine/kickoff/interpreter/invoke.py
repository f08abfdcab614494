"""Calls to the world, with durable retries."""

from kickoff.interpreter.activity import Activity, Expression
from kickoff.interpreter.inbound import start_input
from kickoff.interpreter.run import Run
from kickoff.interpreter.signals import (
    CRASHED,
    OUTCOME_UNKNOWN,
    STOPPED,
    Call,
    CancelCall,
    CancelChild,
    Returned,
    Send,
    StartChild,
)
from kickoff.interpreter.state import Frame
from kickoff.model.action import kind_of
from kickoff.model.clock import HOUR
from kickoff.model.context import Poll
from kickoff.model.errors import Fault
from kickoff.model.values import Fields, Json, excerpt, shorten
from kickoff.timing.durations import parse_duration

DEFAULT_RETRY_DELAY = "PT10S"
LONGEST_BACKOFF = HOUR


def send_request(process: str, operation: str, message: Json, waits: bool = True) -> Fields:
    """An `Invoke`'s request that sends a message to a process deployed here. With `waits`, its output is any reply.

    A process that sends itself a one-way start message thereby re-instantiates itself.
    """
    return {"send": {"process": process, "operation": operation, "message": message, "waits": waits}}


class Invoke(Activity):
    """Its frame's data holds the `request`, the `attempt`, and what is open: a `child`, or the next `poll`."""

    kind = "invoke"
    notes_own_faults = True

    def __init__(self, request: Expression, output: str | None = None) -> None:
        """`request` gives the fields of an action. `output` names the variable that takes the result.

        A subclass that has correlations calls `correlation.correlate` in `enter` and in `take`.
        """
        self.request = request
        self.output = output

    def enter(self, run: Run, frame: Frame) -> None:
        try:
            frame.data = {"request": self.request(run), "attempt": 1}
        except Fault as fault:
            run.note(frame, error=shorten(str(fault)))
            raise
        self._call(run, frame, frame.data["request"])

    def wake(self, run: Run, frame: Frame) -> None:
        data = frame.data
        if "child" in data:
            run.effects.append(CancelChild(frame.id, data["attempt"]))
            self.returned(run, frame, Returned(frame.id, data["attempt"], fault=timed_out(data["request"]["timeout"])))
        else:
            self._call(run, frame, data.pop("poll", data["request"]))

    def returned(self, run: Run, frame: Frame, event: Returned) -> None:
        data = frame.data
        if event.attempt != data["attempt"]:
            return
        run.state.calls.pop(frame.id, None)
        if data.pop("child", None):
            run.state.timers.pop(frame.id, None)
        if isinstance(event.output, Poll):
            data["poll"] = event.output.request
            run.state.timers[frame.id] = run.now + event.output.delay
            return
        details = {"attempt": event.attempt + event.reruns, "began": event.began, "node": event.node}
        if event.output is not None:
            details["output"] = excerpt(event.output)
        if event.fault:
            run.note(frame, error=shorten(str(event.fault)), **details)
            self._retry(run, frame, event.fault)
        else:
            run.note(frame, **details)
            self.take(run, event.output)
            run.finish(frame)

    def take(self, run: Run, output: object) -> None:
        if self.output:
            run.write(self.output, output)

    def cancel(self, run: Run, frame: Frame) -> None:
        if run.state.calls.pop(frame.id, None):
            run.effects.append(CancelCall(frame.id))
        elif frame.data and "child" in frame.data:
            run.effects.append(CancelChild(frame.id, frame.data["attempt"]))

    def _call(self, run: Run, frame: Frame, request: Fields) -> None:
        kind, attempt = kind_of(request), frame.data["attempt"]
        if kind is None:
            if "send" in request:
                self._send(run, frame, request)
            else:
                run.finish(frame)
        elif kind == "process":
            self._await(
                run, frame, request, StartChild(frame.id, attempt, request["process"], request.get("input", {}))
            )
        else:
            call = run.state.calls[frame.id] = Call(frame.id, attempt, kind, request)
            run.effects.append(call)

    def _send(self, run: Run, frame: Frame, request: Fields) -> None:
        send, process = Send(frame.id, frame.data["attempt"], **request["send"]), run.process
        starts_own_kind = send.process == process.name and process.is_started_by(send.operation)
        if starts_own_kind and not process.operations[send.operation].replies and run.state.successor is None:
            run.state.successor = start_input(send.operation, send.message)
            run.note(frame)
            run.finish(frame)
        else:
            self._await(run, frame, request, send)

    def _await(self, run: Run, frame: Frame, request: Fields, effect: StartChild | Send) -> None:
        frame.data["child"] = True
        run.effects.append(effect)
        if "timeout" in request:
            run.state.timers[frame.id] = run.now + parse_duration(request["timeout"]).length

    def _retry(self, run: Run, frame: Frame, fault: Fault) -> None:
        request, attempt = frame.data["request"], frame.data["attempt"]
        if attempt > request.get("retries", 0) or fault.name in (STOPPED, CRASHED, OUTCOME_UNKNOWN):
            raise fault
        first_delay = parse_duration(request.get("retryDelay", DEFAULT_RETRY_DELAY)).length
        frame.data["attempt"] += 1
        run.state.timers[frame.id] = run.now + max(first_delay, min(first_delay << attempt - 1, LONGEST_BACKOFF))


def timed_out(timeout: str) -> Fault:
    return Fault("timeout", f"it did not end within {timeout}")
