"""The activities that carry out a workflow's commands. Each tells the workflow's frame how its command ended."""

from kickoff.interpreter.activity import Activity, Frame
from kickoff.interpreter.basic import Wait
from kickoff.interpreter.correlation import unlisten
from kickoff.interpreter.inbound import matching_key
from kickoff.interpreter.invoke import Invoke
from kickoff.interpreter.run import Run
from kickoff.interpreter.signals import Delivered, Listen
from kickoff.interpreter.state import HIDDEN
from kickoff.languages.python.records import Record
from kickoff.model.errors import Fault
from kickoff.model.values import Fields, Json

PLACE = f"{HIDDEN}place"
"""The variable of such a frame that says where in the log its command is."""


class Step(Invoke):
    """Its frame's data says if it is `cancelled`."""

    def __init__(self) -> None:
        super().__init__(lambda run: command_of(run.frame)["request"])  # type: ignore[attr-defined]

    @property
    def uses_result(self) -> bool:
        return True

    def take(self, run: Run, output: object) -> None:
        report(run.frame, {"result": output})

    def may_retry(self, frame: Frame, fault: Fault) -> bool:
        return "cancelled" not in frame.data and super().may_retry(frame, fault)

    def catch(self, run: Run, frame: Frame, fault: Fault) -> bool:
        if run.is_ending(frame):
            return super().catch(run, frame, fault)
        report(frame, {"fault": fault.dump()})
        run.finish(frame)
        return True


class Sleep(Wait):
    def __init__(self) -> None:
        super().__init__(lambda run: command_of(run.frame)["since"] + command_of(run.frame)["length"])  # type: ignore[attr-defined]

    def wake(self, run: Run, frame: Frame) -> None:
        _end(run, frame, {})


class Receive(Activity):
    kind = "receive"

    def enter(self, run: Run, frame: Frame) -> None:
        command = command_of(frame)
        if "length" in command:
            run.state.timers[frame.id] = command["since"] + command["length"]
        key = matching_key(run.process.mailbox, command["name"], command["request"])
        run.conversation.listen(frame.id, [key])
        run.effects.append(Listen(key, (command["name"], *command["request"])))

    def deliver(self, run: Run, frame: Frame, event: Delivered) -> None:
        """Of several that wait for the same message, the oldest gets it."""
        [key] = run.conversation.keys[frame.id]
        run.frame = oldest = run.state.frames[min(run.conversation.listeners[str(key)])]
        _end(run, oldest, {"envelope": event.envelope}, output=event.envelope["message"])

    def wake(self, run: Run, frame: Frame) -> None:
        _end(run, frame, {}, output="no message came in time")

    def cancel(self, run: Run, frame: Frame) -> None:
        unlisten(run, frame)


def _end(run: Run, frame: Frame, event: Record, **details: Json) -> None:
    """A sleep or a receive is over."""
    run.cancel(frame)
    run.note(frame, began=command_of(frame)["since"], **details)
    report(frame, event)
    run.finish(frame)


def place_of(frame: Frame) -> int:
    return int((frame.variables or {})[PLACE])


def command_of(frame: Frame) -> Record:
    command: Record = _workflow_data(frame)["log"][place_of(frame)]
    return command


def report(frame: Frame, event: Record) -> None:
    _workflow_data(frame)["unheard"].append({"of": place_of(frame), **event})


def _workflow_data(frame: Frame) -> Fields:
    assert frame.parent
    data: Fields = frame.parent.data
    return data
