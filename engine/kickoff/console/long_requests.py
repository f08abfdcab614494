"""Requests that may wait long each take a place, so that they can never hold all of the server's threads."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import BoundedSemaphore

from flask import Flask, current_app
from werkzeug.exceptions import TooManyRequests

LIMITS = {"soap": 64, "data": 16, "replies": 16}
# What `kickoff serve` runs with. The rest are always free for the console and the API.
THREADS = sum(LIMITS.values()) + 16


def install(app: Flask) -> None:
    app.extensions["kickoff.semaphores"] = {kind: BoundedSemaphore(limit) for kind, limit in LIMITS.items()}


@contextmanager
def place(kind: str) -> Iterator[bool]:
    """Says whether one was free."""
    semaphore: BoundedSemaphore = current_app.extensions["kickoff.semaphores"][kind]
    is_taken = semaphore.acquire(blocking=False)
    try:
        yield is_taken
    finally:
        if is_taken:
            semaphore.release()


@contextmanager
def data_call() -> Iterator[None]:
    with place("data") as has_place:
        if not has_place:
            refusal = f"{LIMITS['data']} calls to data sources are under way, which is the limit"
            raise TooManyRequests(refusal, retry_after=1)
        yield
