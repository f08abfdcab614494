"""Two nodes against one, and the database's share of the work."""

import tempfile
import time
from contextlib import ExitStack
from functools import partial
from statistics import median

from benchmarks import report
from benchmarks.drivers.with_kickoff import add_due
from benchmarks.resources import cpu_seconds, machine_cpu_seconds
from tests.support.databases import connect, new_database
from tests.support.server import Server

_ANY_DUE = (
    "SELECT 1 FROM kickoff_instances WHERE owner = 0 AND lane = 'task' AND wake_at <= {due}"
    " UNION ALL SELECT 1 FROM kickoff_instances WHERE owner > 0 LIMIT 1"
)


def run(backends, rounds):
    titles = ("Database", "Task", "Nodes", "Firings/s", "Nodes' CPU, µs a firing", "Database's CPU, µs a firing")
    report.heading(*titles)
    for backend in (backend for backend in backends if backend != "sqlite"):
        cases = [("waiting", 1, 2000), ("waiting", 2, 2000), ("empty", 1, 20_000)]
        results = report.interleaved({case: partial(_measure, backend, *case) for case in cases}, rounds)
        for (task, nodes, _), figures in results.items():
            report.row(report.DATABASES[backend], task, nodes, *map(median, zip(*figures, strict=True)))


def _measure(backend, task, nodes, count):
    """On an otherwise idle machine, the CPU that neither the nodes nor this process use is the database's."""
    with ExitStack() as cleanup:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory())
        url = cleanup.enter_context(new_database(backend, folder))
        servers = [cleanup.enter_context(Server(url, folder, "--no-console")) for _ in range(nodes)]
        connection = cleanup.enter_context(connect(url))
        due = time.time() + 2 + count / 5000
        add_due(url, count, due=due, task=f"benchmarks.drivers.work:{task}")
        time.sleep(due - time.time())

        def used():
            by_nodes = sum(cpu_seconds(server.process.pid) for server in servers)
            return time.time(), by_nodes, machine_cpu_seconds() - by_nodes - time.process_time()

        before = used()
        while connection.exec_driver_sql(_ANY_DUE.format(due=round(due * 1e6) + 1000)).first():
            time.sleep(0.05)
        seconds, by_nodes, by_database = (late - early for early, late in zip(before, used(), strict=True))
    return count / seconds, by_nodes / count * 1e6, by_database / count * 1e6
