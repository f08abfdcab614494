"""The activity at the root of a workflow. It has a worker advance the coroutine, and opens a frame for each command."""

from collections.abc import Iterable

from kickoff.interpreter.activity import Activity, Frame, Parts
from kickoff.interpreter.run import MAX_OPEN_CALLS, Run
from kickoff.interpreter.signals import RESULT_NOT_KEPT, Call, CancelCall, PassOn, Returned, stopped
from kickoff.interpreter.state import OPTIONS, STEP_NAME
from kickoff.interpreter.step_ids import ITERATION
from kickoff.languages.python.frames import PLACE, Receive, Sleep, Step, place_of
from kickoff.languages.python.records import Answer, Ending, Record, Turn, arguments_and_options
from kickoff.model.errors import Fault

_WAITS = ("sleep", "receive")


class WorkflowRoot(Activity):
    """Its frame's data holds the `log`, the events that are still `unheard`, and the `token` of the live coroutine.

    Only so many steps run at once. Those in the log from `opened` on wait for their turn, unless they are `dropped`.
    """

    kind = "workflow"
    repeats = True

    def __init__(self, function: str) -> None:
        self.function = self.summary = function
        self.by_call: dict[str, Activity] = {"step": Step(), "sleep": Sleep(), "receive": Receive()}

    def parts(self) -> Parts:
        return [*self.by_call.items()]

    def enter(self, run: Run, frame: Frame) -> None:
        if frame.data is None:
            frame.data = {
                "log": [],
                "unheard": [{"seed": run.state.lineage.key("seed", None)}],
                "turns": 0,
                "opened": 0,
                "dropped": [],
            }
        self._go_on(run, frame)

    def resume(self, run: Run, frame: Frame, child: Frame) -> None:
        self._go_on(run, frame)

    def takes_stop(self, run: Run, frame: Frame) -> bool:
        if not (frame.data and frame.data["log"]):
            return False
        frame.data["unheard"].append({"stop": True})
        self._go_on(run, frame)
        return True

    def is_handling(self, frame: Frame) -> bool:
        """The coroutine decides what follows a stop."""
        return bool(frame.data and frame.data["log"])

    def returned(self, run: Run, frame: Frame, event: Returned) -> None:
        data = frame.data
        if event.attempt != data["turns"] or frame.id not in run.state.calls:
            return
        heard: list[Record] = run.state.calls.pop(frame.id).request["input"]["events"]
        data.pop("token", None)
        if event.fault or event.unkept:
            raise event.fault or Fault(RESULT_NOT_KEPT, f"what the workflow asks for at once {event.unkept}")
        answer: Answer = event.output  # type: ignore[assignment]
        if "commands" in answer:
            start = len(data["log"])
            self._add_to_log(run, frame, heard, answer["commands"])
            if "ending" in answer:
                self._end(run, frame, answer["ending"])
                return
            self._carry_out(run, frame, range(start, len(data["log"])))
        if "token" in answer:
            data["token"] = answer["token"]
        self._go_on(run, frame)

    def cancel(self, run: Run, frame: Frame) -> None:
        if run.state.calls.pop(frame.id, None):
            run.effects.append(CancelCall(frame.id))

    def _go_on(self, run: Run, frame: Frame) -> None:
        self._open_steps(run, frame)
        data = frame.data
        if not data["unheard"] or frame.id in run.state.calls:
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
                self._open(run, frame, place)
        children = {place_of(child): child for child in frame.children.values()} if cancelled else {}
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
            data["unheard"].append({"of": place})

    def _open_steps(self, run: Run, frame: Frame) -> None:
        data, room = frame.data, MAX_OPEN_CALLS - len(run.state.calls)
        log, dropped = data["log"], {*data["dropped"]}
        while room > 0 and (place := data["opened"]) < len(log):
            data["opened"] += 1
            if log[place].get("call") == "step" and place not in dropped:
                self._open(run, frame, place)
                room -= "process" not in log[place]["request"]  # a child takes no worker
        if dropped and data["opened"] == len(log):
            data["dropped"] = []

    def _open(self, run: Run, frame: Frame, place: int) -> None:
        command = frame.data["log"][place]
        name = f"receive {command['name']}" if command["call"] == "receive" else command["name"]
        run.begin(self.by_call[command["call"]], frame, {PLACE: place, ITERATION: command["key"], STEP_NAME: name})

    def _end(self, run: Run, frame: Frame, ending: Ending) -> None:
        data = frame.data
        data["unheard"] = [_without_message(run, event) for event in data["unheard"]]
        fault = Fault.load(ending["fault"]) if "fault" in ending else None
        is_stopped = run.state.is_stopping and ("successor" in ending or any("stop" in it for it in data["log"]))
        if is_stopped and (fault is None or fault.name == "CancelledError"):
            raise stopped()  # a handler may clean up, but cannot take the stop back
        if fault:
            data["since"] = ending["since"]
            raise fault
        for child in [*frame.children.values()]:
            run.close(child)
        if "successor" in ending:
            options = arguments_and_options(run.state)[1]
            run.state.successor = {**ending["successor"], OPTIONS: options} if options else ending["successor"]
        run.state.output = ending.get("result")
        run.finish(frame)


def _without_message(run: Run, event: Record) -> Record:
    """The message goes to whoever waits for it next."""
    if "envelope" not in event:
        return event
    run.effects.append(PassOn(event["envelope"]))
    return {name: value for name, value in event.items() if name != "envelope"}  # type: ignore[return-value]
