"""Brings messages and the instances that wait for them together, inside the transaction that causes it.

Each row of `waiters` is good for one message. The instance puts it back once it has read that message, if it still
waits. So messages with the same key are read in the order in which they were sent.
"""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from kickoff.interpreter.definition import Process
from kickoff.interpreter.inbound import start_input
from kickoff.model.clock import HOUR, Instant
from kickoff.model.errors import Conflict, InvalidInput, NotFound
from kickoff.model.identity import Lineage, random_root
from kickoff.model.values import Fields, Json
from kickoff.runtime import new_instances
from kickoff.runtime.catalog import Catalog, Deployed
from kickoff.runtime.messaging import matching
from kickoff.runtime.messaging.addressing import Sender, address
from kickoff.runtime.messaging.expiry import KEPT_FOR, expire, has_expired, lasts_with_its_instance
from kickoff.runtime.messaging.outbox import post
from kickoff.store import definitions, instances, mailboxes, replies, waiters
from kickoff.store.database import Transaction
from kickoff.store.instances import Claim, Instance

MAX_KEPT = 10_000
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
        self._learnt: dict[str, set[Sequence[str]]] = {}

    def send(self, process: str, operation: str, message: Json, sender: Sender, to: Instance | None = None) -> Sent:
        """With `to`, only that instance's chain can take it."""
        envelope, will_reply = address(self._tx, self._catalog, self._now, process, operation, message, sender, to)
        if "workflow" in envelope and not to and (instance := self._deliver_to_older(process, envelope)):
            return Sent("delivered", instance)
        return self.route(envelope, is_new=sender.may_be_refused)._replace(will_reply=will_reply)

    def route(self, envelope: Fields, *, is_new: bool = False) -> Sent:
        """Give a message to an instance that waits for it, or start one with it, or else keep it."""
        tx, kept, deployed = self._tx, 0, self._started_by(envelope)
        if envelope["keys"] or deployed is None:
            kept = mailboxes.lock(tx, envelope["process"])
            if "workflow" in envelope:
                envelope = {**envelope, "keys": matching.workflow_keys(tx, envelope)}
            if instance := self._deliver(envelope):
                return Sent("delivered", instance)
        if deployed and not any(waiters.first(tx, key) for key in envelope["holds"]):
            return Sent("started", self._start(deployed, envelope))
        if is_new and kept >= MAX_KEPT:
            raise Conflict(f"{MAX_KEPT:,} messages already wait for instances of {envelope['process']}")
        mailboxes.keep(tx, envelope, {*matching.kept_under(envelope, envelope["keys"]), *envelope["holds"]})
        return Sent("kept")

    def listen(self, row: Claim, process: str, keys: Collection[str], matches: Collection[Sequence[str]] = ()) -> None:
        """Give an instance the oldest kept message for each key, or else have it wait under that key.

        `matches` are the operations and fields that a workflow's keys are made of.
        """
        tx = self._tx
        is_empty = not mailboxes.lock(tx, process)
        for operation, *fields in {match for match in matches if match[1:]} - self._learnt.setdefault(process, set()):
            matching.learn(tx, process, operation, fields)
        self._learnt[process].update(matches)
        # Those for this instance alone come first.
        meant = {} if is_empty else {matching.addressed(key, row.chain): key for key in keys} | {it: it for it in keys}
        present, found = {*mailboxes.keys_with_messages(tx, meant)}, dict[str, Fields]()
        for stored, key in meant.items():
            if stored in present and key not in found and (envelope := self._take(stored)):
                found[key] = envelope
        events = [_event(envelope, key) for key, envelope in found.items()]
        if events and (saved := instances.find(tx, row.key)):
            post(tx, [(saved, sorted(events, key=lambda event: event["envelope"]["sentAt"]))], self._now)
        waiters.add(tx, row, process, [key for key in keys if key not in found])

    def release(self, process: str, keys: Collection[str]) -> None:
        """An instance that held these keys has ended, so the messages that waited for it may start another."""
        mailboxes.lock(self._tx, process)
        for key in mailboxes.keys_with_messages(self._tx, keys):
            while not waiters.first(self._tx, key) and (envelope := self._take(key)):
                if self.route(envelope).outcome == "kept":
                    break

    def prune(self) -> bool:
        """Remove some messages that have expired and some old replies, and say whether there may be more."""
        tx, certain = self._tx, self._catalog.clock.certain()
        expired = mailboxes.expired(tx, certain, _PRUNED_AT_ONCE)
        mailboxes.lock_all(tx, {message.process for message in expired})
        for message in expired:
            if (envelope := mailboxes.take(tx, message.id)) is None:
                continue
            if lasts_with_its_instance(envelope) and instances.current(tx, envelope["to"]):
                self.route({**envelope, "expiresAt": self._now + KEPT_FOR})
            else:
                expire(self._tx, self._catalog, self._now, envelope)
        return _PRUNED_AT_ONCE in (replies.prune(tx, certain - REPLIES_KEPT_FOR, _PRUNED_AT_ONCE), len(expired))

    def _deliver_to_older(self, process: str, envelope: Fields) -> str | None:
        """A workflow's name may have stood for other functions, whose instances still wait."""
        versions = (
            self._catalog.deployed(it.id) for it in definitions.versions(self._tx, "process", process) if it.digest
        )
        older = {it.process.function for it in versions if it.process.function} - {envelope["process"]}
        mailboxes.lock_all(self._tx, {*older, envelope["process"]} if older else ())
        for function in sorted(older):
            readdressed = {**envelope, "process": function}
            if instance := self._deliver({**readdressed, "keys": matching.workflow_keys(self._tx, readdressed)}):
                return instance
        return None

    def _started_by(self, envelope: Fields) -> Deployed | None:
        if "to" in envelope or "workflow" in envelope:
            return None
        try:
            deployed = self._catalog.newest(envelope["process"])
        except (NotFound, InvalidInput):
            return None
        return deployed if deployed.process.is_started_by(envelope["operation"]) else None

    def _deliver(self, envelope: Fields) -> str | None:
        for key in envelope["keys"]:
            while waiter := waiters.first(self._tx, key, envelope.get("to")):
                row = instances.find(self._tx, waiter, lock=True)
                if waiters.remove(self._tx, *waiter, [key]) and row:
                    post(self._tx, [(row, [_event(envelope, key)])], self._now)
                    return row.public_id
        return None

    def _start(self, deployed: Deployed, envelope: Fields) -> str:
        input, lineage = (
            start_input(envelope["operation"], envelope["message"]),
            Lineage(envelope.get("root") or random_root(), trace=envelope.get("trace")),
        )
        new = new_instances.for_input(
            deployed, input, lineage, self._now, secrets=envelope.get("secrets", ()), reply_to=envelope["caller"]
        )._replace(wake_at=self._now, parent=envelope["parent"])
        [id] = instances.create(self._tx, [new])
        hold_start_keys(self._tx, Instance.stored_as(id, new), deployed.process, input)
        return f"{id}.1"

    def _take(self, key: str) -> Fields | None:
        while (envelope := mailboxes.take_oldest(self._tx, key)) and has_expired(envelope, self._catalog, self._now):
            expire(self._tx, self._catalog, self._now, envelope)
        return envelope


def hold_start_keys(tx: Transaction, row: Claim, process: Process, input: Fields) -> None:
    """For a new instance: its next message may come before a node has so much as looked at it."""
    if process.held_sets and process.is_started_by(input.get("operation")):
        operation = process.operations[input["operation"]]
        uses = [use for start in operation.starts for use in start.correlations if use.set in process.held_sets]
        waiters.add(tx, row, process.name, operation.holding_keys(uses, input["message"]))


def _event(envelope: Fields, key: str) -> Fields:
    """A kept message may have been given `key` since it was sent."""
    keys = envelope["keys"] if key in envelope["keys"] else [key]
    return {"type": "message", "envelope": {**envelope, "keys": keys}, "key": key}
