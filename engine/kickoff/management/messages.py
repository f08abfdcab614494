"""Sending messages to processes, and waiting for their replies."""

import secrets
import time
from typing import TYPE_CHECKING, Literal

from kickoff.management import changes
from kickoff.management.core import Core, parse_id
from kickoff.model.clock import SECOND, Instant
from kickoff.model.errors import Fault, InvalidInput, KickoffError, within
from kickoff.model.inputs import Model
from kickoff.model.values import Json, clean, storable
from kickoff.runtime.messaging import replies
from kickoff.runtime.messaging.router import Router, Sender, Sent
from kickoff.store.database import Transaction

if TYPE_CHECKING:
    from kickoff.runtime.node.node import Node

# All in seconds.
DEFAULT_TIMEOUT = 30.0
MAX_TIMEOUT = 3600.0
_PRUNE_EVERY = 60.0


class NoReply(KickoffError):
    """The time to wait for a reply is up. An instance that has taken the message goes on."""


class Receipt(Model):
    outcome: Literal["started", "delivered", "kept"]
    """Whether the message started an instance, went to one that waited for it, or is kept until one does."""
    instance: str | None
    ticket: str | None
    """What `reply` takes, if the operation is request-response."""


class Messages:
    def __init__(self, core: Core) -> None:
        self._core = core

    def send(self, process: str, operation: str, message: Json = None, *, patience: float | None = None) -> Receipt:
        """Store a message durably, and return at once. A request that no instance takes within `patience` is dropped.

        Raises `NotFound` for an unknown process or operation, `InvalidInput` for a message that lacks what it is
        correlated by, and `Conflict` if too many messages are kept for the process.
        """
        _check_timeout(patience or 0)
        catalog, ticket = self._core.catalog, secrets.token_hex(16)
        catalog.refresh()
        with within("message"):
            message = storable(message)
        life = None if patience is None else int(patience * SECOND)

        def write(tx: Transaction, now: Instant) -> Sent:
            sent = Router(tx, catalog, now).send(process, operation, message, Sender(ticket, life))
            id = sent.instance and parse_id(sent.instance)
            after = {"outcome": sent.outcome, "instance": sent.instance}
            changes.record(tx, now, "send", f"{process}.{operation}", id[0] if id else None, after=after)
            return sent

        sent = self._core.write(write)
        return Receipt(outcome=sent.outcome, instance=sent.instance, ticket=ticket if sent.will_reply else None)

    def call(self, process: str, operation: str, message: Json = None, *, timeout: float = DEFAULT_TIMEOUT) -> Json:
        """Send a message and return its reply, or None if the operation is one-way. Raises as `send` and `reply` do.

        If no instance has taken the message after `timeout` seconds, none will.
        """
        ticket = self.send(process, operation, message, patience=timeout).ticket
        return self.reply(ticket, timeout=timeout) if ticket else None

    def reply(self, ticket: str, *, timeout: float = DEFAULT_TIMEOUT) -> Json:
        """Wait for a reply, in any process. Raises `NoReply`, or the `Fault` that the instance answers or ends with."""
        _check_timeout(timeout)
        answer = replies.wait(self._core.database, clean(ticket), time.monotonic() + timeout)
        if answer is None:
            raise NoReply(f"no reply came within {timeout:g} seconds")
        if answer["fault"]:
            raise Fault.load(answer["fault"])
        return answer["message"]


def _check_timeout(timeout: float) -> None:
    if not 0 <= timeout <= MAX_TIMEOUT:
        raise InvalidInput(f"should be between 0 and {MAX_TIMEOUT:g} seconds", "timeout")


def add_housekeeping(core: Core, node: "Node") -> None:
    node.housekeeping.every(_PRUNE_EVERY, lambda: core.write(lambda tx, now: Router(tx, core.catalog, now).prune()))
