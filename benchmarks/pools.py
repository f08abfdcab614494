"""What a backlog of 100,000 jobs in a full pool costs other work, and another key of the same pool."""

import tempfile
import time
from contextlib import ExitStack
from functools import partial
from statistics import median

from benchmarks import report
from kickoff import Engine, task
from tests.support.databases import new_database

BACKLOG, BURST = 100_000, 3000
_ANOTHER_KEYS_JOBS = 20


def nothing(number: int) -> None:
    pass


def run(backends, rounds):
    report.heading("Pools", "No backlog", f"{BACKLOG:,} waiting", "Ratio")
    for backend in backends:
        with ExitStack() as cleanup:
            folder = cleanup.enter_context(tempfile.TemporaryDirectory())
            empty, full = (
                cleanup.enter_context(Engine(cleanup.enter_context(new_database(backend, folder)))) for _ in range(2)
            )
            _fill(empty, 1)
            _fill(full, BACKLOG + 1)
            for title, measure in {
                f"{BURST:,} jobs in no pool, ms": partial(_burst, time.perf_counter),
                "The same, the node's CPU ms": partial(_burst, time.process_time),
                "One job of another key, ms": _another_key,
            }.items():
                found = report.interleaved({it: partial(measure, it) for it in (empty, full)}, rounds)
                ratio = report.ratio(found[full], found[empty])
                report.row(f"{report.DATABASES[backend]}: {title}", median(found[empty]), median(found[full]), ratio)


def _fill(engine, count):
    """The first job uses up its key's rate for the day."""
    engine.pool("tenants", rate=1, per="P1D", per_key=True)
    first, *_ = engine.enqueue_many(task(nothing).using(pool="tenants", pool_key="large"), range(count))
    with engine.running():
        first.result(timeout=60)


def _burst(clock, engine):
    handles = engine.enqueue_many(nothing, range(BURST))
    began = clock()
    with engine.running() as node:
        while node.metrics.runs["completed"] < len(handles):
            time.sleep(0.002)
        return 1000 * (clock() - began)


def _another_key(engine):
    def one():
        job = task(nothing).using(pool="tenants", pool_key=str(time.time_ns()))
        return 1000 * report.seconds(lambda: engine.enqueue(job, 0).result(timeout=60))

    with engine.running():
        return median(one() for _ in range(_ANOTHER_KEYS_JOBS))
