"""Moves an instance's state to another version of its process, or says why it must stay."""

from collections import Counter
from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

from kickoff.interpreter.activity import Activity, Frame, in_reading_order
from kickoff.interpreter.definition import Process
from kickoff.interpreter.for_each import ForEach
from kickoff.interpreter.links import Linked
from kickoff.interpreter.messaging import Pick
from kickoff.interpreter.recovery import Pending, Recovery
from kickoff.interpreter.repair.versions import Versions, count_steps, key_of
from kickoff.interpreter.run import Run
from kickoff.interpreter.scope import Scope
from kickoff.interpreter.state import OUTER, State
from kickoff.interpreter.step_ids import ITERATION
from kickoff.interpreter.structured import Flow, Sequence
from kickoff.model.errors import Conflict, Fault, InvalidInput, quoted
from kickoff.model.values import Fields, Json


class _Progress(NamedTuple):
    behind: Counter[str]
    ahead: Counter[str]
    repeated: Counter[str]
    """What the loops that it stands in will run again."""


def migrate(run: Run, new: Process, given: Fields | None = None) -> None:
    """Changes `run` and its state, which are of no further use if this raises `Conflict`.

    `given` may hold values for inputs that the new version requires.
    """
    state, old = run.state, run.process
    if old.is_schedule != new.is_schedule:
        raise Conflict("only one of the two versions takes a schedule's fields")
    if old.function != new.function:
        raise Conflict("the two versions do not run the same Python workflow")
    if state.fault or state.is_stopping or any(OUTER in (it.variables or ()) for it in state.frames.values()):
        raise Conflict("it is stopping or undoing its steps")
    recovery = state.recovery = state.recovery or Recovery()
    if any(failure.finished for failure in recovery.blocked):
        raise Conflict("it is blocked between two steps; resume it on the newest version instead")
    versions = Versions(old, new)
    finishing = _step_into_sequences(run, recovery)
    before, twin_frames = _progress(state, finishing), dict(state.frames)
    _move_frames(state, versions)
    _check_order(old, before, _progress(state, finishing))
    for id, frame in state.frames.items():
        if id in twin_frames:
            _adapt(frame, twin_frames[id].activity, old, versions)
    for checkpoint in recovery.checkpoints.values():
        checkpoint.frames = []
    run.process = new
    state.input = input_for(new, old, state.input, given)
    _add_variables(run)
    if state.conversation:
        reopened = {it.frame for it in recovery.pending}
        recovery.pending += [Pending("reopen", id) for id in state.conversation.keys if id not in reopened]
    state.trail = [moved for entry in state.trail if (moved := _move_entry(entry, old, versions))]


def _step_into_sequences(run: Run, recovery: Recovery) -> set[int]:
    """So that the instance stands at no sequence. Returns the frames that have only their end before them."""
    state = run.state
    finishing = {it.frame: place for place, it in enumerate(recovery.pending) if it.action == "finish"}
    while leaves := [it for it in state.frames.values() if isinstance(it.activity, Sequence) and not it.children]:
        for frame in leaves:
            assert isinstance(frame.activity, Sequence)
            frame.data = len(frame.activity.steps) - 1 if frame.id in finishing else 0
            step = run.begin(frame.activity.steps[frame.data], frame)
            if frame.id in finishing:
                state.agenda.pop()
                finishing[step.id] = place = finishing.pop(frame.id)
                recovery.pending[place] = Pending("finish", step.id)
            else:
                state.agenda.remove(frame.id)
    return {*finishing}


def _move_frames(state: State, versions: Versions) -> None:
    """Every frame keeps its id, but for those of sequences, which are made anew."""
    old_frames, targets = state.frames, dict[int, Activity]()
    outlines: dict[Activity, list[Activity]] = {}
    for leaf in [frame for frame in old_frames.values() if not frame.children]:
        if leaf.activity not in outlines:
            outlines[leaf.activity] = versions.outline_of(leaf.activity)
        frame: Frame | None = leaf
        for target in reversed(outlines[leaf.activity]):
            assert frame
            if targets.setdefault(frame.id, target) is not target:
                raise Conflict("the steps at which it stands are no longer side by side in the newest version")
            frame = _holder(frame)[0]
    state.frames = {}
    for frame in [it for it in old_frames.values() if it.id in targets]:
        holder, top = _holder(frame)
        parent = state.frames[holder.id] if holder else None
        path = versions.new.path(targets[frame.id])
        path = path[path.index(parent.activity) + 1 :] if parent else path
        if parent and not parent.activity.repeats and any(it.activity is path[0] for it in parent.children.values()):
            raise Conflict("the steps at which it stands are no longer side by side in the newest version")
        given = _given_variables(top, holder)
        for activity, inner in pairwise(path):
            state.last_frame += 1
            data = activity.steps.index(inner) if isinstance(activity, Sequence) else None
            parent = state.frames[state.last_frame] = Frame(state.last_frame, activity, parent, data, given or None)
            given = {}
        variables = {**given, **(frame.variables or {})} or None
        state.frames[frame.id] = Frame(frame.id, path[-1], parent, frame.data, variables)


def _holder(frame: Frame) -> tuple[Frame | None, Frame]:
    """The nearest frame around it that is no sequence, and that frame's child on the way."""
    while frame.parent and isinstance(frame.parent.activity, Sequence):
        frame = frame.parent
    return frame.parent, frame


def _given_variables(top: Frame, holder: Frame | None) -> Fields:
    """Those that a loop or a catch has given to its body."""
    catches = holder.activity.catches if holder and isinstance(holder.activity, Scope) else ()
    names = {ITERATION, *(catch.variable for catch in catches)}
    return {name: value for name, value in (top.variables or {}).items() if name in names}


def _progress(state: State, finishing: Collection[int]) -> _Progress:
    behind, ahead, repeated = set[Activity](), set[Activity](), set[Activity]()
    for frame in state.frames.values():
        activity = frame.activity
        if isinstance(activity, Sequence):
            behind.update(activity.steps[: frame.data])
            ahead.update(activity.steps[frame.data + 1 :])
        elif not frame.children:
            (behind if frame.id in finishing else ahead).update(part for _, part in activity.parts())
        elif isinstance(activity, Flow):
            behind.update({*activity.branches} - {child.activity for child in frame.children.values()})
        if activity.repeats:
            repeated.add(activity)
    return _Progress(count_steps(behind), count_steps(ahead), count_steps(repeated))


def _check_order(old: Process, before: _Progress, after: _Progress) -> None:
    labels = {key_of(activity): quoted(activity.label) for activity in old.activities}
    gained = (after.ahead - before.ahead) | (after.ahead + after.repeated - before.ahead - before.repeated)
    if again := [key for key in gained if key in before.behind]:
        raise Conflict(f"the finished step {labels[again[0]]} would lie ahead of it in the newest version")
    if missed := [key for key in before.ahead - after.ahead if key in after.behind - before.behind]:
        raise Conflict(f"the step {labels[missed[0]]} has not run, and would lie behind it in the newest version")


def _adapt(frame: Frame, was: Activity, old: Process, versions: Versions) -> None:
    """Bring the frame's own data in line with its new activity."""
    activity, label = frame.activity, quoted(was.label)
    if isinstance(activity, Scope) and isinstance(was, Scope) and frame.children:
        if len(activity.events) != len(was.events) or activity.isolated != was.isolated:
            raise Conflict(f"the event handlers or the isolation of {label} differ in the newest version")
        frame.data = {**(frame.data or {})}
        frame.variables = {**activity.declared, **(frame.variables or {})}
        if "completed" in frame.data:
            frame.data["completed"] = _move_completed(frame.data["completed"], old, versions)
    elif isinstance(activity, Flow) and isinstance(was, Flow) and frame.children:
        if len(activity.branches) > len(was.branches) or _links(activity) != _links(was):
            raise Conflict(f"{label} has other branches or links in the newest version")
    elif isinstance(activity, ForEach):
        for branch in frame.children.values():
            branch.variables = {**activity.own_variables, **(branch.variables or {})}
        if isinstance(was, ForEach) and (activity.variable, not activity.collect) != (was.variable, not was.collect):
            raise Conflict(f"{label} has another variable, or collects otherwise, in the newest version")
    elif isinstance(activity, Pick) and isinstance(was, Pick) and not frame.children and frame.data is not None:
        if len(activity.deadlines) != len(was.deadlines):
            raise Conflict(f"{label} has other deadlines in the newest version")
        frame.data += len(activity.inbounds) - len(was.inbounds)


def _links(flow: Flow) -> list[Json]:
    ends = [it for it in in_reading_order(flow) if isinstance(it, Linked)] if flow.links else []
    return [(it.activity.name, it.targets, [name for name, _ in it.sources]) for it in ends]


def _move_completed(entries: list[Json], old: Process, versions: Versions) -> list[Json]:
    """The scopes that it may yet have to undo."""
    moved: dict[int, int] = {}
    for index in {entry[0] for entry in entries}:
        was = old.activities[index]
        assert isinstance(was, Scope)
        scope = versions.outline_of(was)[-1]
        if not (isinstance(scope, Scope) and scope.can_be_undone):
            raise Conflict(f"its finished step {quoted(was.body.label)} could not be undone in the newest version")
        moved[index] = scope.index
    return [(moved[index], variables, _move_completed(inner, old, versions)) for index, variables, inner in entries]


def input_for(new: Process, old: Process, input: Fields, given: Fields | None = None) -> Fields:
    """An input of `old`, with the defaults that `new` adds. Raises `Conflict` if it does not fit."""
    if new.is_schedule or any(operation.starts for operation in (*old.operations.values(), *new.operations.values())):
        return input
    if new.function and not new.parameters:  # only its code knows what it takes
        return input
    known = {**input, **(given or {})}
    try:
        accepted = new.accept({it.name: known[it.name] for it in new.parameters if it.name in known})
    except InvalidInput as error:
        raise Conflict(f"the newest version does not take its input: {error}") from None
    return {**input, **accepted}


def _add_variables(run: Run) -> None:
    """Give their first values to those that the new version declares behind the instance."""
    frames = [*run.state.frames.values()]
    declarations = [(frames[0], run.process.variables)]
    declarations += [(it, it.activity.variables) for it in frames if isinstance(it.activity, Scope) and it.children]
    for frame, first_values in declarations:
        run.frame = frame
        try:
            values = first_values(run) if first_values else {}
        except Fault as fault:
            raise Conflict(f"the newest version's variables cannot be given their first values: {fault}") from None
        for name in [name for name in values if name not in run.home_of(name)]:
            if frame.parent:
                frame.variables = {**(frame.variables or {}), name: values[name]}
            else:
                run.state.variables[name] = values[name]


def _move_entry(entry: Fields, old: Process, versions: Versions) -> Fields | None:
    found = versions.new.by_id.get(old.activities[entry["activity"]].step_id)
    return {**entry, "activity": found.index} if found else None
