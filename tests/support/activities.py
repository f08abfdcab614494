"""For tests that call an activity directly, or watch the processes that it starts."""

import subprocess
from types import SimpleNamespace

from kickoff.model.context import Context
from kickoff.model.identity import Identity


def new_context():
    return Context(SimpleNamespace(installation="test"), Identity(1, 1, "job", 0), 1, 1)


def is_alive(pid):
    """A zombie that nobody has reaped counts as dead."""
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def pids_in(path):
    """What a process has written there, once it has."""
    text = path.read_text() if path.exists() else ""
    return [*map(int, text.split())] if text.endswith("\n") else []
