"""Pools, dependencies between schedules, named calendars and due times."""

import sqlalchemy as sa
from alembic import op

from kickoff.store.columns import Name, Serial, Word, create_table

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    create_table(
        "kickoff_pools",
        sa.Column("name", Name, primary_key=True),
        sa.Column("concurrency", sa.Integer),
        sa.Column("rate", sa.Integer),
        sa.Column("period", sa.BigInteger, nullable=False),
        sa.Column("per_key", sa.SmallInteger, nullable=False),
        sa.Column("paused", sa.SmallInteger, nullable=False),
    )
    create_table(
        "kickoff_pool_calls",
        sa.Column("id", Serial, primary_key=True),
        sa.Column("instance", sa.BigInteger, nullable=False),
        sa.Column("generation", sa.BigInteger, nullable=False),
        sa.Column("step", sa.BigInteger, nullable=False),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("kind", Word, nullable=False),
        sa.Column("pool", Name, nullable=False),
        sa.Column("pool_key", Name, nullable=False),
        sa.Column("precedence", sa.Integer, nullable=False),
        sa.Column("queued_at", sa.BigInteger, nullable=False),
        sa.Column("node", sa.BigInteger, nullable=False),
        sa.Column("crashes", sa.Integer, nullable=False),
        sa.Column("offered_at", sa.BigInteger),
        sa.Index("kickoff_pool_calls_instance", "instance"),
        sa.Index("kickoff_pool_calls_line", "node", "pool", "precedence", "queued_at", "id"),
        sa.Index("kickoff_pool_calls_key_line", "node", "pool", "pool_key", "precedence", "queued_at", "id"),
    )
    create_table(
        "kickoff_pool_turns",
        sa.Column("id", Serial, primary_key=True),
        sa.Column("pool", Name, nullable=False),
        sa.Column("pool_key", Name, nullable=False),
        sa.Column("due_at", sa.BigInteger, nullable=False),
        sa.Index("kickoff_pool_turns_due", "due_at", "id"),
        sa.Index("kickoff_pool_turns_key", "pool", "pool_key"),
    )
    create_table(
        "kickoff_pool_uses",
        sa.Column("id", Serial, primary_key=True),
        sa.Column("pool", Name, nullable=False),
        sa.Column("pool_key", Name, nullable=False),
        sa.Column("ends_at", sa.BigInteger, nullable=False),
        sa.Column("is_hold", sa.SmallInteger, nullable=False),
        sa.Index("kickoff_pool_uses_end", "pool", "ends_at"),
        sa.Index("kickoff_pool_uses_key", "pool", "pool_key", "ends_at"),
    )
    create_table(
        "kickoff_dependencies",
        sa.Column("downstream", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("upstream", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Index("kickoff_dependencies_upstream", "upstream"),
    )
    # MySQL commits each statement, so a run that was cut off may have added some of these.
    inspector = sa.inspect(op.get_bind())
    present = {
        it["name"] for it in (*inspector.get_columns("kickoff_schedules"), *inspector.get_indexes("kickoff_schedules"))
    }
    for column in (
        sa.Column("calendar", Name),
        sa.Column("has_upstream", sa.SmallInteger),
        sa.Column("is_awaited", sa.SmallInteger),
        sa.Column("due_slot", sa.BigInteger),
        sa.Column("due_at", sa.BigInteger),
    ):
        if column.name not in present:
            op.add_column("kickoff_schedules", column)
    for name, indexed in {"kickoff_schedules_calendar": "calendar", "kickoff_schedules_due": "due_at"}.items():
        if name not in present:
            where = sa.text(f"{indexed} IS NOT NULL")
            op.create_index(name, "kickoff_schedules", [indexed], sqlite_where=where, postgresql_where=where)
