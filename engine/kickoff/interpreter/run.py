"""The machine that activities drive while an instance advances."""

from collections.abc import Callable
from typing import Any

from kickoff.interpreter import checkpoints
from kickoff.interpreter.activity import STEP_NAME, Activity, Frame
from kickoff.interpreter.conversation import Conversation
from kickoff.interpreter.definition import Process
from kickoff.interpreter.recovery import WHOLE_INSTANCE, Failure, Recovery
from kickoff.interpreter.signals import STOPPED, Effect, stopped
from kickoff.interpreter.state import OUTER, State, Turns
from kickoff.model.clock import FromNow, Instant
from kickoff.model.errors import Fault
from kickoff.model.identity import Identity
from kickoff.model.values import Fields, Json, shorten

STEP_BUDGET = 2000
# More would only queue for workers, and make every save of the instance larger.
MAX_OPEN_CALLS = 200


class Run:
    __slots__ = ("budget", "creating", "effects", "finished", "frame", "instance", "now", "process", "state")

    frame: Frame
    """The current one: variables are seen, and faults are raised, from here."""

    def __init__(self, process: Process, state: State, instance: Identity, now: Instant, creating: bool) -> None:
        self.process = process
        self.state = state
        self.instance = instance
        self.now = now
        self.creating = creating
        self.effects: list[Effect] = []
        self.finished: Frame | None = None
        """The last frame to end since one was entered or given an event."""
        # Yielding stores every frame, so a wide instance gets more steps between yields.
        self.budget = STEP_BUDGET + 4 * len(state.frames)

    @property
    def conversation(self) -> Conversation:
        self.state.conversation = self.state.conversation or Conversation()
        return self.state.conversation

    @property
    def turns(self) -> Turns:
        self.state.turns = self.state.turns or Turns()
        return self.state.turns

    def read(self, name: str) -> Json:
        variables = self.home_of(name)
        return variables[name] if name in variables else self.state.input[name]

    def write(self, name: str, value: Json) -> None:
        home = self.home_of(name)
        if self.state.recovery is not None:
            checkpoints.note_write(self.state, self.frame, home, name, value)
        home[name] = value

    def home_of(self, name: str) -> Fields:
        frame: Frame | None = self.frame
        while frame is not None:
            if variables := frame.variables:
                if name in variables:
                    return variables
                if OUTER in variables:
                    frame = self.state.frames[variables[OUTER]]
                    continue
            frame = frame.parent
        return self.state.variables

    def begin(self, activity: Activity, parent: Frame | None, variables: Fields | None = None) -> Frame:
        """Open a frame for `activity`, to be entered in its turn."""
        state = self.state
        id = state.last_frame = state.last_frame + 1
        frame = state.frames[id] = Frame(id, activity, parent, None, variables)
        state.agenda.append(id)
        return frame

    def finish(self, frame: Frame) -> None:
        state, parent, self.finished = self.state, frame.parent, frame
        if parent is None:
            if self.process.output and not state.fault:
                state.output = self.process.output(self)
            del state.frames[frame.id]
            self._conclude()
            return
        del state.frames[frame.id], parent.children[frame.id]
        self.frame = parent
        if state.recovery is not None and checkpoints.note_end(state, frame):
            return
        if state.turns and self.is_ending(parent):
            self.wind_down(parent)
        else:
            parent.activity.resume(self, parent, frame)

    def note(self, frame: Frame, **details: Any) -> None:
        """Add an entry to the trail."""
        if frame.variables and STEP_NAME in frame.variables:
            details["name"] = frame.variables[STEP_NAME]
        self.state.trail.append({"activity": frame.activity.index, "at": self.now, **details})

    def cancel(self, frame: Frame) -> None:
        frame.activity.cancel(self, frame)
        self.state.timers.pop(frame.id, None)

    def close(self, frame: Frame) -> None:
        """Cut off a frame and everything inside it, with no handler."""
        for child in [*frame.children.values()]:
            self.close(child)
        self.cancel(frame)
        self._remove(frame)

    def terminate_children(self, frame: Frame) -> None:
        """Cut off what is inside a frame. A child that has handlers to run stays, and finishes as any other does."""
        for child in [*frame.children.values()]:
            if not self.is_ending(child):
                self._terminate(child)

    def _terminate(self, frame: Frame) -> None:
        if not frame.activity.resists_termination(self, frame):
            self.cancel(frame)
            self.terminate_children(frame)
        if frame.children or frame.activity.wind_down(self, frame):
            self.turns.ending.add(frame.id)
        else:
            self._remove(frame)

    def is_ending(self, frame: Frame) -> bool:
        return self.state.turns is not None and frame.id in self.state.turns.ending

    def wind_down(self, frame: Frame) -> None:
        """Finish a terminated frame, if it has nothing left to do."""
        if not frame.children and not frame.activity.wind_down(self, frame):
            self.turns.ending.remove(frame.id)
            self.finish(frame)

    def _remove(self, frame: Frame) -> None:
        del self.state.frames[frame.id]
        if frame.parent:
            del frame.parent.children[frame.id]
        if self.state.recovery is not None:
            checkpoints.drop(self.state, frame)

    def end(self, fault: Fault | None = None) -> None:
        """End the instance now, with no handler."""
        state = self.state
        if root := next(iter(state.frames.values()), None):
            if fault:
                checkpoints.take(state, root, self._failure(self.frame, fault), WHOLE_INSTANCE)
            self.close(root)
        if not state.fault and (fault or state.is_stopping):
            state.fault = (fault or stopped()).dump()
        self._conclude()

    def _conclude(self) -> None:
        state = self.state
        state.agenda.clear()
        if not state.fault:
            state.recovery = None
        state.outcome = "completed" if not state.fault else "aborted" if state.fault["name"] == STOPPED else "faulted"

    def _fail(self, fault: Fault, failure: Failure | None) -> None:
        """No scope has caught the fault. The instance ends once nothing is left that it must wait for."""
        frames = self.state.frames
        checkpoints.take(self.state, next(iter(frames.values())), failure, WHOLE_INSTANCE)
        self.state.fault = fault.dump()
        if any(self.is_ending(it) or it.activity.resists_termination(self, it) for it in frames.values()):
            self._terminate(next(iter(frames.values())))
            if frames:
                return
        self.end()

    def block(self, frame: Frame, fault: Fault) -> None:
        """Begin no further step until a person resumes the instance at `frame`, or stops it."""
        recovery = self.state.recovery = self.state.recovery or Recovery()
        recovery.blocked.append(checkpoints.failure_at(frame, fault, self.finished))

    def must_stop(self, frame: Frame | None) -> bool:
        """True if the instance has been asked to stop, and `frame` is in no handler."""
        if not self.state.is_stopping:
            return False
        while frame and not (self.is_ending(frame) or frame.activity.is_handling(frame)):
            frame = frame.parent
        return frame is None

    def unpark(self) -> None:
        parked = self.turns.parked
        if parked and len(self.state.calls) < MAX_OPEN_CALLS:
            self.state.agenda.extend(parked)
            parked.clear()
            self.work()

    def set_timer(self, frame: Frame, deadline: Instant) -> None:
        if type(deadline) is FromNow:
            self.wait(frame, deadline - self.now)
        else:
            self.state.timers[frame.id] = deadline

    def wait(self, frame: Frame, length: int, since: Instant | None = None) -> None:
        state, since = self.state, since or self.now
        state.timers[frame.id] = since + length
        state.timed_from = state.timed_from or {}
        state.timed_from[frame.id] = since

    def fire_timers(self, until: Instant) -> None:
        """Wake the frames that are due, earliest first, letting each run on before the next."""
        timers, frames = self.state.timers, self.state.frames
        for at, id in sorted([(at, id) for id, at in timers.items() if at <= until]):
            if timers.get(id) == at and not self.state.is_blocked:
                del timers[id]
                self.frame = frame = frames[id]
                self.attempt(frame.activity.wake, self, frame)
                self.work()

    def work(self) -> None:
        """Enter the frames on the agenda until none is left or the budget is spent."""
        state = self.state
        agenda, frames = state.agenda, state.frames
        while agenda and self.budget and not (state.recovery is not None and state.is_blocked):
            frame = frames.get(agenda[0])
            if frame is not None and self.creating and not frame.activity.quiet:
                return
            agenda.popleft()
            if frame is not None:
                self.budget -= 1
                self.frame, self.finished = frame, None
                try:
                    if state.is_stopping and self.must_stop(frame) and not frame.activity.ignores_stop:
                        self.propagate(stopped(), self._failure(frame, stopped()))
                    else:
                        frame.activity.enter(self, frame)
                except Fault as fault:
                    self._throw(fault)

    def attempt(self, act: Callable[..., None], *arguments: Any) -> None:
        self.finished = None
        try:
            act(*arguments)
        except Fault as fault:
            self._throw(fault)

    def _throw(self, fault: Fault) -> None:
        self.note_fault(fault)
        if self._blocks_on(fault):
            self.block(self.frame, fault)
        else:
            self.propagate(fault, self._failure(self.frame, fault))

    def _blocks_on(self, fault: Fault) -> bool:
        activity, state = self.frame.activity, self.state
        if activity.kind == "rethrow" or (state.is_stopping and (fault.name == STOPPED or self.must_stop(self.frame))):
            return False
        return activity.blocks_on_fault or self.process.blocks_on_fault or state.is_blocked

    def _failure(self, frame: Frame, fault: Fault) -> Failure | None:
        """None in a handler, since the instance is resumed where the first fault came."""
        return None if checkpoints.enclosing(self.state, frame) else checkpoints.failure_at(frame, fault, self.finished)

    def note_fault(self, fault: Fault) -> None:
        if not self.frame.activity.notes_own_faults:
            self.note(self.frame, error=shorten(str(fault)))

    def propagate(self, fault: Fault, failure: Failure | None = None) -> None:
        """Pass a fault outwards from the current frame until one catches it."""
        frame: Frame | None = self.frame
        while frame is not None:
            self.frame = frame
            if frame.activity.kind == "scope" and not self.is_ending(frame):
                checkpoints.take(self.state, frame, failure, frame.id)
            if frame.activity.catch(self, frame, fault):
                return
            frame = frame.parent
        self._fail(fault, failure)
