"""Checks a message, and puts it in an envelope with the keys under which instances may wait for it."""

from collections.abc import Sequence
from typing import NamedTuple

from kickoff.interpreter.inbound import Operation
from kickoff.interpreter.signals import Address
from kickoff.model import tracing
from kickoff.model.clock import Instant
from kickoff.model.errors import Fault, InvalidInput, NotFound, quoted, suggestion, within
from kickoff.model.inputs import as_name, check_name
from kickoff.model.values import Fields, Json
from kickoff.runtime.catalog import Catalog, Deployed
from kickoff.runtime.messaging.expiry import KEPT_FOR
from kickoff.store import functions, waiters
from kickoff.store.database import Transaction
from kickoff.store.instances import Instance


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


def address(
    tx: Transaction,
    catalog: Catalog,
    now: Instant,
    process: str,
    operation: str,
    message: Json,
    sender: Sender,
    to: Instance | None = None,
) -> tuple[Fields, bool]:
    """Check a message. Returns its envelope, and whether it gets a reply."""
    deployed = catalog.deployed(to.definition) if to else catalog.called(as_name(process, "process"))
    if deployed.process.function:
        operation = check_name(operation)
    if deployed.is_a_function and not functions.exists(tx, deployed.id):
        raise NotFound(f"there is no process {quoted(process)}, and no workflow of that name has been enqueued")
    versions = [] if deployed.process.function else _versions(tx, catalog, deployed, operation, also_older=not to)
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
        "sentAt": now,
        "expiresAt": now + (sender.patience if will_reply and sender.patience is not None else KEPT_FOR),
    }
    if not versions:
        envelope["workflow"] = deployed.id
    if to:
        envelope |= {"to": to.chain, "holds": []}
        if versions and not envelope["keys"]:
            raise NotFound(f"{quoted(operation)} only starts instances of {process}")
    return envelope, will_reply


def _versions(
    tx: Transaction, catalog: Catalog, newest: Deployed, operation: str, *, also_older: bool
) -> list[Operation]:
    """The operation as the newest version knows it, and as those do whose instances still wait."""
    process = newest.process.name
    older = waiters.versions_before(tx, process, newest.id) if also_older else ()
    known = [deployed.process.operations for deployed in (newest, *map(catalog.deployed, older))]
    if versions := [operations[operation] for operations in known if operation in operations]:
        return versions
    raise NotFound(f"{process} takes no message {quoted(operation)}{suggestion(operation, known[0])}")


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
