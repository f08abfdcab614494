"""The interpreter's two entry points. Both are functions of their arguments alone."""

from kickoff.interpreter.activity import Frame
from kickoff.interpreter.conversation import Conversation
from kickoff.interpreter.correlation import hold_again
from kickoff.interpreter.definition import Process
from kickoff.interpreter.links import eliminate
from kickoff.interpreter.recovery import Recovery
from kickoff.interpreter.run import Run
from kickoff.interpreter.signals import (
    TICK,
    Address,
    Answer,
    Delivered,
    Effect,
    Event,
    Listen,
    PassOn,
    Returned,
    Stop,
    Tick,
    stopped,
)
from kickoff.interpreter.state import State
from kickoff.model.clock import Instant
from kickoff.model.errors import Fault
from kickoff.model.identity import Identity
from kickoff.model.values import Fields, Json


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
    if state.timed_from and event is TICK:
        state.mind_the_clock(now)
    if state.recovery is not None:
        _go_on(run, state.recovery)
        if isinstance(event, Tick) and any(isinstance(effect, Listen) for effect in run.effects):
            event = Event()  # no deadline passes until the messages that were kept meanwhile have been looked for
    if not state.outcome:
        run.attempt(_apply, run, event)
    elif isinstance(event, Delivered):
        run.effects.append(PassOn(event.envelope))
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
        _stop(run)


def _go_on(run: Run, recovery: Recovery) -> None:
    """Do what a repair has left to do."""
    pending, recovery.pending = recovery.pending, []
    for action, id, value in pending:
        if action == "hold":
            hold_again(run)
        elif frame := run.state.frames.get(id):
            run.frame = frame
            run.attempt(_act, run, frame, action, value)
    run.state.recovery = run.state.recovery or None


def _act(run: Run, frame: Frame, action: str, value: Json) -> None:
    activity = frame.activity
    if action == "redo":
        activity.redo(run, frame)
    elif action == "reopen":
        activity.reopen(run, frame)
    elif action == "finish":
        run.finish(frame)
    elif action == "return":
        output, fault = value
        activity.returned(run, frame, Returned(frame.id, frame.data["attempt"], output, fault and Fault.load(fault)))
    else:
        if action == "skip":
            for child in [*frame.children.values()]:
                run.close(child)
            run.cancel(frame)
            eliminate(run, activity.leaving)
            run.note(frame, skipped=True, output=value)
        activity.skip(run, frame, value)


def _stop(run: Run) -> None:
    """Raise `stopped` wherever the instance waits, but for its calls, which are asked to end first."""
    state, frames = run.state, run.state.frames
    is_first, state.is_stopping = not state.is_stopping, True
    root, waiting = next(iter(frames.values())), []
    if is_first and not root.activity.takes_stop(run, root):
        leaves = [frame for frame in frames.values() if not frame.children and run.must_stop(frame)]
        waiting = [frame for frame in leaves if not frame.activity.stop(run, frame)]
    # A handler that is blocked cannot finish, so its own fault goes on.
    for failure in [*state.recovery.blocked] if state.recovery else ():
        if frame := frames.get(failure.frame):
            run.frame = frame
            run.propagate(stopped() if run.must_stop(frame) else Fault.load(failure.fault))
    for frame in reversed(waiting):
        if frame.id in frames and run.must_stop(frame):
            run.frame = frame
            run.note_fault(stopped())
            run.propagate(stopped())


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
