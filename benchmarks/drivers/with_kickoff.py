"""Kickoff with its default settings, through its public interface."""

import secrets
import time
from datetime import UTC, datetime, timedelta

from benchmarks.drivers import served, with_kickoff_jobs, work
from kickoff import Engine
from kickoff.testing import ManualClock

_delays = []


def note_delay(context):
    _delays.append(time.time() - context.slot.timestamp())


def _completed(node):
    """Runs whose record and successor have been committed."""
    return node.metrics.runs["completed"]


def add_due(url, count, trigger="interval", /, due=None, **action):
    """Store schedules that are due now, or at the Unix time `due`, under new names."""
    now, prefix = datetime.fromtimestamp(due or time.time(), UTC), secrets.token_hex(3)
    rules = [
        {"cron": f"{minute} {hour} * * *", "timezone": "UTC"}
        if trigger == "cron"
        else {"interval": "PT30M", "startDate": now}
        for hour, minute in work.daily_times(count)
    ]
    # A new cron waits for its first match, so these are made a day ago, and each has missed exactly one.
    with Engine(url, clock=ManualClock(now - timedelta(days=1))) as engine:
        return [*engine.schedule_all({f"{prefix}-{n}": {**rule, **action} for n, rule in enumerate(rules)})]


def burst(url, count=work.BURST, trigger="interval", task="empty", target=None, threads=None):
    names = add_due(url, count, trigger, **({"url": target} if target else {"task": f"{work.__name__}:{task}"}))
    engine = Engine(url)
    if target:
        import requests  # noqa: F401  (the peer has imported it before its clock starts, too)
    node = engine.make_node(**({"workers": threads} if threads else {}))
    rate = work.rate(count, node.start, lambda: _completed(node) >= count)
    for name in names[:: count // 10]:
        schedule = engine.get_schedule(name)
        assert schedule.next_slot > engine.now(), schedule
        assert [item.outcome for item in engine.history(name).items] == ["completed"]
    node.stop()
    return rate


def served_burst(url, count=work.BURST):
    with served.serving(url):
        return count / served.seconds_for(url, count, "empty", add_due)


def create(url, count=2000):
    engine = Engine(url)
    engine.schedule("first", manual=True)
    return work.rate(
        count, lambda: [engine.schedule(f"job{n}", task=work.empty, interval="PT30M") for n in range(count)]
    )


def create_in_bulk(url, count=20_000):
    engine = Engine(url)
    engine.schedule("first", manual=True)
    return work.rate(
        count, lambda: engine.schedule_all({f"job{n}": {"task": work.empty, "interval": "PT30M"} for n in range(count)})
    )


def lateness(url):
    engine, begin = Engine(url), time.time() + 2
    starts = [datetime.fromtimestamp(begin + n / work.TICKING, UTC) for n in range(work.TICKING)]
    engine.schedule_all(
        {f"job{n}": {"task": note_delay, "interval": "PT1S", "startDate": at} for n, at in enumerate(starts)}
    )
    engine.start_node()
    time.sleep(begin + work.TICKING_SECONDS - time.time())
    assert len(_delays) > 0.98 * work.TICKING * work.TICKING_SECONDS, len(_delays)
    return work.p99_ms(_delays[:])


def steps(url, count=1000):
    engine = Engine(url)
    engine.define("Steps", {"sequence": [{"invoke": {"task": f"{work.__name__}:empty"}}] * work.STEPS})
    node = engine.start_node()
    rate = work.rate(count, lambda: [engine.start("Steps") for _ in range(count)], lambda: _completed(node) == count)
    assert len(work.done) == count * work.STEPS
    return rate


if __name__ == "__main__":
    work.main(
        {
            it.__name__: it
            for it in (burst, served_burst, create, create_in_bulk, lateness, steps, *with_kickoff_jobs.WORKS)
        }
    )
