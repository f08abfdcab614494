"""Sending messages to processes, and waiting for their replies."""

import secrets
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Literal

from kickoff.management import changes, kept_messages
from kickoff.management.core import Core, find_named, parse_id
from kickoff.management.keys import Once
from kickoff.management.queries import DEFAULT_LIMIT
from kickoff.model.clock import SECOND, Instant
from kickoff.model.errors import Conflict, Fault, InvalidInput, KickoffError, NotFound, within
from kickoff.model.inputs import Model
from kickoff.model.job import JobOptions
from kickoff.model.repair import KeptMessage
from kickoff.model.values import Json, clean, storable
from kickoff.model.views import Page
from kickoff.runtime.messaging import replies
from kickoff.runtime.messaging.addressing import Sender, address
from kickoff.runtime.messaging.router import Router
from kickoff.store import history, instances
from kickoff.store.database import Transaction
from kickoff.store.instances import Instance
from kickoff.store.moves import NO_WORKER
from kickoff.store.waking import DUE_IN, WORK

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

    def send(
        self,
        process: str,
        operation: str,
        message: Json = None,
        *,
        patience: float | None = None,
        key: str | None = None,
    ) -> Receipt:
        """Store a message durably, and return at once. A request that no instance takes within `patience` is dropped.

        A second message with the same `key` is not sent, and gets the first one's receipt. Raises `NotFound` for an
        unknown process or operation, `InvalidInput` for a message that lacks what it is correlated by, and `Conflict`
        if too many messages are kept for the process.
        """
        _check_timeout(patience or 0)
        return self._store(process, operation, _storable(message), _sender(patience), key)

    def _store(self, process: str, operation: str, message: Json, sender: Sender, key: str | None) -> Receipt:
        def write(tx: Transaction) -> Receipt:
            self._core.catalog.refresh()
            send = partial(self._send, tx, now := self._core.clock.now(), process, operation, message, sender)
            receipt = _once(tx, now, key, [process, operation, message], send)
            tx.ring(DUE_IN[NO_WORKER] if receipt.outcome == "started" else WORK)
            return receipt

        self._core.now()
        return self._core.database.write(write)

    def send_to(self, name_or_id: str, operation: str, message: Json = None, *, key: str | None = None) -> Receipt:
        """Like `send`, for one live instance and its successors alone. It is kept for as long as they are live."""
        message, sender = _storable(message), _sender(None)

        def send(tx: Transaction, now: Instant) -> Receipt:
            id = parse_id(name_or_id)
            chain = id[0] if id else find_named(tx, name_or_id).id
            if row := (id and instances.find(tx, id)) or instances.current(tx, chain):
                return self._send(tx, now, row.process, operation, message, sender, row)
            if history.last_of(tx, chain):
                raise Conflict(f"{name_or_id} has ended, and takes no more messages")
            raise NotFound(f"there is no instance {name_or_id}")

        return self._core.write(
            lambda tx, now: _once(tx, now, key, [name_or_id, operation, message], partial(send, tx, now))
        )

    def _send(
        self,
        tx: Transaction,
        now: Instant,
        process: str,
        operation: str,
        message: Json,
        sender: Sender,
        to: Instance | None = None,
    ) -> Receipt:
        sent = Router(tx, self._core.catalog, now).send(process, operation, message, sender, to)
        id = to.key if to else sent.instance and parse_id(sent.instance)
        after = {"outcome": sent.outcome, "instance": sent.instance}
        changes.record(tx, now, "send", f"{process}.{operation}", id[0] if id else None, after=after)
        ticket = str(sender.reply_to) if sent.will_reply else None
        return Receipt(outcome=sent.outcome, instance=to.public_id if to else sent.instance, ticket=ticket)

    def list(
        self, *, process: str | None = None, limit: int = DEFAULT_LIMIT, cursor: str | None = None
    ) -> Page[KeptMessage]:
        """Those that are kept for an instance to come, oldest first."""
        return kept_messages.page(self._core, process, limit, cursor)

    def drop(self, message_id: int | str) -> None:
        """Remove a kept message. Whoever waits for its reply gets the fault `expired`."""
        kept_messages.drop(self._core, message_id)

    def call(self, process: str, operation: str, message: Json = None, *, timeout: float = DEFAULT_TIMEOUT) -> Json:
        """Send a message and return its reply, or None if the operation is one-way. Raises as `send` and `reply` do.

        If no instance has taken the message after `timeout` seconds, none will.
        """
        _check_timeout(timeout)
        sender = _sender(timeout)
        with replies.expecting(str(sender.reply_to)):
            ticket = self._store(process, operation, _storable(message), sender, None).ticket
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


def checked(core: Core, process: str, operation: str, message: Json, key: str | None) -> Json:
    """A message in its JSON form. Raises as `send` would, but sends nothing."""
    core.catalog.refresh()
    message = _storable(message)
    JobOptions.parse({"key": key})
    with core.database.reading() as tx:
        address(tx, core.catalog, core.now(), process, operation, message, Sender(None))
    return message


def send_checked(
    core: Core, tx: Transaction, now: Instant, process: str, operation: str, message: Json, key: str | None
) -> None:
    send = partial(Messages(core)._send, tx, now, process, operation, message, Sender(None, may_be_refused=False))
    _once(tx, now, key, [process, operation, message], send)


def _once(tx: Transaction, now: Instant, key: str | None, request: Json, send: Callable[[], Receipt]) -> Receipt:
    if key is None:
        return send()
    once = Once.of("message", key, request)
    if earlier := once.earlier(tx, now):
        return Receipt.model_validate_json(earlier.answer or "")
    receipt = send()
    once.done(tx, answer=receipt.model_dump_json())
    return receipt


def _sender(patience: float | None) -> Sender:
    return Sender(secrets.token_hex(16), None if patience is None else int(patience * SECOND))


def _storable(message: object) -> Json:
    with within("message"):
        return storable(message)


def _check_timeout(timeout: float) -> None:
    if not 0 <= timeout <= MAX_TIMEOUT:
        raise InvalidInput(f"should be between 0 and {MAX_TIMEOUT:g} seconds", "timeout")


def add_housekeeping(core: Core, node: "Node") -> None:
    node.housekeeping.every(_PRUNE_EVERY, lambda: core.write(lambda tx, now: Router(tx, core.catalog, now).prune()))
