"""Schedules, instances, steps, large values and changes, each in a table of its own. States become version 2.

MySQL commits each statement, so this can be cut off anywhere. The old tables stay whole until the copy is, and a
second run copies them afresh.
"""

import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import orjson
import sqlalchemy as sa
from alembic import op

from kickoff.interpreter.scheduling import date_of
from kickoff.model.errors import InvalidInput, StoreError
from kickoff.store.columns import LongText, Name, Serial, Word, create_table, sparse_index
from kickoff.store.database import dialect_named

revision = "0006"
down_revision = "0005"

Row = dict[str, Any]

_BATCH = 500
_LEASE = 10_000_000
_SAME_IN_SCHEDULES = (
    *("id", "name", "process", "definition", "created_at", "source", "group_name", "concurrency", "watched"),
    *("has_runs", "edited_at", "succeeded_at", "failed_at", "failing_since"),
)
_SAME_IN_INSTANCES = (
    *("id", "generation", "revision", "process", "definition", "owner", "wake_at", "pinned", "slot", "runs", "crashes"),
    *("claimed_at", "began_at", "queued_at", "has_mail", "caller", "origin"),
)
_CHAINS = (
    "SELECT c.*, a.kind AS alert, h.name AS head_name FROM kickoff_chains c"
    " LEFT JOIN kickoff_alerts a ON a.chain = c.id LEFT JOIN kickoff_chains h ON h.id = c.head"
    f" WHERE c.id > :after ORDER BY c.id LIMIT {_BATCH}"
)


def upgrade() -> None:
    connection = op.get_bind()
    _refuse_beside_older_nodes(connection)
    _create_tables()
    if sa.inspect(connection).has_table("kickoff_chains"):
        _copy(connection)
    for name in ("chains", "alerts", "audit"):
        op.execute(f"DROP TABLE IF EXISTS kickoff_{name}")


def _refuse_beside_older_nodes(connection: sa.Connection) -> None:
    server_time = dialect_named(connection.dialect.name).now
    now = connection.exec_driver_sql(f"SELECT {server_time}").scalar_one() if server_time else time.time_ns() // 1000
    nodes = connection.exec_driver_sql("SELECT label, seen_at FROM kickoff_nodes")
    if alive := sorted({label for label, seen_at in nodes if abs(now - seen_at) < _LEASE}):
        raise StoreError(
            f"the database must be upgraded, but nodes of an older Kickoff are running on it ({', '.join(alive)});"
            " stop them first. One that was killed counts for 10 seconds more"
        )


def _copy(connection: sa.Connection) -> None:
    dialect = dialect_named(connection.dialect.name)
    if last_id := dialect.last_id(connection, "kickoff_chains"):
        tables = [
            sa.Table(f"kickoff_{it}", sa.MetaData(), autoload_with=connection) for it in ("schedules", "instances")
        ]
        for table in tables:
            connection.execute(table.delete())
        for batch in _batches(connection):
            for table, rows in zip(tables, _convert(batch), strict=True):
                if rows:
                    dialect.insert(connection, table, [*rows[0]], [(*row.values(),) for row in rows])
        dialect.set_last_id(connection, "kickoff_instances", last_id)
    if dialect.last_id(connection, "kickoff_audit"):
        op.execute("DELETE FROM kickoff_changes")
        columns = "at, actor, action, target"
        op.execute(f"INSERT INTO kickoff_changes ({columns}) SELECT {columns} FROM kickoff_audit ORDER BY id")
    op.execute("DELETE FROM kickoff_settings WHERE name = 'certainTime'")
    if newest := connection.exec_driver_sql("SELECT ended_at FROM kickoff_history ORDER BY id DESC LIMIT 1").scalar():
        op.execute(f"INSERT INTO kickoff_settings (name, value) VALUES ('certainTime', '{newest:d}')")


def _batches(connection: sa.Connection) -> Iterator[list[Row]]:
    after = 0
    while batch := [*map(dict, connection.execute(sa.text(_CHAINS), {"after": after}).mappings())]:
        yield batch
        after = batch[-1]["id"]


def _convert(batch: list[Row]) -> tuple[list[Row], list[Row]]:
    schedules, instances = [], []
    for chain in batch:
        root = secrets.token_hex(12)
        if chain["name"] is not None:
            schedules.append(_schedule(chain, root))
        if chain["state"] is not None:
            instances.append(_instance(chain, root))
    return schedules, instances


def _schedule(chain: Row, uid: str) -> Row:
    return {
        **{column: chain[column] for column in _SAME_IN_SCHEDULES},
        "uid": uid,
        "declared": chain["given"],
        "resolved": chain["settled"],
        "status": "active" if chain["status"] == "blocked" else chain["status"],
        "reason": chain["reason"] if chain["status"] == "paused" else None,
        "final_runs": chain["runs"],
        "final_generation": chain["generation"],
        "manual_generation": chain["last_generation"],
        "alert": chain["alert"],
    }


def _instance(chain: Row, root: str) -> Row:
    has_begun = chain["claimed_at"] or chain["began_at"]
    if chain["status"] == "blocked" or (chain["status"] == "paused" and not has_begun):
        status = chain["status"]
    else:
        status = "queued" if chain["queued_at"] and chain["wake_at"] is None and not chain["owner"] else "waiting"
    if chain["claimed_at"]:
        # A node may have made calls that it never saved, with keys that are made of the instance's id.
        root = f"schema 0005 {root}"
    return {
        **{column: chain[column] for column in _SAME_IN_INSTANCES},
        "name": chain["name"] or chain["head_name"],
        "status": status,
        "reason": chain["reason"] if status == "blocked" else None,
        "lane": "suspect" if chain["lane"] == "alone" else chain["lane"],
        "needs_schedule": None if chain["name"] is None else 1,
        "run_of": chain["head"],
        "parent": None if chain["head"] else chain["parent"],
        "state": _state(chain, root),
    }


def _state(chain: Row, root: str) -> Any:
    """One that is damaged stays as it is, and blocks its instance."""
    with suppress(ValueError, LookupError, TypeError, InvalidInput):
        state = orjson.loads(chain["state"])
        if state["version"] == 1:
            lineage = [root, None, None, None]
            if (slot := chain["slot"]) is not None:
                schedule, is_named = state["input"]["schedule"], chain["name"] or chain["head_name"]
                lineage = [root, slot, date_of(slot, schedule["timezone"]), None if is_named else schedule["name"]]
            _mark_retried_attempts(state)
            return orjson.dumps({**state, "version": 2, "lineage": lineage}).decode()
    return chain["state"]


def _mark_retried_attempts(state: Row) -> None:
    following = {frame[1]: frame[3].get("attempt", 0) for frame in state["frames"] if isinstance(frame[3], dict)}
    for entry in reversed(state.get("progress", {}).get("trail", ())):
        if "attempt" in entry:
            if "error" in entry and following.get(entry["activity"], 0) > entry["attempt"]:
                entry["retried"] = True
            following[entry["activity"]] = entry["attempt"]


def _create_tables() -> None:
    create_table(
        "kickoff_schedules",
        sa.Column("id", Serial, primary_key=True, autoincrement=False),
        sa.Column("name", Name),
        sa.Column("uid", sa.String(32)),
        sa.Column("process", Name),
        sa.Column("definition", sa.BigInteger),
        sa.Column("created_at", sa.BigInteger),
        sa.Column("declared", LongText),
        sa.Column("resolved", LongText),
        sa.Column("source", sa.Text),
        sa.Column("in_file", LongText),
        sa.Column("group_name", Name),
        sa.Column("concurrency", sa.Integer),
        sa.Column("watched", sa.SmallInteger),
        sa.Column("status", Word, nullable=False, server_default="active"),
        sa.Column("reason", sa.Text),
        sa.Column("final_runs", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("final_generation", sa.BigInteger, nullable=False, server_default="1"),
        sa.Column("manual_generation", sa.BigInteger),
        sa.Column("has_runs", sa.SmallInteger),
        sa.Column("edited_at", sa.BigInteger),
        sa.Column("failed_at", sa.BigInteger),
        sa.Column("failing_since", sa.BigInteger),
        sa.Column("alert", Word),
        sa.Column("succeeded_at", sa.BigInteger),
        sa.Index("kickoff_schedules_name", "name", unique=True),
        sparse_index("schedules_status", "status", "id", where="status <> 'active'"),
        sparse_index("schedules_group", "group_name", "id", where="group_name IS NOT NULL"),
        sparse_index("schedules_failing", "failing_since", where="failing_since IS NOT NULL"),
        sparse_index("schedules_watched", "watched", where="watched IS NOT NULL"),
    )
    create_table(
        "kickoff_instances",
        sa.Column("id", Serial, primary_key=True),
        sa.Column("generation", sa.BigInteger, nullable=False, server_default="1"),
        sa.Column("revision", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("name", Name),
        sa.Column("process", Name),
        sa.Column("definition", sa.BigInteger),
        sa.Column("status", Word, nullable=False, server_default="waiting"),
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
        sa.Column("has_mail", sa.SmallInteger),
        sa.Column("needs_schedule", sa.SmallInteger),
        sa.Column("run_of", sa.BigInteger),
        sa.Column("parent", sa.BigInteger),
        sa.Column("caller", Name),
        sa.Column("origin", Word),
        sa.Column("state", LongText),
        sa.Index("kickoff_instances_due", "owner", "lane", "wake_at"),
        sparse_index("instances_run_of", "run_of", "queued_at", where="run_of IS NOT NULL"),
        sparse_index("instances_parent", "parent", where="parent IS NOT NULL"),
        sparse_index("instances_status", "status", "id", where="status <> 'waiting'"),
    )
    create_table(
        "kickoff_steps",
        sa.Column("chain", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("generation", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("step_id", Name, nullable=False),
        sa.Column("name", Name, nullable=False),
        sa.Column("status", Word, nullable=False),
        sa.Column("ended_at", sa.BigInteger, nullable=False),
        sa.Column("detail", LongText, nullable=False),
    )
    create_table(
        "kickoff_values",
        sa.Column("chain", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("generation", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("name", sa.String(32), primary_key=True),
        sa.Column("part", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("content", LongText, nullable=False),
        sa.Column("is_result", sa.SmallInteger),
    )
    create_table(
        "kickoff_changes",
        sa.Column("id", Serial, primary_key=True),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("target", sa.Text, nullable=False),
        sa.Column("chain", sa.BigInteger),
        sa.Column("old", LongText),
        sa.Column("new", LongText),
        sparse_index("changes_chain", "chain", "id", where="chain IS NOT NULL"),
    )
