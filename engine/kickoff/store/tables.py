"""The core tables. Instants are UTC microseconds."""

import sqlalchemy as sa

from kickoff.store.columns import LongText, Name, Serial, Word, sparse_index

metadata = sa.MetaData()

# One row for each live instance; a successor takes over its row. A named row is its name's permanent head.
chains = sa.Table(
    "kickoff_chains",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("name", Name),
    sa.Column("process", Name),
    sa.Column("definition", sa.BigInteger),
    sa.Column("generation", sa.BigInteger, nullable=False, server_default="1"),
    sa.Column("last_generation", sa.BigInteger),
    sa.Column("revision", sa.BigInteger, nullable=False, server_default="0"),
    sa.Column("status", Word, nullable=False, server_default="active"),
    sa.Column("reason", sa.Text),
    sa.Column("owner", sa.BigInteger, nullable=False, server_default="0"),
    sa.Column("lane", Word, nullable=False, server_default=""),
    sa.Column("wake_at", sa.BigInteger),
    sa.Column("pinned", sa.Text),
    sa.Column("slot", sa.BigInteger),
    sa.Column("runs", sa.BigInteger, nullable=False, server_default="0"),
    sa.Column("crashes", sa.Integer, nullable=False, server_default="0"),
    sa.Column("claimed_at", sa.BigInteger),
    sa.Column("began_at", sa.BigInteger),
    sa.Column("queued_at", sa.BigInteger),
    sa.Column("edited_at", sa.BigInteger),
    sa.Column("created_at", sa.BigInteger),
    sa.Column("succeeded_at", sa.BigInteger),
    sa.Column("failed_at", sa.BigInteger),
    sa.Column("failing_since", sa.BigInteger),
    sa.Column("watched", sa.SmallInteger),
    sa.Column("has_mail", sa.SmallInteger),
    sa.Column("has_runs", sa.SmallInteger),
    sa.Column("concurrency", sa.Integer),
    sa.Column("head", sa.BigInteger),
    sa.Column("parent", sa.BigInteger),
    sa.Column("caller", Name),
    sa.Column("origin", Word),
    sa.Column("group_name", Name),
    sa.Column("source", sa.Text),
    sa.Column("given", LongText),
    sa.Column("settled", LongText),
    sa.Column("state", LongText),
    sa.Index("kickoff_chains_name", "name", unique=True),
    sa.Index("kickoff_chains_due", "owner", "lane", "wake_at"),
    sparse_index("chains_parent", "parent", "queued_at", where="parent IS NOT NULL"),
    sparse_index("chains_status", "status", "id", where="status <> 'active'"),
    sparse_index("chains_group", "group_name", "id", where="group_name IS NOT NULL"),
    sparse_index("chains_failing", "failing_since", where="failing_since IS NOT NULL"),
    sparse_index("chains_watched", "watched", where="watched IS NOT NULL"),
)

history = sa.Table(
    "kickoff_history",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("chain", sa.BigInteger, nullable=False),
    sa.Column("generation", sa.BigInteger, nullable=False),
    sa.Column("definition", sa.BigInteger, nullable=False),
    sa.Column("outcome", Word, nullable=False),
    sa.Column("ended_at", sa.BigInteger, nullable=False),
    sa.Column("slot", sa.BigInteger),
    sa.Column("slots", sa.BigInteger, nullable=False),
    sa.Column("reason", sa.Text),
    sa.Column("began_at", sa.BigInteger),
    sa.Column("node", Name),
    sa.Column("origin", Word),
    sa.Column("detail", LongText),
    sa.Index("kickoff_history_chain", "chain", "id"),
    sparse_index("history_outcome", "outcome", "id", where="outcome <> 'completed'"),
)

definitions = sa.Table(
    "kickoff_definitions",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("kind", Word, nullable=False),
    sa.Column("name", Name, nullable=False),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("digest", sa.String(64)),
    sa.Column("format", Word),
    sa.Column("source", sa.Text),
    sa.Column("created_at", sa.BigInteger, nullable=False),
    sa.Column("body", LongText),
    sa.Index("kickoff_definitions_name", "kind", "name", "version", unique=True),
)

nodes = sa.Table(
    "kickoff_nodes",
    metadata,
    sa.Column("id", Serial, primary_key=True, autoincrement=False),
    sa.Column("label", Name, nullable=False),
    sa.Column("machine", Name),
    sa.Column("pid", sa.Integer, nullable=False),
    sa.Column("turn", sa.BigInteger, nullable=False),
    sa.Column("started_at", sa.BigInteger, nullable=False),
    sa.Column("seen_at", sa.BigInteger, nullable=False),
)

inbox = sa.Table(
    "kickoff_inbox",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("chain", sa.BigInteger, nullable=False),
    sa.Column("generation", sa.BigInteger, nullable=False),
    sa.Column("sent_at", sa.BigInteger, nullable=False),
    sa.Column("event", LongText, nullable=False),
    sa.Index("kickoff_inbox_instance", "chain", "generation"),
)

marks = sa.Table(
    "kickoff_marks",
    metadata,
    sa.Column("chain", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("generation", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("step", sa.String(64), primary_key=True),
    sa.Column("token", sa.BigInteger, nullable=False),
)

settings = sa.Table(
    "kickoff_settings",
    metadata,
    sa.Column("name", Name, primary_key=True),
    sa.Column("value", LongText, nullable=False),
)
