"""Callers' keys, the fields that workflows match messages by, and requests that follow a caller's commit."""

import sqlalchemy as sa

from kickoff.store.columns import LongText, Serial, create_table

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    create_table(
        "kickoff_keys",
        sa.Column("id", Serial, primary_key=True),
        sa.Column("digest", sa.String(32), nullable=False),
        sa.Column("request", sa.String(32), nullable=False),
        sa.Column("chain", sa.BigInteger, nullable=False),
        sa.Column("answer", sa.Text),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Index("kickoff_keys_digest", "digest", unique=True),
        sa.Index("kickoff_keys_chain", "chain", "created_at"),
    )
    create_table(
        "kickoff_match_fields",
        sa.Column("operation", sa.String(32), primary_key=True),
        sa.Column("digest", sa.String(32), primary_key=True),
        sa.Column("fields", sa.Text, nullable=False),
    )
    create_table(
        "kickoff_deferred",
        sa.Column("id", Serial, primary_key=True),
        sa.Column("request", LongText, nullable=False),
    )
