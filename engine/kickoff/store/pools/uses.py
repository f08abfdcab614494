"""What keeps a pool from starting calls for a time: recent starts, which count towards its rate, and holds."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import sqlalchemy as sa

from kickoff.model.clock import Instant
from kickoff.store.columns import Name, Serial
from kickoff.store.database import Transaction
from kickoff.store.tables import among, marks_for, metadata

uses = sa.Table(
    "kickoff_pool_uses",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("pool", Name, nullable=False),
    sa.Column("pool_key", Name, nullable=False),
    sa.Column("ends_at", sa.BigInteger, nullable=False),
    sa.Column("is_hold", sa.SmallInteger, nullable=False),
    sa.Index("kickoff_pool_uses_end", "pool", "ends_at"),
    sa.Index("kickoff_pool_uses_key", "pool", "pool_key", "ends_at"),
)


class Use(NamedTuple):
    pool: str
    pool_key: str
    ends_at: Instant
    is_hold: int = 0


@dataclass(slots=True)
class Usage:
    starts: int = 0
    first_end: Instant | None = None
    """When the first of those starts stops counting."""
    held_until: Instant | None = None


def add(tx: Transaction, new: Sequence[Use]) -> list[int]:
    return tx.dialect.insert_returning_ids(tx.connection, uses, Use._fields, new)


def set_ends(tx: Transaction, ends: Sequence[tuple[int, Instant]]) -> None:
    """One that has just been removed stays so."""
    if ends:
        cases = " ".join(f"WHEN {id:d} THEN {end:d}" for id, end in ends)
        tx.defer(
            f"UPDATE kickoff_pool_uses SET ends_at = CASE id {cases} END WHERE id IN {among(id for id, _ in ends)}"
        )


def usage(tx: Transaction, pool: str, keys: Collection[str] | None, now: Instant) -> dict[str, Usage]:
    """By key. Without `keys`, that of the whole pool, under the empty key."""
    key, of_keys = ("min('')", "") if keys is None else ("pool_key", f" AND pool_key IN {marks_for(keys)}")
    found: dict[str, Usage] = defaultdict(Usage)
    for name, is_hold, count, first, last in tx.sql(
        f"SELECT {key}, is_hold, count(*), min(ends_at), max(ends_at) FROM kickoff_pool_uses"
        f" WHERE pool = ? AND ends_at > ?{of_keys} GROUP BY is_hold{'' if keys is None else ', pool_key'}",
        *(pool, now, *(keys or ())),
    ).all():
        if is_hold:
            found[name].held_until = last
        else:
            found[name].starts, found[name].first_end = count, first
    return found


def remove_ended(tx: Transaction, pool: str, now: Instant) -> None:
    statement = f"SELECT id FROM kickoff_pool_uses WHERE pool = ? AND ends_at <= ? LIMIT 1000{tx.dialect.skip_locked}"
    if ids := tx.sql(statement, pool, now).scalars():
        tx.defer(f"DELETE FROM kickoff_pool_uses WHERE id IN {among(ids)}")


def lift_holds(tx: Transaction, pool: str) -> None:
    tx.sql("DELETE FROM kickoff_pool_uses WHERE pool = ? AND is_hold = 1", pool)


def last_hold(tx: Transaction, pool: str, until: Instant) -> Instant:
    statement = "SELECT max(ends_at) FROM kickoff_pool_uses WHERE pool = ? AND is_hold = 1 AND ends_at <= ?"
    return tx.sql(statement, pool, until).scalar() or 0


def has_starts_after(tx: Transaction, pool: str, moment: Instant) -> bool:
    statement = "SELECT 1 FROM kickoff_pool_uses WHERE pool = ? AND ends_at > ? AND is_hold = 0 LIMIT 1"
    return bool(tx.sql(statement, pool, moment).all())


def end_by(tx: Transaction, pool: str, moment: Instant) -> None:
    tx.defer("UPDATE kickoff_pool_uses SET ends_at = ? WHERE pool = ? AND ends_at > ?", moment, pool, moment)
