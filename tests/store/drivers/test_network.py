"""The way to a database server: how often it is travelled, and what happens when it fails."""

import time
from contextlib import closing

import pytest

from kickoff import Engine
from kickoff.model.errors import StoreError
from kickoff.store.database import Database, LostRace
from kickoff.testing import Timeline
from tests.support.databases import sql
from tests.support.proxy import Proxy
from tests.support.tasks import TASK
from tests.support.web import eventually

pytestmark = pytest.mark.parametrize("backend", ["postgres", "mysql"])

ADD = "INSERT INTO kickoff_settings (name, value) VALUES (?, '')"


def one(database):
    return database.write(lambda tx: tx.sql("SELECT 1").scalar())


def test_beginning_a_transaction_costs_no_round_trip(db):
    with Proxy(db, delay=0.05) as proxy, closing(Database(proxy.url)) as database:
        before = proxy.round_trips
        database.write(lambda tx: tx.sql(ADD, "a"))
        assert proxy.round_trips - before == 2


def test_a_transaction_that_fails_at_its_first_statement_or_before_leaves_none_open(db, caplog):
    def give_up(tx):
        raise KeyError

    with closing(Database(db)) as database:
        for work, error in ((lambda tx: tx.sql(ADD, "installation"), LostRace), (give_up, KeyError)):
            database.write_alone(lambda tx: tx.sql("DELETE FROM kickoff_settings WHERE name = 'a'"))
            with pytest.raises(error):
                database.write(work)
            database.write_alone(lambda tx: tx.sql(ADD, "a"))
            assert sql(db, "SELECT name FROM kickoff_settings WHERE name = 'a'") == [("a",)]
    assert caplog.text == ""


def test_a_connection_that_was_closed_while_idle_is_replaced_unnoticed(db):
    with Proxy(db) as proxy, closing(Database(proxy.url)) as database:
        proxy.hang_up()
        assert one(database) == 1


def test_a_silent_connection_is_given_up_with_all_its_siblings(db, caplog):
    with Proxy(db) as proxy, closing(Database(f"{proxy.url}?read_timeout=1")) as database:
        with database.reading(), database.reading(), database.reading():
            pass
        with pytest.raises(StoreError, match=r"no answer for 1 s|timed out"):
            database.write(lambda tx: (proxy.go_silent(), tx.sql("SELECT 1")))
        with database.reading() as first, database.reading() as second:
            assert (first.sql("SELECT 1").scalar(), second.sql("SELECT 2").scalar()) == (1, 2)
    assert caplog.text == ""


def test_a_connection_that_fell_silent_while_idle_is_replaced_and_logged(db, caplog, monkeypatch):
    monkeypatch.setattr("kickoff.store.pool._TRUSTED", 0)
    with Proxy(db) as proxy, closing(Database(f"{proxy.url}?read_timeout=1")) as database:
        proxy.go_silent()
        assert one(database) == 1
    assert "gave no answer on an open connection" in caplog.text


def test_a_migration_may_outlast_the_deadline(db, backend):
    sleep = "SELECT pg_sleep(1.3)" if backend == "postgres" else "SELECT sleep(1.3)"
    with (
        closing(Database(f"{db}?read_timeout=1")) as database,
        database.reading() as tx,
        database.dialect.migrating(tx.connection),
    ):
        assert len(tx.sql(sleep).all()) == 1


@pytest.mark.slow
def test_a_node_is_back_within_30_s_of_its_connections_falling_silent(db, calls, caplog):
    with Proxy(db) as proxy, Engine(proxy.url) as engine, engine.running():
        engine.schedule("job", interval="PT1S", task=TASK)
        eventually(lambda: len(calls) > 1)
        proxy.go_silent()
        silenced = time.monotonic()
        time.sleep(2)
        made = len(calls)
        eventually(lambda: len(calls) > made, 60)
        assert time.monotonic() - silenced < 30
    assert "Scheduling waits for the database" in caplog.text


@pytest.mark.slow
def test_a_client_that_is_cut_off_between_two_statements_loses_its_locks(db):
    change = "UPDATE kickoff_settings SET value = value WHERE name = ?"
    with (
        Proxy(db) as proxy,
        closing(Database(f"{proxy.url}?read_timeout=1")) as cut_off,
        closing(Database(db)) as other,
    ):
        proxy.go_silent_at("never heard")
        with pytest.raises(StoreError):
            cut_off.write(lambda tx: [tx.defer(change, name) for name in ("installation", "never heard")])
        assert other.write(lambda tx: tx.sql(change, "installation").rowcount) == 1


def test_a_step_of_a_process_takes_two_round_trips(db, calls):
    def trips(steps):
        timeline.engine.define(f"steps{steps}", {"sequence": [{"invoke": {"task": TASK}}] * steps})
        started, before = timeline.engine.start(f"steps{steps}"), proxy.round_trips
        timeline.settle()
        taken = proxy.round_trips - before
        assert timeline.engine.instance(started.id).status == "completed"
        return taken

    with Proxy(db, delay=0.005) as proxy, Timeline(db=proxy.url, patience=30) as timeline:
        timeline.engine.core.database.waking.ring = lambda keys: None  # a ring travels by itself
        timeline.settle()
        assert (trips(21) - trips(1)) / 20 == 2


def test_a_deferred_statement_that_fails_with_the_commit_leaves_no_transaction_open(db):
    with closing(Database(db)) as database:
        with pytest.raises(LostRace):
            database.write(lambda tx: [tx.defer(ADD, name) for name in ("half", "installation")])
        database.write_alone(lambda tx: tx.defer(ADD, "whole"))
        assert sql(db, "SELECT name FROM kickoff_settings WHERE name IN ('half', 'whole')") == [("whole",)]


def test_a_new_schedule_or_instance_takes_one_round_trip(db):
    with Proxy(db, delay=0.005) as proxy, Engine(proxy.url) as engine:
        engine.core.database.waking.ring = lambda keys: None  # a ring travels by itself
        engine.define("Empty", {"sequence": [{"invoke": {"task": TASK}}]})
        engine.schedule("first", interval="PT1H", task=TASK)
        engine.start("Empty")
        before = proxy.round_trips
        schedule, instance = engine.schedule("job", interval="PT1H", task=TASK), engine.start("Empty")
        assert proxy.round_trips - before == 2
    chains = [int(id.partition(".")[0]) for id in (schedule.instance, instance.id)]
    changes = sql(db, "SELECT target, chain FROM kickoff_changes ORDER BY id")[-2:]
    assert changes == [("job", chains[0]), (instance.id, chains[1])]


def test_work_done_while_the_server_answers_is_broken_off_where_it_needs_the_database(db):
    def work():
        done.append("before")
        with database.joining():
            done.append("after")

    done = []
    with closing(Database(db)) as database, database.writing() as tx:
        database.meanwhile(tx, work)
        assert (done, tx.sql("SELECT 7").scalar(), done) == (["before"], 7, ["before"])
