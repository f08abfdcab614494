"""A database with a million waiting schedules and five million history records, beside one with a thousand.

Then the same with waiting jobs.
"""

import subprocess
import tempfile
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import partial
from statistics import median

from benchmarks import contenders, report
from benchmarks.drivers import work
from benchmarks.resources import cpu_seconds, resident_mib
from kickoff import Engine, task
from kickoff.store import activity, settings
from kickoff.testing import Timeline
from tests.support.databases import new_database, sql
from tests.support.server import KICKOFF, TOKEN, Server

SMALL, LARGE, RECORDS_EACH = 1000, 1_000_000, 5
IDLE_SECONDS = 20

_PATHS = (
    *("/", "/schedules", "/schedules?status=paused", "/schedules?status=running", "/schedules?group=group7"),
    *("/schedules/job7", "/instances", "/instances/8.1", "/nodes", "/definitions"),
    *("/api/schedules", "/api/schedules?status=blocked", "/api/instances", "/api/instances?status=faulted"),
    *("/api/schedules/job7/history", "/metrics"),
    *("/schedules?search=job", "/schedules?search=job777", "/schedules?search=nothing", "/instances?process=Other"),
)
_COMMANDS = ("list", "list --instances", "show job7", "history", "history job7", "why job7 02:30", "status")


def run(backends, rounds):
    for backend in backends:
        measure(backend, rounds, fill, compare)
        measure(backend, rounds, fill_with_jobs, compare_jobs)


def measure(backend, rounds, filling, comparing):
    with ExitStack() as cleanup:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory())
        small, large = (cleanup.enter_context(new_database(backend, folder)) for _ in range(2))
        for url, count in ((small, SMALL), (large, LARGE)):
            filling(url, count)
            if backend == "postgres":
                sql(url, "VACUUM ANALYZE")  # or autovacuum would do it in the middle of a measurement
        comparing(backend, small, large, folder, rounds)


def compare(backend, small, large, folder, rounds):
    report.heading(report.DATABASES[backend], f"{SMALL:,}", f"{LARGE:,}", "Ratio")
    with Server(small, folder) as one, Server(large, folder) as other:
        _idle(one, other)
        _pages(one, other, 5 * rounds)
    for command in _COMMANDS:
        _compare(f"`kickoff {command}`, ms", partial(_command, command), small, large, rounds)
    _compare("Burst of 5,000, firings/s", partial(_burst, backend, folder), None, large, rounds)


def fill(url, count):
    """Schedules that wait until next year. One really runs, and its record is copied for all."""
    start = datetime.now(UTC) + timedelta(days=365)
    with Timeline(db=url) as timeline:
        timeline.engine.schedule("first", task="benchmarks.drivers.work:empty")
        timeline.settle()
    with Engine(url) as engine:
        for first in range(0, count, 10_000):
            engine.schedule_all({f"job{n}": _waiting(n, start) for n in range(first, min(count, first + 10_000))})
        copied = "definition, outcome, ended_at, slot, slots, began_at, node, detail"
        for generation in range(RECORDS_EACH):
            sql(
                url,
                f"INSERT INTO kickoff_history (chain, generation, {copied}) SELECT c.id, {-generation}, h.*"
                f" FROM kickoff_schedules c, (SELECT {copied} FROM kickoff_history WHERE id = 1) h ORDER BY c.id",
            )
        # On a real system the chart's sums would have kept up with the history.
        [(newest,)] = sql(url, "SELECT max(id) FROM kickoff_history")
        engine.core.database.write(lambda tx: settings.put(tx, activity.SUMMED_UP_TO, str(newest)))


def compare_jobs(backend, small, large, folder, rounds):
    report.heading(f"{report.DATABASES[backend]}, waiting jobs", f"{SMALL:,}", f"{LARGE:,}", "Ratio")
    with Server(small, folder) as one, Server(large, folder) as other:
        _idle(one, other)
    _compare(f"Draining {work.JOBS:,}, jobs/s", partial(contenders.measure, "Kickoff", "drain"), small, large, rounds)


def fill_with_jobs(url, count):
    with Engine(url) as engine:
        for _ in range(count // SMALL):
            engine.enqueue_many(task(work.numbered).using(delay="P365D"), range(SMALL))


def _waiting(n, start):
    first = start + timedelta(seconds=n)
    return {"task": "benchmarks.drivers.work:empty", "interval": "P1D", "startDate": first, "group": f"group{n % 10}"}


def _idle(*servers):
    time.sleep(5)
    before = [cpu_seconds(server.process.pid) for server in servers]
    time.sleep(IDLE_SECONDS)
    shares = [
        100 * (cpu_seconds(it.process.pid) - used) / IDLE_SECONDS for it, used in zip(servers, before, strict=True)
    ]
    sizes = [resident_mib(server.process.pid) for server in servers]
    report.row("Idle, % of a core", *shares, "")
    report.row("Idle, MiB", *sizes, f"{sizes[1] / sizes[0]:.2f}x")


def _pages(one, other, rounds):
    sessions = {server: server.log_in() for server in (one, other)}

    def fetch(path, server):
        headers = {"Authorization": f"Bearer {TOKEN}"} if path.startswith(("/api", "/metrics")) else {}
        reply = sessions[server].get(server.url + path, headers=headers, allow_redirects=False)
        assert reply.status_code == 200, (path, reply.status_code)
        return reply.elapsed.total_seconds() * 1000

    for path in _PATHS:
        _compare(f"`{path}`, ms", partial(fetch, path), one, other, rounds)


def _command(words, url):
    return 1000 * report.seconds(
        subprocess.run, [KICKOFF, *words.split(), "--db", url], check=True, capture_output=True
    )


def _burst(backend, folder, url):
    if url:
        return contenders.measure("Kickoff", "burst", url)
    with new_database(backend, folder) as empty:
        return contenders.measure("Kickoff", "burst", empty)


def _compare(title, measurement, small, large, rounds):
    results = report.interleaved({"small": partial(measurement, small), "large": partial(measurement, large)}, rounds)
    ratio = report.ratio(results["large"], results["small"])
    report.row(title, median(results["small"]), median(results["large"]), f"{ratio:.2f}x")
