"""Answering callers, and waiting for an answer."""

from collections.abc import Sequence

from kickoff.interpreter.signals import Address, Answer
from kickoff.model.clock import Instant
from kickoff.model.errors import Fault
from kickoff.model.values import Fields
from kickoff.runtime.messaging.outbox import Caller, Outbox
from kickoff.store import replies
from kickoff.store.database import Database, Transaction


def reply(tx: Transaction, answer: Answer, outbox: Outbox, now: Instant, secrets: Sequence[str] = ()) -> None:
    if isinstance(answer.caller, list):
        outbox.returned(Caller(*answer.caller), answer.message, answer.fault, secrets=secrets)
    elif answer.caller:
        replies.add(tx, answer.caller, {"message": answer.message, "fault": answer.fault}, now)
        tx.ring(answer.caller)


def refuse(tx: Transaction, caller: Address, fault: Fault, now: Instant) -> None:
    outbox = Outbox()
    reply(tx, Answer(caller, None, fault.dump()), outbox, now)
    outbox.post(tx, now)


def wait(database: Database, ticket: str, deadline: float) -> Fields | None:
    """The answer's `message` and `fault`, or None once `time.monotonic()` has reached `deadline`."""

    def look() -> Fields | None:
        with database.reading() as tx:
            return replies.get(tx, ticket)

    return database.waking.wait_for(ticket, look, deadline)
