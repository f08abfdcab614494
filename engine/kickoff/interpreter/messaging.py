"""Activities that take messages and answer them."""

from abc import abstractmethod
from collections.abc import Sequence

from kickoff.interpreter.activity import Activity, Frame, Parts
from kickoff.interpreter.correlation import correlate, listen, require_initiated, unlisten
from kickoff.interpreter.exchanges import close_request, open_request, refuse
from kickoff.interpreter.expression import Expression
from kickoff.interpreter.inbound import Correlation, Inbound
from kickoff.interpreter.links import eliminate_others
from kickoff.interpreter.run import Run
from kickoff.interpreter.signals import Address, Answer, Delivered
from kickoff.model.errors import Fault
from kickoff.model.values import Json, storable


class Listener(Activity):
    """An activity that waits for messages."""

    def deliver(self, run: Run, frame: Frame, event: Delivered) -> None:
        """`frame` is one of those that wait under the message's keys."""
        conversation, envelope = run.conversation, event.envelope
        waiting = [(key, id) for key in envelope["keys"] for id in conversation.listeners.get(key, ())]
        if len(waiting) > 1:
            name = "conflictingReceive" if len(dict(waiting)) < len(waiting) else "ambiguousReceive"
            raise refuse(run, envelope["caller"], Fault(name, f"several activities wait for {envelope['operation']}"))
        place = conversation.keys[frame.id].index(waiting[0][0])
        self.received(run, frame, place, envelope["message"], envelope["caller"])

    @abstractmethod
    def received(self, run: Run, frame: Frame, place: int, message: Json, caller: Address) -> None:
        """A message has come for `self.inbounds[place]`."""

    def cancel(self, run: Run, frame: Frame) -> None:
        unlisten(run, frame)

    def reopen(self, run: Run, frame: Frame) -> None:
        unlisten(run, frame)
        listen(run, frame)


def admit(run: Run, inbound: Inbound, message: Json, caller: Address) -> None:
    # The request is opened first, so that its caller hears of any fault that follows.
    if inbound.replies:
        open_request(run, inbound, caller)
    correlate(run, inbound.correlations, message)


class Receive(Listener):
    kind = "receive"

    def __init__(self, inbound: Inbound, creates: bool = False) -> None:
        """With `creates`, it is a start activity: a message that no instance waits for makes a new one."""
        self.inbounds = (inbound,)
        self.creates = creates
        self.summary = inbound.operation

    def enter(self, run: Run, frame: Frame) -> None:
        conversation, operations = run.conversation, [inbound.operation for inbound in self.inbounds]
        if not conversation.is_starting:
            self.wait(run, frame)
        elif self.creates and run.state.input["operation"] in operations:
            caller, conversation.starter, conversation.is_starting = conversation.starter, None, False
            run.state.agenda.extend(conversation.deferred)
            conversation.deferred.clear()
            self.received(
                run, frame, operations.index(run.state.input["operation"]), run.state.input["message"], caller
            )
        else:
            conversation.deferred.append(frame.id)

    def wait(self, run: Run, frame: Frame) -> None:
        for inbound in self.inbounds:
            require_initiated(run, inbound.correlations)
        listen(run, frame)

    def received(self, run: Run, frame: Frame, place: int, message: Json, caller: Address) -> None:
        inbound = self.inbounds[place]
        unlisten(run, frame)
        admit(run, inbound, message, caller)
        if inbound.take:
            for name, value in inbound.take(run, message).items():
                run.write(name, value)
        run.note(frame)
        self.go_on(run, frame, place)

    def go_on(self, run: Run, frame: Frame, place: int) -> None:
        run.finish(frame)

    def check_result(self, given: Json) -> Json:
        accept = self.inbounds[0].accept
        return accept(given) if accept and given is not None else storable(given)

    def skip(self, run: Run, frame: Frame, result: Json) -> None:
        if result is not None and (take := self.inbounds[0].take):
            for name, value in take(run, result).items():
                run.write(name, value)
        run.finish(frame)


class Pick(Receive):
    """Its frame's data is the place of the branch that its timer leads to."""

    kind = "pick"

    def __init__(
        self,
        messages: Sequence[tuple[Inbound, Activity]],
        alarms: Sequence[tuple[Expression, Activity]] = (),
        creates: bool = False,
    ) -> None:
        """Each alarm's expression gives an instant, as a `Wait`'s does."""
        self.inbounds = [inbound for inbound, _ in messages]
        self.deadlines = [deadline for deadline, _ in alarms]
        self.branches = [branch for _, branch in (*messages, *alarms)]
        self.creates = creates
        self.summary = " or ".join(inbound.operation for inbound in self.inbounds)

    def parts(self) -> Parts:
        roles = [f"onMessage {inbound.operation}" for inbound in self.inbounds] + ["onAlarm"] * len(self.deadlines)
        return [*zip(roles, self.branches, strict=True)]

    def wait(self, run: Run, frame: Frame) -> None:
        if self.deadlines:
            # Even a deadline that has passed is a timer, since a message that came before it may be waiting.
            alarms = enumerate(self.deadlines, len(self.inbounds))
            first, frame.data = min((deadline(run), place) for place, deadline in alarms)
            run.set_timer(frame, first)
        super().wait(run, frame)

    def wake(self, run: Run, frame: Frame) -> None:
        unlisten(run, frame)
        run.note(frame, output="no message came in time")
        self.go_on(run, frame, frame.data)

    def go_on(self, run: Run, frame: Frame, place: int) -> None:
        run.state.timers.pop(frame.id, None)
        eliminate_others(run, self, self.branches[place])
        run.begin(self.branches[place], frame)


class Reply(Activity):
    kind = "reply"

    def __init__(
        self,
        operation: str,
        message: Expression,
        fault: str | None = None,
        exchange: str = "",
        correlations: Sequence[Correlation] = (),
    ) -> None:
        """With `fault`, the caller gets a `Fault` of that name, with the message as its data."""
        self.operation = self.summary = operation
        self.message = message
        self.fault = fault
        self.exchange = exchange
        self.correlations = correlations

    def enter(self, run: Run, frame: Frame) -> None:
        message = self.message(run)
        correlate(run, self.correlations, message)
        if caller := close_request(run, self.operation, self.exchange):
            fault = Fault(self.fault, data=message).dump() if self.fault else None
            run.effects.append(Answer(caller, None if fault else message, fault))
        run.note(frame)
        run.finish(frame)
