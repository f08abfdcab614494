"""Finds a stretch of time in a table that is only appended to, which needs no index on the time."""

from bisect import bisect_left

from kickoff.model.clock import HOUR, Instant
from kickoff.store.database import Transaction

_FEW_ROWS = 20_000
# Ids are given out before transactions commit, and by nodes whose clocks differ a little.
_MARGIN = HOUR


def ids_between(
    tx: Transaction, table: str, column: str, start: Instant | None, end: Instant | None
) -> tuple[int, int]:
    """The first and the last id that a row of that time can have."""
    bounds = tx.sql(f"SELECT (SELECT min(id) FROM {table}), (SELECT max(id) FROM {table})").one()
    ids = range(bounds[0] or 0, (bounds[1] or 0) + 1)
    if len(ids) <= _FEW_ROWS:
        return ids[0], ids[-1]

    def time_of(id: int) -> Instant:
        return tx.sql(f"SELECT {column} FROM {table} WHERE id >= ? ORDER BY id LIMIT 1", id).scalar() or 0

    first = 0 if start is None else bisect_left(ids, start - _MARGIN, key=time_of)
    last = len(ids) if end is None else bisect_left(ids, end + _MARGIN, key=time_of)
    return ids[0] + first, ids[0] + last
