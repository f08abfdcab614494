"""Failures that can be repaired, and the calls that they cut off."""

import sqlalchemy as sa
from alembic import op

from kickoff.store.columns import LongText, Name, create_table

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    create_table(
        "kickoff_failures",
        sa.Column("chain", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("generation", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("definition", sa.BigInteger, nullable=False),
        sa.Column("ended_at", sa.BigInteger, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("slot", sa.BigInteger),
        sa.Column("caller_chain", sa.BigInteger),
        sa.Column("caller_generation", sa.BigInteger),
        sa.Column("retried_as", Name),
        sa.Column("is_dismissed", sa.SmallInteger),
        sa.Index("kickoff_failures_slot", "chain", "slot"),
    )
    create_table(
        "kickoff_cut_off_calls",
        sa.Column("chain", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("generation", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("step", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("node", sa.BigInteger, nullable=False),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("answer", LongText),
    )
    op.execute("DELETE FROM kickoff_failures")  # MySQL keeps what a run that was killed here has done
    # Of the runs of one slot, the last that ended tells whether the slot is still to be repaired.
    op.execute(
        "INSERT INTO kickoff_failures (chain, generation, definition, ended_at, reason, slot)"
        " SELECT h.chain, h.generation, h.definition, h.ended_at, h.reason, h.slot FROM kickoff_history h JOIN"
        " (SELECT max(id) AS id FROM kickoff_history WHERE outcome IN ('completed', 'faulted')"
        " GROUP BY chain, coalesce(slot, -generation)) latest ON latest.id = h.id WHERE h.outcome = 'faulted'"
    )
