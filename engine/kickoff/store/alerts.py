"""The alerts that are open: sent, and not yet followed by word of a recovery."""

from typing import NamedTuple

import sqlalchemy as sa

from kickoff.model.clock import Instant
from kickoff.store import chains, surveys
from kickoff.store.chains import Chain
from kickoff.store.columns import Serial, Word
from kickoff.store.database import Transaction
from kickoff.store.tables import metadata

alerts = sa.Table(
    "kickoff_alerts",
    metadata,
    sa.Column("chain", Serial, primary_key=True, autoincrement=False),
    sa.Column("kind", Word, nullable=False),
    sa.Column("since", sa.BigInteger, nullable=False),
)

_NOT_ALERTED = "name IS NOT NULL AND NOT EXISTS (SELECT 1 FROM kickoff_alerts a WHERE a.chain = kickoff_chains.id)"


class Alert(NamedTuple):
    chain: int
    kind: str
    since: Instant


def newly_troubled(tx: Transaction, limit: int) -> list[Chain]:
    conditions = (surveys.FAILING, surveys.BLOCKED)
    return [row for condition in conditions for row in surveys.first(tx, f"{condition} AND {_NOT_ALERTED}", limit)]


def over(tx: Transaction, limit: int) -> list[Chain]:
    """The chains with an open alert that have succeeded since, or have been aborted."""
    ids = (
        tx.sql(
            "SELECT a.chain FROM kickoff_alerts a WHERE EXISTS (SELECT 1 FROM kickoff_chains c WHERE c.id = a.chain AND"
            " (c.status = 'aborted' OR (c.succeeded_at > a.since AND c.failing_since IS NULL"
            f" AND c.status <> 'blocked'))) LIMIT {limit}"
        )
        .scalars()
        .all()
    )
    return chains.where(tx, f"id IN {chains.among(ids)}") if ids else []


def missed_deadlines(tx: Transaction, limit: int) -> list[Chain]:
    ids = tx.execute(sa.select(alerts.c.chain).filter_by(kind="deadline").limit(limit)).scalars().all()
    return chains.where(tx, f"id IN {chains.among(ids)}") if ids else []


def is_open(tx: Transaction, chain: int) -> bool:
    return tx.execute(sa.select(alerts.c.chain).filter_by(chain=chain)).first() is not None


def open_once(tx: Transaction, alert: Alert) -> bool:
    """False if one is open already. Of two nodes that race here, one fails on the key and then sees that."""
    if is_new := not is_open(tx, alert.chain):
        tx.insert_all(alerts, [alert._asdict()])
    return is_new


def close_once(tx: Transaction, chain: int) -> bool:
    return tx.execute(alerts.delete().filter_by(chain=chain)).rowcount == 1
