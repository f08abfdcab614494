"""Finds the instances that a repair in bulk is meant for."""

from typing import Any, NamedTuple

from kickoff.model.clock import Instant
from kickoff.store import groups
from kickoff.store.database import Transaction
from kickoff.store.tables import InstanceId

_CHAIN = "coalesce(i.run_of, i.id)"
_LAST_STEP = f"(SELECT max(s.ended_at) FROM kickoff_steps s WHERE s.chain = {_CHAIN} AND s.generation = i.generation)"
_is_open = "{0}.is_dismissed IS NULL AND ({0}.retried_as IS NULL OR {0}.slot IS NOT NULL)".format


class Selection(NamedTuple):
    process: str | None = None
    chain: int | None = None
    fault: str | None = None
    since: Instant | None = None
    until: Instant | None = None


def faulted(tx: Transaction, wanted: Selection, with_children: bool) -> list[InstanceId]:
    """Those that nobody has dealt with. A child counts only while its caller is faulted too."""
    caller = "SELECT 1 FROM kickoff_failures c WHERE c.chain = i.caller_chain AND c.generation = i.caller_generation"
    or_a_child = f" OR EXISTS ({caller} AND {_is_open('c')})" if with_children else ""
    condition = f"{_is_open('i')} AND (i.caller_chain IS NULL{or_a_child})"
    return _find(tx, "failures", "i.chain", "i.ended_at", condition, wanted)


class FaultedProcess(NamedTuple):
    name: str
    looked_at: int
    unrepaired: int
    since: Instant | None
    newest_chain: int | None


def faulted_by_process(tx: Transaction, among_newest: int) -> list[FaultedProcess]:
    """Only instances with no name and no caller count as unrepaired: the others' faults show elsewhere."""
    own = groups.visible(tx, "f.chain")
    newest = f"SELECT * FROM kickoff_failures f WHERE {own} ORDER BY chain DESC LIMIT {among_newest}"
    counts = f"CASE WHEN {_is_open('i')} AND i.caller_chain IS NULL AND i.slot IS NULL AND s.id IS NULL THEN"
    statement = (
        f"SELECT d.name, count(*), count({counts} 1 END), min({counts} i.ended_at END), max({counts} i.chain END)"
        f" FROM ({newest}) i JOIN kickoff_definitions d ON d.id = i.definition"
        " LEFT JOIN kickoff_schedules s ON s.id = i.chain GROUP BY d.name"
    )
    return [FaultedProcess(*row) for row in tx.sql(statement)]


def blocked(tx: Transaction, wanted: Selection) -> list[InstanceId]:
    """Those that stand at a failed step, by the time at which it failed."""
    condition = "i.status <> 'waiting' AND i.status = 'blocked' AND i.began_at IS NOT NULL"
    return _find(tx, "instances", _CHAIN, _LAST_STEP, condition, wanted)


def live(tx: Transaction, wanted: Selection, now: Instant) -> list[InstanceId]:
    """By the time at which they began. A schedule's runs are left out, since to abort one ends the schedule."""
    return _find(tx, "instances", _CHAIN, f"coalesce(i.began_at, i.claimed_at, {now:d})", "i.slot IS NULL", wanted)


def on_other_versions(tx: Transaction, process: str, newest: int) -> list[InstanceId]:
    return _find(tx, "instances", _CHAIN, "", f"i.definition <> {newest:d}", Selection(process))


def count_by_version(tx: Transaction) -> dict[int, int]:
    """How many live instances each definition has."""
    return {row[0]: row[1] for row in tx.sql("SELECT definition, count(*) FROM kickoff_instances GROUP BY definition")}


def is_known(tx: Transaction, process: str) -> bool:
    """Someone who is limited to groups is not told."""
    return bool(groups.limit() or tx.sql("SELECT 1 FROM kickoff_definitions WHERE name = ? LIMIT 1", process).first())


def _find(tx: Transaction, table: str, chain: str, time: str, condition: str, wanted: Selection) -> list[InstanceId]:
    filters: dict[str, Any] = {
        "i.definition IN (SELECT id FROM kickoff_definitions WHERE name = ?)": wanted.process,
        f"{chain} = ?": wanted.chain,
        f"{time} >= ?": wanted.since,
        f"{time} <= ?": wanted.until,
    }
    given = {clause: value for clause, value in filters.items() if value is not None}
    conditions = [condition, groups.visible(tx, chain), *given]
    # A reason begins with its fault's name. They are compared here, since the databases differ on case.
    reason = f"substr(i.reason, 1, {len(wanted.fault) + 2})" if wanted.fault else "NULL"
    statement = f"SELECT {chain}, i.generation, {reason} FROM kickoff_{table} i WHERE {' AND '.join(conditions)}"
    starts = (wanted.fault, f"{wanted.fault}: ", f"{wanted.fault} (")
    return sorted(
        (row[0], row[1]) for row in tx.sql(statement, *given.values()) if not wanted.fault or row[2] in starts
    )
