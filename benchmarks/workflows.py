"""What a Python workflow costs as its history grows, and while it sleeps."""

import asyncio
import gc
import tempfile
import time
from functools import partial
from statistics import median

import psutil

from benchmarks import report
from benchmarks.drivers import work
from benchmarks.drivers.with_kickoff_jobs import in_sequence
from kickoff import Engine, step, workflow
from tests.support.databases import new_database

SLEEPERS = 100_000


@workflow
async def sleeping(n: int) -> None:
    await step(work.numbered, n)
    await asyncio.sleep(86400)


def run(backends, rounds):
    report.heading("One workflow, CPU seconds", "1,000 steps", "10,000 steps", "Ratio")
    for backend in backends:
        times = report.interleaved({count: partial(_cpu_seconds, backend, count) for count in (1000, 10_000)}, rounds)
        ratio = report.ratio(times[10_000], times[1000])
        report.row(report.DATABASES[backend], median(times[1000]), median(times[10_000]), f"{ratio:.1f}x")
    report.heading("Sleeping workflows, MiB in the node", f"{SLEEPERS // 10:,}", f"{SLEEPERS:,}")
    report.row(report.DATABASES[backends[0]], *_memory(backends[0]))


def _cpu_seconds(backend, count):
    with tempfile.TemporaryDirectory() as folder, new_database(backend, folder) as url, Engine(url) as engine:
        engine.start_node()
        engine.enqueue(in_sequence).result()
        started = time.process_time()
        assert engine.enqueue(in_sequence, count).result() == sum(range(count))
        return time.process_time() - started


def _memory(backend):
    sizes, batch = [], SLEEPERS // 10
    with tempfile.TemporaryDirectory() as folder, new_database(backend, folder) as url, Engine(url) as engine:
        node = engine.start_node()
        for _ in range(10):
            work.done.clear()
            engine.enqueue_many(sleeping, range(batch))
            while len(work.done) < batch or not node.loop.holds_nothing:
                time.sleep(0.1)
            gc.collect()
            sizes.append(psutil.Process().memory_info().rss / 2**20)
    return sizes[0], sizes[-1]
