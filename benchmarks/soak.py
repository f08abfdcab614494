"""A steady million firings, to see whether memory grows."""

import os
import tempfile
import time

from benchmarks import report
from benchmarks.resources import resident_mib
from kickoff import Engine
from tests.support.databases import new_database

FIRINGS, SCHEDULES, READINGS = 1_000_000, 1000, 5


def nothing():
    pass


def run(backends, rounds):
    marks = [FIRINGS * step // READINGS for step in range(1, READINGS + 1)]
    report.heading("MiB after", *(f"{mark:,}" for mark in marks))
    for backend in backends:
        with tempfile.TemporaryDirectory() as folder, new_database(backend, folder) as url, Engine(url) as engine:
            fields = {"task": nothing, "interval": "PT0.1S", "catchUp": "all"}
            engine.schedule_all({f"job{n}": fields for n in range(SCHEDULES)})
            sizes = []
            with engine.running() as node:
                for mark in marks:
                    while node.metrics.runs["completed"] < mark:
                        time.sleep(0.5)
                    sizes.append(resident_mib(os.getpid()))
            report.row(report.DATABASES[backend], *sizes)
