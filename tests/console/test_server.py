"""`kickoff serve` on a busy network, and on a small machine."""

import re
import resource
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
import requests

from kickoff.console.server import MAX_CONNECTIONS, MAX_UPLOADING_BYTES
from tests.support.server import KICKOFF, Server
from tests.support.web import eventually, free_port

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")

MIB = 2**20


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    with Server(f"sqlite:///{folder}/kickoff.db", folder, env={"TMPDIR": str(folder)}) as server:
        yield server
    assert "Traceback" not in server.log.read_text()


@pytest.fixture
def connect(server):
    with ExitStack() as sockets:
        yield lambda: sockets.enter_context(socket.create_connection(("127.0.0.1", server.port), 30))


def spooled(server):
    total = 0
    for file in Path(f"/proc/{server.process.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            total += file.stat().st_size if str(file.readlink()).endswith("(deleted)") else 0
    return total


def test_an_idle_server_has_few_threads(server):
    assert len([*Path(f"/proc/{server.process.pid}/task").iterdir()]) < 16


@pytest.mark.parametrize("begun", [b"", b"GET /healthz HTTP/1.1\r\nHost: "])
def test_idle_connections_make_way_for_probes(server, connect, begun):
    idle = [connect() for _ in range(MAX_CONNECTIONS + 100)]
    for connection in idle:
        with suppress(OSError):
            connection.sendall(begun)
    assert [requests.get(f"{server.url}/{probe}", timeout=30).ok for probe in ("healthz", "readyz")] == [True, True]


def test_unfinished_uploads_are_bounded_and_make_way_once_they_stall(server, connect):
    def upload(_):
        with suppress(OSError):
            connect().sendall(b"POST /api/schedules HTTP/1.1\r\nContent-Length: 9000000\r\n\r\n" + bytes(6 * MIB))
        return spooled(server)

    with ThreadPoolExecutor(4) as threads:
        most = max(threads.map(upload, range(40)))
    assert MAX_UPLOADING_BYTES / 2 < most < MAX_UPLOADING_BYTES + 16 * MIB

    def large_request_is_read():
        with suppress(requests.ConnectionError):
            return requests.post(f"{server.url}/api/schedules", bytes(20 * MIB), timeout=30).status_code == 401
        time.sleep(0.5)
        return False

    eventually(large_request_is_read)


def test_large_bodies_that_come_together_take_little_more_memory_than_one(server):
    def peak_after(count):
        Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")  # which resets the peak
        with ThreadPoolExecutor(count) as threads:
            replies = threads.map(lambda _: server.api("PUT", "/processes/P", body), range(count))
        assert {reply.status_code for reply in replies} == {400}
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) * 1024

    body = {f"k{number}": 1 for number in range(250_000)}
    alone = peak_after(1)
    assert peak_after(8) - alone < 100 * MIB


def test_a_limit_on_threads_is_named_without_a_traceback(tmp_path):
    def allow_no_thread():
        resource.setrlimit(resource.RLIMIT_STACK, (4096 * MIB, resource.RLIM_INFINITY))  # what each one takes
        resource.setrlimit(resource.RLIMIT_AS, (2048 * MIB, 2048 * MIB))

    command = [KICKOFF, "serve", "--db", f"sqlite:///{tmp_path}/kickoff.db", "--port", str(free_port())]
    ended = subprocess.run(command, preexec_fn=allow_no_thread, capture_output=True, text=True, timeout=100)
    assert (ended.returncode, ended.stderr.strip()) == (
        1,
        "Error: can't start new thread; raise this process's limit on threads or memory",
    )


@pytest.mark.slow
def test_a_node_that_may_have_few_threads_still_answers_and_runs_everything(tmp_path, web):
    limited = tmp_path / "limited"
    limited.write_text(f'#!/bin/sh\nulimit -s 262144; ulimit -v 2900000; MALLOC_ARENA_MAX=1 exec {KICKOFF} "$@"\n')
    limited.chmod(0o755)  # which leaves room for the stacks of ten threads
    with Server(f"sqlite:///{tmp_path}/kickoff.db", tmp_path, command=limited) as server:
        with ThreadPoolExecutor(20) as threads:
            replies = threads.map(lambda n: server.api("PUT", f"/schedules/job{n}", {"url": web.url}), range(30))
        assert {reply.status_code for reply in replies} == {201}
        eventually(lambda: len(web.requests) == 30)
    assert "Traceback" not in server.log.read_text()
