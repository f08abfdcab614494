"""Nodes on real threads, racing one another and their operator."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count

import pytest

from kickoff import Engine
from kickoff.store import history
from kickoff.store.database import Transaction
from tests.support.databases import sql
from tests.support.tasks import TASK
from tests.support.web import eventually

DEADLOCKS = {
    "postgres": "DO $$ BEGIN RAISE deadlock_detected; END $$",
    "mysql": "SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213",
}


@pytest.fixture
def engine(db):
    """An operator's engine, beside three running nodes."""
    with ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(Engine(db)).start_node()
        yield stack.enter_context(Engine(db))


@pytest.mark.parametrize("backend", DEADLOCKS)
def test_deadlocks_while_results_are_saved_repeat_no_call(calls, engine, db, backend, monkeypatch, caplog):
    append, commits = history.append, count()

    def append_or_deadlock(tx, records):
        append(tx, records)
        if records and next(commits) % 3 == 0:
            tx.sql(DEADLOCKS[backend])

    monkeypatch.setattr(history, "append", append_or_deadlock)
    fields = {"interval": "1ms", "count": 10, "catchUp": "all", "task": TASK}
    engine.schedule_all({f"job{n}": fields for n in range(100)})
    eventually(lambda: len(engine.schedules(status="finished").items) == 100)

    assert len(calls) == len({(context.name, context.slot) for context in calls.contexts}) == 1000
    assert sql(db, "SELECT outcome, count(*) FROM kickoff_history GROUP BY outcome") == [("completed", 1000)]
    assert not caplog.records


@pytest.mark.slow
def test_aborts_that_race_with_firings_leave_no_chain_alive(calls, engine, db):
    """Over a thousand of them, across the three databases."""
    engine.define("Child", {"sequence": [{"invoke": {"task": TASK}}]})
    kinds = [{"task": TASK}, {"task": TASK, "allowConcurrent": True}, {"process": "Child"}, {}]
    last_ids = {}

    def abort(name):
        engine.abort(name)
        last_ids[name] = engine.get_schedule(name).instance

    for wave in range(25):
        names = {f"job{wave}-{n}": {"interval": "20ms", "catchUp": "all", **kinds[n % 4]} for n in range(40)}
        engine.schedule_all(names)
        eventually(lambda names=names: engine.get_schedule(min(names)).runs)
        with ThreadPoolExecutor(2) as pool:
            [*pool.map(abort, names)]

    rows = sql(db, "SELECT name, status, id, final_generation FROM kickoff_schedules")
    assert {name: (status, f"{id}.{generation}") for name, status, id, generation in rows} == {
        name: ("aborted", id) for name, id in last_ids.items()
    }
    assert sql(db, "SELECT id FROM kickoff_instances") == []
    assert len(rows) == 1000
    assert sql(db, "SELECT count(*) FROM kickoff_history WHERE slots = 1 AND reason = 'it was aborted'") > [(0,)]
    recorded = sql(db, "SELECT chain, generation FROM kickoff_history WHERE outcome <> 'skipped'")
    assert len(recorded) == len({*recorded})
    assert {(context.instance.chain, context.instance.generation) for context in calls.contexts} <= {*recorded}


@pytest.mark.parametrize("backend", ["mysql"])
def test_a_start_that_meets_a_deadlock_is_tried_again(db, backend, monkeypatch):
    def deadlock_once(tx, statement, *parameters):
        monkeypatch.undo()
        tx.defer(statement, *parameters)
        tx.defer(DEADLOCKS[backend])

    with Engine(db) as engine:
        engine.define("Step", {"sequence": [{"invoke": {"task": TASK}}]})
        engine.start("Step")
        monkeypatch.setattr(Transaction, "defer", deadlock_once)
        engine.start("Step")

    assert sql(db, "SELECT count(*) FROM kickoff_instances") == [(2,)]
