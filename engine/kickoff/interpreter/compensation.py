"""Activities that stand only in a scope's handlers, and the phases of a scope by which they find it."""

from enum import StrEnum

from kickoff.interpreter.activity import Activity, Frame
from kickoff.interpreter.run import Run
from kickoff.interpreter.state import OUTER
from kickoff.model.errors import Fault


class Phase(StrEnum):
    """What a scope is doing, once that is no longer its body."""

    CLOSING = "closing"
    """A fault has come, and the scopes inside are still terminating."""
    CATCHING = "catching"
    UNWINDING = "unwinding"
    """No handler takes the fault, so it compensates what has completed inside before it passes the fault on."""
    COMPENSATING = "compensating"
    TERMINATING = "terminating"
    FAILED = "failed"


class Compensate(Activity):
    """Runs the compensation handlers of the completed scopes directly inside the handler's own, latest first."""

    kind = "compensate"

    def __init__(self, target: str | None = None) -> None:
        """With `target`, it is compensateScope: only the scope of that `name`."""
        self.target = target
        self.summary = target or ""

    def enter(self, run: Run, frame: Frame) -> None:
        owner = _enclosing_scope(frame, "phase")
        if frame.data is None:
            # All are taken at once, so that after a fault in one handler the rest are not run by anyone.
            others: list[object] = []
            frame.data = []
            for entry in owner.data.get("completed", ()):
                is_meant = self.target in (None, run.process.activities[entry[0]].name)
                (frame.data if is_meant else others).append(entry)
            owner.data["completed"] = others
        if frame.data:
            index, variables, inner = frame.data.pop()
            revived = run.begin(run.process.activities[index], frame, {**variables, OUTER: owner.id})
            revived.data = {"phase": Phase.COMPENSATING, "completed": inner}
        else:
            run.note(frame)
            run.finish(frame)

    def resume(self, run: Run, frame: Frame, child: Frame) -> None:
        self.enter(run, frame)


class Rethrow(Activity):
    kind = "rethrow"
    notes_own_faults = True

    def enter(self, run: Run, frame: Frame) -> None:
        raise Fault.load(_enclosing_scope(frame, "fault").data["fault"])


def _enclosing_scope(frame: Frame, having: str) -> Frame:
    while frame.parent and not (frame.activity.kind == "scope" and having in (frame.data or ())):
        frame = frame.parent
    return frame
