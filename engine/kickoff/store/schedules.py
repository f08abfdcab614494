"""What users have declared, and how each schedule stands. A firing that goes well does not touch this table.

A named instance of a process that keeps its own time has a row here too, with no fields.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any, Literal

import sqlalchemy as sa

from kickoff.model.clock import Instant
from kickoff.model.values import Fields, readable
from kickoff.store import groups, instances
from kickoff.store.columns import LongText, Name, Serial, Word, sparse_index
from kickoff.store.database import Transaction
from kickoff.store.instances import Instance
from kickoff.store.tables import among, metadata

Status = Literal["active", "paused", "finished", "aborted"]

schedules = sa.Table(
    "kickoff_schedules",
    metadata,
    sa.Column("id", Serial, primary_key=True, autoincrement=False),
    sa.Column("name", Name),  # sorted by code point on every database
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
    sa.Column("calendar", Name),
    sa.Column("has_upstream", sa.SmallInteger),
    sa.Column("is_awaited", sa.SmallInteger),
    sa.Column("due_slot", sa.BigInteger),
    sa.Column("due_at", sa.BigInteger),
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
    sparse_index("schedules_calendar", "calendar", where="calendar IS NOT NULL"),
    sparse_index("schedules_due", "due_at", where="due_at IS NOT NULL"),
    sparse_index("schedules_watched", "watched", where="watched IS NOT NULL"),
)


@dataclass(slots=True)
class Schedule:
    id: int
    """That of its chain."""
    name: str
    uid: str
    """Random, so that no restore can give two schedules the same idempotency keys."""
    process: str
    definition: int
    created_at: Instant
    declared: str | None = None
    """Its fields as the user wrote them, as JSON."""
    resolved: str | None = None
    """The same with the start, the zone and the count filled in."""
    source: str | None = None
    """The file that defines it."""
    in_file: str | None = None
    """The fields that its file declares, while an edit overrides them."""
    group_name: str | None = None
    concurrency: int | None = None
    watched: int | None = None
    """Set if it has a deadline or is pinned, so that it is looked at even while nothing happens to it."""
    calendar: str | None = None
    """The named calendar whose fields it has copied."""
    has_upstream: int | None = None
    """Set if it runs after other schedules."""
    is_awaited: int | None = None
    """Set if others run after it."""
    due_slot: Instant | None = None
    due_at: Instant | None = None
    """With a `dueBy`: the next slot that is to be looked at, and when."""

    # Its standing
    status: Status = "active"
    reason: str | None = None
    final_runs: int = 0
    final_generation: int = 1
    """These two are left here by an instance that has no successor."""
    manual_generation: int | None = None
    """The highest that a manual run has taken."""
    has_runs: int | None = None
    """Set while it has concurrent or manual runs."""
    edited_at: Instant | None = None
    """Set if it was edited during its current run: after when its present slots apply."""
    failed_at: Instant | None = None
    failing_since: Instant | None = None
    alert: str | None = None
    """The trouble that people have been told of, until they are told of a recovery."""
    succeeded_at: Instant | None = None
    """Read from the history, unless it is failing."""

    current: Instance | None = None

    @property
    def declared_fields(self) -> Fields:
        return readable(self.declared)

    @property
    def resolved_fields(self) -> Fields:
        """Empty if they are damaged."""
        return readable(self.resolved)

    @property
    def is_live(self) -> bool:
        return self.status in ("active", "paused")

    @property
    def is_blocked(self) -> bool:
        return self.current is not None and self.current.status == "blocked"

    @property
    def has_begun(self) -> bool:
        return self.current is not None and self.current.has_begun

    @property
    def slot(self) -> Instant | None:
        return self.current.slot if self.current else None

    @property
    def runs(self) -> int:
        return self.current.runs if self.current else self.final_runs

    @property
    def generation(self) -> int:
        return self.current.generation if self.current else self.final_generation

    def is_earlier_use(self, generation: int) -> bool:
        """Whether an instance only had the same name as the present one, and was none of its predecessors."""
        return self.declared is None and self.current is not None and generation < self.generation - self.runs

    def generation_after(self, generation: int) -> int:
        return max(generation, self.manual_generation or 0) + 1

    def concerns(self, generation: int) -> int | None:
        """`needs_schedule` for its current instance, which has this generation."""
        is_in_trouble = self.status != "active" or self.failing_since or self.alert
        is_behind = self.edited_at or (self.manual_generation or 0) > generation
        return 1 if is_in_trouble or is_behind or self.has_runs or self.has_upstream or self.is_awaited else None


_COLUMNS = [field.name for field in fields(Schedule)][:-1]
CREATED, _STANDING = _COLUMNS[: _COLUMNS.index("status") + 1], _COLUMNS[_COLUMNS.index("status") :]
_LAST_SUCCESS = (
    "coalesce(CASE WHEN s.failing_since IS NULL THEN (SELECT h.ended_at FROM kickoff_history h"
    " WHERE h.chain = s.id AND h.outcome = 'completed' ORDER BY h.id DESC LIMIT 1) END, s.succeeded_at)"
)
_OWN = ", ".join([*(f"s.{column}" for column in _COLUMNS[:-1]), _LAST_SUCCESS])
_WITH_CURRENT = (
    f"SELECT {_OWN}, {', '.join(f'i.{column}' for column in instances.COLUMNS)}"
    " FROM kickoff_schedules s LEFT JOIN kickoff_instances i ON i.id = s.id"
)
_CHUNK = 500

standing = attrgetter("id", *_STANDING)


def where(tx: Transaction, condition: str, *parameters: Any, lock: bool = False) -> list[Schedule]:
    """In `condition`, the schedule is `s`. Without `lock`, its current instance is `i`."""
    if lock:
        found = _lock(tx, condition, *parameters)
        current = instances.by_row(tx, [schedule.id for schedule in found], lock=True)
        for schedule in found:
            schedule.current = current.get(schedule.id)
        return found
    own, found = len(_COLUMNS), []
    for row in tx.sql(f"{_WITH_CURRENT} WHERE {condition}", *parameters).all():
        found.append(schedule := Schedule(*row[:own]))
        schedule.current = None if row[own] is None else Instance(*row[own:])
    return found


def get(tx: Transaction, id: int, *, lock: bool = False) -> Schedule | None:
    return next(iter(where(tx, "s.id = ?", id, lock=lock)), None)


def by_id(tx: Transaction, ids: Collection[int]) -> list[Schedule]:
    return where(tx, f"s.id IN {among(ids)}") if ids else []


def lock_alone(tx: Transaction, ids: Collection[int]) -> dict[int, Schedule]:
    """Lock schedules, and leave their current instances unread."""
    return {schedule.id: schedule for schedule in _lock(tx, f"s.id IN {among(ids)}")} if ids else {}


def lock_if_free(tx: Transaction, id: int) -> Schedule | None:
    row = tx.sql(f"SELECT {_OWN} FROM kickoff_schedules s WHERE s.id = ?{tx.dialect.skip_locked}", id).first()
    return None if row is None else Schedule(*row)


def named(tx: Transaction, names: Collection[str], *, lock: bool = False) -> dict[str, Schedule]:
    found, names = {}, sorted(names)
    for start in range(0, len(names), _CHUNK):
        chunk = names[start : start + _CHUNK]
        for schedule in where(tx, f"s.name IN ({','.join('?' * len(chunk))})", *chunk, lock=lock):
            found[schedule.name] = schedule
    return found


def some_names(tx: Transaction, limit: int) -> Sequence[str]:
    return tx.sql(f"SELECT name FROM kickoff_schedules LIMIT {limit}").scalars()


def sources(tx: Transaction) -> dict[str, str]:
    """By name: the file of each schedule that has one."""
    return {row[0]: row[1] for row in tx.sql("SELECT name, source FROM kickoff_schedules WHERE source IS NOT NULL")}


def create(tx: Transaction, new: Sequence[Schedule]) -> None:
    """A name that is taken fails the transaction as a lost race."""
    if new:
        tx.dialect.insert(tx.connection, schedules, CREATED, [*map(attrgetter(*CREATED), new)])


def save(tx: Transaction, schedule: Schedule) -> None:
    tx.dialect.update_by_id(tx.connection, schedules, _COLUMNS, [attrgetter(*_COLUMNS)(schedule)])
    if schedule.declared is not None:
        groups.change(tx, schedule.id, schedule.group_name)


def delete(tx: Transaction, id: int) -> None:
    tx.sql("DELETE FROM kickoff_schedules WHERE id = ?", id)


def save_standing(tx: Transaction, changed: Iterable[Schedule]) -> None:
    if rows := [*map(standing, changed)]:
        tx.dialect.update_by_id(tx.connection, schedules, ("id", *_STANDING), rows)


def _lock(tx: Transaction, condition: str, *parameters: Any) -> list[Schedule]:
    statement = f"SELECT {_OWN} FROM kickoff_schedules s WHERE {condition} ORDER BY s.id{tx.dialect.for_update}"
    return [Schedule(*row) for row in tx.sql(statement, *parameters).all()]
