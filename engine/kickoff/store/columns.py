"""What Kickoff's tables are built from. Released revisions use these too, so they never change."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles

PREFIX = "kickoff_"


# Naming a dialect's own types or options imports it, which every short command would pay for.
class _LongText(sa.Text):
    pass


@compiles(_LongText, "mysql")
def _long_text_on_mysql(*_: Any, **__: Any) -> str:
    return "LONGTEXT"


Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
LongText = _LongText()
Name = sa.String(190)
Word = sa.String(20)

# Names are case-sensitive on every database, and ids are never reused.
_OPTIONS: dict[str, Any] = {
    "mysql_engine": "InnoDB",
    "mysql_charset": "utf8mb4",
    "mysql_collate": "utf8mb4_bin",
    "sqlite_autoincrement": True,
}


def sparse_index(name: str, *columns: str, where: str) -> sa.Index:
    """An index on few of the rows, which a firing need not touch. MySQL leaves unchanged columns' indexes alone."""
    return sa.Index(PREFIX + name, *columns, info={"where": where})


def create_table(name: str, *parts: Any) -> None:
    """For revisions. MySQL commits each DDL statement alone, so one that was cut off must be able to run again."""
    from alembic import op

    table = sa.Table(name, sa.MetaData(), *parts, **_OPTIONS)
    for index in table.indexes:
        if where := index.info.get("where"):
            index.dialect_kwargs.update(sqlite_where=sa.text(where), postgresql_where=sa.text(where))
    table.create(op.get_bind(), checkfirst=True)
    for index in table.indexes:
        index.create(op.get_bind(), checkfirst=True)
