"""Activities that decide the order of others."""

from collections import abc

from kickoff.interpreter.activity import Activity, Frame, Parts
from kickoff.interpreter.expression import Expression
from kickoff.interpreter.links import eliminate_others, link_variable
from kickoff.interpreter.run import Run
from kickoff.interpreter.step_ids import ITERATION


class Sequence(Activity):
    kind = "sequence"
    quiet = True

    def __init__(self, steps: abc.Sequence[Activity]) -> None:
        self.steps = steps

    def parts(self) -> Parts:
        return [("", step) for step in self.steps]

    def enter(self, run: Run, frame: Frame) -> None:
        frame.data = 0
        run.begin(self.steps[0], frame)

    def resume(self, run: Run, frame: Frame, child: Frame) -> None:
        frame.data += 1
        if frame.data < len(self.steps):
            run.begin(self.steps[frame.data], frame)
        else:
            run.finish(frame)


class If(Activity):
    kind = "if"

    def __init__(self, branches: abc.Sequence[tuple[Expression, Activity]], otherwise: Activity | None) -> None:
        self.branches = branches
        self.otherwise = otherwise

    def parts(self) -> Parts:
        parts = [("elseif" if place else "then", branch) for place, (_, branch) in enumerate(self.branches)]
        return [*parts, ("else", self.otherwise)] if self.otherwise else parts

    def enter(self, run: Run, frame: Frame) -> None:
        chosen = self.otherwise
        for condition, branch in self.branches:
            if condition(run):
                chosen = branch
                break
        if self.leaving:
            eliminate_others(run, self, chosen)
        if chosen:
            run.begin(chosen, frame)
        else:
            run.finish(frame)


class Loop(Activity):
    """Its frame's data counts the iterations."""

    repeats = True

    def __init__(self, condition: Expression, body: Activity) -> None:
        self.condition = condition
        self.body = body

    def parts(self) -> Parts:
        return [("do", self.body)]

    def iterate(self, run: Run, frame: Frame) -> None:
        frame.data = (frame.data or 0) + 1
        run.begin(self.body, frame, {ITERATION: frame.data})


class While(Loop):
    kind = "while"

    def enter(self, run: Run, frame: Frame) -> None:
        if self.condition(run):
            self.iterate(run, frame)
        else:
            run.finish(frame)

    def resume(self, run: Run, frame: Frame, child: Frame) -> None:
        self.enter(run, frame)


class RepeatUntil(Loop):
    kind = "repeatUntil"

    def enter(self, run: Run, frame: Frame) -> None:
        self.iterate(run, frame)

    def resume(self, run: Run, frame: Frame, child: Frame) -> None:
        if self.condition(run):
            run.finish(frame)
        else:
            self.iterate(run, frame)


class Flow(Activity):
    kind = "flow"
    quiet = True

    def __init__(self, branches: abc.Sequence[Activity], links: abc.Sequence[str] = ()) -> None:
        """Each of `links` has one `Linked` inside as its source, and one as its target."""
        self.branches = branches
        self.links = links

    def parts(self) -> Parts:
        return [("", branch) for branch in self.branches]

    def enter(self, run: Run, frame: Frame) -> None:
        if self.links:
            frame.variables = {**(frame.variables or {}), **dict.fromkeys(map(link_variable, self.links))}
        for branch in self.branches:
            run.begin(branch, frame)

    def resume(self, run: Run, frame: Frame, child: Frame) -> None:
        if not frame.children:
            run.finish(frame)
