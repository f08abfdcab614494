"""Brings messages and the instances that wait for them together, inside the transaction that causes it.

Each row of `waiters` is good for one message. The instance puts it back once it has read that message, if it still
waits. So messages with the same key are read in the order in which they were sent.
"""

import logging
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from kickoff.interpreter.definition import Process
from kickoff.interpreter.inbound import Operation, start_input
from kickoff.interpreter.signals import Address
from kickoff.model import tracing
from kickoff.model.clock import HOUR, Instant
from kickoff.model.errors import Conflict, Fault, InvalidInput, NotFound, quoted, suggestion, within
from kickoff.model.identity import Lineage, random_root
from kickoff.model.inputs import as_name, check_name
from kickoff.model.values import Fields, Json, dumps
from kickoff.runtime import new_instances
from kickoff.runtime.alerts import Alerts
from kickoff.runtime.catalog import Catalog, Deployed
from kickoff.runtime.messaging import matching
from kickoff.runtime.messaging.outbox import post
from kickoff.runtime.messaging.replies import refuse
from kickoff.store import definitions, functions, history, instances, mailboxes, replies, waiters
from kickoff.store.database import Transaction
from kickoff.store.history import Record
from kickoff.store.instances import Claim, Instance

log = logging.getLogger("kickoff")

MAX_KEPT = 10_000
KEPT_FOR = 7 * 24 * HOUR
REPLIES_KEPT_FOR = 2 * HOUR
_PRUNED_AT_ONCE = 200


class Sent(NamedTuple):
    outcome: Literal["started", "delivered", "kept"]
    instance: str | None = None
    will_reply: bool = False


class Sender(NamedTuple):
    reply_to: Address
    patience: int | None = None
    """For how long a request is kept, if not for as long as any message."""
    parent: int | None = None
    """The chain whose abort reaches an instance that the message starts."""
    root: str | None = None
    """That of the lineage of such an instance, if not a random one."""
    secrets: Sequence[str] = ()
    may_be_refused: bool = True
    """False if it has been told already that the message is stored, so that a full mailbox is no reason."""


class Router:
    def __init__(self, tx: Transaction, catalog: Catalog, now: Instant) -> None:
        self._tx = tx
        self._catalog = catalog
        self._now = now
        self._learnt: dict[str, set[Sequence[str]]] = {}

    def send(self, process: str, operation: str, message: Json, sender: Sender, to: Instance | None = None) -> Sent:
        """With `to`, only that instance's chain can take it."""
        envelope, will_reply = self.address(process, operation, message, sender, to)
        if "workflow" in envelope and not to and (instance := self._deliver_to_older(process, envelope)):
            return Sent("delivered", instance)
        return self.route(envelope, is_new=sender.may_be_refused)._replace(will_reply=will_reply)

    def address(
        self, process: str, operation: str, message: Json, sender: Sender, to: Instance | None = None
    ) -> tuple[Fields, bool]:
        """Check a message. Returns its envelope, and whether it gets a reply."""
        deployed = self._catalog.deployed(to.definition) if to else self._catalog.called(as_name(process, "process"))
        if deployed.process.function:
            operation = check_name(operation)
        if deployed.is_a_function and not functions.exists(self._tx, deployed.id):
            raise NotFound(f"there is no process {quoted(process)}, and no workflow of that name has been enqueued")
        versions = [] if deployed.process.function else self._versions(deployed, operation, also_older=not to)
        will_reply = bool(versions) and versions[0].replies
        if versions and versions[0].accept:
            with within("message"):
                message = versions[0].accept(message)
        envelope = {
            "process": deployed.process.mailbox,
            "operation": operation,
            "message": message,
            "keys": _waiting_keys(versions, message) if versions else [],
            "holds": [key for known in versions for key in known.holding_keys(known.awaited_sets(), message)],
            "caller": sender.reply_to if will_reply else None,
            "parent": sender.parent,
            "root": sender.root,
            "secrets": sender.secrets,
            "trace": tracing.of_caller(),
            "sentAt": self._now,
            "expiresAt": self._now + (sender.patience if will_reply and sender.patience is not None else KEPT_FOR),
        }
        if not versions:
            envelope["workflow"] = deployed.id
        if to:
            envelope |= {"to": to.chain, "holds": []}
            if versions and not envelope["keys"]:
                raise NotFound(f"{quoted(operation)} only starts instances of {process}")
        return envelope, will_reply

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
            if _lasts_with_its_instance(envelope) and instances.current(tx, envelope["to"]):
                self.route({**envelope, "expiresAt": self._now + KEPT_FOR})
            else:
                self._expire(envelope)
        return _PRUNED_AT_ONCE in (replies.prune(tx, certain - REPLIES_KEPT_FOR, _PRUNED_AT_ONCE), len(expired))

    def _versions(self, newest: Deployed, operation: str, *, also_older: bool) -> list[Operation]:
        """The operation as the newest version knows it, and as those do whose instances still wait."""
        process = newest.process.name
        older = waiters.versions_before(self._tx, process, newest.id) if also_older else ()
        known = [deployed.process.operations for deployed in (newest, *map(self._catalog.deployed, older))]
        if versions := [operations[operation] for operations in known if operation in operations]:
            return versions
        raise NotFound(f"{process} takes no message {quoted(operation)}{suggestion(operation, known[0])}")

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
        while (envelope := mailboxes.take_oldest(self._tx, key)) and self._has_expired(envelope):
            self._expire(envelope)
        return envelope

    def _owners(self, name: str) -> tuple[Sequence[str], str | None]:
        """Whom a process alerts, and its group."""
        with suppress(NotFound, InvalidInput):
            process = self._catalog.newest(name).process
            return process.alert, process.group
        return (), None

    def _has_expired(self, envelope: Fields) -> bool:
        """A caller who has given up was promised that no instance takes its request, whatever the clock is worth."""
        if _lasts_with_its_instance(envelope):
            return False
        is_awaited = envelope["expiresAt"] - envelope["sentAt"] < KEPT_FOR
        return bool(envelope["expiresAt"] <= (self._now if is_awaited else self._catalog.clock.certain()))

    def _expire(self, envelope: Fields) -> None:
        tx, now, process = self._tx, self._now, envelope["process"]
        cause = f"no instance of {process} took the message {envelope['operation']} in time"
        log.warning("A message is dropped: %s", cause)
        refuse(tx, envelope["caller"], Fault("expired", cause), now)
        detail = dumps({"output": envelope["message"], "secrets": envelope.get("secrets", ())})
        version = envelope.get("workflow") or definitions.versions(tx, "process", process, 1)[0].id
        history.append(tx, [Record(0, 0, version, "skipped", now, None, 0, f"expired: {cause}", detail=detail)])
        alerts = Alerts(self._catalog, now)
        alerts.tell(process, "expired", f"has lost a message: {cause}", *self._owners(process))
        instances.create(tx, alerts.messages)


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


def _lasts_with_its_instance(envelope: Fields) -> bool:
    return "to" in envelope and envelope["expiresAt"] - envelope["sentAt"] >= KEPT_FOR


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
