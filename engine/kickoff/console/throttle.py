"""Slows down the guessing of passwords.

Failures count against where they came from, never against a name alone, so a stranger cannot shut a user out.
"""

import logging
import math
import threading
from collections.abc import Callable
from contextlib import suppress
from ipaddress import IPv6Address, IPv6Network
from typing import TypeVar

from kickoff.model.clock import Clock
from kickoff.model.errors import KickoffError

log = logging.getLogger("kickoff")

T = TypeVar("T")

FAILURES_PER_NAME = 5
FAILURES_PER_SOURCE = 20
SECONDS_PER_FAILURE = 60
"""Each failure is forgiven after this long, one after the other."""
MAX_REMEMBERED = 100_000


class Throttled(KickoffError):
    def __init__(self, seconds: int) -> None:
        super().__init__(f"too many failed logins; try again in {seconds} seconds")
        self.seconds = seconds


class Throttle:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._forgiven_at: dict[int, float] = {}
        # One check at a time: guesses sent together are all counted, and hashing takes one core at most.
        self._lock = threading.Lock()

    def attempt(self, source: str, name: str, check: Callable[[], T | None]) -> T | None:
        """Call `check`, which returns None for a wrong password, unless `source` has failed too often."""
        allowances = {hash((source, name.strip())): FAILURES_PER_NAME, hash(source): FAILURES_PER_SOURCE}
        with self._lock:
            now = self._clock.monotonic()
            debts = {key: max(self._forgiven_at.get(key, now) - now, 0) for key in allowances}
            wait = max(debts[key] - (allowed - 1) * SECONDS_PER_FAILURE for key, allowed in allowances.items())
            if wait > 0:
                raise Throttled(math.ceil(wait))
            if (proof := check()) is None:
                log.warning("A login from %s failed", source)  # with no name, since people type passwords there
                for key, debt in debts.items():
                    self._forgiven_at.pop(key, None)
                    self._forgiven_at[key] = now + debt + SECONDS_PER_FAILURE
                while len(self._forgiven_at) > MAX_REMEMBERED:
                    del self._forgiven_at[next(iter(self._forgiven_at))]
            return proof


def source_of(address: str) -> str:
    """An IPv6 client has a whole /64 to choose from."""
    with suppress(ValueError):
        parsed = IPv6Address(address)
        return str(parsed.ipv4_mapped or IPv6Network((int(parsed), 64), strict=False))
    return address
