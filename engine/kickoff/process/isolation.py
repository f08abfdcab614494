"""The isolated scopes of an instance run one at a time, in the order in which they were reached."""

from kickoff.process.run import Run
from kickoff.process.state import Frame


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
    queue = run.turns.isolated
    if queue and queue[0] == frame.id:
        queue.popleft()
        while queue and queue[0] not in run.state.frames:
            queue.popleft()
        if queue:
            run.state.agenda.append(queue[0])
