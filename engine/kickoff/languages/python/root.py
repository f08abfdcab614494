"""The activity at the root of a workflow. It has a worker advance the coroutine, and opens a frame for each command."""

from collections.abc import Iterable

from kickoff.interpreter import checkpoints
from kickoff.interpreter.activity import Activity, Frame, Parts
from kickoff.interpreter.invoke import timed_out
from kickoff.interpreter.run import MAX_OPEN_CALLS, Run
from kickoff.interpreter.signals import RESULT_NOT_KEPT, Call, CancelCall, PassOn, Returned, stopped
from kickoff.interpreter.state import OPTIONS
from kickoff.languages.python.frames import Receive, Sleep, Step, attempt_of, open_command, open_frames
from kickoff.languages.python.records import HANDED_ON, Answer, Ending, Record, Turn, arguments_and_options
from kickoff.languages.python.rewinding import calls_since, rewind
from kickoff.model.errors import Conflict, Fault
from kickoff.model.values import Json
from kickoff.timing.durations import parse_duration

_WAITS = ("sleep", "receive")
# A worker may die for reasons of its own, and to advance a coroutine again does no harm.
_RERUNS = 2


class WorkflowRoot(Activity):
    """Its frame's data holds the `log`, the events that are still `unheard`, and the `token` of the live coroutine.

    Only so many steps run at once. Those in the log from `opened` on wait for their turn, unless they are `dropped`.
    It may be `blocked`, have `timedOut`, count `crashes`, or name the calls that have `undone` its steps.
    """

    kind = "workflow"
    repeats = True

    def __init__(self, function: str) -> None:
        self.function = self.summary = function
        self._parts: Parts = [("step", Step()), ("sleep", Sleep()), ("receive", Receive())]

    def parts(self) -> Parts:
        return self._parts

    def enter(self, run: Run, frame: Frame) -> None:
        first = {"seed": run.state.lineage.key("seed", None)}
        frame.data = frame.data or {"log": [], "unheard": [first], "turns": 0, "opened": 0, "dropped": []}
        frame.data.pop("blocked", None)
        if timeout := run.state.input.get(OPTIONS, {}).get("timeout"):
            run.state.timers.setdefault(frame.id, run.now + parse_duration(timeout).length)
        self._go_on(run, frame)

    def resume(self, run: Run, frame: Frame, child: Frame) -> None:
        self._go_on(run, frame)

    def reopen(self, run: Run, frame: Frame) -> None:
        self._go_on(run, frame)

    def wake(self, run: Run, frame: Frame) -> None:
        frame.data["timedOut"] = True
        if not (run.state.is_stopping or self.takes_stop(run, frame)):
            raise timed_out(run.state.input[OPTIONS]["timeout"])

    def takes_stop(self, run: Run, frame: Frame) -> bool:
        if takes := self.is_handling(frame):
            frame.data["unheard"].append({"stop": True})
            self._go_on(run, frame)
        return takes

    def is_handling(self, frame: Frame) -> bool:
        """The coroutine decides what follows a stop, if it can run."""
        return bool(frame.data and frame.data["log"] and "blocked" not in frame.data)

    def why_not_resumable(self, frame: Frame) -> str | None:
        if calls := (frame.data or {}).get("undone"):
            return f"it has made calls since the exception, which may have undone earlier steps: {', '.join(calls)}"
        return None

    def check_result(self, given: Json) -> Json:
        raise Conflict("no step has failed, so there is none to skip; mend the workflow's code, and resume")

    def returned(self, run: Run, frame: Frame, event: Returned) -> None:
        data = frame.data
        if event.attempt != data["turns"] or frame.id not in run.state.calls:
            return
        heard: list[Record] = run.state.calls.pop(frame.id).request["input"]["events"]
        data.pop("token", None)
        if event.fault and event.fault.name == "taskCrashed" and (crashes := data.pop("crashes", 0)) < _RERUNS:
            data["crashes"] = crashes + 1
            self._go_on(run, frame)
            return
        data.pop("crashes", None)
        if fault := event.fault or (
            event.unkept and Fault(RESULT_NOT_KEPT, f"what it asks for at once {event.unkept}")
        ):
            # The code cannot be run, or no longer matches. That is for a person to mend, and nothing is lost meanwhile.
            data["blocked"] = True
            run.block(frame, fault)
            return
        answer: Answer = event.output  # type: ignore[assignment]
        if "commands" in answer:
            start = len(data["log"])
            self._add_to_log(run, frame, heard, answer["commands"])
            self._carry_out(run, frame, range(start, len(data["log"])))
            if "ending" in answer:
                self._end(run, frame, answer["ending"])
                return
        if "token" in answer:
            data["token"] = answer["token"]
        self._go_on(run, frame)

    def cancel(self, run: Run, frame: Frame) -> None:
        if run.state.calls.pop(frame.id, None):
            run.effects.append(CancelCall(frame.id))

    def _go_on(self, run: Run, frame: Frame) -> None:
        self._open_steps(run, frame)
        data = frame.data
        if not data["unheard"] or frame.id in run.state.calls or run.state.is_blocked:
            return
        turn: Turn = {"events": [{**event, "at": run.now} for event in data["unheard"]]}  # type: ignore[typeddict-item]
        if "token" in data:
            turn["token"] = data["token"]
        else:
            turn["arguments"], turn["log"] = arguments_and_options(run.state)[0], data["log"].copy()
        data["turns"] += 1
        request = {"workflow": self.function, "input": turn}
        run.effects.append(run.state.calls.setdefault(frame.id, Call(frame.id, data["turns"], "workflow", request)))

    def _add_to_log(self, run: Run, frame: Frame, events: list[Record], commands: list[list[Record]]) -> None:
        data, heard = frame.data, len(commands) - 1
        if cancelled := {command["cancel"] for some in commands for command in some if "cancel" in command}:
            # A message may have come while the coroutine was deciding to wait for it no longer.
            events = [_without_message(run, it) if it.get("of") in cancelled else it for it in events[:heard]]
            later = data["unheard"][heard:]
            data["unheard"] = [_without_message(run, it) if it.get("of") in cancelled else it for it in later]
        else:
            data["unheard"] = data["unheard"][heard:]
        for event, some in zip([None, *events], commands, strict=False):
            data["log"] += [event] if event else []
            data["log"] += [{**it, "since": run.now} if it.get("call") in _WAITS else it for it in some]

    def _carry_out(self, run: Run, frame: Frame, places: Iterable[int]) -> None:
        log, cancelled = frame.data["log"], []
        for place in places:
            if "cancel" in log[place]:
                cancelled.append(log[place]["cancel"])
            elif log[place].get("call") in _WAITS:
                open_command(run, frame, place)
        children = open_frames(frame) if cancelled else {}
        for place in cancelled:
            self._cancel(run, frame, place, children.get(place))

    def _cancel(self, run: Run, frame: Frame, place: int, child: Frame | None) -> None:
        data = frame.data
        is_step = data["log"][place]["call"] == "step"
        if child and child.activity.stop(run, child):
            child.data["cancelled"] = True
            return
        if child:
            run.close(child)
        elif is_step and place >= data["opened"]:
            data["dropped"].append(place)
        else:
            return  # it has ended already
        if is_step:
            cut_off: Record = {"fault": stopped().dump(), "attempt": attempt_of(child)} if child and child.data else {}
            data["unheard"].append({"of": place, **cut_off})

    def _open_steps(self, run: Run, frame: Frame) -> None:
        data, room = frame.data, MAX_OPEN_CALLS - len(run.state.calls)
        log, dropped = data["log"], {*data["dropped"]}
        while room > 0 and (place := data["opened"]) < len(log):
            data["opened"] += 1
            if log[place].get("call") == "step" and place not in dropped:
                open_command(run, frame, place)
                room -= "process" not in log[place]["request"]  # a child takes no worker
        if dropped and data["opened"] == len(log):
            data["dropped"] = []

    def _end(self, run: Run, frame: Frame, ending: Ending) -> None:
        data, state = frame.data, run.state
        data["unheard"] = [_without_message(run, event) for event in data["unheard"]]
        fault = Fault.load(ending["fault"]) if "fault" in ending else None
        # The code may clean up, but cannot take a stop back.
        if (state.is_stopping or "timedOut" in data) and (fault is None or fault.name == "CancelledError"):
            heard = [place for place, record in enumerate(data["log"]) if "stop" in record]
            if heard or "successor" in ending:
                fault = stopped() if state.is_stopping else timed_out(state.input[OPTIONS]["timeout"])
                ending = {"since": heard[0] if heard else len(data["log"]) - 1}
        if fault:
            self._fail(run, frame, fault, ending)
            return
        for child in [*frame.children.values()]:
            run.close(child)
        if "successor" in ending:
            options = arguments_and_options(state)[1]
            state.successor = {**ending["successor"], OPTIONS: options} if options else ending["successor"]
            state.variables[HANDED_ON] = True
        state.output = ending.get("result")
        run.finish(frame)

    def _fail(self, run: Run, frame: Frame, fault: Fault, ending: Ending) -> None:
        frame.data.pop("timedOut", None)
        if calls := calls_since(frame, ending["since"]):
            frame.data["undone"] = calls
        failed = [] if calls else rewind(run, frame, ending["since"])
        if not (ending.get("is_of_a_step") and failed):
            failed.insert(0, (frame, fault))
        if not ending.get("is_of_a_step"):
            run.note(
                frame, error=str(fault), fault={"name": fault.name, "message": fault.message, "trace": fault.trace}
            )
        for cut_off in failed[1:]:
            run.block(*cut_off)
        run.frame = frame
        run.propagate(fault, checkpoints.failure_at(*failed[0], None))


def _without_message(run: Run, event: Record) -> Record:
    """The message goes to whoever waits for it next."""
    if "envelope" not in event:
        return event
    run.effects.append(PassOn(event["envelope"]))
    return {name: value for name, value in event.items() if name != "envelope"}  # type: ignore[return-value]
