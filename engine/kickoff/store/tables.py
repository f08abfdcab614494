"""What all tables are registered in. Each has a module of its own, and its instants are UTC microseconds."""

from collections.abc import Collection, Iterable

import sqlalchemy as sa

metadata = sa.MetaData()

InstanceId = tuple[int, int]
"""A chain, and a generation within it."""


def among(ids: Iterable[int]) -> str:
    """A list for SQL's IN. Written out, it costs the drivers less than parameters do."""
    return f"({','.join(map(str, map(int, ids)))})"


def marks_for(values: Collection[object]) -> str:
    """A list of parameters for SQL's IN."""
    return f"({','.join('?' * len(values))})"
