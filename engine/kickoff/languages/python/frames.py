"""The activities that carry out a workflow's commands. Each tells the workflow's frame how its command ended."""

from kickoff.interpreter.activity import STEP_NAME, Activity, Frame
from kickoff.interpreter.correlation import unlisten
from kickoff.interpreter.expression import Variables
from kickoff.interpreter.inbound import matching_key
from kickoff.interpreter.invoke import Invoke
from kickoff.interpreter.retries import may_retry
from kickoff.interpreter.run import Run
from kickoff.interpreter.signals import Delivered, Listen
from kickoff.interpreter.state import HIDDEN, OPTIONS
from kickoff.interpreter.step_ids import ITERATION
from kickoff.languages.python.functions import as_data
from kickoff.languages.python.records import Record, for_its_steps
from kickoff.model.errors import Fault
from kickoff.model.values import Fields, Json

_PLACE = f"{HIDDEN}place"
# What of a step's frame is needed to resume it.
_ATTEMPT = ("request", "occurrence", "attempt", "childId")


class CallWithOptions(Invoke):
    """Whether its fault blocks the instance is not in the process, but in its request."""

    def _retry(self, run: Run, frame: Frame, fault: Fault) -> None:
        on_fault = frame.data["request"].get("onFault")
        if on_fault == "block" and not (run.state.is_stopping or may_retry(frame, fault)):
            run.block(frame, fault)
        else:
            super()._retry(run, frame, fault)


class Step(CallWithOptions):
    """Its frame's data says if it is `cancelled`."""

    def __init__(self) -> None:
        super().__init__(_request)

    @property
    def uses_result(self) -> bool:
        return True

    def take(self, run: Run, output: object) -> None:
        report(run.frame, {"result": output})

    def catch(self, run: Run, frame: Frame, fault: Fault) -> bool:
        if run.is_ending(frame):
            return super().catch(run, frame, fault)
        report(frame, {"fault": fault.dump(), "attempt": attempt_of(frame)})
        run.finish(frame)
        return True

    def arguments(self, frame: Frame) -> Fields:
        """With other arguments, the workflow itself would no longer match its log. A child is mended by its own id."""
        request = frame.data["request"] if frame.data else {}
        return {} if "process" in request else request.get("input", {})

    def correct(self, frame: Frame, name: str, value: Json) -> None:
        frame.data["request"] = {**frame.data["request"], "input": self.arguments(frame) | as_data({name: value})}

    def redo(self, run: Run, frame: Frame) -> None:
        super().redo(run, frame)
        assert frame.parent
        frame.parent.activity.resume(run, frame.parent, frame)  # the workflow may have other things to hear of

    def _retry(self, run: Run, frame: Frame, fault: Fault) -> None:
        if "cancelled" in frame.data:
            self.catch(run, frame, fault)
        else:
            super()._retry(run, frame, fault)


class Sleep(Activity):
    kind = "wait"

    def enter(self, run: Run, frame: Frame) -> None:
        if "length" in (command := command_of(frame)):
            run.wait(frame, command["length"], command.get("since"))

    def wake(self, run: Run, frame: Frame) -> None:
        _end(run, frame, {})


class Receive(Sleep):
    kind = "receive"

    def enter(self, run: Run, frame: Frame) -> None:
        super().enter(run, frame)
        command = command_of(frame)
        key = matching_key(run.process.mailbox, command["name"], command["request"])
        run.conversation.listen(frame.id, [key])
        run.effects.append(Listen(key, (command["name"], *command["request"])))

    def reopen(self, run: Run, frame: Frame) -> None:
        self.cancel(run, frame)
        self.enter(run, frame)

    def deliver(self, run: Run, frame: Frame, event: Delivered) -> None:
        """Of several that wait for the same message, the oldest gets it."""
        [key] = run.conversation.keys[frame.id]
        run.frame = oldest = run.state.frames[min(run.conversation.listeners[str(key)])]
        _end(run, oldest, {"envelope": event.envelope}, output=event.envelope["message"])

    def wake(self, run: Run, frame: Frame) -> None:
        _end(run, frame, {}, output="no message came in time")

    def cancel(self, run: Run, frame: Frame) -> None:
        unlisten(run, frame)


def open_command(run: Run, root: Frame, place: int) -> Frame:
    command = root.data["log"][place]
    name = f"receive {command['name']}" if command["call"] == "receive" else command["name"]
    activity = dict(root.activity.parts())[command["call"]]
    return run.begin(activity, root, {_PLACE: place, ITERATION: command["key"], STEP_NAME: name})


def open_frames(root: Frame) -> dict[int, Frame]:
    """By the place of their command in the log."""
    return {_place_of(frame): frame for frame in root.children.values()}


def command_of(frame: Frame) -> Record:
    command: Record = _workflow_data(frame)["log"][_place_of(frame)]
    return command


def attempt_of(frame: Frame) -> Fields:
    return {name: frame.data[name] for name in _ATTEMPT if name in frame.data}


def report(frame: Frame, event: Record) -> None:
    _workflow_data(frame)["unheard"].append({"of": _place_of(frame), **event})


def _request(run: Variables) -> Fields:
    assert isinstance(run, Run)
    command, options = command_of(run.frame), run.state.input.get(OPTIONS)
    request, defaults = command["request"], for_its_steps(options) if options else command.get("defaults")
    if not defaults:
        return request
    # A key is for the pool that it was given with.
    return {name: it for name, it in defaults.items() if not (name == "poolKey" and "pool" in request)} | request


def _end(run: Run, frame: Frame, event: Record, **details: Json) -> None:
    """A sleep or a receive is over."""
    run.cancel(frame)
    run.note(frame, began=command_of(frame).get("since"), **details)
    report(frame, event)
    run.finish(frame)


def _place_of(frame: Frame) -> int:
    return int((frame.variables or {})[_PLACE])


def _workflow_data(frame: Frame) -> Fields:
    assert frame.parent
    data: Fields = frame.parent.data
    return data
