"""Carries out an instance's effects on other rows, in the transaction that saves it."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import orjson

from kickoff.interpreter.signals import Answer, CancelChild, Hold, Listen, PassOn, Send, StartChild, StopChild
from kickoff.model.clock import Instant
from kickoff.model.errors import Conflict, Fault, InvalidInput, NotFound
from kickoff.runtime.abort import abort
from kickoff.runtime.catalog import Catalog
from kickoff.runtime.messaging.children import Caller, Returns, post_all, start_children
from kickoff.runtime.messaging.replies import reply
from kickoff.runtime.messaging.router import Router
from kickoff.runtime.node.claimed import ClaimedInstance
from kickoff.store import chains, inbox, waiters
from kickoff.store.chains import Chain, Claim
from kickoff.store.database import Transaction

E = TypeVar("E")

_FEW = 20


@dataclass
class Effects:
    tx: Transaction
    catalog: Catalog
    held: ClaimedInstance
    row: Claim
    returns: Returns
    now: Instant

    def carry_out(self) -> None:
        if starts := self._all(StartChild):
            start_children(self.tx, self.catalog, self.row, starts, self.returns, self.now)
        if stops := self._all(StopChild):
            self._stop_children({Caller.at(self.row, effect).dump() for effect in stops})
        if cancellations := self._all(CancelChild):
            self._cancel_children({Caller.at(self.row, effect).dump() for effect in cancellations})
        # The instance stops waiting first, so that no message that it sends or passes on is handed to it by mistake.
        keys = self._stop_waiting()
        for effect in self._all(PassOn):
            self._office.route(effect.envelope)
        for send in self._all(Send):
            self._send(send)
        for answer in self._all(Answer):
            reply(self.tx, answer, self.returns, self.now)
        if self.held.state.outcome:
            self._leave(keys)
        else:
            self._wait(keys)

    @cached_property
    def _office(self) -> Router:
        return Router(self.tx, self.catalog, self.now)

    def _all(self, kind: type[E]) -> list[E]:
        return [effect for effect in self.held.effects if isinstance(effect, kind)]

    def _stop_children(self, callers: set[str]) -> None:
        for child in self._children(callers):
            if child.status == "blocked":
                abort(self.tx, child, "its caller no longer waits for it", self.now)
            else:
                post_all(self.tx, child, [{"type": "stop"}], self.now)

    def _cancel_children(self, callers: set[str]) -> None:
        for child in self._children(callers):
            child.caller = None
            abort(self.tx, child, "its caller no longer waits for it", self.now)

    def _children(self, callers: set[str]) -> list[Chain]:
        tx, chain = self.tx, self.row.chain
        # Each look-up passes over all the children, so many are found in one pass.
        is_many = len(callers) > _FEW
        found = chains.children(tx, chain) if is_many else [chains.child_of(tx, chain, it) for it in callers]
        return [child for child in found if child and child.caller in callers]

    def _send(self, send: Send) -> None:
        caller = Caller.at(self.row, send)
        parent = self.row.chain if send.process == self.held.process.name else None
        address = [*caller] if send.waits else None
        try:
            sent = self._office.send(send.process, send.operation, send.message, address, parent=parent)
        except (InvalidInput, NotFound, Conflict) as error:
            name = "noReceiver" if isinstance(error, NotFound) else "invalidRequest"
            self.returns.add(caller, None, Fault(name, str(error)).dump())
            return
        if not (send.waits and sent.will_reply):
            self.returns.add(caller, None, None)

    def _stop_waiting(self) -> set[str]:
        """Take the instance from under the keys that have changed, and return those."""
        if self.held.state.outcome:
            has_keys = any(operation.later for operation in self.held.process.operations.values())
            return {*waiters.remove_all(self.tx, self.row)} if has_keys else set()
        keys = {effect.key for effect in self.held.effects if isinstance(effect, Listen | Hold)}
        waiters.remove(self.tx, self.row.chain, self.row.generation, keys)
        return keys

    def _wait(self, changed: set[str]) -> None:
        process, conversation = self.held.process.name, self.held.state.conversation
        waiters.add(self.tx, self.row, process, {effect.key for effect in self._all(Hold)})
        if conversation and (keys := changed & conversation.listeners.keys()):
            self._office.listen(self.row, process, keys)

    def _leave(self, keys: set[str]) -> None:
        """The instance has ended. The messages that it did not get to read go to others."""
        if self.row.has_mail or self.held.letters_read:
            for letter in inbox.take_all(self.tx, self.row):
                envelope = letter.id not in self.held.letters_read and orjson.loads(letter.event).get("envelope")
                if envelope:
                    self._office.route(envelope)
        if keys and self.held.process.held_sets:
            self._office.release(self.held.process.name, keys)
