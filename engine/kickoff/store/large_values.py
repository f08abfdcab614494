"""Values that are too large to be written again with each step. States, steps and records refer to them by name."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import sqlalchemy as sa

from kickoff.interpreter.packing import Part
from kickoff.store.columns import LongText
from kickoff.store.database import Transaction
from kickoff.store.tables import InstanceId, metadata

large_values = sa.Table(
    "kickoff_values",
    metadata,
    sa.Column("chain", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("generation", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("name", sa.String(32), primary_key=True),
    sa.Column("part", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("content", LongText, nullable=False),
    sa.Column("is_result", sa.SmallInteger),
)
_COLUMNS = ("chain", "generation", *Part._fields)


def read(tx: Transaction, id: InstanceId, names: Collection[str]) -> dict[str, list[str]]:
    """Each value's parts, in order."""
    parts = defaultdict(list)
    for name, content in tx.sql(
        f"SELECT name, content FROM kickoff_values WHERE {_named(names)} ORDER BY name, part", *id, *names
    ).all():
        parts[name].append(content)
    return parts


def write(tx: Transaction, new: Sequence[tuple[InstanceId, Part]]) -> None:
    if new:
        tx.dialect.insert(tx.connection, large_values, _COLUMNS, [(*id, *part) for id, part in new])


def existing(tx: Transaction, id: InstanceId, names: Collection[str]) -> set[str]:
    return {*tx.sql(f"SELECT name FROM kickoff_values WHERE {_named(names)}", *id, *names).scalars()}


def keep_as_results(tx: Transaction, id: InstanceId, names: Collection[str]) -> None:
    """A step's result stays for as long as the step does."""
    tx.sql(f"UPDATE kickoff_values SET is_result = 1 WHERE {_named(names)} AND is_result IS NULL", *id, *names)


def drop(tx: Transaction, id: InstanceId, names: Collection[str]) -> None:
    """The instance's state no longer refers to these."""
    tx.sql(f"DELETE FROM kickoff_values WHERE {_named(names)} AND is_result IS NULL", *id, *names)


def remove(tx: Transaction, id: InstanceId) -> None:
    tx.sql("DELETE FROM kickoff_values WHERE chain = ? AND generation = ?", *id)


def _named(names: Collection[str]) -> str:
    return f"chain = ? AND generation = ? AND name IN ({','.join('?' * len(names))})"
