"""What every Python contender is asked to do. It needs the standard library alone, as the peers' environment does."""

import asyncio
import json
import os
import random
import statistics
import subprocess
import sys
import time
from datetime import UTC, datetime

BURST = 5000
TICKING = 200
TICKING_SECONDS = 10
STEPS = 10
JOBS = 10_000
ENQUEUED = 2000
ALONE = 31
_FED = 200

done = []


def empty():
    done.append(None)


def waiting():
    time.sleep(0.05)
    done.append(None)


def computing():
    sum(number * number for number in range(30_000_000))


async def empty_async():
    done.append(None)


async def sleeping_async():
    await asyncio.sleep(1)


def numbered(n: int) -> int:
    done.append(n)
    return n


def arrived(sent: float) -> None:
    """The monotonic clock is the same for all processes."""
    done.append(time.monotonic() - sent)


def now_and_then(count=_FED):
    """At uneven moments, so that no contender's polling falls into step with it."""
    pauses = random.Random(0)
    for _ in range(count):
        time.sleep(pauses.uniform(0.01, 0.03))
        yield


def median_latency_ms(driver, url):
    """Of the jobs that the driver's `feed` enqueues from another process."""
    subprocess.run([sys.executable, "-m", driver, "feed", url], check=True, stdout=subprocess.DEVNULL)
    rate(_FED, lambda: None, lambda: len(done) == _FED)
    return statistics.median(done) * 1000


def daily_times(count):
    """As many different (hour, minute) pairs as there are, none of which comes round within the hour."""
    this_hour = datetime.now(UTC).hour
    return [((this_hour + 2 + n // 60 % 21) % 24, n % 60) for n in range(count)]


def rate(count, begin, is_finished=lambda: True):
    """Things a second, from the call of `begin` until `is_finished`."""
    started = time.perf_counter()
    begin()
    while not is_finished():
        if time.perf_counter() - started > 600:
            raise TimeoutError(f"only {len(done)} of {count} are done")
        time.sleep(0.002)
    return count / (time.perf_counter() - started)


def p99_ms(delays):
    return sorted(delays)[len(delays) * 99 // 100] * 1000


def main(works):
    work, url, *options = sys.argv[1:]
    settings = {name: int(value) if value.isdigit() else value for name, value in (it.split("=", 1) for it in options)}
    print(json.dumps(works[work](url, **settings)), flush=True)
    os._exit(0)  # shutting down is not part of any figure
