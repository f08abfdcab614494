"""APScheduler 3 on its SQLAlchemy store, with durable commits and no run dropped for lateness."""

import threading
import time
from datetime import UTC, datetime

import requests
import sqlalchemy as sa
from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
from apscheduler.schedulers.background import BackgroundScheduler

from benchmarks.drivers import work

_DRIVERS = {"postgresql": "postgresql+psycopg", "mysql": "mysql+pymysql"}
_sessions = threading.local()
_delays = []


def fetch(url):
    if not hasattr(_sessions, "own"):
        _sessions.own = requests.Session()
    _sessions.own.get(url, timeout=30).raise_for_status()
    work.done.append(None)


def note_delay(first_due):
    _delays.append((time.time() - first_due) % 1)


def _scheduler(url, threads=10):
    url = sa.make_url(url)
    if url.drivername == "sqlite":
        engine = sa.create_engine(url)
        pragmas = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL"
        sa.event.listen(engine, "connect", lambda connection, _: connection.executescript(pragmas))
    else:
        # Its fastest safe setting: each write is one statement, so it needs no transaction around it.
        url = url.set(drivername=_DRIVERS[url.drivername])
        engine = sa.create_engine(url, isolation_level="AUTOCOMMIT", skip_autocommit_rollback=True)
    store = SQLAlchemyJobStore(engine=engine)
    scheduler = BackgroundScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None, "max_instances": 20})
    scheduler.add_jobstore(store)
    scheduler.add_executor(ThreadPoolExecutor(threads))
    scheduler.start(paused=True)
    return scheduler, store


def burst(url, count=work.BURST, trigger="interval", task="empty", target=None, threads=10):
    scheduler, store = _scheduler(url, threads)
    now = datetime.now(UTC)
    function, arguments = (fetch, [target]) if target else (getattr(work, task), [])
    for n, (hour, minute) in enumerate(work.daily_times(count)):
        rule = {"hour": hour, "minute": minute} if trigger == "cron" else {"minutes": 30}
        scheduler.add_job(function, trigger, arguments, id=f"job{n}", next_run_time=now, **rule)
    return work.rate(
        count, scheduler.resume, lambda: len(work.done) == count and store.get_next_run_time() > datetime.now(UTC)
    )


def create(url, count=2000):
    scheduler, _ = _scheduler(url)
    return work.rate(
        count, lambda: [scheduler.add_job(work.empty, "interval", minutes=30, id=f"job{n}") for n in range(count)]
    )


def lateness(url):
    scheduler, _ = _scheduler(url)
    begin = time.time() + 2
    for n in range(work.TICKING):
        due = begin + n / work.TICKING
        scheduler.add_job(note_delay, "interval", [due], seconds=1, start_date=datetime.fromtimestamp(due, UTC))
    scheduler.resume()
    time.sleep(begin + work.TICKING_SECONDS - time.time())
    return work.p99_ms(_delays[:])


if __name__ == "__main__":
    work.main({"burst": burst, "create": create, "lateness": lateness})
