"""The machine that activities drive while an instance advances."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from kickoff.model.clock import Instant
from kickoff.model.context import Identity
from kickoff.model.errors import Fault
from kickoff.model.values import Fields, Json, shorten
from kickoff.process.activity import Activity
from kickoff.process.signals import STOPPED, Effect
from kickoff.process.state import Frame, Outcome, State

if TYPE_CHECKING:
    from kickoff.process.definition import Process

STEP_BUDGET = 2000


class Run:
    __slots__ = ("budget", "creating", "effects", "frame", "instance", "now", "process", "state")

    frame: Frame
    """The frame that is acting: variables are seen, and faults are raised, from here."""

    def __init__(self, process: "Process", state: State, instance: Identity, now: Instant, creating: bool) -> None:
        self.process = process
        self.state = state
        self.instance = instance
        self.now = now
        self.creating = creating
        self.effects: list[Effect] = []
        # Yielding stores every frame, so a wide instance gets more steps between yields.
        self.budget = STEP_BUDGET + 4 * len(state.frames)

    def read(self, name: str) -> Json:
        variables = self._home_of(name)
        return variables[name] if name in variables else self.state.input[name]

    def write(self, name: str, value: Json) -> None:
        self._home_of(name)[name] = value

    def _home_of(self, name: str) -> Fields:
        frame: Frame | None = self.frame
        while frame is not None:
            if frame.variables and name in frame.variables:
                return frame.variables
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
        del self.state.frames[frame.id]
        parent = frame.parent
        if parent is None:
            if self.process.output:
                self.state.output = self.process.output(self)
            self.state.outcome = "completed"
        else:
            del parent.children[frame.id]
            self.frame = parent
            parent.activity.resume(self, parent, frame)

    def note(self, frame: Frame, **details: Any) -> None:
        """Add an entry to the trail."""
        self.state.trail.append({"activity": frame.activity.index, "at": self.now, **details})

    def close(self, frame: Frame) -> None:
        """Cut off a frame and everything inside it."""
        self.close_children(frame)
        frame.activity.cancel(self, frame)
        self.state.timers.pop(frame.id, None)
        del self.state.frames[frame.id]
        if frame.parent:
            del frame.parent.children[frame.id]

    def close_children(self, frame: Frame) -> None:
        for child in [*frame.children.values()]:
            self.close(child)

    def end(self, outcome: Outcome) -> None:
        """End the instance now, with no handler."""
        if self.state.frames:
            self.close(next(iter(self.state.frames.values())))
        self.state.agenda.clear()
        self.state.outcome = outcome

    def fire_timers(self, until: Instant) -> None:
        """Wake the frames that are due, earliest first, letting each run on before the next."""
        timers, frames = self.state.timers, self.state.frames
        for at, id in sorted([(at, id) for id, at in timers.items() if at <= until]):
            if timers.get(id) == at:
                del timers[id]
                self.frame = frame = frames[id]
                self.attempt(frame.activity.wake, self, frame)
                self.work()

    def work(self) -> None:
        """Enter the frames on the agenda until none is left or the budget is spent."""
        agenda, frames = self.state.agenda, self.state.frames
        while agenda and self.budget:
            frame = frames.get(agenda[0])
            if frame is not None and self.creating and not frame.activity.quiet:
                return
            agenda.popleft()
            if frame is not None:
                self.budget -= 1
                self.frame = frame
                try:
                    frame.activity.enter(self, frame)
                except Fault as fault:
                    self._throw(fault)

    def attempt(self, act: Callable[..., None], *arguments: Any) -> None:
        try:
            act(*arguments)
        except Fault as fault:
            self._throw(fault)

    def _throw(self, fault: Fault) -> None:
        frame: Frame | None = self.frame
        if not self.frame.activity.notes_own_faults:
            self.note(self.frame, error=shorten(str(fault)))
        while frame is not None:
            self.frame = frame
            if frame.activity.catch(self, frame, fault):
                return
            frame = frame.parent
        self.state.fault = fault.dump()
        self.end("aborted" if fault.name == STOPPED else "faulted")
