"""What ordinary Python does to its process. A node under test serves a copy of this file."""

import asyncio
import ctypes
import decimal
import logging
import logging.config
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from pathlib import Path

log = logging.getLogger("shop")
tenant = ContextVar("tenant", default=None)
executor = ThreadPoolExecutor(2)
hoard, loops = [], []


def note(file, *words):
    with Path(file).open("a") as notes:
        print(*words, file=notes)


def pid():
    return os.getpid()


def nap(seconds: float, file: str | None = None):
    if file:
        note(file, os.getpid())
    time.sleep(seconds)
    return os.getpid()


def wait_for(gate: str, file: str):
    note(file, os.getpid())
    while not Path(gate).exists():
        time.sleep(0.02)
    return os.getpid()


def look_for_earlier_copies(file: str):
    earlier = Path(file).read_text().splitlines() if Path(file).exists() else []
    note(file, os.getpid(), any(Path("/proc", line.split()[0]).exists() for line in earlier))
    time.sleep(600)


def hold_the_lock(seconds: int, file: str):
    note(file, os.getpid(), subprocess.Popen(["sleep", str(seconds)], start_new_session=True).pid)
    ctypes.PyDLL(None).sleep(seconds)


def vanish():
    os._exit(3)


def segfault():
    ctypes.string_at(0)


def sometimes(context):
    """Mostly instant, so that it travels in batches."""
    note(context.input["file"], context.name)
    if context.input.get("gate"):
        wait_for(context.input["gate"], os.devnull)
    if context.input.get("crash"):
        os._exit(9)
    return context.attempt


def leak():
    hoard.append(b"x" * 30_000_000)
    return len(hoard)


def meddle(how: str):
    exec(how)
    return os.getpid()


def surroundings():
    return [
        *(str(Path.cwd()), os.environ.get("MEDDLED"), os.umask(0o22), time.tzname[0], sys.path[0], os.nice(0)),
        *(tenant.get(), decimal.getcontext().prec, log.isEnabledFor(logging.INFO), sys.getrecursionlimit()),
        *(signal.alarm(0), str(signal.getsignal(signal.SIGALRM)), sys.stdout.fileno(), warnings.filters[0][0]),
    ]


def leave_a_thread(file: str):
    threading.Timer(0.5, note, [file, "finished"]).start()


def leave_a_process(file: str):
    subprocess.Popen(["sh", "-c", f"sleep 0.5; echo more; echo finished > {file}"])
    return os.getpid()


def use_pools():
    with multiprocessing.Pool(2) as pool:
        return [pool.map(abs, [-1, -2]), executor.submit(abs, -3).result()]


def talk(word: str):
    log.info("logged %s", word)
    print("printed", word)
    subprocess.run(["echo", "echoed", word], check=True)
    print("complained", file=sys.stderr, end="")


def report(context, gate: str, file: str):
    print("before")
    for done in range(3001):
        context.progress(done, 10_000)
    wait_for(gate, file)
    print("after")


async def say(word: str):
    for _ in range(2):
        print(word)
        await asyncio.sleep(0.05)


async def use_the_loop():
    loops.append(asyncio.get_running_loop())
    return [len(loops), len(set(loops))]


async def wait_async(context, gate: str, file: str):
    note(file, os.getpid())
    while not Path(gate).exists():
        await asyncio.sleep(0.02)
    return [os.getpid(), context.attempt]


async def vanish_async():
    os._exit(3)


async def ignore_cancellation(file: str):
    note(file, os.getpid())
    while True:
        try:  # noqa: SIM105
            await asyncio.sleep(600)
        except asyncio.CancelledError:
            pass


async def block_the_loop(gate: str, file: str):
    return wait_for(gate, file)


class Counter:
    file: str = os.devnull

    def init(self):
        self.runs = 0

    def execute(self):
        self.runs += 1
        return [self.runs, os.getpid()]

    def destroy(self):
        note(self.file, "destroyed")
