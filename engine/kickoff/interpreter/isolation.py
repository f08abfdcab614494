"""The isolated scopes of an instance run one at a time, in the order in which they were reached."""

from kickoff.interpreter.activity import Frame
from kickoff.interpreter.links import hold_back, let_out, must_wait
from kickoff.interpreter.run import Run


def begin(run: Run, frame: Frame, entering: list[str]) -> bool:
    """`acquire`, for a scope's first run. The links that leave it have no status outside until `release`."""
    # If it waited for a link during its turn, the link's source might be waiting for that turn.
    if must_wait(run, frame, entering) or not acquire(run, frame):
        return False
    hold_back(frame, frame.activity.leaving)
    return True


def acquire(run: Run, frame: Frame) -> bool:
    """False if the frame has to wait. It is entered again when its turn has come."""
    queue = run.turns.isolated
    if not queue:
        queue.append(frame.id)
    # A compensation handler may be called from inside the scope whose turn it is.
    holder: Frame | None = frame
    while holder and holder.id != queue[0]:
        holder = holder.parent
    if holder is None:
        queue.append(frame.id)
    return holder is not None


def release(run: Run, frame: Frame) -> None:
    let_out(run, frame, frame.activity.leaving)
    queue = run.turns.isolated
    if queue and queue[0] == frame.id:
        queue.popleft()
        while queue and queue[0] not in run.state.frames:
            queue.popleft()
        if queue:
            run.state.agenda.append(queue[0])
