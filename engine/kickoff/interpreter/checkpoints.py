"""Keeps what a fault is about to cut off, so that the instance can be resumed.

Each scope that the fault reaches saves only what is inside it, and takes over what the scopes inside have saved. So a
fault that is caught costs no more than the work that it cuts off, and its checkpoint goes when its handler ends.
"""

from kickoff.interpreter.activity import Frame
from kickoff.interpreter.recovery import (
    WHOLE_INSTANCE,
    Checkpoint,
    Failure,
    LateAnswer,
    Overwritten,
    Recovery,
    SavedFrame,
    Waiting,
)
from kickoff.interpreter.state import HIDDEN, IF_ABANDONED, State
from kickoff.model.errors import Fault
from kickoff.model.values import Fields, Json, shorten

_NAMED_CALLS = 20


def failure_at(frame: Frame, fault: Fault, last_finished: Frame | None) -> Failure:
    is_cause = last_finished and frame in (last_finished, last_finished.parent)
    summary = {"name": fault.name, "message": shorten(fault.message)}
    return Failure(frame.id, summary, saved(last_finished, {}) if last_finished and is_cause else None)


def saved(frame: Frame, waiting: Waiting) -> SavedFrame:
    """Values never change, so only what holds them is copied."""
    data = frame.data
    if isinstance(data, dict):
        data = {key: [*it] if isinstance(it, list) else it for key, it in data.items()}
    elif isinstance(data, list):
        data = [*data]
    variables = None if frame.variables is None else {**frame.variables}
    parent = frame.parent.id if frame.parent else None
    return SavedFrame(frame.id, frame.activity.index, parent, data, variables, waiting)


def take(state: State, top: Frame, failure: Failure | None, key: int) -> None:
    """A fault has reached `top`. There is no `failure` if a handler passes it on, or a stop cuts a wait off."""
    if enclosing(state, top if key else None):
        return
    recovery = state.recovery = state.recovery or Recovery()
    checkpoint = Checkpoint([], [])
    is_whole = _gather(state, recovery, top, checkpoint, _ready(state))
    if failure:
        checkpoint.failures = [failure, *(it for it in checkpoint.failures if it is not failure)]
    recovery.checkpoints[key] = checkpoint
    if not is_whole:
        _give_up(checkpoint)


def enclosing(state: State, frame: Frame | None) -> Checkpoint | None:
    """The checkpoint of the fault that `frame` comes after, or was cut off by."""
    if not (checkpoints := state.recovery and state.recovery.checkpoints):
        return None
    while frame and frame.id not in checkpoints:
        frame = frame.parent
    return checkpoints.get(frame.id if frame else WHOLE_INSTANCE)


def drop(state: State, frame: Frame) -> None:
    """The frame has ended or been cut off."""
    if recovery := state.recovery:
        recovery.checkpoints.pop(frame.id, None)
        recovery.blocked = [failure for failure in recovery.blocked if failure.frame != frame.id]
    state.recovery = recovery or None


def note_end(state: State, frame: Frame) -> bool:
    """True if the frame's parent is blocked, and so is only to hear of this once it is resumed."""
    drop(state, frame)
    blocked = state.recovery.blocked if state.recovery else []
    failure = next((it for it in blocked if frame.parent and it.frame == frame.parent.id), None)
    if failure:
        blocked.append(failure._replace(finished=saved(frame, {})))
    return failure is not None


def note_call(state: State, frame: Frame) -> None:
    """A call that is begun after a fault may undo the steps before it."""
    if (checkpoint := enclosing(state, frame)) and len(checkpoint.handler_calls) < _NAMED_CALLS:
        checkpoint.handler_calls.append(frame.activity.label)
        _give_up(checkpoint)


def note_answer(state: State, frame: Frame, answer: LateAnswer) -> None:
    if (checkpoint := enclosing(state, frame)) and checkpoint.frames:
        checkpoint.late[frame.id] = answer


def note_write(state: State, frame: Frame, home: Fields, name: str, value: Json) -> None:
    checkpoint = enclosing(state, frame)
    if not (checkpoint and checkpoint.frames) or name.startswith(HIDDEN):
        return
    owner: Frame | None = frame
    while owner and owner.variables is not home:
        owner = owner.parent
    entry = Overwritten(owner.id if owner else WHOLE_INSTANCE, name, [home[name]] if name in home else [], value)
    for earlier in [it for it in checkpoint.overwritten if it[:2] == entry[:2]]:
        checkpoint.overwritten.remove(earlier)
        entry = entry._replace(before=earlier.before)
    checkpoint.overwritten.append(entry)


def _give_up(checkpoint: Checkpoint) -> None:
    checkpoint.frames, checkpoint.late, checkpoint.overwritten = [], {}, []


def _ready(state: State) -> set[int]:
    deferred = state.conversation.deferred if state.conversation else ()
    return {*state.agenda, *deferred, *(state.turns.parked if state.turns else ())}


def _gather(state: State, recovery: Recovery, frame: Frame, into: Checkpoint, ready: set[int]) -> bool:
    """False if some of what was open is lost."""
    if inner := recovery.checkpoints.pop(frame.id, None):
        into.frames += inner.frames
        into.failures += inner.failures
        into.handler_calls += inner.handler_calls
        into.late |= inner.late
        into.overwritten += inner.overwritten
        return bool(inner.frames)
    waiting = _waiting(state, frame, ready)
    into.failures += [failure for failure in recovery.blocked if failure.frame == frame.id]
    into.frames.append(copy := saved(frame, waiting))
    if isinstance(copy.data, dict) and copy.data.pop(IF_ABANDONED, None):
        # Work that goes on elsewhere is called off with its step, so there will be none to ask after.
        copy.data.pop("poll", None)
        waiting.pop("timer", None)
        waiting["open"] = True
    elif (call := state.calls.get(frame.id)) and call.request != frame.data.get("request", call.request):
        copy.data["poll"] = call.request
    inside = [_gather(state, recovery, child, into, ready) for child in frame.children.values()]
    has_lost_its_body = frame.activity.kind == "scope" and frame.activity.is_handling(frame)
    return all(inside) and (not has_lost_its_body or _is_in_ending(state, frame))


def _is_in_ending(state: State, frame: Frame | None) -> bool:
    while frame and not (state.turns and frame.id in state.turns.ending):
        frame = frame.parent
    return frame is not None


def _waiting(state: State, frame: Frame, ready: set[int]) -> Waiting:
    id, conversation, turns = frame.id, state.conversation, state.turns
    waiting: Waiting = {}
    has_child = isinstance(frame.data, dict) and "child" in frame.data
    if id in state.timers and not has_child:
        waiting["timer"] = state.timers[id]
    if id in ready:
        waiting["ready"] = True
    if has_child or id in state.calls or (conversation and id in conversation.keys):
        waiting["open"] = True
    if conversation and id in conversation.requests:
        waiting["requests"] = [*conversation.requests[id]]
    if turns and id in turns.ending:
        waiting["ending"] = True
    if turns and frame.activity.isolated and id in turns.isolated:
        waiting["turn"] = turns.isolated.index(id)
    return waiting
