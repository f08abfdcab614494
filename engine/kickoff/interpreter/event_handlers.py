"""A scope's event handlers. Each runs its body, beside the scope's own, every time that its event occurs."""

from abc import abstractmethod

from kickoff.interpreter.activity import Activity, Frame, Parts
from kickoff.interpreter.correlation import listen
from kickoff.interpreter.exchanges import exchange_variable
from kickoff.interpreter.expression import Expression
from kickoff.interpreter.inbound import Inbound
from kickoff.interpreter.messaging import Listener, admit
from kickoff.interpreter.run import Run
from kickoff.interpreter.scope import DISABLED, Scope
from kickoff.interpreter.signals import Address
from kickoff.interpreter.state import HIDDEN
from kickoff.interpreter.step_ids import ITERATION
from kickoff.model.clock import FromNow
from kickoff.model.errors import Fault
from kickoff.model.values import Fields, Json

_COUNT = f"{HIDDEN}events"


class EventHandler(Activity):
    repeats = True
    body: Scope

    def parts(self) -> Parts:
        return [("do", self.body)]

    def enter(self, run: Run, frame: Frame) -> None:
        if run.state.conversation and run.conversation.is_starting:
            run.conversation.deferred.append(frame.id)
        else:
            self.enable(run, frame)

    @abstractmethod
    def enable(self, run: Run, frame: Frame) -> None:
        """Begin to wait for the event."""

    def begin_body(self, run: Run, frame: Frame, variables: Fields) -> Frame:
        variables[ITERATION] = count = (frame.variables or {}).get(_COUNT, 0) + 1
        frame.variables = {_COUNT: count}
        return run.begin(self.body, frame, variables)

    def resume(self, run: Run, frame: Frame, child: Frame) -> None:
        if frame.data == DISABLED and not frame.children:
            run.finish(frame)


class OnEvent(EventHandler, Listener):
    kind = "onEvent"

    def __init__(self, inbound: Inbound, body: Scope) -> None:
        """What `inbound.take` gives are variables of `body`, whose sets and exchanges `inbound` may use."""
        self.inbounds = (inbound,)
        self.body = body
        self.own_sets = body.correlation_sets
        self.summary = inbound.operation

    def enable(self, run: Run, frame: Frame) -> None:
        listen(run, frame)

    def received(self, run: Run, frame: Frame, place: int, message: Json, caller: Address) -> None:
        inbound, variables = self.inbounds[0], {**self.body.declared, exchange_variable(): None}
        run.note(frame)
        run.frame = self.begin_body(run, frame, variables)
        admit(run, inbound, message, caller)
        if inbound.take:
            variables.update(inbound.take(run, message))


class OnAlarm(EventHandler):
    """Its frame's data is the instant for which its timer was set."""

    kind = "onAlarm"

    def __init__(self, deadline: Expression | None, body: Scope, repeat: Expression | None = None) -> None:
        """Both expressions give an instant, as a `Wait`'s does: `repeat` the one that lies an interval from now."""
        self.deadline = deadline
        self.body = body
        self.repeat = repeat

    def enable(self, run: Run, frame: Frame) -> None:
        first = max(self.deadline(run), run.now) if self.deadline else FromNow(run.now + self._interval(run))
        frame.data = int(first)
        run.set_timer(frame, first)

    def wake(self, run: Run, frame: Frame) -> None:
        run.note(frame)
        self.begin_body(run, frame, {})
        if self.repeat:
            # Repeats keep to their grid, and those that an outage passed over run once.
            interval = self._interval(run)
            frame.data = run.now + interval - (run.now - frame.data) % interval
            run.wait(frame, frame.data - run.now)

    def _interval(self, run: Run) -> int:
        interval: int = self.repeat(run) - run.now if self.repeat else 0
        if interval <= 0:
            raise Fault("invalidExpressionValue", "repeatEvery should be longer than zero")
        return interval
