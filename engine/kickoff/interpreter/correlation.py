"""Correlation sets at run time, and the keys under which open activities wait."""

from collections.abc import Collection, Sequence

from kickoff.interpreter.activity import Frame
from kickoff.interpreter.inbound import Correlation, holding_key, waiting_key
from kickoff.interpreter.run import Run
from kickoff.interpreter.signals import Hold, Listen
from kickoff.interpreter.state import HIDDEN
from kickoff.model.errors import Fault
from kickoff.model.values import Json, dumps, shorten


def set_variable(name: str) -> str:
    return f"{HIDDEN}set {name}"


def correlate(run: Run, correlations: Sequence[Correlation], message: Json) -> None:
    """Check a message that comes or goes against its correlation sets, and initiate those that it may."""
    initiated = {}
    for use in correlations:
        if use.expected:
            continue
        values, known = use.values(message), _values_of(run, use)
        if known is None and use.initiate == "no":
            raise _uninitiated(use)
        if known is None:
            initiated[use.set] = values
        elif use.initiate == "yes":
            raise Fault("correlationViolation", f"the correlation set {use.set} is initiated already")
        elif values != known:
            difference = f"is {shorten(dumps(known), 200)}, and the message has {shorten(dumps(values), 200)}"
            raise Fault("correlationViolation", f"the correlation set {use.set} {difference}")
    for name, values in initiated.items():
        run.write(set_variable(name), values)
        if name in run.process.held_sets:
            run.effects.append(Hold(holding_key(run.process.name, name, values)))
    if initiated and run.state.conversation:
        _listen_anew(run)


def hold_again(run: Run) -> None:
    """A resumed instance takes back the keys that it gave up when it ended."""
    for variables in (run.state.variables, *(frame.variables or {} for frame in run.state.frames.values())):
        for name in sorted(run.process.held_sets):
            if (values := variables.get(set_variable(name))) is not None:
                run.effects.append(Hold(holding_key(run.process.name, name, values)))


def require_initiated(run: Run, correlations: Sequence[Correlation]) -> None:
    for use in correlations:
        if use.initiate == "no" and not use.expected and _values_of(run, use) is None:
            raise _uninitiated(use)


def listen(run: Run, frame: Frame) -> None:
    """Have the current frame wait for its activity's messages."""
    activity, keys = frame.activity, []
    for inbound in activity.inbounds:
        known = _known_values(run, inbound.correlations, activity.own_sets)
        unknown = [use for use in inbound.correlations if use.set not in known]
        if unknown:
            run.conversation.unsettled.add(frame.id)
        can_match = all(use.initiate != "no" for use in unknown)
        keys.append(waiting_key(run.process.name, inbound.operation, known.items()) if can_match else None)
    run.conversation.listen(frame.id, keys)
    run.effects += [Listen(key) for key in keys if key]


def unlisten(run: Run, frame: Frame) -> None:
    run.effects += map(Listen, sorted(run.conversation.unlisten(frame.id)))


def _listen_anew(run: Run) -> None:
    current = run.frame
    for id in sorted(run.conversation.unsettled):
        run.frame = frame = run.state.frames[id]
        unlisten(run, frame)
        listen(run, frame)
    run.frame = current


def _known_values(run: Run, uses: Sequence[Correlation], not_yet_declared: Collection[str]) -> dict[str, Json]:
    values = {use.set: _values_of(run, use) for use in uses if use.set not in not_yet_declared}
    return {name: value for name, value in values.items() if value is not None}


def _values_of(run: Run, use: Correlation) -> Json:
    if use.expected:
        return use.expected(run)
    name = set_variable(use.set)
    return run.home_of(name).get(name)


def _uninitiated(use: Correlation) -> Fault:
    return Fault("correlationViolation", f"the correlation set {use.set} is not initiated")
