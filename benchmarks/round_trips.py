"""Round trips to a database that is 20 ms away, counted by a proxy. A running node's polls and heartbeats count too."""

import threading
import time
from statistics import median

from benchmarks import report
from kickoff import Engine
from tests.support.databases import new_database
from tests.support.proxy import Proxy

DELAY = 0.02
STEPS = 40


began = threading.Event()


def step():
    began.set()


def run(backends, rounds):
    report.heading("Database", "One step of a process", "From an enqueue to the job's first line")
    for backend in (backend for backend in backends if backend != "sqlite"):
        figures = [_measure(backend) for _ in range(rounds)]
        report.row(report.DATABASES[backend], *(float(median(each)) for each in zip(*figures, strict=True)))


def _measure(backend):
    def trips(work):
        before = proxy.round_trips
        work()
        return proxy.round_trips - before

    def process(steps):
        ended = node.metrics.runs["completed"]
        engine.start(f"steps{steps}")
        while node.metrics.runs["completed"] == ended:
            time.sleep(0.001)

    def job():
        time.sleep(0.2)
        began.clear()
        return report.seconds(lambda: engine.enqueue(step) and began.wait(30)) // DELAY

    with new_database(backend, None) as url, Engine(url) as direct, Proxy(url, DELAY) as proxy:
        for steps in (1, 1 + STEPS):
            direct.define(f"steps{steps}", {"sequence": [{"invoke": {"task": f"{__name__}:step"}}] * steps})
        with Engine(proxy.url) as engine, engine.running() as node:
            process(1 + STEPS)  # which opens connections and prepares statements
            one_step = (trips(lambda: process(1 + STEPS)) - trips(lambda: process(1))) / STEPS
            return one_step, median(job() for _ in range(5))
