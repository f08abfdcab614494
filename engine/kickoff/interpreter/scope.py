"""Scopes: local variables, and fault, compensation, termination and event handlers."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from kickoff.interpreter import isolation
from kickoff.interpreter.activity import Activity, Frame, Parts, in_reading_order
from kickoff.interpreter.catch import Catch, choose
from kickoff.interpreter.compensation import Compensate, Phase
from kickoff.interpreter.correlation import set_variable
from kickoff.interpreter.exchanges import exchange_variable, missing_reply, refuse_all
from kickoff.interpreter.expression import Expression
from kickoff.interpreter.faults import STANDARD_FAULTS
from kickoff.interpreter.links import eliminate, links_entering
from kickoff.interpreter.run import Run
from kickoff.interpreter.signals import stopped
from kickoff.interpreter.step_ids import PATH, path_of
from kickoff.model.errors import Fault

# The data of an event handler's frame, once it takes no more events.
DISABLED = "disabled"


class Scope(Activity):
    """Its frame's data may hold its `phase`, the `fault` that it handles, and the scopes `completed` inside it."""

    kind = "scope"

    def __init__(
        self,
        body: Activity,
        variables: Expression | None = None,
        catches: Sequence[Catch] = (),
        *,
        compensation: Activity | None = None,
        termination: Activity | None = None,
        events: Sequence[Activity] = (),
        correlation_sets: Sequence[str] = (),
        exchanges: Sequence[str] = (),
        isolated: bool = False,
        exit_on_standard_fault: bool = False,
    ) -> None:
        """`variables` gives the first values of the scope's own, by name; its faults go to the enclosing scope.

        A handler that is left out is the standard's default. `exit_on_standard_fault` is not inherited.
        """
        self.body = body
        self.variables = variables
        self.catches = catches
        self.compensation = compensation
        self.termination = termination
        self.events = events
        self.correlation_sets = correlation_sets
        self.declared = dict.fromkeys([*map(set_variable, correlation_sets), *map(exchange_variable, exchanges)])
        self.isolated = isolated
        self.exit_on_standard_fault = exit_on_standard_fault
        inside = (activity for part in (body, *events) for activity in in_reading_order(part))
        self.remembered: set[str] = set()
        """Outer variables that its compensation handler sees as they were when the scope completed."""
        self._default = Compensate() if any(isinstance(it, Scope) and it.compensation for it in inside) else None
        self._is_plain = not (compensation or termination or events or self.declared or isolated)
        self.quiet = self._is_plain and not variables

    @property
    def can_be_undone(self) -> bool:
        return bool(self.compensation or self._default)

    def parts(self) -> Parts:
        parts = [
            ("", self.body),
            *((f"catch {catch.fault}" if catch.fault else "catchAll", catch.handler) for catch in self.catches),
            *(("", handler) for handler in self.events),
            ("compensationHandler", self.compensation),
            ("terminationHandler", self.termination),
            ("default handlers", self._default),
        ]
        return [(role, part) for role, part in parts if part]

    def enter(self, run: Run, frame: Frame) -> None:
        if not (self._is_plain and frame.data is None):
            if self.isolated and not self._has_turn(run, frame):
                return
            if frame.data:
                run.begin(self.compensation or self._default or self.body, frame)
                return
            frame.variables = {**self.declared, **(frame.variables or {})}
        if self.variables:
            frame.variables = {**(frame.variables or {}), **self.variables(run)}
        if not self._is_plain:
            frame.data = {}
            for handler in self.events:
                run.begin(handler, frame)
        run.begin(self.body, frame)

    def resume(self, run: Run, frame: Frame, child: Frame) -> None:
        if frame.data is None and not self.leaving and run.state.conversation is None:
            run.finish(frame)
            return
        phase = _phase(frame)
        if phase is None and child.activity is self.body:
            for handler in [*frame.children.values()]:
                _disable(run, handler)
        if frame.children:
            return
        if phase is None:
            self._complete(run, frame)
        elif phase == Phase.UNWINDING or (phase == Phase.CLOSING and not self._begin_fault_handler(run, frame)):
            run.propagate(Fault.load(frame.data["fault"]))
        elif phase != Phase.CLOSING:
            self._end_handler(run, frame)

    def catch(self, run: Run, frame: Frame, fault: Fault) -> bool:
        if run.is_ending(frame):
            # A fault in the handler of a scope that is being terminated ends that handler, and goes no further.
            frame.data = {"phase": Phase.FAILED}
            run.terminate_children(frame)
            run.attempt(run.wind_down, frame)
            return True
        if not frame.children or (_phase(frame) and not self._exits_on(fault)):
            frame.data = {"phase": Phase.FAILED, "fault": fault.dump()}
            return False
        return self._handle(run, frame, fault)

    def is_handling(self, frame: Frame) -> bool:
        return _phase(frame) is not None

    def resists_termination(self, run: Run, frame: Frame) -> bool:
        return _phase(frame) in (Phase.CLOSING, Phase.CATCHING, Phase.UNWINDING)

    def wind_down(self, run: Run, frame: Frame) -> bool:
        phase = _phase(frame)
        if phase == Phase.CLOSING and self._begin_fault_handler(run, frame):
            return True
        if phase is None and frame.data is not None and (handler := self.termination or self._default):
            frame.data["phase"] = Phase.TERMINATING
            run.begin(handler, frame)
            return True
        if missing := missing_reply(run, frame):
            refuse_all(run, frame, Fault.load(frame.data["fault"]) if has_faulted(frame) else missing)
        if self.isolated:
            isolation.release(run, frame)
        return False

    @cached_property
    def _entering(self) -> list[str]:
        return links_entering(self)

    def _has_turn(self, run: Run, frame: Frame) -> bool:
        is_compensating = frame.data is not None
        return isolation.acquire(run, frame) if is_compensating else isolation.begin(run, frame, self._entering)

    def _exits_on(self, fault: Fault) -> bool:
        return self.exit_on_standard_fault and fault.name in STANDARD_FAULTS and fault.name != "joinFailure"

    def _handle(self, run: Run, frame: Frame, fault: Fault) -> bool:
        if self._exits_on(fault):
            run.end(fault)
            return True
        frame.data = {**(frame.data or {}), "phase": Phase.CLOSING, "fault": fault.dump()}
        run.terminate_children(frame)
        return bool(frame.children) or self._begin_fault_handler(run, frame)

    def _begin_fault_handler(self, run: Run, frame: Frame) -> bool:
        fault = Fault.load(frame.data["fault"])
        if catch := choose(self.catches, fault):
            frame.data["phase"] = Phase.CATCHING
            run.begin(catch.handler, frame, {catch.variable: catch.value(fault)} if catch.variable else None)
        elif self._default and frame.data.get("completed"):
            frame.data["phase"] = Phase.UNWINDING
            run.begin(self._default, frame)
        else:
            frame.data["phase"] = Phase.FAILED
        return bool(frame.children)

    def _complete(self, run: Run, frame: Frame) -> None:
        if missing := missing_reply(run, frame):
            run.note(frame, error=str(missing))
            if not self._handle(run, frame, missing):
                run.propagate(missing)
            return
        inner = (frame.data or {}).get("completed", [])
        if self.compensation or inner:
            self._install_compensation(run, frame, inner)
        self._leave(run, frame)

    def _install_compensation(self, run: Run, frame: Frame, inner: list[object]) -> None:
        variables, outer = {**(frame.variables or {}), PATH: path_of(frame)}, frame.parent
        for name in self.remembered:
            with suppress(KeyError):
                variables[name] = run.read(name)
        while outer and not isinstance(outer.activity, Scope):
            outer = outer.parent
        if outer and not _phase(outer):
            outer.data = outer.data or {}
            outer.data.setdefault("completed", []).append((self.index, variables, inner))

    def _end_handler(self, run: Run, frame: Frame) -> None:
        if missing := missing_reply(run, frame):
            handled = frame.data.get("fault")
            if not handled or handled["name"] != missing.name:
                raise Fault(missing.name, f"{missing.message} after {handled['name'] if handled else 'compensation'}")
            refuse_all(run, frame, missing)
        if run.must_stop(frame.parent):
            run.propagate(stopped())  # a handler may clean up, but cannot take the stop back
        else:
            self._leave(run, frame)

    def _leave(self, run: Run, frame: Frame) -> None:
        if _phase(frame) != Phase.COMPENSATING:
            eliminate(run, self.leaving)
        if self.isolated:
            isolation.release(run, frame)
        run.finish(frame)


def has_faulted(frame: Frame) -> bool:
    """Whether a fault has reached this frame of a scope, handled or not."""
    return "fault" in (frame.data or ())


def _disable(run: Run, frame: Frame) -> None:
    """The scope's body has ended. What an event handler has begun may finish."""
    if frame.children:
        run.cancel(frame)
        frame.data = DISABLED
    else:
        run.close(frame)


def _phase(frame: Frame) -> Phase | None:
    return frame.data.get("phase") if frame.data else None
