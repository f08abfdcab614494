"""Three real nodes, killed in turn, against a server that counts its callers."""

import threading
import time
from bisect import bisect_left
from contextlib import ExitStack

import pytest

from kickoff import Engine
from tests.support.server import Server
from tests.support.web import eventually

pytestmark = pytest.mark.slow

KILLS, SECONDS_BETWEEN = 3, 4


class Vendor:
    def __init__(self, seconds):
        self._seconds = seconds
        self._lock = threading.Lock()
        self.calls = []
        """When each began and ended."""

    def respond(self, request):
        began = time.monotonic()
        time.sleep(self._seconds)
        with self._lock:
            self.calls.append((began, time.monotonic()))
        return 200, {}, b""


@pytest.mark.timeout(300)
@pytest.mark.parametrize(
    ("limits", "seconds", "best"), [({"concurrency": 4, "rate": 10}, 0.05, 10), ({"concurrency": 4}, 0.5, 8)]
)
def test_limits_hold_and_are_used(db, tmp_path, web, limits, seconds, best):
    vendor, kills, count = Vendor(seconds), [], 30 * best
    web.respond = vendor.respond
    with Engine(db) as engine, ExitStack() as cleanup:
        nodes = [cleanup.enter_context(Server(db, tmp_path, "--node", name, "--no-console")) for name in "abc"]
        engine.pool("vendor", **limits)
        call = {"url": web.url, "pool": "vendor"}
        engine.define("Sync", {"forEach": "n", "in": "{{ range(20) | list }}", "parallel": 5, "do": {"invoke": call}})
        engine.schedule_all({f"sync-{n}": {"process": "Sync"} for n in range(3)})
        engine.schedule_all({f"job-{n}": call for n in range(count - 60)})
        for node in nodes[:KILLS]:
            time.sleep(SECONDS_BETWEEN)
            kills.append(time.monotonic())
            node.kill()
            node.start()
        eventually(lambda: not engine.schedules(status="running").items and not engine.pools.list()[0].waiting, 120)
        assert engine.history(outcome="faulted").items == []

    starts = sorted(began for began, _ in vendor.calls)
    assert count <= len(starts) <= count + KILLS * limits["concurrency"]
    # What a node had sent when it was killed goes on at the other end.
    whole = [call for call in vendor.calls if not any(call[0] - 0.1 <= kill <= call[1] for kill in kills)]
    at_once = max(sum(began <= start < ended for began, ended in whole) for start in starts)
    in_a_second = max(bisect_left(starts, start + 1) - number for number, start in enumerate(starts))
    usage = len(starts) / (starts[-1] - starts[0]) / best
    print(f"{at_once} at once, {in_a_second} in a second, {usage:.0%} of the limit")
    assert at_once <= limits["concurrency"]
    assert in_a_second <= limits.get("rate", in_a_second)
    assert usage > 0.5  # a loaded machine gets less than an idle one, so this only shows that the pool keeps going
