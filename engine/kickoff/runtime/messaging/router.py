"""Brings messages and the instances that wait for them together, inside the transaction that causes it.

Each row of `waiters` is good for one message. The instance puts it back once it has read that message, if it still
waits. So messages with the same key are read in the order in which they were sent.
"""

import logging
from collections.abc import Collection
from typing import Literal, NamedTuple

from kickoff.interpreter.definition import Process
from kickoff.interpreter.inbound import Operation, start_input
from kickoff.interpreter.interpreter import create
from kickoff.interpreter.signals import Address
from kickoff.model.clock import HOUR, Instant
from kickoff.model.errors import Conflict, Fault, InvalidInput, NotFound, quoted, suggestion, within
from kickoff.model.identity import Identity
from kickoff.model.values import Fields, Json
from kickoff.runtime.catalog import Catalog, Deployed
from kickoff.runtime.messaging.children import post_all
from kickoff.runtime.messaging.replies import refuse
from kickoff.store import chains, mailboxes, replies, waiters
from kickoff.store.chains import Claim
from kickoff.store.database import Transaction

log = logging.getLogger("kickoff")

MAX_KEPT = 10_000
KEPT_FOR = 7 * 24 * HOUR
REPLIES_KEPT_FOR = 2 * HOUR
_PRUNED_AT_ONCE = 200


class Sent(NamedTuple):
    outcome: Literal["started", "delivered", "kept"]
    instance: str | None = None
    will_reply: bool = False


class Router:
    def __init__(self, tx: Transaction, catalog: Catalog, now: Instant) -> None:
        self._tx = tx
        self._catalog = catalog
        self._now = now

    def send(
        self,
        process: str,
        operation: str,
        message: Json,
        caller: Address,
        life: int | None = None,
        parent: int | None = None,
    ) -> Sent:
        """`life` is how long a request is kept. An abort of `parent` reaches an instance that it starts."""
        versions = self._versions(process, operation)
        will_reply = versions[0].replies
        if versions[0].accept:
            with within("message"):
                message = versions[0].accept(message)
        envelope = {
            "process": process,
            "operation": operation,
            "message": message,
            "keys": _waiting_keys(versions, message),
            "holds": [key for known in versions for key in known.holding_keys(known.awaited_sets(), message)],
            "caller": caller if will_reply else None,
            "parent": parent,
            "sentAt": self._now,
            "expiresAt": self._now + (life if will_reply and life is not None else KEPT_FOR),
        }
        return self.route(envelope, is_new=True)._replace(will_reply=will_reply)

    def route(self, envelope: Fields, *, is_new: bool = False) -> Sent:
        """Give a message to an instance that waits for it, or start one with it, or else keep it."""
        tx, kept = self._tx, 0
        # An instance's row is locked before a mailbox, so the usual case is tried without the latter.
        if instance := self._deliver(envelope):
            return Sent("delivered", instance)
        deployed = self._started_by(envelope)
        if envelope["keys"] or deployed is None:
            kept = mailboxes.lock(tx, envelope["process"])
            if instance := self._deliver(envelope):
                return Sent("delivered", instance)
        if deployed and not any(waiters.first(tx, key) for key in envelope["holds"]):
            return Sent("started", self._start(deployed, envelope))
        if is_new and kept >= MAX_KEPT:
            raise Conflict(f"{MAX_KEPT:,} messages already wait for instances of {envelope['process']}")
        mailboxes.keep(tx, envelope, {*envelope["keys"], *envelope["holds"]})
        return Sent("kept")

    def listen(self, row: Claim, process: str, keys: Collection[str]) -> None:
        """Give an instance the oldest kept message for each key, or else have it wait under that key."""
        mailboxes.lock(self._tx, process)
        found = {key: self._take(key) for key in mailboxes.keys_with_messages(self._tx, keys)}
        if letters := [_letter(envelope, key) for key, envelope in found.items() if envelope]:
            letters.sort(key=lambda letter: letter["envelope"]["sentAt"])
            post_all(self._tx, chains.of_instance(self._tx, row.chain, row.generation), letters, self._now)
        waiters.add(self._tx, row, process, [key for key in keys if not found.get(key)])

    def release(self, process: str, keys: Collection[str]) -> None:
        """An instance that held these keys has ended, so the messages that waited for it may start another."""
        mailboxes.lock(self._tx, process)
        for key in mailboxes.keys_with_messages(self._tx, keys):
            while not waiters.first(self._tx, key) and (envelope := self._take(key)):
                if self.route(envelope).outcome == "kept":
                    break

    def _versions(self, process: str, operation: str) -> list[Operation]:
        """The operation as the newest version knows it, and as those do whose instances still wait."""
        newest = self._catalog.newest(process)
        older = map(self._catalog.deployed, waiters.versions_before(self._tx, process, newest.id))
        known = [deployed.process.operations for deployed in (newest, *older)]
        if versions := [operations[operation] for operations in known if operation in operations]:
            return versions
        raise NotFound(f"{process} takes no message {quoted(operation)}{suggestion(operation, known[0])}")

    def _started_by(self, envelope: Fields) -> Deployed | None:
        try:
            deployed = self._catalog.newest(envelope["process"])
        except (NotFound, InvalidInput):
            return None
        return deployed if deployed.process.is_started_by(envelope["operation"]) else None

    def _deliver(self, envelope: Fields) -> str | None:
        for key in envelope["keys"]:
            while waiter := waiters.first(self._tx, key):
                row = chains.of_instance(self._tx, *waiter, lock=True)
                if waiters.remove(self._tx, *waiter, [key]) and row:
                    post_all(self._tx, row, [_letter(envelope, key)], self._now)
                    return f"{row.chain}.{row.generation}"
        return None

    def _start(self, deployed: Deployed, envelope: Fields) -> str:
        process, now = deployed.process, self._now
        input = start_input(envelope["operation"], envelope["message"])
        state = create(process, input, Identity(0, 0, process.name, now), now, envelope["caller"])
        columns = {"process": process.name, "definition": deployed.id, "parent": envelope["parent"], "created_at": now}
        row = chains.insert(self._tx, {**columns, "wake_at": now, "state": state.dump()})
        assert row, "it has no name that could be taken"
        hold_start_keys(self._tx, row, process, input)
        return f"{row.id}.1"

    def _take(self, key: str) -> Fields | None:
        while (envelope := mailboxes.take_oldest(self._tx, key)) and envelope["expiresAt"] <= self._now:
            _expire(self._tx, envelope, self._now)
        return envelope


def hold_start_keys(tx: Transaction, row: Claim, process: Process, input: Fields) -> None:
    """For a new instance: its next message may come before a node has so much as looked at it."""
    if process.held_sets and process.is_started_by(input.get("operation")):
        operation = process.operations[input["operation"]]
        uses = [use for start in operation.starts for use in start.correlations if use.set in process.held_sets]
        waiters.add(tx, row, process.name, operation.holding_keys(uses, input["message"]))


def _letter(envelope: Fields, key: str) -> Fields:
    return {"type": "message", "envelope": envelope, "key": key}


def _waiting_keys(versions: list[Operation], message: Json) -> list[str]:
    keys, faults = [], []
    for operation in versions:
        try:
            keys += operation.waiting_keys(message)
        except Fault as fault:
            faults.append(fault)
    if len(faults) == len(versions):
        raise InvalidInput(faults[0].message or faults[0].name, "message")
    return [*dict.fromkeys(keys)]


def prune(tx: Transaction, now: Instant) -> bool:
    """Remove some messages that have expired and some old replies, and say whether there may be more."""
    expired = mailboxes.expired(tx, now, _PRUNED_AT_ONCE)
    for process in sorted({message.process for message in expired}):
        mailboxes.lock(tx, process)
    for message in expired:
        if envelope := mailboxes.take(tx, message.id):
            _expire(tx, envelope, now)
    return _PRUNED_AT_ONCE in (replies.prune(tx, now - REPLIES_KEPT_FOR, _PRUNED_AT_ONCE), len(expired))


def _expire(tx: Transaction, envelope: Fields, now: Instant) -> None:
    cause = f"no instance of {envelope['process']} took the message {envelope['operation']} in time"
    log.warning("A message is dropped: %s", cause)
    refuse(tx, envelope["caller"], Fault("expired", cause), now)
