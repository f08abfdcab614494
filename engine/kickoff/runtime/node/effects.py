"""Carries out instances' effects on other rows, in the transaction that saves them."""

import secrets
from collections.abc import Collection, Iterable, Iterator
from hashlib import sha256
from typing import TypeVar

import orjson

from kickoff.interpreter.signals import (
    Answer,
    CancelChild,
    Hold,
    Listen,
    PassOn,
    ResumeChild,
    Send,
    StartAction,
    StartChild,
    StopChild,
)
from kickoff.model.clock import Instant
from kickoff.model.errors import Conflict, Fault, InvalidInput, NotFound
from kickoff.model.values import Fields
from kickoff.runtime import new_instances
from kickoff.runtime.abort import abort_chain
from kickoff.runtime.blocking import post_stop, stands_at_a_fault
from kickoff.runtime.catalog import Catalog
from kickoff.runtime.messaging.addressing import Sender
from kickoff.runtime.messaging.outbox import Caller, Outbox
from kickoff.runtime.messaging.replies import reply
from kickoff.runtime.messaging.router import Router, hold_start_keys
from kickoff.runtime.node.claimed import ClaimedInstance
from kickoff.store import functions, inbox, instances, marks, waiters
from kickoff.store.database import Transaction
from kickoff.store.instances import Claim, Instance
from kickoff.store.moves import Admitted, Created
from kickoff.store.waking import end_of

E = TypeVar("E")

MAX_DEPTH = 100
_NOT_AWAITED = "its caller no longer waits for it"


def mailboxes_needed(batch: Collection[ClaimedInstance]) -> set[str]:
    """The processes whose waiting instances, or kept messages, saving `batch` may touch."""
    needed: set[str] = set()
    for claimed in batch:
        if claimed.is_sound and (claimed.effects or claimed.state.conversation):
            needed.update(send.process for send in _all(claimed, Send) if send.process.isprintable())
            if claimed.state.conversation and _waits_for_messages(claimed):
                needed.add(claimed.process.mailbox)
    return needed


class Effects:
    def __init__(self, tx: Transaction, catalog: Catalog, now: Instant) -> None:
        self._tx = tx
        self._catalog = catalog
        self._now = now
        self._batch: list[tuple[ClaimedInstance, Claim]] = []
        self._successors: dict[int, str] = {}
        self._defined: set[int] = set()
        self._outbox = Outbox()
        self._router = Router(tx, catalog, now)

    def add(self, claimed: ClaimedInstance, row: Claim) -> None:
        if claimed.effects or claimed.messages or row.has_mail or claimed.state.conversation:
            self._batch.append((claimed, row))

    def end_chain(self, claimed: ClaimedInstance, row: Claim) -> None:
        if row.name is None or not claimed.process.is_schedule:
            self._tx.ring(end_of(row.chain))
        if row.caller:
            state = claimed.state
            self._outbox.returned(
                Caller.load(row.caller), state.output, state.fault, claimed.identity.began, state.secrets, row.public_id
            )

    def hold_successors_keys(self, chain: int, state: str) -> None:
        self._successors[chain] = state

    def carry_out(self) -> None:
        """What many instances commonly do takes the same few statements as for one."""
        tx = self._tx
        inbox.remove(tx, [id for claimed, _ in self._batch for id in claimed.mail_read])
        instances.create(tx, [new for claimed, row in self._batch for new in self._started_by(claimed, row)])
        for successor in instances.by_row(tx, self._successors).values():
            process = self._catalog.deployed(successor.definition).process
            hold_start_keys(tx, successor, process, orjson.loads(self._successors[successor.id])["input"])
        for claimed, row in self._batch:
            self._end_children(claimed, row)
            self._converse(claimed, row)
        self._outbox.post(tx, self._now)

    def _started_by(self, claimed: ClaimedInstance, row: Claim) -> Iterator[Created]:
        for start in _all(claimed, StartChild):
            caller = Caller.at(row, start.step, start.attempt)
            try:
                new = self._child(claimed, start, caller)
                yield new._replace(parent=row.chain, pinned=row.pinned, caller=caller.dump())
            except (InvalidInput, NotFound) as error:
                self._outbox.returned(caller, None, Fault("invalidRequest", str(error)).dump(), self._now)
        for effect in _all(claimed, StartAction):
            yield new_instances.for_action(self._catalog.timer_kickoff, effect.action, self._now)
        for message in claimed.messages:
            if self._is_new(message, row):
                action = {**message, "name": claimed.identity.name, "group": claimed.state.lineage.group}
                new = new_instances.for_action(self._catalog.timer_kickoff, action, self._now)
                yield new._replace(parent=row.chain)

    def _child(self, claimed: ClaimedInstance, start: StartChild, caller: Caller) -> Created:
        deployed, state = self._catalog.called(start.process), claimed.state
        if deployed.is_a_function and deployed.id not in self._defined:
            self._defined.add(deployed.id)
            if not functions.exists(self._tx, deployed.id):
                functions.add(self._tx, "workflow", start.process, self._now)
        if deployed.process.is_schedule:
            raise InvalidInput(f"{start.process} is a schedule, and cannot be called")
        if caller.depth > MAX_DEPTH:
            raise InvalidInput(f"processes call one another more than {MAX_DEPTH} deep")
        lineage = state.lineage.passed_on(start.occurrence or str(start.step), [start.process, start.input])
        input = deployed.process.accept(start.input)
        lineage = lineage._replace(parent=claimed.identity.id, trace=claimed.identity.trace)
        return new_instances.for_input(deployed, input, lineage, self._now, secrets=state.secrets)

    def _is_new(self, message: Fields, row: Claim) -> bool:
        """A retry that finds its write's receipt hands in that write's messages again."""
        if "key" not in message:
            return True
        mark = sha256(message["key"].encode()).hexdigest()
        return marks.set_once(self._tx, row.key, mark, secrets.randbits(62), even_if_ended=True)

    def _end_children(self, claimed: ClaimedInstance, row: Claim) -> None:
        resumed = [child for child in self._children(row, _all(claimed, ResumeChild)) if child.status == "queued"]
        instances.move_all(self._tx, [(child, Admitted(self._now, None)) for child in resumed])
        stopping = self._children(row, _all(claimed, StopChild))
        stuck = [child for child in stopping if child.status == "blocked" and not stands_at_a_fault(child)]
        post_stop(self._tx, [child for child in stopping if child not in stuck], self._now)
        for child in stuck:
            abort_chain(self._tx, child.id, _NOT_AWAITED, self._now)
        for child in self._children(row, _all(claimed, CancelChild)):
            abort_chain(self._tx, child.id, _NOT_AWAITED, self._now, tells_caller=False)

    def _children(self, row: Claim, effects: Iterable[ResumeChild | StopChild | CancelChild]) -> list[Instance]:
        callers = {Caller.at(row, effect.step, effect.attempt).dump() for effect in effects}
        return instances.called_by(self._tx, row.chain, callers)

    def _converse(self, claimed: ClaimedInstance, row: Claim) -> None:
        # The instance stops waiting first, so that no message that it sends or passes on is handed to it by mistake.
        keys = self._stop_waiting(claimed, row)
        for effect in _all(claimed, PassOn):
            self._router.route(effect.envelope)
        for send in _all(claimed, Send):
            self._send(claimed, row, send)
        for answer in _all(claimed, Answer):
            reply(self._tx, answer, self._outbox, self._now, claimed.state.secrets)
        if claimed.state.outcome:
            self._leave(claimed, row, keys)
        elif conversation := claimed.state.conversation:
            process = claimed.process.mailbox
            waiters.add(self._tx, row, process, {effect.key for effect in _all(claimed, Hold)})
            if keys := keys & conversation.listeners.keys():
                self._router.listen(row, process, keys, [it.match for it in _all(claimed, Listen)])

    def _send(self, claimed: ClaimedInstance, row: Claim, send: Send) -> None:
        caller, state = Caller.at(row, send.step, send.attempt), claimed.state
        sender = Sender(
            reply_to=[*caller] if send.waits else None,
            parent=row.chain if send.process == claimed.process.name else None,
            root=state.lineage.key(send.occurrence or str(send.step), [send.process, send.operation, send.message]),
            secrets=state.secrets,
        )
        try:
            sent = self._router.send(send.process, send.operation, send.message, sender)
        except (InvalidInput, NotFound, Conflict) as error:
            name = "noReceiver" if isinstance(error, NotFound) else "invalidRequest"
            self._outbox.returned(caller, None, Fault(name, str(error)).dump())
            return
        if not (send.waits and sent.will_reply):
            self._outbox.returned(caller, None, None)

    def _stop_waiting(self, claimed: ClaimedInstance, row: Claim) -> set[str]:
        """Take the instance from under the keys that have changed, and return those."""
        if claimed.state.outcome:
            return {*waiters.remove_all(self._tx, row)} if _waits_for_messages(claimed) else set()
        keys = {effect.key for effect in claimed.effects if isinstance(effect, Listen | Hold)}
        waiters.remove(self._tx, *row.key, keys)
        return keys

    def _leave(self, claimed: ClaimedInstance, row: Claim, keys: set[str]) -> None:
        """The instance has ended. The messages that it did not get to read go to others."""
        if claimed.may_have_unread_mail(row):
            for mail in inbox.take_all(self._tx, row.key):
                if envelope := orjson.loads(mail.event).get("envelope"):
                    self._router.route(envelope)
        if keys and claimed.process.held_sets:
            self._router.release(claimed.process.name, keys)


def _all(claimed: ClaimedInstance, kind: type[E]) -> list[E]:
    return [effect for effect in claimed.effects if isinstance(effect, kind)]


def _waits_for_messages(claimed: ClaimedInstance) -> bool:
    process = claimed.process
    return bool(process.function and claimed.state.conversation) or any(it.later for it in process.operations.values())
