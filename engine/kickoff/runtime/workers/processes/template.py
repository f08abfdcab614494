"""The process of which workers are forks. It has imported Kickoff alone, and kills them if the node dies."""

import gc
import os
import select
import signal
import socket
import struct
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress

from kickoff.activities.process_group import kill_with_descendants

# A worker's number, its process id, and its exit code as `subprocess` gives it.
_NOTICE = struct.Struct("qqq")
_RUNNING = 1000
_REQUEST = struct.Struct("q")
_DESCRIPTORS = 4
_START = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import main; main(int(sys.argv[1]))"


class Template:
    """The node's end."""

    def __init__(self) -> None:
        self.socket, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, str(theirs.fileno()), *map(str, sys.path)],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env={"PYTHONHASHSEED": "0", **os.environ},  # so that every worker goes through a set in one order
                start_new_session=True,  # Ctrl-C is for the node, which drains
            )
        self._unread = b""

    def fork(self, number: int, descriptors: Sequence[int]) -> None:
        socket.send_fds(self.socket, [_REQUEST.pack(number)], descriptors)

    def read(self) -> Iterator[tuple[int, int, int | None]]:
        """The number and process id of workers that have started, or exited with a code. Raises `EOFError`."""
        with suppress(ConnectionError):
            if data := self.socket.recv(1024 * _NOTICE.size):
                data = self._unread + data
                whole = len(data) - len(data) % _NOTICE.size
                self._unread = data[whole:]
                for number, pid, code in _NOTICE.iter_unpack(data[:whole]):
                    yield number, pid, None if code == _RUNNING else code
                return
        raise EOFError

    def close(self) -> None:
        """The node has no worker left that came from this template, or the template has died."""
        self.socket.close()
        self._process.kill()
        self._process.wait()


def main(descriptor: int) -> None:
    from kickoff.runtime.workers.processes.worker import Worker  # the node needs none of this

    gc.freeze()  # or each worker's first collection would copy all that it shares with the template
    if descriptors := _fork_workers(socket.socket(fileno=descriptor)):
        Worker(*descriptors).serve()


def _fork_workers(node: socket.socket) -> list[int] | None:
    """Returns in each new worker, with its descriptors; and in the template once the node has gone."""
    numbers: dict[int, int] = {}
    woken, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.set_wakeup_fd(waker)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a service manager may send it to all, while the node drains
    poller = select.poll()
    for descriptor in (node.fileno(), woken):
        poller.register(descriptor, select.POLLIN)
    with node, suppress(ConnectionError):
        while True:
            if woken in dict(poller.poll()):
                os.read(woken, 4096)
                _report_exits(node, numbers)
                continue
            request, descriptors, _, _ = socket.recv_fds(node, _REQUEST.size, _DESCRIPTORS)
            if not request:
                break
            (number,) = _REQUEST.unpack(request)
            try:
                pid = os.fork()
            except OSError as error:
                print(f"Kickoff cannot start a worker: {error}", file=sys.stderr)
                node.sendall(_NOTICE.pack(number, 0, 1))
            else:
                if pid == 0:
                    _leave_template(woken, waker)
                    return descriptors
                numbers[pid] = number
                node.sendall(_NOTICE.pack(number, pid, _RUNNING))
            for descriptor in descriptors:
                os.close(descriptor)
    # Work that is run again elsewhere must not overlap its first attempt.
    for pid in numbers:
        kill_with_descendants(pid)
    return None


def _leave_template(*descriptors: int) -> None:
    os.setsid()
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for descriptor in descriptors:
        os.close(descriptor)


def _report_exits(node: socket.socket, numbers: dict[int, int]) -> None:
    while numbers and (ended := os.waitpid(-1, os.WNOHANG))[0]:
        pid, status = ended
        node.sendall(_NOTICE.pack(numbers.pop(pid), pid, os.waitstatus_to_exitcode(status)))
