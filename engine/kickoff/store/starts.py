"""Beginning a chain that concerns no other row. Programs do that often, so it takes a single round trip."""

from contextlib import suppress
from typing import Any

from kickoff.store import instances, schedules
from kickoff.store.changes import Change
from kickoff.store.database import Database, LostRace, Transaction
from kickoff.store.moves import Created
from kickoff.store.schedules import Schedule
from kickoff.store.tables import marks_for
from kickoff.store.waking import DUE_IN, WORK

Statement = tuple[str, tuple[Any, ...]]


def of_instance(database: Database, new: Created, change: Change, newest_definition: int) -> int | None:
    """Store it and the change that tells of it, and return its id. None after a new deployment, or a deadlock."""
    condition = "(SELECT max(id) FROM kickoff_definitions) = ?", (newest_definition,)
    told = _change(change, database.dialect.concatenation.format("new.id", "'.1'"))
    with suppress(LostRace):
        return _store(database, new, condition, [told], DUE_IN[new.lane] if new.wake_at == change.at else WORK)
    return None


def of_schedule(database: Database, schedule: Schedule, first: Created, change: Change) -> int | None:
    """The same for a schedule and its first instance. None if the name is taken."""
    condition = "NOT EXISTS (SELECT 1 FROM kickoff_schedules WHERE name = ?)", (schedule.name,)
    row = {column: it for column in schedules.CREATED[1:] if (it := getattr(schedule, column)) is not None}
    own = f"INSERT INTO kickoff_schedules ({', '.join(row)}, id) SELECT {_marks(row)}, new.id", (*row.values(),)
    with suppress(LostRace):
        return _store(database, first, condition, [own, _change(change, "?", schedule.name)], WORK)
    return None


def _change(change: Change, target: str, *parameters: str) -> Statement:
    statement = (
        f"INSERT INTO kickoff_changes (at, actor, action, new, target, chain) SELECT ?, ?, ?, ?, {target}, new.id"
    )
    return statement, (change.at, change.actor, change.action, change.new, *parameters)


def _store(database: Database, new: Created, condition: Statement, others: list[Statement], ring: str) -> int | None:
    """Each of `others` selects from `new`, which has the instance's id or no row. The last inserts the change."""
    columns, [row] = instances.without_defaults([new])
    first = f"INSERT INTO kickoff_instances ({', '.join(columns)}) SELECT {_marks(row)} FROM (SELECT 1) one"
    first, values = f"{first} WHERE {condition[0]}", (*row, *condition[1])

    def in_one_statement(tx: Transaction) -> int | None:
        tx.ring(ring)
        rest = "".join(f", other{n} AS ({statement} FROM new)" for n, (statement, _) in enumerate(others))
        parameters = [value for _, some in others for value in some]
        id: int | None = tx.sql(
            f"WITH new AS ({first} RETURNING id){rest} SELECT id FROM new", *values, *parameters
        ).scalar()
        return id

    if (inserted := database.dialect.just_inserted) is None:
        return database.write_alone(in_one_statement)
    with database.writing() as tx:
        tx.ring(ring)
        tx.defer(first, *values)
        for statement, parameters in others:
            tx.defer(f"{statement} FROM ({inserted}) new", *parameters)
        chain = tx.defer(f"SELECT chain FROM ({inserted}) new JOIN kickoff_changes USING (id)")
    return chain.rows[0][0] if chain.rows else None


def _marks(values: Any) -> str:
    return marks_for(values)[1:-1]
