"""The fields by which workflows have matched a message. They only show as a workflow runs.

Whoever reads or adds some holds the lock on the workflow's mailbox.
"""

from collections.abc import Sequence

import orjson
import sqlalchemy as sa

from kickoff.model.values import digest, dumps
from kickoff.store.database import Transaction
from kickoff.store.tables import metadata

match_fields = sa.Table(
    "kickoff_match_fields",
    metadata,
    sa.Column("operation", sa.String(32), primary_key=True),
    sa.Column("digest", sa.String(32), primary_key=True),
    sa.Column("fields", sa.Text, nullable=False),
)


def of(tx: Transaction, mailbox: str, operation: str) -> list[list[str]]:
    statement = "SELECT fields FROM kickoff_match_fields WHERE operation = ? ORDER BY digest"
    return [orjson.loads(fields) for fields in tx.sql(statement, digest([mailbox, operation])).scalars()]


def add(tx: Transaction, mailbox: str, operation: str, fields: Sequence[str]) -> None:
    row = {"operation": digest([mailbox, operation]), "digest": digest(fields), "fields": dumps(fields)}
    tx.insert_all(match_fields, [row])
