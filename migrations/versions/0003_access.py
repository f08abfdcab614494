"""Users, tokens and the audit log."""

import sqlalchemy as sa

from kickoff.store.columns import Name, Serial, Word, create_table

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    create_table(
        "kickoff_credentials",
        sa.Column("id", Serial, primary_key=True),
        sa.Column("kind", Word, nullable=False),
        sa.Column("name", Name, nullable=False),
        sa.Column("role", Word, nullable=False),
        sa.Column("digest", Name, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("expires_at", sa.BigInteger),
        sa.Index("kickoff_credentials_name", "kind", "name", unique=True),
        sa.Index("kickoff_credentials_digest", "digest"),
    )
    create_table(
        "kickoff_sessions",
        sa.Column("digest", sa.String(64), primary_key=True),
        sa.Column("credential", sa.BigInteger, nullable=False),
        sa.Column("expires_at", sa.BigInteger, nullable=False),
    )
    create_table(
        "kickoff_audit",
        sa.Column("id", Serial, primary_key=True),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("target", sa.Text, nullable=False),
    )
