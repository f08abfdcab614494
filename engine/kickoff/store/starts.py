"""Beginning a chain that concerns no other row. Programs do that often, so it takes a single round trip."""

from contextlib import suppress
from typing import Any

from kickoff.store import instances, schedules
from kickoff.store.changes import Change
from kickoff.store.database import Database, LostRace, Transaction
from kickoff.store.drivers.base import Deferred
from kickoff.store.moves import Created
from kickoff.store.schedules import Schedule
from kickoff.store.tables import marks_for
from kickoff.store.waking import DUE_IN, WORK

Statement = tuple[str, tuple[Any, ...]]


def of_instance(database: Database, new: Created, change: Change, newest_definition: int) -> int | None:
    """Store it and the change that tells of it, and return its id. None after a new deployment, or a deadlock."""
    condition = "(SELECT max(id) FROM kickoff_definitions) = ?", (newest_definition,)
    told = _change(change, database.dialect.concatenation.format("new.id", "'.1'"))
    ring = DUE_IN[new.lane] if new.wake_at == change.at else WORK
    return _store(database, new, condition, [told], ring, may_wait=False)


def of_schedule(database: Database, schedule: Schedule, first: Created, change: Change) -> int | None:
    """The same for a schedule and its first instance. None if the name is taken."""
    condition = "NOT EXISTS (SELECT 1 FROM kickoff_schedules WHERE name = ?)", (schedule.name,)
    row = {column: it for column in schedules.CREATED[1:] if (it := getattr(schedule, column)) is not None}
    own = f"INSERT INTO kickoff_schedules ({', '.join(row)}, id) SELECT {_marks(row)}, new.id", (*row.values(),)
    return _store(database, first, condition, [own, _change(change, "?", schedule.name)], WORK, may_wait=True)


def _change(change: Change, target: str, *parameters: str) -> Statement:
    statement = (
        f"INSERT INTO kickoff_changes (at, actor, action, new, target, chain) SELECT ?, ?, ?, ?, {target}, new.id"
    )
    return statement, (change.at, change.actor, change.action, change.new, *parameters)


def _store(
    database: Database, new: Created, condition: Statement, others: list[Statement], ring: str, *, may_wait: bool
) -> int | None:
    """Each of `others` selects from `new`, which has the instance's id or no row. The last inserts the change."""
    columns, [row] = instances.without_defaults([new])
    first = f"INSERT INTO kickoff_instances ({', '.join(columns)}) SELECT {_marks(row)} FROM (SELECT 1) one"
    statements = [(f"{first} WHERE {condition[0]}", (*row, *condition[1])), *others]
    inserted = database.dialect.just_inserted
    with suppress(LostRace):
        # Only a transaction limits the wait for a lock.
        with database.writing() if inserted or may_wait else database.writing_alone() as tx:
            tx.ring(ring)
            chain = _one_by_one(tx, statements, inserted) if inserted else _as_one(tx, statements)
        return chain.rows[0][0] if chain.rows else None
    return None


def _as_one(tx: Transaction, statements: list[Statement]) -> Deferred:
    first, *others = (text for text, _ in statements)
    rest = "".join(f", other{n} AS ({text} FROM new)" for n, text in enumerate(others))
    parameters = [value for _, values in statements for value in values]
    return tx.defer(f"WITH new AS ({first} RETURNING id){rest} SELECT id FROM new", *parameters)


def _one_by_one(tx: Transaction, statements: list[Statement], inserted: str) -> Deferred:
    for place, (text, parameters) in enumerate(statements):
        tx.defer(f"{text} FROM ({inserted}) new" if place else text, *parameters)
    return tx.defer(f"SELECT chain FROM ({inserted}) new JOIN kickoff_changes USING (id)")


def _marks(values: Any) -> str:
    return marks_for(values)[1:-1]
