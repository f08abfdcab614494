"""Scopes: local variables and fault handlers."""

from collections.abc import Sequence
from dataclasses import dataclass

from kickoff.model.errors import Fault
from kickoff.process.activity import Activity, Expression
from kickoff.process.run import Run
from kickoff.process.state import Frame


@dataclass(frozen=True)
class Catch:
    fault: str | None
    """The name that it catches; None catches all."""
    handler: Activity
    variable: str | None = None
    """Where the handler finds the fault."""


class Scope(Activity):
    """Its frame's data is the fault that it is handling, if any."""

    kind = "scope"
    quiet = True

    def __init__(self, body: Activity, variables: Expression | None = None, catches: Sequence[Catch] = ()) -> None:
        self.body = body
        self.variables = variables
        self.catches = catches

    def parts(self) -> Sequence[tuple[str, Activity]]:
        handlers = [(f"catch {catch.fault}" if catch.fault else "catchAll", catch.handler) for catch in self.catches]
        return [("", self.body), *handlers]

    def enter(self, run: Run, frame: Frame) -> None:
        if self.variables:
            frame.variables = {**(frame.variables or {}), **self.variables(run)}
        run.begin(self.body, frame)

    def catch(self, run: Run, frame: Frame, fault: Fault) -> bool:
        catch = next((catch for catch in self.catches if catch.fault in (fault.name, None)), None)
        if catch is None or frame.data is not None or not frame.children:
            return False
        run.close_children(frame)
        frame.data = fault.dump()
        run.begin(catch.handler, frame, {catch.variable: fault.dump()} if catch.variable else None)
        return True


class Rethrow(Activity):
    kind = "rethrow"
    notes_own_faults = True

    def enter(self, run: Run, frame: Frame) -> None:
        while frame.parent and not (isinstance(frame.activity, Scope) and frame.data):
            frame = frame.parent
        raise Fault.load(frame.data)
