"""What has ended: one record for each instance, and one for each stretch of skipped slots."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from kickoff.model.clock import Instant
from kickoff.model.views import Origin, Outcome
from kickoff.store import failures, instances, keys, large_values, logs, steps
from kickoff.store.columns import LongText, Name, Serial, Word, sparse_index
from kickoff.store.database import Transaction
from kickoff.store.tables import InstanceId, among, metadata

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
    sparse_index("history_definition", "definition", "id", where="slots = 0"),
)

# Concurrent runs end in any order.
_MOST_OVERLAPPING = 1000


class Record(NamedTuple):
    chain: int
    generation: int
    definition: int
    outcome: Outcome
    ended_at: Instant
    slot: Instant | None
    slots: int
    """How many of the schedule's slots it accounts for."""
    reason: str | None
    began_at: Instant | None = None
    node: str | None = None
    origin: Origin | None = None
    detail: str | None = None
    """JSON. An instance's input, variables, last steps and result; for skipped slots, `lastSlot` and `atLeast`."""


_SELECT = f"SELECT {', '.join(Record._fields)} FROM kickoff_history"


def append(tx: Transaction, records: Sequence[Record]) -> None:
    if records:
        tx.dialect.insert(tx.connection, history, Record._fields, records)


def amend_aborted(tx: Transaction, record: Record) -> None:
    """An abort records its instance at once. The node that was running it adds later how the work really ended."""
    if (id := _id_of(tx, record.chain, record.generation)) is not None:
        changes = {column: getattr(record, column) for column in ("outcome", "began_at", "node", "detail")}
        if record.outcome != "aborted":
            changes["reason"] = record.reason
        tx.execute(history.update().where(history.c.id == id, history.c.outcome == "aborted").values(changes))


def take_back(tx: Transaction, id: InstanceId) -> None:
    """The instance is resumed, and gets a new record when it ends."""
    tx.defer("DELETE FROM kickoff_history WHERE id = ?", _id_of(tx, *id))


def count_outcomes(tx: Transaction, chain: int, first: int, last: int) -> dict[str, int]:
    """Of the instances whose generation is from `first` to `last`."""
    between = "chain = ? AND generation BETWEEN ? AND ?"
    rows = tx.sql(f"SELECT outcome, count(*) FROM kickoff_history WHERE {between} GROUP BY outcome", chain, first, last)
    return {row[0]: row[1] for row in rows}


def of_instance(tx: Transaction, chain: int, generation: int) -> Record | None:
    """An instance's own record, or the skipped slots that it stood for."""
    return own_record(tx, chain, generation) or _first(tx.sql(f"{_SELECT} {_newest_of('=')}", chain, generation))


def own_record(tx: Transaction, chain: int, generation: int) -> Record | None:
    return _first(tx.sql(f"{_SELECT} {_newest_of('<>')}", chain, generation))


def of_instances(tx: Transaction, ids: Collection[InstanceId]) -> dict[InstanceId, Record]:
    """What `of_instance` gives for each."""
    if not ids:
        return {}
    chains, generations = (among({*numbers}) for numbers in zip(*ids, strict=True))
    rows = tx.sql(
        f"{_SELECT} WHERE chain IN {chains} AND generation IN {generations} ORDER BY outcome <> 'skipped', id"
    )
    found = {(it.chain, it.generation): it for it in map(Record._make, rows)}
    return {id: found[id] for id in ids if id in found}


def last_of(tx: Transaction, chain: int) -> Record | None:
    return next(iter(_newest(tx, chain, 1)), None)


def faulted_among(tx: Transaction, ids: Collection[InstanceId]) -> set[InstanceId]:
    if not ids:
        return set()
    chains, generations = (among({*numbers}) for numbers in zip(*ids, strict=True))
    found = tx.sql(
        "SELECT chain, generation FROM kickoff_history WHERE outcome <> 'completed' AND outcome = 'faulted'"
        f" AND chain IN {chains} AND generation IN {generations}"
    )
    return {(chain, generation) for chain, generation in found}.intersection(ids)


def accounting_up_to(tx: Transaction, chain: int, last: Instant, limit: int) -> list[Record]:
    """The newest records that account for slots, and whose first slot is no later than `last`."""
    return _newest(tx, chain, limit, history.c.slots > 0, history.c.slot <= last)


def manual_runs_between(tx: Transaction, chain: int, first: Instant, last: Instant, limit: int) -> list[Record]:
    return _newest(tx, chain, limit, history.c.origin.is_not(None), history.c.slot.between(first, last))


def last_slot_run(tx: Transaction, chain: int) -> Instant | None:
    ran = _newest(tx, chain, _MOST_OVERLAPPING, history.c.slots > 0, history.c.outcome != "skipped")
    return max((record.slot or 0 for record in ran), default=None)


def skipped_in_the_future(tx: Transaction, now: Instant, limit: int) -> list[tuple[int, Record]]:
    """Of the newest records of skipped slots, those that a clock wrote which was ahead. Each has its id."""
    newest = (
        f"SELECT id, {', '.join(Record._fields)} FROM kickoff_history"
        f" WHERE outcome <> 'completed' AND outcome = 'skipped' ORDER BY id DESC LIMIT {limit}"
    )
    return [(id, Record(*rest)) for id, *rest in tx.sql(f"SELECT * FROM ({newest}) newest WHERE ended_at > ?", now)]


def reopen_slots(tx: Transaction, chain: int, first_record: int, first_slot: Instant) -> None:
    """A chain's slots from `first_slot` on are to come again, so no record accounts for them."""
    later = "chain = ? AND id >= ? AND slot >= ?"
    tx.sql(f"DELETE FROM kickoff_history WHERE {later} AND outcome = 'skipped'", chain, first_record, first_slot)
    tx.sql(f"UPDATE kickoff_history SET slots = 0 WHERE {later}", chain, first_record, first_slot)


def redate(tx: Transaction, id: int, ended_at: Instant) -> None:
    tx.sql("UPDATE kickoff_history SET ended_at = ? WHERE id = ?", ended_at, id)


class _Candidate(NamedTuple):
    id: int
    chain: int
    generation: int
    ended_at: Instant
    outcome: str
    has_more: bool
    """Steps, large values or logs."""
    is_needed: bool


def prune(tx: Transaction, after: int, limit: int, cutoff: Instant, now: Instant) -> int | None:
    """Of the `limit` records that follow the id `after`, remove those that ended before `cutoff`, with their steps.

    A schedule keeps its last success, its last failure and its last instance. Records lie in the order of their ends,
    so this returns the id to go on from only while it finds old ones, or ones that a wrong clock has dated.
    """
    same = "chain = h.chain AND generation = h.generation"
    found = tx.sql(
        "SELECT h.id, h.chain, h.generation, h.ended_at, h.outcome, h.outcome <> 'skipped' AND ("
        f"EXISTS (SELECT 1 FROM kickoff_steps WHERE {same}) OR EXISTS (SELECT 1 FROM kickoff_values WHERE {same})"
        f" OR EXISTS (SELECT 1 FROM kickoff_logs WHERE {same})),"
        " CASE WHEN s.id IS NULL THEN 0 WHEN h.outcome = 'faulted' AND h.ended_at = s.failed_at THEN 1"
        " WHEN h.generation = s.final_generation AND s.status IN ('finished', 'aborted') THEN 1"
        " WHEN h.outcome = 'completed' AND (SELECT later.id FROM kickoff_history later WHERE later.chain = h.chain"
        " AND later.id > h.id AND later.outcome = 'completed' LIMIT 1) IS NULL THEN 1 ELSE 0 END"
        " FROM (SELECT id, chain, generation, outcome, ended_at FROM kickoff_history"
        f" WHERE id > ? ORDER BY id LIMIT {limit}) h LEFT JOIN kickoff_schedules s ON s.id = h.chain",
        after,
    )
    rows = [_Candidate(*row) for row in found]
    if unwanted := [row for row in rows if row.ended_at < cutoff and not row.is_needed]:
        tx.sql(f"DELETE FROM kickoff_history WHERE id IN {among(row.id for row in unwanted)}")
        keys.remove_for(tx, {row.chain for row in unwanted})
        failures.remove(tx, [(row.chain, row.generation) for row in unwanted if row.outcome == "faulted"])
        with_steps = {(row.chain, row.generation) for row in unwanted if row.has_more}
        for id in with_steps - instances.find_all(tx, with_steps).keys():
            if _id_of(tx, *id) is None:
                steps.remove(tx, id)
                logs.remove(tx, id)
                large_values.remove(tx, id)
    passed = [row.id for row in rows if not cutoff <= row.ended_at <= now]
    return max(passed) if passed and len(rows) == limit else None


def _newest(tx: Transaction, chain: int, limit: int, *conditions: sa.ColumnElement[bool]) -> list[Record]:
    query = sa.select(*history.c[Record._fields]).where(history.c.chain == chain, *conditions)
    return [Record(*row) for row in tx.execute(query.order_by(history.c.id.desc()).limit(limit))]


def _id_of(tx: Transaction, chain: int, generation: int) -> int | None:
    id: int | None = tx.sql(f"SELECT id FROM kickoff_history {_newest_of('<>')}", chain, generation).scalar()
    return id


def _newest_of(compared_to_skipped: str) -> str:
    return f"WHERE chain = ? AND generation = ? AND outcome {compared_to_skipped} 'skipped' ORDER BY id DESC LIMIT 1"


def _first(rows: Iterable[tuple[Any, ...]]) -> Record | None:
    return next((Record(*row) for row in rows), None)
