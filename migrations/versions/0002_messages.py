"""Messages and the instances that wait for them."""

import sqlalchemy as sa

from kickoff.store.columns import LongText, Name, Serial, create_table

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    create_table(
        "kickoff_mailboxes",
        sa.Column("process", Name, primary_key=True),
        sa.Column("kept", sa.Integer, nullable=False),
    )
    create_table(
        "kickoff_waiters",
        sa.Column("digest", sa.String(32), primary_key=True),
        sa.Column("chain", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("generation", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("process", Name, nullable=False),
        sa.Column("definition", sa.BigInteger, nullable=False),
        sa.Index("kickoff_waiters_instance", "chain", "generation", "digest"),
        sa.Index("kickoff_waiters_version", "process", "definition"),
    )
    create_table(
        "kickoff_messages",
        sa.Column("id", Serial, primary_key=True),
        sa.Column("process", Name, nullable=False),
        sa.Column("expires_at", sa.BigInteger, nullable=False),
        sa.Column("envelope", LongText, nullable=False),
        sa.Index("kickoff_messages_expiry", "expires_at"),
    )
    create_table(
        "kickoff_message_keys",
        sa.Column("digest", sa.String(32), primary_key=True),
        sa.Column("sent_at", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("message", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Index("kickoff_message_keys_message", "message"),
    )
    create_table(
        "kickoff_replies",
        sa.Column("ticket", sa.String(32), primary_key=True),
        sa.Column("sent_at", sa.BigInteger, nullable=False),
        sa.Column("answer", LongText, nullable=False),
        sa.Index("kickoff_replies_age", "sent_at"),
    )
