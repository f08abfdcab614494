"""Restate: a server of one partition, a Python service under Granian, and this client. The URL is not used.

The server reports to its makers, so it is only ever started in a network namespace that has nothing but loopback.
"""

import asyncio
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

import aiohttp
import restate
import uvloop

from benchmarks.drivers import work

_INGRESS, _ADMIN, _SERVICE_PORT = "http://127.0.0.1:8080", "http://127.0.0.1:9070", "9080"

ten_steps = restate.Workflow("Steps")
app = restate.app([ten_steps])


async def _step(n: int) -> int:
    return work.numbered(n)


@ten_steps.main()
async def run(context: restate.WorkflowContext, count: int) -> int:
    return sum([await context.run_typed("step", _step, n=n) for n in range(count)])


def _start(stack):
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("Restate is run only under `unshare --net`")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    [binary] = Path(sys.prefix, "restate").glob("node_modules/@restatedev/restate-server-*/bin/restate-server")
    server = [binary, "--base-dir", stack.enter_context(tempfile.TemporaryDirectory()), "--default-num-partitions", "1"]
    server += ["--listen-mode", "tcp", "--bind-ip", "127.0.0.1", "--advertised-host", "127.0.0.1"]
    service = [sys.executable, "-m", "granian", "--interface", "asgi", "--http", "2", "--loop", "uvloop"]
    service += ["--port", _SERVICE_PORT, f"{__spec__.name}:app"]
    env = {**os.environ, "DO_NOT_TRACK": "1", "RESTATE_DISABLE_TELEMETRY": "true"}
    for command, end in ((service, subprocess.Popen.terminate), (server, subprocess.Popen.kill)):
        child = subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        stack.callback(end, stack.enter_context(child))


@asynccontextmanager
async def _workflows():
    """Gives a function that runs one workflow to its end."""

    async def post(url, body):
        async with http.post(url, json=body, raise_for_status=True) as reply:
            return await reply.json()

    async def once_it_is_up(attempt):
        for _ in range(100):
            with suppress(aiohttp.ClientError):
                return await attempt()
            await asyncio.sleep(0.2)
        return await attempt()

    async def one():
        assert await post(f"{_INGRESS}/Steps/{os.urandom(8).hex()}/run", work.STEPS) == sum(range(work.STEPS))

    with ExitStack() as stack:
        _start(stack)
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=100)) as http:
            await once_it_is_up(lambda: post(f"{_ADMIN}/deployments", {"uri": f"http://127.0.0.1:{_SERVICE_PORT}"}))
            for _ in range(5):
                await once_it_is_up(one)
            yield one


async def steps(url, count=1000):
    async with _workflows() as one:
        started = time.perf_counter()
        await asyncio.gather(*(one() for _ in range(count)))
        return count / (time.perf_counter() - started)


async def alone(url):
    times = []
    async with _workflows() as one:
        for _ in work.now_and_then(work.ALONE):
            started = time.perf_counter()
            await one()
            times.append(time.perf_counter() - started)
    return statistics.median(times) * 1000


if __name__ == "__main__":
    work.main({"steps": lambda url: uvloop.run(steps(url)), "alone": lambda url: uvloop.run(alone(url))})
