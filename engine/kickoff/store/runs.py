"""Looking at the runs of one schedule, live and ended."""

import sqlalchemy as sa

from kickoff.model.clock import Instant
from kickoff.store import chains
from kickoff.store.chains import NOBODY, UNDER_WAY, Chain
from kickoff.store.database import Transaction
from kickoff.store.history import Record
from kickoff.store.tables import history

_WAITING_MIDWAY = f"owner = {NOBODY} AND lane = '{UNDER_WAY}'"


def live(tx: Transaction, head: int, after_id: int, limit: int) -> list[Chain]:
    """Those that have rows of their own, which are the concurrent and hand-started ones. Oldest first."""
    return chains.where(tx, f"parent = ? AND head = ? AND id > ? ORDER BY id LIMIT {limit}", head, head, after_id)


def live_between(tx: Transaction, head: int, first: Instant, last: Instant, limit: int) -> list[Chain]:
    condition = f"parent = ? AND head = ? AND slot BETWEEN ? AND ? ORDER BY id LIMIT {limit}"
    return chains.where(tx, condition, head, head, first, last)


def blocked(tx: Transaction, head: int) -> list[Chain]:
    return chains.where(tx, "parent = ? AND head = ? AND status = 'blocked' ORDER BY id", head, head, lock=True)


def under_way_since(tx: Transaction, before: Instant, limit: int) -> list[Chain]:
    """The runs of any schedule that began before then and have not ended."""
    old = f"slot IS NOT NULL AND coalesce(began_at, claimed_at) < ? LIMIT {limit}"
    found = [chains.where(tx, f"{where} AND {old}", before) for where in (f"owner > {NOBODY}", _WAITING_MIDWAY)]
    return [row for rows in found for row in rows][:limit]


def undelivered(tx: Transaction, limit: int) -> list[Chain]:
    """The alerts and triggers' messages that wait for another attempt. They are the runs of no schedule."""
    return chains.where(tx, f"{_WAITING_MIDWAY} AND name IS NULL AND head IS NULL LIMIT {limit}")


def accounting_up_to(tx: Transaction, head: int, last: Instant, limit: int) -> list[Record]:
    """The newest records that account for slots, and whose first slot is no later than `last`."""
    return _newest(tx, head, limit, history.c.slots > 0, history.c.slot <= last)


def by_hand_between(tx: Transaction, head: int, first: Instant, last: Instant, limit: int) -> list[Record]:
    return _newest(tx, head, limit, history.c.origin.is_not(None), history.c.slot.between(first, last))


def _newest(tx: Transaction, head: int, limit: int, *conditions: sa.ColumnElement[bool]) -> list[Record]:
    query = sa.select(*history.c[Record._fields]).where(history.c.chain == head, *conditions)
    return [Record(*row) for row in tx.execute(query.order_by(history.c.id.desc()).limit(limit))]
