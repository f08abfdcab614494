"""The interpreter's two entry points. Both are functions of their arguments alone."""

from kickoff.interpreter.conversation import Conversation
from kickoff.interpreter.definition import Process
from kickoff.interpreter.run import Run
from kickoff.interpreter.signals import Address, Answer, Delivered, Effect, Event, Listen, PassOn, Returned, Stop, Tick
from kickoff.interpreter.state import State
from kickoff.model.clock import Instant
from kickoff.model.errors import Fault
from kickoff.model.identity import Identity
from kickoff.model.values import Fields


def create(process: Process, input: Fields, instance: Identity, now: Instant, caller: Address = None) -> State:
    """A new instance, taken as far as it goes without any effect: usually up to its first wait."""
    state = State(input)
    if process.operations:
        state.conversation = Conversation(process.is_started_by(input.get("operation")), caller)
    run = Run(process, state, instance, now, True)
    run.begin(process.root, None)
    run.work()
    return state


def advance(process: Process, state: State, event: Event, instance: Identity, now: Instant) -> list[Effect]:
    """Apply `event` to `state`, in place, and go on until every branch waits or the step budget is spent."""
    if state.outcome:
        return []
    run = Run(process, state, instance, now, False)
    run.attempt(_apply, run, event)
    run.work()
    if state.turns:
        run.unpark()
    if state.conversation and state.outcome:
        fault = state.fault or Fault("exited", "the instance ended without a reply").dump()
        run.effects += [Answer(caller, None, fault) for caller in state.conversation.callers()]
    return run.effects


def _apply(run: Run, event: Event) -> None:
    if isinstance(event, Tick):
        run.fire_timers(run.now)
    elif isinstance(event, Returned):
        if frame := run.state.frames.get(event.step):
            run.frame = frame
            frame.activity.returned(run, frame, event)
    elif isinstance(event, Delivered):
        _deliver(run, event)
    elif isinstance(event, Stop):
        run.stop()


def _deliver(run: Run, event: Delivered) -> None:
    # However late the instance gets to hear of them, the message and the timers take effect in their true order.
    run.fire_timers(min(event.envelope["sentAt"], run.now))
    run.effects.append(Listen(event.key))
    for key in event.envelope["keys"]:
        if frames := run.conversation.listeners.get(key):
            run.frame = frame = run.state.frames[max(frames)]
            frame.activity.deliver(run, frame, event)
            return
    run.effects.append(PassOn(event.envelope))
