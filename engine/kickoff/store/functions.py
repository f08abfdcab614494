"""The definitions that stand for enqueued functions. The code is the user's, so each is little more than a name.

Their ids follow from their names, so an instance can be made ready before its row is known to exist. They are
negative, and so never look like a new deployment. Having no digest, they are not listed among what is deployed.
"""

from hashlib import blake2b
from typing import Literal

from kickoff.model.clock import Instant
from kickoff.store.database import Transaction
from kickoff.store.definitions import definitions

FunctionKind = Literal["job", "workflow"]


def id_of(kind: FunctionKind, name: str) -> int:
    return -1 - int.from_bytes(blake2b(f"{kind} {name}".encode(), digest_size=7).digest())


def exists(tx: Transaction, id: int) -> bool:
    return tx.sql("SELECT id FROM kickoff_definitions WHERE id = ?", id).scalar() is not None


def add(tx: Transaction, kind: FunctionKind, name: str, now: Instant) -> None:
    """Unless it is there."""
    row = {"id": id_of(kind, name), "kind": kind, "name": name, "version": 1, "format": kind, "body": "{}"}
    tx.dialect.insert_unless_taken(tx.connection, definitions, {**row, "created_at": now})
