"""A subprocess and all that it starts, which end together and do not outlive a node that is killed."""

import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Self

POLL_SECONDS = 0.05

# Its input closes when the node dies, however that happens. Work that is run again must not overlap its first attempt.
_GUARD = 'read group && { read never; kill -s KILL -- "-$group"; }'


class ProcessGroup:
    """Leaving its block kills the group, unless the leader has ended by itself."""

    def __init__(self, arguments: Sequence[str], **options: Any) -> None:
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD],
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            env={},
            start_new_session=True,
        )
        try:
            self.leader: subprocess.Popen[bytes] = subprocess.Popen(arguments, start_new_session=True, **options)
        except BaseException:
            self._dismiss_guard()
            raise
        assert self._guard.stdin
        self._guard.stdin.write(b"%d\n" % self.leader.pid)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with self.leader:
            if self.leader.poll() is None:
                self._signal(signal.SIGKILL)
        self._dismiss_guard()

    def end(self, grace: float, wait: Callable[[float], object] = time.sleep) -> None:
        """SIGTERM, and SIGKILL for whatever is left after `grace` seconds."""
        deadline = time.monotonic() + grace
        is_alive = self._signal(signal.SIGTERM)
        while is_alive and time.monotonic() < deadline:
            wait(POLL_SECONDS)
            self.leader.poll()
            is_alive = self._signal(0)
        if is_alive:
            self._signal(signal.SIGKILL)
        self.leader.wait()

    def _signal(self, number: int) -> bool:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.leader.pid, number)
            return True
        return False

    def _dismiss_guard(self) -> None:
        with self._guard:
            self._guard.kill()


def describe_exit(code: int) -> str:
    return f"exited with {code}" if code >= 0 else f"was killed by signal {-code} ({signal.strsignal(-code)})"


def kill_with_descendants(leader: int) -> None:
    """Its process group, and those of its descendants that have left the group."""
    import psutil

    descendants = []
    with suppress(psutil.Error):
        descendants = psutil.Process(leader).children(recursive=True)
    for kill in (os.killpg, os.kill):  # one that has only just started leads no group yet
        with suppress(ProcessLookupError, PermissionError):
            kill(leader, signal.SIGKILL)
    for process in descendants:
        with suppress(psutil.Error):
            process.kill()


def discard_output(pipe: int) -> None:
    """Let processes that were left in the background go on writing to a pipe, even once this one has exited."""
    poller = select.poll()
    poller.register(pipe, select.POLLIN)
    if not any(events & select.POLLHUP for _, events in poller.poll(0)):
        os.set_blocking(pipe, True)
        with suppress(OSError):
            subprocess.run(
                ["/bin/sh", "-c", "exec 3<&0; cat <&3 &"],
                stdin=pipe,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={"PATH": os.defpath},
                cwd="/",
                start_new_session=True,
            )
