"""The definition files that nodes could not load."""

import sqlalchemy as sa

from kickoff.store.columns import Serial, create_table

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    create_table(
        "kickoff_file_problems",
        sa.Column("id", Serial, primary_key=True),
        sa.Column("folder", sa.String(64), nullable=False),
        sa.Column("file", sa.Text, nullable=False),
        sa.Column("line", sa.Integer),
        sa.Column("message", sa.Text, nullable=False),
        sa.Column("seen_at", sa.BigInteger, nullable=False),
    )
