"""Activities that hold no others."""

from kickoff.interpreter.activity import Activity, Frame
from kickoff.interpreter.expression import Expression
from kickoff.interpreter.run import Run
from kickoff.model.errors import Fault


class Empty(Activity):
    kind = "empty"


class Wait(Activity):
    kind = "wait"
    quiet = True

    def __init__(self, deadline: Expression) -> None:
        """`deadline` gives an instant, for `until` and `for` alike."""
        self.deadline = deadline

    def enter(self, run: Run, frame: Frame) -> None:
        deadline = self.deadline(run)
        if deadline <= run.now and not run.creating:
            self.wake(run, frame)
        else:
            run.set_timer(frame, deadline)

    def wake(self, run: Run, frame: Frame) -> None:
        run.note(frame)
        run.finish(frame)


class Assign(Activity):
    kind = "assign"

    def __init__(self, values: Expression) -> None:
        """`values` gives the new values by variable name, so that either all are assigned or none."""
        self.values = values

    def enter(self, run: Run, frame: Frame) -> None:
        for name, value in self.values(run).items():
            run.write(name, value)
        run.note(frame)
        run.finish(frame)


class Throw(Activity):
    kind = "throw"

    def __init__(self, fault: str, message: Expression | None = None, data: Expression | None = None) -> None:
        self.fault = self.summary = fault
        self.message = message
        self.data = data

    def enter(self, run: Run, frame: Frame) -> None:
        raise Fault(self.fault, str(self.message(run)) if self.message else "", self.data(run) if self.data else None)


class Validate(Activity):
    kind = "validate"

    def __init__(self, check: Expression) -> None:
        """`check` raises the fault `invalidVariables` if they are."""
        self.check = check

    def enter(self, run: Run, frame: Frame) -> None:
        self.check(run)
        run.finish(frame)


class Exit(Activity):
    kind = "exit"

    def enter(self, run: Run, frame: Frame) -> None:
        run.note(frame)
        run.end()


class Reinstantiate(Activity):
    """Hands the chain on to a new instance. If this one has more to do, the two overlap."""

    kind = "reinstantiate"
    reinstantiates = True
    ignores_stop = True

    def __init__(self, changed_inputs: Expression) -> None:
        self.changed_inputs = changed_inputs

    def enter(self, run: Run, frame: Frame) -> None:
        run.state.successor = self.changed_inputs(run)
        run.note(frame)
        run.finish(frame)
