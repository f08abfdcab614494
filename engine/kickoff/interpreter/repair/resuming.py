"""Lets a blocked or restored state go on, with what a person has changed. The node then does what is `Pending`."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from kickoff.interpreter.activity import Frame
from kickoff.interpreter.definition import Process
from kickoff.interpreter.invoke import Invoke
from kickoff.interpreter.recovery import LateAnswer, Pending, Recovery
from kickoff.interpreter.repair.migrating import migrate
from kickoff.interpreter.repair.restoring import reopen_frame
from kickoff.interpreter.run import Run
from kickoff.interpreter.signals import CRASHED, OUTCOME_UNKNOWN, RESULT_NOT_KEPT, STOPPED
from kickoff.interpreter.state import HIDDEN
from kickoff.model.errors import Conflict, Fault, InvalidInput, quoted, suggestion, within
from kickoff.model.repair import Repair
from kickoff.model.values import Fields, Json, storable

# After one of these, a call may have gone through.
_UNCERTAIN = (CRASHED, OUTCOME_UNKNOWN, RESULT_NOT_KEPT, STOPPED, "timeout")


class Child(NamedTuple):
    """A child to resume in place, and the step that will wait for it."""

    id: str
    step: int
    attempt: int


@dataclass
class Resumption:
    steps: list[str]
    """The names of those that had failed."""
    children: list[Child] = field(default_factory=list)
    before: Fields = field(default_factory=dict)
    after: Fields = field(default_factory=dict)
    """The variables that the repair sets."""
    written: set[str] = field(default_factory=set)
    """The variables that take a value from the person."""


def resume(run: Run, repair: Repair, newest: Process | None, late: Mapping[int, LateAnswer]) -> Resumption:
    """Changes the run's state, which is of no further use if this raises `Conflict` or `InvalidInput`."""
    return _Resumer(run, repair, late).resume(newest)


class _Resumer:
    def __init__(self, run: Run, repair: Repair, late: Mapping[int, LateAnswer]) -> None:
        self._run, self._state, self._repair, self._late = run, run.state, repair, late
        self._recovery = run.state.recovery = run.state.recovery or Recovery()
        self._failures = {failure.frame: failure for failure in reversed(self._recovery.blocked)}
        self._result = Resumption([self._state.frames[id].label for id in reversed(self._failures)])

    def resume(self, newest: Process | None) -> Resumption:
        recovery, repair = self._recovery, self._repair
        first = recovery.blocked[0].frame if recovery.blocked else None
        self._unblock()
        is_mended = bool(newest or repair.set)
        requests = {it.frame: self._request(it.frame) for it in recovery.pending if is_mended and it.frame}
        if newest:
            migrate(self._run, newest, repair.set)
        self._set_variables(first)
        skipped = self._skip(first) if repair.skip else None
        recovery.pending = [
            self._prepare(it, requests) if it.action in ("redo", "reopen") else it
            for it in recovery.pending
            if it.action in ("skip", "hold") or not _is_inside(self._state.frames[it.frame], skipped)
        ]
        return self._result

    def _unblock(self) -> None:
        state, recovery = self._state, self._recovery
        actions = []
        for frame, _, finished in recovery.blocked:
            if reason := state.frames[frame].activity.why_not_resumable(state.frames[frame]):
                raise Conflict(reason)
            if finished and finished.id != frame:
                reopen_frame(self._run.process, state, finished)
            actions.append(Pending("finish", finished.id) if finished else Pending("redo", frame))
        recovery.blocked = []
        recovery.pending += actions

    def _set_variables(self, failed: int | None) -> None:
        run, state, before = self._run, self._state, self._result.before
        run.frame = state.frames.get(failed or 0) or next(reversed(state.frames.values()))
        arguments = run.frame.activity.arguments(run.frame)
        known = self._visible(run.frame) if arguments is None else {*arguments}
        for name, given in self._repair.set.items():
            with within("set", name):
                if name not in known:
                    what = "variable at" if arguments is None else "argument of"
                    raise InvalidInput(f"there is no such {what} the failed step{suggestion(name, known)}")
                with suppress(KeyError):
                    before[name] = run.read(name) if arguments is None else arguments[name]
                value = (
                    run.process.check_variable(name, given, before.get(name)) if arguments is None else storable(given)
                )
            self._result.after[name] = value
            self._result.written.add(name)
            if arguments is not None:
                run.frame.activity.correct(run.frame, name, value)
            elif name in run.home_of(name) or name not in state.input:
                run.home_of(name)[name] = value
            else:
                state.input = {**state.input, name: value}

    def _visible(self, frame: Frame | None) -> set[str]:
        state, process = self._state, self._run.process
        names = {*state.variables, *(() if state.conversation and "operation" in state.input else state.input)}
        # The output of a step that has not run yet may be what is missing.
        names.update(it.output for it in process.activities if isinstance(it, Invoke) and it.output)
        while frame:
            names.update(frame.variables or ())
            frame = frame.parent
        return {name for name in names if not name.startswith(HIDDEN)}

    def _skip(self, first: int | None) -> int:
        frames, name, pending = self._state.frames, self._repair.step, self._recovery.pending
        candidates = [*self._failures, *(it.frame for it in pending if it.action == "reopen")]
        chosen = [id for id in candidates if id in frames and name in (frames[id].label, None)]
        if not chosen or (name is None and first is None):
            labels = {frames[id].label for id in candidates if id in frames}
            cause = f"{quoted(name)} has neither failed nor been cut off{suggestion(name, labels)}"
            raise Conflict(cause if name else "no step has failed, so there is none to skip")
        frame = frames[first if name is None and first else chosen[0]]
        with within("result"):
            pending.insert(0, Pending("skip", frame.id, frame.activity.check_result(self._repair.result)))
        if isinstance(frame.activity, Invoke) and frame.activity.uses_result:
            self._result.written.add(frame.activity.output or "the result")
        return frame.id

    def _request(self, id: int) -> Json:
        """What the step would ask for if it began now."""
        frame = self._run.frame = self._state.frames[id]
        try:
            return frame.activity.request_again(self._run) if isinstance(frame.activity, Invoke) else None
        except Fault as fault:
            return fault

    def _prepare(self, pending: Pending, requests: Mapping[int, Json]) -> Pending:
        frame = self._state.frames[pending.frame]
        if not (isinstance(frame.activity, Invoke) and frame.data):
            return pending
        data, late, is_ending = frame.data, self._late.get(frame.id), self._run.is_ending(frame)
        if late and late.child:
            data["childId"] = late.child
        was_sent = "child" in data and not data["request"].get("send", {}).get("waits", True)
        for key in ("child", "stopping", "timedOut"):
            data.pop(key, None)
        if was_sent:
            return Pending("return", frame.id, [None, None])
        if late and (is_ending or not late.fault):
            is_taken = late.is_noted and not is_ending
            return Pending("take", frame.id, late.output) if is_taken else Pending("return", frame.id, [*late[:2]])
        fault = self._failures[frame.id].fault if frame.id in self._failures else late and late.fault
        is_uncertain = not fault or fault["name"] in _UNCERTAIN
        if is_uncertain and "onCrash" in data["request"] and "childId" not in data and not self._repair.force:
            raise Conflict(
                f"the step {quoted(frame.label)} may run at most once, and may have gone through."
                " Skip it if it has, and use force to run it again if not"
            )
        # A request that the repair leaves alone is sent as it was, under its old key, even if it holds the time.
        if frame.id in requests and (request := self._request(frame.id)) != requests[frame.id]:
            self._change_request(frame, request)
        data["attempt"] = data["firstAttempt"] = data["attempt"] + 1
        if "childId" in data:
            self._result.children.append(Child(data["childId"], frame.id, data["attempt"]))
        return pending

    def _change_request(self, frame: Frame, request: Fields | Fault) -> None:
        data, label = frame.data, quoted(frame.label)
        if isinstance(request, Fault):
            raise InvalidInput(f"the step {label} could not begin: {request}")
        if "childId" in data and any(request.get(key) != data["request"].get(key) for key in ("process", "input")):
            if not self._repair.force:
                raise Conflict(
                    f"this changes what the step {label} gave to its child {data['childId']}, which has begun."
                    " Resume the child with the change, or use force to start a new one"
                )
            del data["childId"]
        data["request"] = request
        data.pop("poll", None)


def _is_inside(frame: Frame | None, outer: int | None) -> bool:
    while frame and frame.id != outer:
        frame = frame.parent
    return frame is not None
