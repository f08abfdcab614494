"""DBOS, with its database-backed schedules and a queue that polls every 50 ms."""

import sqlite3
import time
from contextlib import closing

import dbos._scheduler
from dbos import DBOS

from benchmarks.drivers import work

# For its first minute DBOS reads every schedule once a second, which a long-running server does not.
dbos._scheduler._STARTUP_FAST_POLL_DURATION_SEC = 0

step = DBOS.step()(work.empty)


@DBOS.workflow()
def firing(slot, context):
    step()


@DBOS.workflow()
def ten_steps():
    for _ in range(work.STEPS):
        step()


def _launch(url, threads=4):
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            connection.execute("PRAGMA journal_mode = WAL")
    settings = {"name": "bench", "application_version": "1", "log_level": "ERROR", "max_executor_threads": threads}
    DBOS(config={"system_database_url": url, **settings})
    DBOS.launch()
    return DBOS.register_queue("work", polling_interval_sec=0.05)


def _is_idle():
    return not DBOS.list_workflows(status=["ENQUEUED", "PENDING"], limit=1)


def burst(url, count=work.BURST):
    _launch(url)
    due = int(time.time()) + 8 + count // 400
    at = time.gmtime(due)
    rule = {"workflow_fn": firing, "schedule": f"{at.tm_sec} {at.tm_min} * * * *", "queue_name": "work"}
    DBOS.apply_schedules([{"schedule_name": f"job{n}", "context": n, **rule} for n in range(count)])
    DBOS.destroy()
    _launch(url)  # so that it has read all schedules before they are due
    time.sleep(due - time.time())
    return work.rate(count, lambda: None, lambda: len(work.done) == count and _is_idle())


def steps(url, count=1000):
    _launch(url, threads=2)  # its fastest
    return work.rate(
        count,
        lambda: [DBOS.start_workflow(ten_steps) for _ in range(count)],
        lambda: len(work.done) == count * work.STEPS and _is_idle(),
    )


if __name__ == "__main__":
    work.main({"burst": burst, "steps": steps})
