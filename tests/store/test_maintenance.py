"""Retention, copying, and backups."""

import json
import sqlite3
import subprocess
from contextlib import closing
from itertools import pairwise

import pytest
import sqlalchemy as sa
from click.testing import CliRunner

from kickoff import Engine
from kickoff.cli import main
from kickoff.management.maintenance import PRUNE_BATCH
from kickoff.model.clock import DAY, MINUTE
from kickoff.model.errors import Conflict, InvalidInput, StoreError
from kickoff.store import history, moving
from kickoff.store.database import Database
from kickoff.store.history import Record
from kickoff.testing import Timeline
from tests.support import databases
from tests.support.databases import sql
from tests.support.history import story
from tests.support.needs import program
from tests.support.tasks import TASK, fail

NINE = "2027-01-04T09:00:00Z"


def contents(url):
    with databases.connect(url) as connection:
        tables = sa.MetaData()
        tables.reflect(connection)
        return {name: {*connection.execute(table.select())} for name, table in tables.tables.items()}


def test_old_history_goes_in_small_batches_but_each_jobs_last_success_and_failure_stay(each_timeline, db, calls):
    engine, clock = each_timeline.engine, each_timeline.clock
    calls.on("job", lambda context: context.slot.minute < 2 and fail(context))
    engine.schedule("job", start_date=NINE, interval="PT1M", task=TASK, on_crash="fault")
    each_timeline.advance("PT8M")
    engine.pause("job")
    ends = range(clock.now(), clock.now() + 30 * DAY, 20 * MINUTE)
    records = [Record(0, n, 1, "completed", end, None, 0, None) for n, end in enumerate(ends)]
    engine.core.write(lambda tx, now: history.append(tx, records))

    clock.advance("P50D")
    sizes = [len(records) + 4]
    while each_timeline.node.housekeeping.do_due():
        sizes += sql(db, "SELECT count(*) FROM kickoff_history")[0]

    assert max(before - after for before, after in pairwise(sizes)) == PRUNE_BATCH
    assert sql(db, "SELECT min(ended_at), count(*) FROM kickoff_history WHERE chain = 0") == [
        (clock.now() - 30 * DAY, len(records) // 3)
    ]
    assert story(engine, "job") == ["09:01:00 faulted", "09:03:00 completed"]
    assert sql(db, "SELECT generation FROM kickoff_marks") == [(2,)], "that of the faulted run, which is kept"


def test_retention_can_be_set_and_a_superseded_last_success_goes(sqlite_db, monkeypatch):
    monkeypatch.setenv("KICKOFF_RETENTION", " 2 hours ")
    with Timeline(NINE, db=sqlite_db) as timeline:
        timeline.engine.schedule("job", interval="PT5H")
        for length, kept in (("PT4H", ["09:00:00 completed"]), ("PT2H", ["14:00:00 completed"])):
            timeline.advance(length)
            timeline.do_chores()
            assert story(timeline.engine, "job") == kept

        monkeypatch.setenv("KICKOFF_RETENTION", "30")
        with pytest.raises(InvalidInput, match="KICKOFF_RETENTION: '30' has no unit"):
            timeline.engine.make_node()


@pytest.fixture
def used(calls):
    """Fills a database, and leaves the clock at 10:00. The chain with the highest id has ended."""

    def use(url):
        with Timeline(NINE, db=url) as timeline:
            timeline.engine.define("Brief", {"sequence": [{"empty": {}}]})
            timeline.engine.schedule("job 🚀", interval="PT20M", task=TASK)
            timeline.engine.access.create_token("robot", "viewer")
            timeline.engine.start("Brief")
            timeline.advance("PT1H")
        return Engine(url, clock=timeline.clock)

    return use


@pytest.mark.parametrize(("source", "backend"), [("sqlite", "postgres"), ("postgres", "mysql"), ("mysql", "sqlite")])
def test_a_copy_holds_everything_and_carries_on(migrated, source, blank_db, used, monkeypatch):
    monkeypatch.setattr(moving, "BATCH", 2)
    with used(old := migrated(source)) as engine:
        [(ended,)] = sql(old, "SELECT max(chain) FROM kickoff_history")
        counts = engine.maintenance.copy_to(blank_db)
        with pytest.raises(Conflict, match="is not empty"):
            engine.maintenance.copy_to(blank_db)
    assert contents(blank_db) == contents(old)
    assert counts["kickoff_history"] == 5

    with Timeline("2027-01-04T10:00Z", db=blank_db) as timeline:
        assert timeline.engine.start("Brief").id == f"{ended + 1}.1"
        timeline.advance("PT20M")
        assert story(timeline.engine, "job 🚀")[-2:] == ["10:00:00 completed", "10:20:00 completed"]


def test_a_copy_that_fails_leaves_no_rows_and_can_be_repeated(migrated, blank_db, used):
    with used(old := migrated("sqlite")) as engine:
        sql(old, "ALTER TABLE kickoff_nodes RENAME TO aside")
        with pytest.raises(StoreError, match="no such table"):
            moving.copy(engine.core.database, target := Database(blank_db), lambda: None)
        target.close()
        sql(old, "ALTER TABLE aside RENAME TO kickoff_nodes")
        assert {name for name, rows in contents(blank_db).items() if rows} == {"kickoff_schema", "kickoff_settings"}
        engine.maintenance.copy_to(blank_db)
    assert contents(blank_db) == contents(old)


def test_the_command_copies_once_the_nodes_have_stopped(sqlite_db, tmp_path):
    def kickoff(*words):
        return CliRunner().invoke(main, ["db", *words, "--db", sqlite_db])

    with Engine(sqlite_db) as engine, engine.running("busy"):
        engine.schedule("job", manual=True)
        refused = kickoff("copy", f"sqlite:///{tmp_path}/copy.db")
    assert (refused.exit_code, [*tmp_path.iterdir()]) == (2, [])
    assert "(busy); stop them first" in refused.output
    assert json.loads(kickoff("copy", f"sqlite:///{tmp_path}/copy.db", "--json").output)["kickoff_schedules"] == 1
    assert "is up to date" in kickoff("upgrade").output


def back_up_and_restore(backend, old, new):
    """With the commands of docs/operating.md."""
    source, target = sa.make_url(old), sa.make_url(new)
    if backend == "sqlite":
        with closing(sqlite3.connect(source.database)) as connection:
            connection.execute("VACUUM INTO ?", (target.database,))
        return
    if backend == "postgres":
        dump, load = [program("pg_dump"), "--format=custom", old], [program("pg_restore"), "--dbname", new]
    else:
        login = [f"-h{source.host}", f"-P{source.port or 3306}", f"-u{source.username}"]
        login += [f"-p{source.password}"] if source.password else []
        dump = [program("mariadb-dump", "mysqldump"), *login, "--single-transaction", source.database]
        load = [program("mariadb", "mysql"), *login, target.database]
    subprocess.run(load, input=subprocess.check_output(dump), check=True)


def test_a_restored_backup_repeats_only_the_key_of_its_pending_run(each_timeline, backend, db, blank_db, calls):
    def use(timeline):
        calls.contexts.clear()
        timeline.engine.schedule("newer", task=TASK)
        timeline.advance("PT50M")
        return {context.idempotency_key: (context.name, context.slot) for context in calls.contexts}

    each_timeline.engine.schedule("job 🚀", start_date=NINE, interval="PT20M", task=TASK)
    each_timeline.advance("PT10M")
    back_up_and_restore(backend, db, blank_db)
    assert contents(blank_db) == contents(db)
    forgotten = use(each_timeline)

    with Timeline("2027-01-04T12:00Z", db=blank_db) as restored:
        keys = use(restored)

    [repeated] = keys.keys() & forgotten.keys()
    assert (len(keys), keys[repeated]) == (4, forgotten[repeated])
