"""Receipts: rows in the target database that commit together with a write, and so prove that it happened.

A row's `id` is the call's idempotency key and the write's number. Its `parameters` holds a digest of the write, a
space, and the id of the instance that needs the receipt. Its `result` is null until the write is complete.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from typing import NamedTuple

import orjson

from kickoff.dataservices.running.connections import DatabaseFault
from kickoff.dataservices.running.dialects import Trouble
from kickoff.dataservices.running.session import Session, encode
from kickoff.interpreter.signals import OUTCOME_UNKNOWN
from kickoff.model.context import Host, Unkept
from kickoff.model.errors import Fault, StoreError
from kickoff.model.identity import Identity
from kickoff.model.values import MAX_VALUE_BYTES, Fields, Json, dumps

log = logging.getLogger("kickoff")

TABLE = "kickoff_receipts"
PRUNE_SECONDS = 60
PRUNE_WRITES = 100
_PRUNE_BATCH = 500
_TOO_LARGE = "tooLargeToKeep"
_DIGEST_LENGTH = 24  # the column has 64 characters, and an instance's id up to 39


class Kept(NamedTuple):
    """What a write gave, and the messages that it sends."""

    result: Json | Unkept
    messages: list[Fields]


class ReceiptsDenied(Exception):
    """The data source's user may not create the table, or not write to it."""


class Receipt:
    def __init__(self, id: str, instance: Identity, write: list[Json]) -> None:
        """`write` is what tells this write from another: its service, operation and parameters."""
        self.id = id
        self._digest = sha256(encode([id, *write])).hexdigest()[:_DIGEST_LENGTH]
        self._parameters = f"{self._digest} {instance.id}"

    def begin(self, session: Session) -> Kept | None:
        """Begin a transaction with this receipt in it. If the write has happened, give what was kept of it instead.

        The insert waits for any other transaction that holds the same receipt, so two nodes cannot both go on.
        """
        with _noticing_denial():
            trouble = self._begin(session)
            if trouble is Trouble.NO_TABLE:
                _create_table(session)
                trouble = self._begin(session)
            return None if trouble is None else self._read(session)

    def complete(self, session: Session, kept: Kept) -> None:
        size = len(encode(kept.result))
        result = kept.result if size <= MAX_VALUE_BYTES else {_TOO_LARGE: f"{size:,} bytes"}
        text = dumps({"result": result, "messages": kept.messages})
        with _noticing_denial():
            if not session.sql(f"UPDATE {TABLE} SET result = ? WHERE id = ?", text, self.id).updated:
                self._insert(session, text)  # a procedure has rolled back, and gone on

    def _begin(self, session: Session) -> Trouble | None:
        session.begin()
        try:
            self._insert(session, None)
        except DatabaseFault as fault:
            if fault.trouble not in (Trouble.DUPLICATE, Trouble.NO_TABLE):
                raise
            session.rollback()
            return fault.trouble
        return None

    def _insert(self, session: Session, result: str | None) -> None:
        session.sql(f"INSERT INTO {TABLE} (id, parameters, result) VALUES (?, ?, ?)", self.id, self._parameters, result)

    def _read(self, session: Session) -> Kept:
        found = session.sql(f"SELECT parameters, result FROM {TABLE} WHERE id = ?", self.id).rows
        if not found or found[0][1] is None:
            raise Fault(OUTCOME_UNKNOWN, "outcome unknown: an earlier attempt committed a part of this write")
        if not found[0][0].startswith(self._digest):
            raise Fault(
                "receiptMismatch",
                "an earlier attempt made another write at this point, or this one with other parameters; that write"
                " stands and this one is not made. A task must make the same writes in the same order each time",
            )
        if found[0][0].rstrip() != self._parameters:  # a slot that is run again keeps its key, in another instance
            session.sql(f"UPDATE {TABLE} SET parameters = ? WHERE id = ?", self._parameters, self.id)
        kept = Kept(**orjson.loads(found[0][1]))
        if isinstance(kept.result, dict) and _TOO_LARGE in kept.result:
            return kept._replace(result=Unkept(f"took {kept.result[_TOO_LARGE]} as JSON, which was too much to keep"))
        return kept


def _create_table(session: Session) -> None:
    try:
        session.sql(f"CREATE TABLE IF NOT EXISTS {TABLE} {session.dialect.receipts_table}")
    except DatabaseFault as fault:
        if fault.trouble is not Trouble.DUPLICATE:  # another node was quicker
            raise


@contextmanager
def _noticing_denial() -> Iterator[None]:
    try:
        yield
    except DatabaseFault as fault:
        if fault.trouble is Trouble.DENIED:
            raise ReceiptsDenied(fault.message) from None
        raise


class Pruner:
    """Deletes one source's receipts whose instances have ended, a batch now and then, after a write."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._after = ""
        self._writes = 0
        self._due = 0.0

    def after_write(self, session: Session) -> None:
        self._writes += 1
        if self._writes >= PRUNE_WRITES or time.monotonic() >= self._due:
            self._writes, self._due = 0, time.monotonic() + PRUNE_SECONDS
            try:
                self._prune(session)
            except (Fault, StoreError) as error:
                log.debug("Receipts on %s are pruned later: %s", session.connections.name, error)

    def _prune(self, session: Session) -> None:
        ours = f"{self._host.installation}-"
        page = f"SELECT id, parameters FROM {TABLE} WHERE id > ? AND id LIKE ? ORDER BY id LIMIT {_PRUNE_BATCH}"
        rows = session.sql(page, self._after, f"{ours}%").rows
        self._after = rows[-1][0] if len(rows) == _PRUNE_BATCH else ""
        instances = {id: _instance_of(id.removeprefix(ours), parameters) for id, parameters in rows}
        live = self._host.live_instances({*instances.values()})
        if ended := [id for id, instance in instances.items() if instance not in live]:
            session.sql(f"DELETE FROM {TABLE} WHERE id IN ({', '.join('?' * len(ended))})", *ended)


def _instance_of(key: str, parameters: str) -> tuple[int, int]:
    """A receipt from an earlier release has only the digest in `parameters`, and a key that begins CHAIN-GENERATION."""
    instance = parameters.strip().partition(" ")[2]
    chain, generation = instance.split(".") if instance else key.split("-")[:2]
    return int(chain), int(generation)
