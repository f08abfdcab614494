"""Open alerts, and the history's sums by the hour."""

import sqlalchemy as sa

from kickoff.store.columns import Serial, Word, create_table

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    create_table(
        "kickoff_alerts",
        sa.Column("chain", Serial, primary_key=True, autoincrement=False),
        sa.Column("kind", Word, nullable=False),
        sa.Column("since", sa.BigInteger, nullable=False),
    )
    create_table(
        "kickoff_activity",
        sa.Column("hour", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("outcome", Word, primary_key=True),
        sa.Column("total", sa.BigInteger, nullable=False),
        sa.Column("timed", sa.BigInteger, nullable=False),
        sa.Column("lateness", sa.BigInteger, nullable=False),
        sa.Column("max_lateness", sa.BigInteger, nullable=False),
    )
