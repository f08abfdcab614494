"""Who changed what, from what to what. This is the audit log."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from kickoff.model.clock import Instant
from kickoff.store.columns import LongText, Serial, sparse_index
from kickoff.store.database import Transaction
from kickoff.store.tables import among, metadata

changes = sa.Table(
    "kickoff_changes",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("at", sa.BigInteger, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("target", sa.Text, nullable=False),
    sa.Column("chain", sa.BigInteger),
    sa.Column("old", LongText),
    sa.Column("new", LongText),
    sparse_index("changes_chain", "chain", "id", where="chain IS NOT NULL"),
)


class Change(NamedTuple):
    at: Instant
    actor: str
    action: str
    target: str
    chain: int | None
    old: str | None
    new: str | None
    """JSON, as `old` is."""


def append(tx: Transaction, made: Sequence[Change]) -> None:
    if made:
        tx.dialect.insert(tx.connection, changes, Change._fields, made)


def by_id(tx: Transaction, ids: Sequence[int]) -> dict[int, Change]:
    query = sa.select(changes.c.id, *changes.c[Change._fields]).where(changes.c.id.in_(ids))
    return {id: Change(*rest) for id, *rest in tx.execute(query)}


def former_values(tx: Transaction, chains: Collection[int], each: int) -> dict[int, list[str]]:
    """By chain: the `old` of its latest changes, newest first."""
    found: dict[int, list[str]] = {chain: [] for chain in chains}
    places = "SELECT id, row_number() OVER (PARTITION BY chain ORDER BY id DESC) AS place FROM kickoff_changes"
    query = (
        f"SELECT c.chain, c.old FROM ({places} WHERE chain IN {among(chains)}) p JOIN kickoff_changes c ON c.id = p.id"
        f" WHERE p.place <= {each} AND c.old IS NOT NULL ORDER BY p.place"
    )
    for chain, old in tx.sql(query).all() if chains else ():
        found[chain].append(old)
    return found


def of_action(tx: Transaction, chain: int, action: str, limit: int) -> list[Change]:
    """Newest first."""
    query = sa.select(*changes.c[Change._fields]).filter_by(chain=chain, action=action)
    return [Change(*row) for row in tx.execute(query.order_by(changes.c.id.desc()).limit(limit))]


def has_any_after(tx: Transaction, instant: Instant, newest: int) -> bool:
    latest = f"SELECT at FROM kickoff_changes ORDER BY id DESC LIMIT {newest}"
    return bool(tx.sql(f"SELECT at FROM ({latest}) latest WHERE at > ? LIMIT 1", instant).all())


def made_after(tx: Transaction, instant: Instant, limit: int) -> list[tuple[int, int | None]]:
    """Their ids and chains, oldest first. It reads the whole table."""
    query = f"SELECT id, chain FROM kickoff_changes WHERE at > ? ORDER BY id LIMIT {limit}"
    return [(id, chain) for id, chain in tx.sql(query, instant).all()]


def redate(tx: Transaction, id: int, at: Instant) -> None:
    tx.sql("UPDATE kickoff_changes SET at = ? WHERE id = ?", at, id)


def prune(tx: Transaction, since: Instant, most: int, batch: int) -> int:
    """Delete up to `batch` of those from before `since`, or beyond the newest `most`. Returns how many."""
    newest = tx.execute(sa.select(sa.func.max(changes.c.id))).scalar() or 0
    oldest = tx.execute(sa.select(changes.c.id, changes.c.at).order_by(changes.c.id).limit(batch))
    if stale := [id for id, at in oldest if at < since or id <= newest - most]:
        tx.sql(f"DELETE FROM kickoff_changes WHERE id IN {among(stale)}")
    return len(stale)
