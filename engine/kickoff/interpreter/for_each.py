"""One scope for each of many items, in sequence or in parallel."""

from collections.abc import Collection

from kickoff.interpreter.activity import Activity, Frame, Parts
from kickoff.interpreter.exchanges import exchange_variable
from kickoff.interpreter.expression import Expression
from kickoff.interpreter.run import MAX_OPEN_CALLS, Run
from kickoff.interpreter.scope import Scope, has_faulted
from kickoff.interpreter.step_ids import ITERATION
from kickoff.model.errors import Fault
from kickoff.model.values import Fields

# Branches are opened this many at a time, so that short ones are over before the next are stored.
_HANDFUL = 100


class ForEach(Activity):
    """Its frame's data holds the `items` or the `first` number, and counts the branches."""

    kind = "forEach"
    repeats = True

    def __init__(
        self,
        variable: str,
        items: Expression,
        body: Scope,
        parallel: bool | int = False,
        enough: Expression | None = None,
        successful_only: bool = False,
        collect: tuple[str, Expression] | None = None,
        own_variables: Collection[str] = (),
    ) -> None:
        """`items` gives a list, or a `range` with step 1. Each is the value of `variable` in one run of `body`.

        `parallel` may be the most branches to have open. `enough` gives the completion condition: how many branches
        must end, or with `successful_only` end without a handled fault. `collect` names a variable that takes a
        list, and gives each branch's entry in it from the variables that the branch ends with. Each branch has
        its `own_variables`, which begin as None.
        """
        self.variable = self.summary = variable
        self.items = items
        self.body = body
        self.width = None if parallel is True else parallel or 1
        self.enough = enough
        self.successful_only = successful_only
        self.collect = collect
        self.own_variables = dict.fromkeys(own_variables)

    def parts(self) -> Parts:
        return [("do", self.body)]

    def enter(self, run: Run, frame: Frame) -> None:
        if frame.data is None:
            frame.data = self._plan(run)
        frame.data["queued"] = False
        if not run.is_ending(frame):
            self._go_on(run, frame)

    def resume(self, run: Run, frame: Frame, child: Frame) -> None:
        data = frame.data
        if data["missing"] != 0:
            if self.collect:
                run.frame = child
                try:
                    data["results"].append((child.id, self.collect[1](run)))
                finally:
                    run.frame = frame
            if data["missing"] and not (self.successful_only and has_faulted(child)):
                data["missing"] -= 1
        self._go_on(run, frame)

    def _plan(self, run: Run) -> Fields:
        items = self.items(run)
        missing = self.enough(run) if self.enough else None
        if missing is not None and missing > len(items):
            raise Fault("invalidBranchCondition", f"{missing} branches should complete, and there are {len(items)}")
        source = {"first": items.start} if isinstance(items, range) else {"items": items}
        return {**source, "total": len(items), "opened": 0, "missing": missing, "results": []}

    def _go_on(self, run: Run, frame: Frame) -> None:
        data = frame.data
        unopened = data["total"] - data["opened"]
        if data["missing"] == 0:
            if unopened >= 0:
                data["opened"] = data["total"] + 1  # so that the rest are terminated only once
                run.terminate_children(frame)
        elif data["missing"] and data["missing"] > unopened + len(frame.children):
            raise Fault("completionConditionFailure", "too few branches can still complete")
        elif unopened:
            self._open(run, frame, unopened)
            return
        if not frame.children:
            if self.collect:
                run.write(self.collect[0], [result for _, result in sorted(data["results"], key=lambda it: it[0])])
            run.finish(frame)

    def _open(self, run: Run, frame: Frame, unopened: int) -> None:
        data = frame.data
        if data["queued"]:
            return
        wanted = unopened if self.width is None else min(unopened, self.width - len(frame.children))
        if self.width != 1 and len(run.state.calls) >= MAX_OPEN_CALLS:
            data["queued"] = True
            run.turns.parked.append(frame.id)
            return
        for place in range(data["opened"], data["opened"] + min(wanted, _HANDFUL)):
            item = data["items"][place] if "items" in data else data["first"] + place
            variables = {**self.own_variables, self.variable: item, ITERATION: place + 1}
            if self.width != 1 and run.state.conversation:
                variables[exchange_variable()] = None
            run.begin(self.body, frame, variables)
            data["opened"] += 1
        if wanted > _HANDFUL:
            data["queued"] = True
            run.state.agenda.append(frame.id)
