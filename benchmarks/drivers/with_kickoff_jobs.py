"""Kickoff's jobs and Python workflows, with its default settings. `with_kickoff` runs these."""

import statistics
import time

from benchmarks.drivers import work
from kickoff import Engine, step, workflow


@workflow
async def in_sequence(count: int = work.STEPS) -> int:
    return sum([await step(work.numbered, n) for n in range(count)])


def _completed(node):
    return node.metrics.runs["completed"]


def enqueue(url, count=work.ENQUEUED):
    engine = Engine(url)
    engine.enqueue(work.numbered, -1)
    return work.rate(count, lambda: [engine.enqueue(work.numbered, n) for n in range(count)])


def enqueue_many(url, count=work.JOBS):
    engine = Engine(url)
    engine.enqueue(work.numbered, -1)
    return work.rate(count, lambda: engine.enqueue_many(work.numbered, range(count)))


def drain(url, count=work.JOBS):
    engine = Engine(url)
    handles = engine.enqueue_many(work.numbered, range(count))
    node = engine.make_node()
    rate = work.rate(count, node.start, lambda: _completed(node) == count)
    assert (sorted(work.done), handles[-1].result()) == ([*range(count)], count - 1)
    return rate


def latency(url):
    Engine(url).start_node()
    return work.median_latency_ms("benchmarks.drivers.with_kickoff", url)


def feed(url):
    engine = Engine(url)
    for _ in work.now_and_then():
        engine.enqueue(work.arrived, time.monotonic())


def python_steps(url, count=1000):
    engine = Engine(url)
    node = engine.start_node()
    rate = work.rate(
        count, lambda: [engine.enqueue(in_sequence) for _ in range(count)], lambda: _completed(node) == count
    )
    assert len(work.done) == count * work.STEPS
    return rate


def python_alone(url):
    engine = Engine(url)
    return _median_ms(engine, lambda: engine.enqueue(in_sequence))


def alone(url):
    engine = Engine(url)
    engine.define("Steps", {"sequence": [{"invoke": {"task": f"{work.__name__}:empty"}}] * work.STEPS})
    return _median_ms(engine, lambda: engine.handle(engine.start("Steps").id))


def _median_ms(engine, start):
    times = []
    with engine.running():
        for _ in work.now_and_then(work.ALONE):
            started = time.perf_counter()
            start().result()
            times.append(time.perf_counter() - started)
    return statistics.median(times) * 1000


WORKS = (enqueue, enqueue_many, drain, latency, feed, python_steps, python_alone, alone)
