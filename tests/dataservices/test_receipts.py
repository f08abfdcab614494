"""Writes take effect exactly once."""

import secrets
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import pytest
import sqlalchemy as sa

from kickoff.dataservices.running import receipts
from kickoff.dataservices.running.session import Session
from kickoff.model.context import Context
from kickoff.model.errors import Fault
from kickoff.runtime.host import ActivityHost
from tests.support.databases import connect, sql
from tests.support.history import story
from tests.support.tasks import TASK
from tests.support.web import eventually

RAISE = "update pay set salary = salary + 1"


def with_pay(url, options=""):
    sql(url, f"create table pay (salary integer) {options}")
    sql(url, "insert into pay values (0)")
    return url


def salary(url):
    return sql(url, "select salary from pay")[0][0]


def crash_after_the_write(timeline, calls, operation="up"):
    """Run a task whose node dies between its write and Kickoff's commit, and let another node run it again."""
    results = []

    def task(context):
        results.append(context.invoke_operation("S", operation))
        if len(calls) == 1:
            calls.block(context)

    calls.on("job", task)
    timeline.engine.schedule("job", task=TASK)
    timeline.settle(until=lambda: results)
    timeline.outage(until="2027-01-04T08:56:00Z")
    assert len(calls) == 2
    return results, timeline.engine.history("job").items[0]


def test_a_rerun_gets_the_first_result_and_writes_nothing(deploy, target, timeline, calls):
    deploy(with_pay(target), up=f"{RAISE}; select salary from pay")
    results, run = crash_after_the_write(timeline, calls)
    assert (results, run.outcome, salary(target)) == ([{"rows": [{"salary": 1}]}] * 2, "completed", 1)


def test_a_rerun_gets_a_result_that_holds_a_secret_unmasked(deploy, scratch, timeline, calls, monkeypatch):
    monkeypatch.setenv("ONE", "1")
    up = {"sql": f"{RAISE}; select 'order-1017' as id, :v as v", "parameters": {"v": {"default": "${env:ONE}"}}}
    deploy(with_pay(scratch("sqlite")), up=up)
    assert crash_after_the_write(timeline, calls)[0] == [{"rows": [{"id": "order-1017", "v": "1"}]}] * 2


def test_a_rerun_is_given_nothing_in_place_of_a_result_too_large_to_keep(deploy, scratch, timeline, calls, monkeypatch):
    monkeypatch.setattr(receipts, "MAX_VALUE_BYTES", 10)
    deploy(url := with_pay(scratch("sqlite")), up=RAISE)
    results, run = crash_after_the_write(timeline, calls)
    assert (results, run.reason[:14], salary(url)) == ([{"updated": 1}], "resultTooLarge", 1)


def test_the_target_may_be_kickoffs_own_file(deploy, sqlite_db, timeline, calls):
    deploy(with_pay(sqlite_db), up=RAISE)
    try:
        assert crash_after_the_write(timeline, calls)[1].outcome == "completed"
        assert salary(sqlite_db) == 1
    finally:
        sql(sqlite_db, "drop table pay")
        sql(sqlite_db, "drop table if exists kickoff_receipts")


def test_a_select_that_writes_takes_a_receipt_and_a_plain_one_none(deploy, scratch, timeline, calls):
    url = with_pay(scratch("postgres"))
    sql(url, f"create or replace function up() returns int language sql as $$ {RAISE} returning salary $$")
    deploy(url, up="select up()", read="select * from pay")
    timeline.engine.schedule("read", operation="S.read")
    timeline.settle()
    assert sql(url, "select to_regclass('kickoff_receipts')") == [(None,)]
    assert (crash_after_the_write(timeline, calls)[1].outcome, salary(url)) == ("completed", 1)


def test_a_retry_with_other_parameters_faults(deploy, scratch, timeline, calls):
    url = with_pay(scratch("sqlite"))
    deploy(url, up="update pay set salary = salary + :by")
    calls.on("job", lambda context: context.invoke_operation("S", "up", {"by": context.attempt}) / 0)
    timeline.engine.schedule("job", task=TASK, retries=1)
    timeline.advance("PT1M")
    assert (timeline.engine.history("job").items[0].reason[:15], salary(url)) == ("receiptMismatch", 1)


def test_two_nodes_write_once_and_one_that_wakes_after_the_pruning_not_at_all(deploy, target, timeline, calls):
    deploy(with_pay(target), up=RAISE)
    core = timeline.engine.core
    hosts = [ActivityHost(core.database, core.catalog) for _ in range(3)]

    def as_node(host):
        first = calls.contexts[0]
        return Context(host, first.instance, first.step, 2).invoke_operation("S", "up")

    with ThreadPoolExecutor() as threads:
        calls.on("job", lambda context: [*threads.map(as_node, hosts)])
        timeline.engine.schedule("job", task=TASK)
        timeline.settle()
    assert (story(timeline.engine, "job"), salary(target)) == (["08:55:00 completed"], 1)
    sql(target, "delete from kickoff_receipts")
    with pytest.raises(Fault, match="has ended"):
        as_node(hosts[0])
    assert salary(target) == 1
    for host in hosts:
        host.close()


@pytest.mark.parametrize("backend", ["postgres", "mysql"])
@pytest.mark.parametrize("arrives", [True, False])
def test_a_commit_whose_connection_is_cut(deploy, target, timeline, monkeypatch, arrives):
    deploy(with_pay(target), up=RAISE)
    commit = Session.commit

    def cut(session):
        monkeypatch.setattr(Session, "commit", commit)
        if arrives:
            commit(session)
        session._connection.close()
        session.sql("select 1")

    monkeypatch.setattr(Session, "commit", cut)
    timeline.engine.schedule("job", operation="S.up")
    timeline.settle()
    assert (story(timeline.engine, "job"), salary(target)) == (["08:55:00 completed"], 1)


def test_a_context_apart_from_its_run_takes_no_receipt(deploy, scratch, timeline, calls):
    url = with_pay(scratch("sqlite"))
    deploy(url, up=RAISE)
    calls.on("job", lambda context: [each.invoke_operation("S", "up") for each in (context, context.apart())])
    timeline.engine.schedule("job", task=TASK)
    timeline.settle()
    assert (salary(url), sql(url, "select count(*) from kickoff_receipts")) == (2, [(1,)])


def test_receipts_of_ended_runs_are_pruned(deploy, target, timeline, monkeypatch):
    monkeypatch.setattr(receipts, "PRUNE_WRITES", 5)
    deploy(with_pay(target), up=RAISE)
    timeline.engine.schedule("job", operation="S.up", interval="PT1S", count=11)
    timeline.advance("PT1M")
    assert (salary(target), sql(target, "select count(*) from kickoff_receipts")) == (11, [(1,)])


def receipt_ids(url):
    return {id for (id,) in sql(url, "select id from kickoff_receipts")}


def give_calls_the_key(monkeypatch, key_of):
    key = property(lambda context: f"{context.host.installation}-{key_of(context)}")
    monkeypatch.setattr(Context, "idempotency_key", key)


def test_a_receipt_belongs_to_the_last_instance_that_used_its_key(deploy, target, timeline, calls, monkeypatch):
    monkeypatch.setattr(receipts, "PRUNE_WRITES", 1)
    give_calls_the_key(monkeypatch, lambda context: "f" * 32)
    deploy(with_pay(target), up=RAISE)
    timeline.engine.schedule("first", operation="S.up")
    timeline.settle()
    calls.on("again", lambda context: [context.invoke_operation("S", "up") for _ in range(2)])
    timeline.engine.schedule("again", task=TASK)
    timeline.settle()
    assert (salary(target), len(receipt_ids(target))) == (2, 2)


def test_receipts_of_the_last_release_are_honoured_and_pruned(deploy, target, timeline, calls, monkeypatch):
    give_calls_the_key(monkeypatch, lambda context: f"{context.instance.chain}-{context.instance.generation}-7")
    deploy(with_pay(target), up=RAISE)
    sql(target, "create table kickoff_receipts (id varchar(190) primary key, parameters char(64), result text)")
    results, ids = [], []

    def task(context):
        ids.extend([f"{context.idempotency_key}-1", f"{context.host.installation}-9999-1-7-1"])
        for id in ids:
            digest = sha256(f'["{id}","S","up",[{{}}]]'.encode()).hexdigest()
            kept = '{"result": 5, "messages": []}'
            sql(target, f"insert into kickoff_receipts values ('{id}', '{digest}', '{kept}')")
        results.extend(context.invoke_operation("S", "up") for _ in range(2))

    calls.on("job", task)
    timeline.engine.schedule("job", task=TASK)
    timeline.settle()
    assert (results, salary(target)) == ([5, {"updated": 1}], 1)
    assert [id in receipt_ids(target) for id in ids] == [True, False]


@pytest.fixture
def user(mariadb):
    """The URL of a user who may read and update, but create nothing."""
    url, name = sa.make_url(mariadb), f"kickoff_{secrets.token_hex(4)}"
    for host in ("localhost", "%"):
        sql(mariadb, f"create user {name}@'{host}' identified by 'pw'")
        sql(mariadb, f"grant select, update on {url.database}.* to {name}@'{host}'")
    yield url.set(username=name, password="pw").render_as_string(hide_password=False)
    sql(mariadb, f"drop user {name}@'localhost', {name}@'%'")


@pytest.mark.parametrize("case", ["MyISAM", "trigger", "DDL", "procedure", "no right"])
def test_without_a_receipt_a_crash_faults(deploy, mariadb, timeline, calls, case, request):
    with_pay(mariadb, "engine = MyISAM" if case in ("MyISAM", "trigger") else "")
    sql(mariadb, "create table log (n integer)")
    sql(mariadb, f"create trigger logged after insert on log for each row {RAISE}")
    sql(mariadb, f"create procedure up() begin {RAISE}; commit; end")
    up = {"DDL": f"{RAISE}; truncate log", "procedure": "call up()", "trigger": "insert into log values (1)"}
    deploy(request.getfixturevalue("user") if case == "no right" else mariadb, up=up.get(case, RAISE))
    run = crash_after_the_write(timeline, calls)[1]
    assert (run.outcome, "outcome unknown" in run.reason, salary(mariadb)) == ("faulted", True, 1)


def test_a_write_without_a_receipt_is_retried_after_a_plain_error(deploy, mariadb, timeline):
    deploy(mariadb, clear="truncate pay")
    timeline.engine.schedule("job", operation="S.clear", retries=1)
    timeline.settle()
    with_pay(mariadb)
    timeline.advance("PT1M")
    assert (story(timeline.engine, "job"), sql(mariadb, "select * from pay")) == (["08:55:00 completed"], [])


def test_postgres_runs_what_refuses_a_transaction(deploy, scratch, timeline, calls):
    url = with_pay(scratch("postgres"))
    sql(url, f"create or replace procedure commits() language plpgsql as $$ begin {RAISE}; commit; end $$")
    deploy(url, up="call commits()")
    assert ("outcome unknown" in crash_after_the_write(timeline, calls)[1].reason, salary(url)) == (True, 1)


def test_an_abort_ends_a_write_that_waits_for_a_lock(deploy, scratch, timeline):
    url = with_pay(scratch("postgres"))
    deploy(url, up=RAISE)
    waiting = "select 1 from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'"
    with connect(url) as outsider:
        outsider.exec_driver_sql("begin; lock table pay")
        timeline.engine.schedule("job", operation="S.up")
        timeline.settle(until=lambda: sql(url, waiting))
        timeline.engine.abort("job")
        timeline.settle()
        assert not sql(url, waiting)
        outsider.exec_driver_sql("commit")
    assert salary(url) == 0


def test_connections_that_the_server_closed_are_replaced(deploy, mariadb, timeline):
    deploy(f"{with_pay(mariadb)}?init_command=SET wait_timeout%3D1", up=RAISE)
    timeline.engine.schedule("job", operation="S.up", interval="PT10S")
    timeline.settle()
    others = "select id from information_schema.processlist where db = database() and id <> connection_id()"
    eventually(lambda: not sql(mariadb, others))
    timeline.advance("PT10S")
    assert (story(timeline.engine, "job"), salary(mariadb)) == (["08:55:00 completed", "08:55:10 completed"], 2)
