"""Calls to the world, with durable retries."""

from contextlib import suppress

from kickoff.interpreter import checkpoints
from kickoff.interpreter.activity import Activity, Frame
from kickoff.interpreter.compensation import Phase
from kickoff.interpreter.expression import Expression
from kickoff.interpreter.inbound import start_input
from kickoff.interpreter.recovery import LateAnswer
from kickoff.interpreter.retries import may_retry, retry_delay
from kickoff.interpreter.run import Run
from kickoff.interpreter.signals import (
    CRASHED,
    RESULT_NOT_KEPT,
    STOPPED,
    Call,
    CancelCall,
    CancelChild,
    ResumeChild,
    Returned,
    Send,
    StartAction,
    StartChild,
    StopCall,
    StopChild,
    stopped,
)
from kickoff.interpreter.state import IF_ABANDONED
from kickoff.interpreter.step_ids import occurrence_of
from kickoff.model.action import kind_of
from kickoff.model.context import Poll
from kickoff.model.errors import Fault
from kickoff.model.pool import takes_a_turn
from kickoff.model.values import Fields, Json, shorten, storable
from kickoff.timing.durations import parse_duration


def send_request(process: str, operation: str, message: Json, waits: bool = True) -> Fields:
    """An `Invoke`'s request that sends a message to a process deployed here. With `waits`, its output is any reply.

    A process that sends itself a one-way start message thereby re-instantiates itself.
    """
    return {"send": {"process": process, "operation": operation, "message": message, "waits": waits}}


class Invoke(Activity):
    """Its frame's data holds the `request`, its `occurrence`, the `attempt`, and any open `child` or next `poll`.

    A child that has been asked to stop is marked `stopping`, and `timedOut` if that was the cause. One that has failed
    leaves its `childId`. A resumed step counts its retries from its `firstAttempt`.
    """

    kind = "invoke"
    notes_own_faults = True
    undo: tuple[Activity, ...] = ()
    """If it is to be waited for and undone when cut off: the rest of its scope, then its compensation handler."""

    def __init__(self, request: Expression, output: str | None = None) -> None:
        """`request` gives the fields of an action. `output` names the variable that takes the result.

        A subclass that has correlations calls `correlation.correlate` in `enter` and in `take`.
        """
        self.request = request
        self.output = output

    @property
    def uses_result(self) -> bool:
        return self.output is not None

    def enter(self, run: Run, frame: Frame) -> None:
        try:
            frame.data = {"request": self.request(run), "attempt": 1, "occurrence": occurrence_of(frame)}
        except Fault as fault:
            run.note(frame, error=shorten(str(fault)))
            raise
        self._call(run, frame, frame.data["request"])

    def wake(self, run: Run, frame: Frame) -> None:
        data = frame.data
        if _has_child_process(frame):
            data["timedOut"] = True
            _stop_child(run, frame)
        elif "child" in data:
            run.effects.append(CancelChild(frame.id, data["attempt"]))
            self.returned(run, frame, Returned(frame.id, data["attempt"], fault=timed_out(data["request"]["timeout"])))
        else:
            self._call(run, frame, data.pop("poll", data["request"]))

    def returned(self, run: Run, frame: Frame, event: Returned) -> None:
        data = frame.data
        if event.attempt != data["attempt"]:
            return
        call = run.state.calls.pop(frame.id, None)
        if data.pop("child", None):
            run.state.timers.pop(frame.id, None)
            data.pop("stopping", None)
            if data.pop("timedOut", None) and event.fault:
                event.fault = timed_out(data["request"]["timeout"])
        if isinstance(event.output, Poll) and event.output.if_abandoned:
            data[IF_ABANDONED] = event.output.if_abandoned
        if isinstance(event.output, Poll) and call and call.is_stopping:
            event.output, event.fault = None, stopped()
        if isinstance(event.output, Poll):
            data["poll"] = event.output.request
            run.wait(frame, event.output.delay)
            return
        if IF_ABANDONED in data:
            _end_wait(run, frame, is_abandoned=bool(event.fault and event.fault.name in (STOPPED, CRASHED)))
        details: Fields = {"attempt": event.attempt + event.reruns, "began": event.began, "node": event.node}
        if event.child:
            details["child"] = event.child
        if event.output is not None:
            details["output"] = event.output
        if event.unkept and self.uses_result:
            event.fault = Fault(RESULT_NOT_KEPT, event.unkept)
        elif event.unkept:
            details["unkept"] = event.unkept
        if fault := event.fault:
            details.update(error=str(fault), fault={"name": fault.name, "message": fault.message, "trace": fault.trace})
        run.note(frame, **details)
        if run.state.recovery is not None:
            answer = LateAnswer(event.output, fault.dump() if fault else None, event.child, is_noted=True)
            checkpoints.note_answer(run.state, frame, answer)
        if event.child and event.fault:
            data["childId"] = event.child
        if run.is_ending(frame):
            self._end_late(run, frame, event)
        elif event.fault:
            self._retry(run, frame, event.fault)
        else:
            self.take(run, event.output)
            run.finish(frame)

    def take(self, run: Run, output: object) -> None:
        if self.output:
            run.write(self.output, output)

    def request_again(self, run: Run) -> Fields:
        """Evaluate the request of a step that has begun, with no effect."""
        request: Fields = self.request(run)
        return request

    def redo(self, run: Run, frame: Frame) -> None:
        if frame.data is None:
            self.enter(run, frame)
        else:
            self.reopen(run, frame)

    def reopen(self, run: Run, frame: Frame) -> None:
        if frame.data.pop("childId", None):
            self._await(run, frame, frame.data["request"], ResumeChild(frame.id, frame.data["attempt"]))
        else:
            self._call(run, frame, frame.data.pop("poll", frame.data["request"]))

    def check_result(self, given: Json) -> Json:
        return storable(given)

    def skip(self, run: Run, frame: Frame, result: Json) -> None:
        self.take(run, result)
        run.finish(frame)

    def stop(self, run: Run, frame: Frame) -> bool:
        if self.undo:
            return False
        if call := run.state.calls.get(frame.id):
            call.is_stopping = True
            run.effects.append(StopCall(frame.id))
            return True
        return _stop_child(run, frame)

    def resists_termination(self, run: Run, frame: Frame) -> bool:
        call = run.state.calls.get(frame.id)
        if self.undo:
            return bool(call or (frame.data and ("child" in frame.data or "poll" in frame.data)))
        return call.is_stopping if call else _has_child_process(frame)

    def wind_down(self, run: Run, frame: Frame) -> bool:
        if not self.undo:
            _stop_child(run, frame)
        elif frame.data and (left := frame.data.pop("toUndo", 0)):
            frame.data["toUndo"] = left - 1
            run.begin(self.undo[-left], frame)
            return True
        return self.resists_termination(run, frame)

    def catch(self, run: Run, frame: Frame, fault: Fault) -> bool:
        """As in a termination handler, a fault while the call is being undone goes no further."""
        if not run.is_ending(frame):
            return False
        frame.data.pop("toUndo", None)
        run.terminate_children(frame)
        run.attempt(run.wind_down, frame)
        return True

    def _end_late(self, run: Run, frame: Frame, event: Returned) -> None:
        """The step was cut off, and has waited for this answer."""
        if not event.fault:
            with suppress(Fault):
                self.take(run, event.output)
            if self.undo:
                scope = frame
                while scope.parent and scope.activity.kind != "scope":
                    scope = scope.parent
                scope.data.setdefault("phase", Phase.TERMINATING)  # in place of its termination handler
                frame.data["toUndo"] = len(self.undo)
        run.wind_down(frame)

    def cancel(self, run: Run, frame: Frame) -> None:
        if frame.data and IF_ABANDONED in frame.data:
            _end_wait(run, frame, is_abandoned=True)
        if run.state.calls.pop(frame.id, None):
            run.effects.append(CancelCall(frame.id))
        elif frame.data and frame.data.pop("child", None):
            run.effects.append(CancelChild(frame.id, frame.data["attempt"]))

    def _call(self, run: Run, frame: Frame, request: Fields) -> None:
        kind, attempt, occurrence = kind_of(request), frame.data["attempt"], frame.data.get("occurrence", "")
        if run.state.recovery is not None:
            checkpoints.note_call(run.state, frame)
        if kind is None:
            if "send" in request:
                self._send(run, frame, request, occurrence)
            else:
                run.finish(frame)
        elif kind == "process" and not takes_a_turn(request):
            start = StartChild(frame.id, attempt, request["process"], request.get("input", {}), occurrence)
            self._await(run, frame, request, start)
        else:
            call = run.state.calls[frame.id] = Call(frame.id, attempt, kind, request, occurrence)
            run.effects.append(call)

    def _send(self, run: Run, frame: Frame, request: Fields, occurrence: str) -> None:
        send, process = Send(frame.id, frame.data["attempt"], **request["send"], occurrence=occurrence), run.process
        starts_own_kind = send.process == process.name and process.is_started_by(send.operation)
        if starts_own_kind and not process.operations[send.operation].replies and run.state.successor is None:
            run.state.successor = start_input(send.operation, send.message)
            run.note(frame)
            run.finish(frame)
        else:
            self._await(run, frame, request, send)

    def _await(self, run: Run, frame: Frame, request: Fields, effect: StartChild | Send | ResumeChild) -> None:
        frame.data["child"] = True
        run.effects.append(effect)
        if "timeout" in request:
            run.wait(frame, parse_duration(request["timeout"]).length)

    def _retry(self, run: Run, frame: Frame, fault: Fault) -> None:
        if run.must_stop(frame):
            raise fault if fault.name == STOPPED else stopped()
        if not may_retry(frame, fault):
            raise fault
        run.state.trail[-1] = {**run.state.trail[-1], "retried": True, "fault": None}
        run.wait(frame, retry_delay(frame, fault))
        frame.data["attempt"] += 1
        frame.data.pop("childId", None)


def _end_wait(run: Run, frame: Frame, is_abandoned: bool) -> None:
    action = frame.data.pop(IF_ABANDONED)
    if is_abandoned:
        frame.data.pop("poll", None)
        run.effects.append(StartAction(action))


def _has_child_process(frame: Frame) -> bool:
    return bool(frame.data) and "child" in frame.data and "send" not in frame.data["request"]


def _stop_child(run: Run, frame: Frame) -> bool:
    """True if the frame has a child process to wait for."""
    if not _has_child_process(frame):
        return False
    if "stopping" not in frame.data:
        frame.data["stopping"] = True
        run.effects.append(StopChild(frame.id, frame.data["attempt"]))
    return True


def next_poll(frame: Frame) -> Fields:
    """The request with which a frame will ask after its work, if it is an invoke that is to."""
    return frame.data["poll"] if isinstance(frame.activity, Invoke) and "poll" in (frame.data or ()) else {}


def timed_out(timeout: str) -> Fault:
    return Fault("timeout", f"it did not end within {timeout}")
