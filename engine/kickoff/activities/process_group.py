"""A subprocess and all that it starts, which end together and do not outlive a node that is killed."""

import os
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

    def describe_end(self) -> str:
        code = self.leader.wait()
        return f"exited with {code}" if code >= 0 else f"was killed by signal {-code} ({signal.strsignal(-code)})"

    def _signal(self, number: int) -> bool:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.leader.pid, number)
            return True
        return False

    def _dismiss_guard(self) -> None:
        with self._guard:
            self._guard.kill()
