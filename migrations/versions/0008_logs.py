"""What runs log, and what nodes report of their workers."""

import sqlalchemy as sa
from alembic import op

from kickoff.store.columns import LongText, Serial, create_table

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    create_table(
        "kickoff_logs",
        sa.Column("id", Serial, primary_key=True),
        sa.Column("chain", sa.BigInteger, nullable=False),
        sa.Column("generation", sa.BigInteger, nullable=False),
        sa.Column("listed_under", sa.BigInteger, nullable=False),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("size", sa.Integer, nullable=False),
        sa.Column("content", LongText, nullable=False),
        sa.Column("follows_gap", sa.SmallInteger),
        sa.Index("kickoff_logs_instance", "chain", "generation", "id"),
        sa.Index("kickoff_logs_listed", "listed_under", "id"),
    )
    if all(column["name"] != "report" for column in sa.inspect(op.get_bind()).get_columns("kickoff_nodes")):
        op.add_column("kickoff_nodes", sa.Column("report", LongText))
