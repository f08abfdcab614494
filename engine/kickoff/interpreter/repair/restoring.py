"""From the record of an instance that a fault has ended back to the state in which the fault found it."""

from kickoff.interpreter.activity import Frame
from kickoff.interpreter.conversation import Conversation
from kickoff.interpreter.definition import Process
from kickoff.interpreter.recovery import WHOLE_INSTANCE, Checkpoint, Pending, Recovery, SavedFrame
from kickoff.interpreter.state import State, Turns
from kickoff.model.errors import Conflict
from kickoff.model.values import Fields


def checkpoint_of(record: Fields) -> Checkpoint:
    """Raises `Conflict`, with the cause, if the instance cannot be resumed."""
    checkpoint = Recovery.load(record["recovery"]).checkpoints.get(WHOLE_INSTANCE) if "recovery" in record else None
    if checkpoint and checkpoint.handler_calls:
        calls = ", ".join(dict.fromkeys(checkpoint.handler_calls))
        raise Conflict(f"its handlers have made calls since the fault, which may have undone earlier steps: {calls}")
    if not (checkpoint and checkpoint.frames):
        raise Conflict("the point at which it stood was not kept")
    return checkpoint


def restore(process: Process, record: Fields, checkpoint: Checkpoint) -> State:
    """The state is blocked at the steps that failed. Those that were cut off are pending."""
    state = State.load({**record, "frames": [], "timers": [], "recovery": None}, process.activities)
    state.variables, state.trail, state.steps = record["variables"], record["trail"], record.get("steps", 0)
    state.successor = record.get("successor")
    recovery = state.recovery = Recovery(blocked=[*checkpoint.failures])
    if process.operations:
        state.conversation = Conversation(record.get("isStarting", False))
        recovery.pending.append(Pending("hold", WHOLE_INSTANCE))
    failed = {failure.frame for failure in checkpoint.failures if not failure.finished}
    for saved in checkpoint.frames:
        reopen_frame(process, state, saved)
        if saved.id in failed:
            continue
        if "timer" in saved.waiting:
            state.timers[saved.id] = saved.waiting["timer"]
        if "ready" in saved.waiting:
            state.agenda.append(saved.id)
        if "open" in saved.waiting:
            recovery.pending.append(Pending("reopen", saved.id))
    _restore_turns(state, checkpoint)
    _take_back_writes(state, checkpoint)
    return state


def reopen_frame(process: Process, state: State, saved: SavedFrame) -> None:
    parent = state.frames[saved.parent] if saved.parent else None
    state.frames[saved.id] = Frame(saved.id, process.activities[saved.activity], parent, saved.data, saved.variables)
    if state.conversation and "requests" in saved.waiting:
        # Those who asked have been answered with the fault, so the replies go nowhere.
        state.conversation.requests[saved.id] = dict.fromkeys(saved.waiting["requests"])


def _restore_turns(state: State, checkpoint: Checkpoint) -> None:
    ending = {saved.id for saved in checkpoint.frames if "ending" in saved.waiting}
    # One that has begun comes first, in case another was given the turn while a handler ran.
    queue = sorted(
        (not state.frames[saved.id].children, saved.waiting["turn"], saved.id)
        for saved in checkpoint.frames
        if "turn" in saved.waiting
    )
    if ending or queue:
        state.turns = Turns(ending)
        state.turns.isolated.extend(id for place, (is_waiting, _, id) in enumerate(queue) if is_waiting or not place)


def _take_back_writes(state: State, checkpoint: Checkpoint) -> None:
    for owner, name, before, after in reversed(checkpoint.overwritten):
        frame = state.frames.get(owner)
        home = state.variables if owner == WHOLE_INSTANCE else frame and frame.variables
        if home and name in home and home[name] == after:  # or else another branch has set it since
            del home[name]
            home.update((name, value) for value in before)
