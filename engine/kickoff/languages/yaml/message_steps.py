"""The steps of a YAML process that receive, answer and send messages."""

from collections.abc import Callable

from kickoff.interpreter.activity import Activity
from kickoff.interpreter.basic import Empty
from kickoff.interpreter.event_handlers import EventHandler, OnAlarm, OnEvent
from kickoff.interpreter.expression import Expression
from kickoff.interpreter.inbound import Inbound
from kickoff.interpreter.invoke import Invoke
from kickoff.interpreter.messaging import Pick, Receive, Reply
from kickoff.interpreter.scope import Scope
from kickoff.languages.yaml import messages, syntax, values
from kickoff.languages.yaml.expressions.jinja import compile_value
from kickoff.languages.yaml.fields import boolean, each, mapping, only, optional, required, word
from kickoff.model.errors import InvalidInput, within
from kickoff.model.values import Fields, Json


class MessageSteps:
    def __init__(
        self, block: Callable[[Json], Activity], output: Callable[[Fields], str | None], replies: dict[str, Fields]
    ) -> None:
        """`block` reads the steps inside one, and `output` declares the variable that takes its result."""
        self._block = block
        self._output = output
        self.replies = replies
        self.receives: list[Fields] = []
        self.sends: dict[Activity, str] = {}
        self.starts: dict[Activity, Fields] = {}

    def send(self, step: Fields) -> Activity:
        invoke = Invoke(messages.sending(step), self._output(step))
        self.sends[invoke] = word(step["send"])
        return invoke

    def receive(self, step: Fields) -> Activity:
        return self._may_start(Receive(self._inbound(step, self._output(step))), step)

    def pick(self, step: Fields) -> Activity:
        receives: list[tuple[Inbound, Activity]] = []
        alarms: list[tuple[Expression, Activity]] = []

        def choice(written: Json) -> None:
            if "wait" in mapping(written):
                deadline = required(only(written, syntax.ON_DEADLINE), "wait", values.deadline)
                alarms.append((deadline, self._then(written)))
            else:
                inbound = self._inbound(only(written, syntax.ON_MESSAGE), self._output(written))
                receives.append((inbound, self._then(written)))

        required(step, "pick", lambda choices: each(choices, choice))
        if not receives:
            raise InvalidInput("needs at least one receive", "pick")
        if alarms and step.get("start"):
            raise InvalidInput("a pick that starts an instance cannot have a wait", "start")
        return self._may_start(Pick(receives, alarms), step)

    def reply(self, step: Fields) -> Activity:
        operation = required(step, "reply", word)
        self.replies[operation] = step
        with within("data"):
            data = compile_value(step.get("data"))
        return Reply(operation, data, optional(step, "fault", word))

    def event(self, written: Json) -> EventHandler:
        if "wait" not in mapping(written):
            output = optional(only(written, syntax.ON_MESSAGE), "output", values.variable)
            return OnEvent(self._inbound(written, output), as_scope(self._then(written)))
        alarm = required(only(written, syntax.ON_ALARM), "wait", lambda it: only(it, syntax.ALARM))
        with within("wait"):
            repeat = optional(alarm, "repeatEvery", values.from_now)
            first = {key: value for key, value in alarm.items() if key != "repeatEvery"}
            deadline = values.deadline(first) if first or not repeat else None
        return OnAlarm(deadline, as_scope(self._then(written)), repeat)

    def _then(self, written: Fields) -> Activity:
        return optional(written, "then", self._block) or Empty()

    def _inbound(self, step: Fields, output: str | None) -> Inbound:
        self.receives.append(step)
        return messages.inbound(step, output, required(step, "receive", word) in self.replies)

    def _may_start(self, activity: Receive, step: Fields) -> Activity:
        if optional(step, "start", boolean):
            activity.creates, self.starts[activity] = True, step
        return activity


def as_scope(activity: Activity) -> Scope:
    return activity if isinstance(activity, Scope) else Scope(activity)
