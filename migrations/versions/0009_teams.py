"""Groups for people and for chains, dead nodes, forms that have been sent, and indexes to search by."""

import sqlalchemy as sa
from alembic import op

from kickoff.store.columns import Name, Serial, create_table
from kickoff.store.groups import digest

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    connection = op.get_bind()
    if "group_names" not in {column["name"] for column in sa.inspect(connection).get_columns("kickoff_credentials")}:
        op.add_column("kickoff_credentials", sa.Column("group_names", sa.Text))
    create_table(
        "kickoff_groups",
        sa.Column("chain", Serial, primary_key=True, autoincrement=False),
        sa.Column("digest", sa.BigInteger, nullable=False),
        sa.Index("kickoff_groups_digest", "digest", "chain"),
    )
    create_table(
        "kickoff_dead_nodes",
        sa.Column("id", Serial, primary_key=True, autoincrement=False),
        sa.Column("label", Name, nullable=False),
        sa.Column("pid", sa.Integer, nullable=False),
        sa.Column("started_at", sa.BigInteger, nullable=False),
        sa.Column("seen_at", sa.BigInteger, nullable=False),
        sa.Column("ran", sa.Text, nullable=False),
    )
    create_table(
        "kickoff_submissions",
        sa.Column("digest", sa.String(64), primary_key=True),
        sa.Column("sent_at", sa.BigInteger, nullable=False),
        sa.Column("location", sa.Text),
    )
    _add_index("kickoff_instances", "process", where="process <> 'TimerKickoff'")
    _add_index("kickoff_history", "definition", where="slots = 0")
    if connection.dialect.name == "postgresql":
        # Names then sort by code point, as on the other databases, so that those with one prefix lie together.
        op.execute('ALTER TABLE kickoff_schedules ALTER name TYPE varchar(190) COLLATE "C"')
    op.execute("DELETE FROM kickoff_groups")
    grouped = "FROM kickoff_schedules WHERE group_name IS NOT NULL"
    for name in connection.exec_driver_sql(f"SELECT DISTINCT group_name {grouped}").scalars().all():
        copy = f"INSERT INTO kickoff_groups (chain, digest) SELECT id, {digest(name)} {grouped} AND group_name = :name"
        connection.execute(sa.text(copy), {"name": name})


def _add_index(table: str, column: str, where: str) -> None:
    name, condition = f"{table}_{column}", sa.text(where)
    if not sa.inspect(op.get_bind()).has_index(table, name):
        op.create_index(name, table, [column, "id"], sqlite_where=condition, postgresql_where=condition)
