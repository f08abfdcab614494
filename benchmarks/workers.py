"""Worker processes: cores, async tasks, and memory."""

import tempfile
import time
from functools import partial
from statistics import median

import psutil

from benchmarks import report
from benchmarks.drivers import work
from benchmarks.drivers.served import seconds_for, serving
from benchmarks.drivers.with_kickoff import add_due
from kickoff.runtime.workers.processes.fleet import IDLE
from tests.support.databases import new_database

_CASES = {
    "one": (1, "computing"),
    "two": (2, "computing"),
    "plain": (work.BURST, "empty"),
    "async": (work.BURST, "empty_async"),
    "sleeping": (work.BURST, "sleeping_async"),
}


def run(backends, rounds):
    report.heading(
        "Database",
        "Two CPU-bound tasks / one, in time",
        "Async / plain tasks, in rate",
        "5,000 async tasks that sleep 1 s, in s",
        "MiB of an idle node with its workers",
    )
    for backend in backends:
        times = report.interleaved({name: partial(_measure, backend, *it) for name, it in _CASES.items()}, rounds)
        ratios = report.ratio(times["two"], times["one"]), report.ratio(times["plain"], times["async"])
        memory = _measure(backend, *_CASES["plain"], then=_idle_memory)
        report.row(report.DATABASES[backend], *(f"{it:.2f}x" for it in ratios), median(times["sleeping"]), memory)


def _measure(backend, count, task, then=None):
    with tempfile.TemporaryDirectory() as folder, new_database(backend, folder) as url, serving(url) as server:
        seconds = seconds_for(url, count, task, add_due)
        return then(server) if then else seconds


def _idle_memory(server):
    """The proportional set size, which counts once what the processes share. One worker is still warm."""
    time.sleep(IDLE + 3)
    node = psutil.Process(server.process.pid)
    return sum(it.memory_full_info().pss for it in (node, *node.children(recursive=True))) / 2**20
