"""The same work for Kickoff and for each peer, on each database."""

import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from statistics import median
from typing import NamedTuple

from benchmarks import contenders, report
from benchmarks.drivers.with_kickoff import add_due
from tests.support.databases import new_database
from tests.support.server import KICKOFF


class Work(NamedTuple):
    title: str
    driver: str
    peers: tuple[str, ...] = ("APScheduler",)
    options: tuple[tuple[str, object], ...] = ()
    kickoff_driver: str | None = None


WORKS = {
    "burst": Work("Burst of 5,000, firings/s", "burst"),
    "served": Work("Burst of 5,000 through `kickoff serve`, firings/s", "burst", kickoff_driver="served_burst"),
    "burst-others": Work("Burst of 5,000, firings/s", "burst", ("DBOS", "Quartz")),
    "cron": Work("Burst with cron rules, firings/s", "burst", options=(("trigger", "cron"),)),
    "http": Work("Burst of 2,000 HTTP calls, firings/s", "burst", options=(("count", 2000), ("threads", 16))),
    "waiting": Work(
        "Burst of 1,500 tasks of 50 ms, firings/s",
        "burst",
        options=(("count", 1500), ("threads", 16), ("task", "waiting")),
    ),
    "lateness": Work("200 schedules at 1 s, p99 lateness in ms", "lateness", ("APScheduler", "Quartz")),
    "create": Work("Creating one at a time, schedules/s", "create"),
    "bulk": Work("Creating in bulk, schedules/s", "create", kickoff_driver="create_in_bulk"),
    "steps": Work("1,000 processes of 10 steps, instances/s", "steps", ("Restate", "DBOS")),
    "python-steps": Work(
        "1,000 Python workflows of 10 steps, instances/s", "steps", ("Restate", "DBOS"), kickoff_driver="python_steps"
    ),
    "alone": Work("One process of 10 steps, ms", "alone", ("Restate",)),
    "python-alone": Work("One Python workflow of 10 steps, ms", "alone", ("Restate",), kickoff_driver="python_alone"),
    "drain": Work("Draining 10,000 jobs, jobs/s", "drain", ("PgQueuer",)),
    "enqueue": Work("Enqueueing one at a time, jobs/s", "enqueue", ("PgQueuer",)),
    "enqueue-many": Work("Enqueueing in bulk, jobs/s", "enqueue_many", ("PgQueuer",)),
    "latency": Work("From an enqueue in another process to the job, median ms", "latency", ("PgQueuer",)),
}


def run(names, backends, rounds):
    """Returns the median burst rates by database and contender."""
    bursts = {}
    report.heading("Work", "Database", "Kickoff", "Peer", "Peer's figure", "Kickoff / peer")
    with _web_server() as address:
        for name in names:
            work = WORKS[name]
            options = dict(work.options, **({"target": address} if name == "http" else {}))
            for backend in backends:
                peers = [peer for peer in work.peers if contenders.runs_on(peer, backend)]
                drivers = {"Kickoff": work.kickoff_driver or work.driver} | dict.fromkeys(peers, work.driver)
                measurements = {who: partial(_measure, who, what, backend, options) for who, what in drivers.items()}
                results = report.interleaved(measurements, rounds if peers else 0)
                for peer in peers:
                    ours, theirs = float(median(results["Kickoff"])), float(median(results[peer]))
                    ratio = report.ratio(results["Kickoff"], results[peer])
                    report.row(work.title, report.DATABASES[backend], ours, peer, theirs, f"{ratio:.2f}x")
                    if name.startswith("burst"):
                        bursts.setdefault(report.DATABASES[backend], {"Kickoff": ours})[peer] = theirs
    return bursts


def start_up(rounds):
    peer = (
        "from apscheduler.schedulers.background import BackgroundScheduler as S\n"
        "scheduler = S(); scheduler.add_jobstore('sqlalchemy', url='{url}'); scheduler.start(paused=True)"
    )
    with tempfile.TemporaryDirectory() as folder:
        url = f"sqlite:///{folder}/start.db"
        add_due(url, 1000)
        commands = {
            "APScheduler": [contenders.peers_python(), "-c", peer.format(url=url)],
            "kickoff --help": [KICKOFF, "--help"],
            "kickoff list": [KICKOFF, "list", "--db", url],
        }
        run_quietly = partial(report.seconds, subprocess.run, check=True, capture_output=True)
        results = report.interleaved({name: partial(run_quietly, it) for name, it in commands.items()}, 3 * rounds)
    report.heading("Start-up", "Milliseconds", "/ APScheduler's")
    for name, times in results.items():
        report.row(f"`{name}`", median(times) * 1000, f"{report.ratio(times, results['APScheduler']):.2f}x")


def _measure(contender, driver, backend, options):
    if contender == "PgQueuer":
        backend = "postgres"  # the only one that it runs on
    with tempfile.TemporaryDirectory() as folder, new_database(backend, folder) as url:
        return contenders.measure(contender, driver, url, **options)


@contextmanager
def _web_server():
    command = [sys.executable, "-m", "benchmarks.drivers.web_server"]
    with subprocess.Popen(command, cwd=contenders.ROOT, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}/"
        finally:
            server.kill()
