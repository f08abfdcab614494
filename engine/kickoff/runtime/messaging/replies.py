"""Answering callers, and waiting for an answer."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count

import orjson

from kickoff.interpreter.signals import Address, Answer
from kickoff.model.clock import Instant
from kickoff.model.errors import Fault
from kickoff.model.values import Fields, dumps
from kickoff.runtime.messaging.outbox import Caller, Outbox
from kickoff.store import replies
from kickoff.store.database import Database, Transaction

# By ticket: where a thread of this process finds the answer that a node of this process has committed.
_expected: dict[str, list[str]] = {}


def reply(tx: Transaction, answer: Answer, outbox: Outbox, now: Instant, secrets: Sequence[str] = ()) -> None:
    if isinstance(answer.caller, list):
        outbox.returned(Caller(*answer.caller), answer.message, answer.fault, secrets=secrets)
    elif answer.caller:
        replies.add(tx, answer.caller, given := {"message": answer.message, "fault": answer.fault}, now)
        if (handed := _expected.get(answer.caller)) is not None:
            tx.after_commit.append(partial(handed.append, dumps(given)))
        tx.ring(answer.caller)


def refuse(tx: Transaction, caller: Address, fault: Fault, now: Instant) -> None:
    outbox = Outbox()
    reply(tx, Answer(caller, None, fault.dump()), outbox, now)
    outbox.post(tx, now)


@contextmanager
def expecting(ticket: str) -> Iterator[None]:
    """Around both the sending of a request and the `wait` for its answer, which then seldom has to read."""
    _expected[ticket] = []
    try:
        yield
    finally:
        del _expected[ticket]


def wait(database: Database, ticket: str, deadline: float) -> Fields | None:
    """The answer's `message` and `fault`, or None once `time.monotonic()` has reached `deadline`."""
    handed, looks = _expected.get(ticket), count()

    def look() -> Fields | None:
        if handed:
            answer: Fields = orjson.loads(handed[0])
            return answer
        if handed is not None and next(looks) == 0 and time.monotonic() < deadline:
            return None  # the request has only just been sent
        with database.reading() as tx:
            return replies.get(tx, ticket)

    return database.waking.wait_for(ticket, look, deadline)
