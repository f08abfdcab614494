"""Answering callers, and waiting for an answer."""

import threading
import time

from kickoff.model.clock import Instant
from kickoff.model.errors import Fault
from kickoff.model.values import Fields, Json
from kickoff.process.signals import Address
from kickoff.runtime.children import Caller, Returns
from kickoff.store import replies
from kickoff.store.database import Database, Transaction

# In seconds. An answer from a node in another process is only found by looking.
_FIRST_LOOK = 0.001
_POLL = 0.1

# By ticket: the threads of this process that wait.
_bells: dict[str, threading.Event] = {}


def reply(tx: Transaction, caller: Address, message: Json, fault: Fields | None, now: Instant) -> None:
    if isinstance(caller, list):
        Returns().add(Caller(*caller), message, fault).post(tx, now)
    elif caller:
        replies.add(tx, caller, {"message": message, "fault": fault}, now)
        if bell := _bells.get(caller):
            bell.set()


def refuse(tx: Transaction, caller: Address, fault: Fault, now: Instant) -> None:
    reply(tx, caller, None, fault.dump(), now)


def wait(database: Database, ticket: str, deadline: float) -> Fields | None:
    """The answer's `message` and `fault`, or None once `time.monotonic()` has reached `deadline`."""
    bell, pause = _bells.setdefault(ticket, threading.Event()), _POLL / 4
    try:
        while True:
            with database.reading() as tx:
                found = replies.get(tx, ticket)
            if found or time.monotonic() >= deadline:
                return found
            # The bell rings just before the answer is committed, so it is followed by a few quick looks.
            if bell.wait(min(pause, deadline - time.monotonic())):
                bell.clear()
                time.sleep(pause := _FIRST_LOOK)
            else:
                pause = min(2 * pause, _POLL)
    finally:
        _bells.pop(ticket, None)
