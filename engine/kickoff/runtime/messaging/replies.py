"""Answering callers, and waiting for an answer."""

import threading
import time
from collections.abc import Sequence

from kickoff.interpreter.signals import Address, Answer
from kickoff.model.clock import Instant
from kickoff.model.errors import Fault
from kickoff.model.values import Fields
from kickoff.runtime.messaging.outbox import Caller, Outbox
from kickoff.store import replies
from kickoff.store.database import Database, Transaction

# In seconds. An answer from a node in another process is only found by looking.
_FIRST_LOOK = 0.001
_POLL = 0.1

# By ticket: the threads of this process that wait.
_bells: dict[str, threading.Event] = {}


def reply(tx: Transaction, answer: Answer, outbox: Outbox, now: Instant, secrets: Sequence[str] = ()) -> None:
    if isinstance(answer.caller, list):
        outbox.returned(Caller(*answer.caller), answer.message, answer.fault, secrets=secrets)
    elif answer.caller:
        replies.add(tx, answer.caller, {"message": answer.message, "fault": answer.fault}, now)
        if bell := _bells.get(answer.caller):
            bell.set()


def refuse(tx: Transaction, caller: Address, fault: Fault, now: Instant) -> None:
    outbox = Outbox()
    reply(tx, Answer(caller, None, fault.dump()), outbox, now)
    outbox.post(tx, now)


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
