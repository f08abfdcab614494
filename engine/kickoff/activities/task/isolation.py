"""`isolate: true`, as the node sees it. `task_child` is the other end."""

import subprocess
import sys
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection

from kickoff.activities.process_group import POLL_SECONDS, ProcessGroup
from kickoff.model.context import Context
from kickoff.model.errors import Fault, KickoffError
from kickoff.model.values import Json

GRACE_SECONDS = 2.0

_START = (
    "import sys; sys.path[:] = sys.argv[2:]; from kickoff.activities.task.child import main; main(int(sys.argv[1]))"
)


def run_isolated(task: str, context: Context) -> Json:
    if task.startswith("__main__:"):
        raise Fault("taskNotFound", f"{task} cannot be isolated, since a subprocess can only load it from a module")
    ours, theirs = Pipe()
    with ours:
        with theirs:
            arguments = [sys.executable, "-c", _START, str(theirs.fileno()), *map(str, sys.path)]
            group = ProcessGroup(arguments, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()])
        with group:
            try:
                return _serve(task, context, ours, group)
            finally:
                # A run that is out of time is over at once, and the next must not overlap it.
                is_late = context.cancellation is not None and context.cancellation.name == "timeout"
                group.end(0 if is_late else GRACE_SECONDS)


def _serve(task: str, context: Context, child: Connection, group: ProcessGroup) -> Json:
    with suppress(EOFError, ConnectionError):
        child.send(
            (
                task,
                context.host.installation,
                context.instance,
                context.step,
                context.attempt,
                context.key,
                context.input,
            )
        )
        while group.leader.poll() is None or child.poll():
            if not child.poll(POLL_SECONDS):
                context.raise_if_cancelled()
                continue
            kind, content = child.recv()
            if kind == "invoke":
                child.send(_invoke(context, *content))
                continue
            _let_exit(group)
            if kind == "fault":
                raise content
            return content
    _let_exit(group)
    group.end(0)
    raise Fault("taskCrashed", f"its process {group.describe_end()}")


def _invoke(context: Context, service: str, operation: str, parameters: Json) -> tuple[Json, Exception | None]:
    try:
        return context.invoke_operation(service, operation, parameters), None
    except (Fault, KickoffError) as error:
        return None, error


def _let_exit(group: ProcessGroup) -> None:
    with suppress(subprocess.TimeoutExpired):
        group.leader.wait(GRACE_SECONDS)
