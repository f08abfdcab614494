"""The keys of messages for Python workflows, and of messages for one instance alone."""

from collections.abc import Sequence
from contextlib import suppress

from kickoff.interpreter.inbound import field_values, matching_key, waiting_key
from kickoff.model.errors import Fault
from kickoff.model.values import Fields
from kickoff.store import mailboxes, match_fields
from kickoff.store.database import Transaction


def workflow_keys(tx: Transaction, envelope: Fields) -> list[str]:
    """One for each way in which the workflow has ever matched the message, the most particular first."""
    known = match_fields.of(tx, envelope["process"], envelope["operation"])
    return [key for fields in (*sorted(known, key=len, reverse=True), ()) for key in _key(envelope, fields)]


def learn(tx: Transaction, mailbox: str, operation: str, fields: Sequence[str]) -> None:
    """A workflow waits for a message with these fields. If none ever has, the kept messages get a key for that."""
    if [*fields] in match_fields.of(tx, mailbox, operation):
        return
    match_fields.add(tx, mailbox, operation, fields)
    for id, envelope in mailboxes.all_of(tx, mailbox):
        if envelope["operation"] == operation:
            mailboxes.add_keys(tx, id, envelope, kept_under(envelope, _key(envelope, fields)))


def kept_under(envelope: Fields, keys: Sequence[str]) -> list[str]:
    return [addressed(key, envelope["to"]) for key in keys] if "to" in envelope else [*keys]


def addressed(key: str, chain: int) -> str:
    """What a message is kept under if only one chain may take it."""
    return waiting_key(str(chain), key, ())


def _key(envelope: Fields, fields: Sequence[str]) -> list[str]:
    """None if the message lacks one of the fields."""
    with suppress(Fault):
        match = dict(zip(fields, field_values(fields, envelope["message"]), strict=True))
        return [matching_key(envelope["process"], envelope["operation"], match)]
    return []
