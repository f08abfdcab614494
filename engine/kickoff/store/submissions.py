"""The console's forms that have been sent, so that no node takes one twice."""

from typing import NamedTuple

import sqlalchemy as sa

from kickoff.model.clock import Instant
from kickoff.store.database import Transaction
from kickoff.store.tables import metadata

submissions = sa.Table(
    "kickoff_submissions",
    metadata,
    sa.Column("digest", sa.String(64), primary_key=True),
    sa.Column("sent_at", sa.BigInteger, nullable=False),
    sa.Column("location", sa.Text),
)


class Submission(NamedTuple):
    location: str | None
    """The page that it led to, once that is known."""


def add_unless_sent(tx: Transaction, digest: str, now: Instant) -> Submission | None:
    """Returns the earlier one, if there is one."""
    if earlier := tx.sql("SELECT location FROM kickoff_submissions WHERE digest = ?", digest).first():
        return Submission(*earlier)
    tx.insert_all(submissions, [{"digest": digest, "sent_at": now}])
    return None


def set_location(tx: Transaction, digest: str, location: str) -> None:
    tx.sql("UPDATE kickoff_submissions SET location = ? WHERE digest = ?", location, digest)


def remove(tx: Transaction, digest: str) -> None:
    tx.sql("DELETE FROM kickoff_submissions WHERE digest = ?", digest)


def prune(tx: Transaction, before: Instant) -> None:
    tx.sql("DELETE FROM kickoff_submissions WHERE sent_at < ?", before)
