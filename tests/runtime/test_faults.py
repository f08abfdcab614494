"""A run that goes wrong harms neither its own chain nor any other."""

import sqlite3
import sys
import threading

import pytest

from kickoff import Fault
from kickoff.testing import Timeline
from tests.support.databases import sql
from tests.support.history import next_slot, story
from tests.support.tasks import TASK, fail
from tests.support.web import eventually

NINE = "2027-01-04T09:00:00Z"


def test_a_faulted_run_keeps_its_traceback_and_the_chain_goes_on(each_timeline, calls):
    engine = each_timeline.engine
    calls.on("job", lambda context: context.slot.minute == 0 and fail(context))
    engine.schedule("job", start_date=NINE, interval="PT15M", task=TASK)
    each_timeline.advance_to(NINE)
    assert engine.get_schedule("job").failing_since is not None
    each_timeline.advance("PT15M")

    assert story(engine, "job") == ["09:00:00 faulted", "09:15:00 completed"]
    faulted = engine.history("job", outcome="faulted").items[0]
    assert faulted.reason == "ValueError: the disk is on fire"
    assert 'raise ValueError("the disk is on fire")' in faulted.error
    assert engine.get_schedule("job").failing_since is None


def test_a_run_times_out_and_frees_its_worker(timeline, calls):
    timeline.node.close()
    timeline.node = timeline.engine.make_node(workers=1)
    calls.on("job", lambda context: context.slot.minute == 0 and context.sleep(60))
    timeline.engine.schedule("job", start_date=NINE, interval="PT5M", timeout="PT2M", task=TASK)
    timeline.clock.advance("PT5M")
    timeline.settle(until=lambda: len(calls) == 1)
    timeline.clock.advance("PT1M59S")
    timeline.settle(until=lambda: True)
    assert timeline.engine.get_schedule("job").status == "running"

    timeline.clock.advance("PT1S")
    timeline.advance("PT3M")

    assert story(timeline.engine, "job") == ["09:00:00 faulted", "09:05:00 completed"]
    faulted = timeline.engine.history("job").items[1]
    assert (f"{faulted.ended_at:%T}", faulted.reason) == ("09:02:00", "timeout: it did not end within PT2M")
    assert calls.contexts[0].cancelled


def test_an_unreadable_row_is_set_aside_and_can_be_resumed(each_timeline, db, calls):
    engine = each_timeline.engine
    engine.schedule_all({f"job{n}": {"startDate": NINE, "interval": "PT1H", "task": TASK} for n in range(100)})
    sql(db, "UPDATE kickoff_instances SET state = '{\"version\": 1, \"inp' WHERE name = 'job7'")
    each_timeline.advance_to(NINE)

    assert len(calls) == 99
    [blocked] = engine.schedules(status="blocked").items
    assert blocked.name == "job7"
    assert "cannot be read" in blocked.reason
    assert engine.instance("job7").status == "blocked"

    engine.resume("job7")
    each_timeline.settle()
    assert story(engine, "job7") == ["09:00:00 completed"]


def test_retries_are_durable_timers_with_one_idempotency_key(each_timeline, calls):
    calls.on("job", lambda context: context.attempt < 3 and fail(context))
    each_timeline.engine.schedule("job", start_date=NINE, interval="PT1H", retries=5, task=TASK)
    each_timeline.advance_to("2027-01-04T09:00:09Z")
    assert len(calls) == 1
    each_timeline.outage(until="2027-01-04T09:00:10Z")
    each_timeline.advance("PT19S")
    assert len(calls) == 2
    each_timeline.advance("PT1S")

    assert [context.attempt for context in calls.contexts] == [1, 2, 3]
    assert len({context.idempotency_key for context in calls.contexts}) == 1
    [run] = each_timeline.engine.history("job").items
    assert (run.outcome, run.attempts) == ("completed", 3)


def test_results_that_no_database_would_take_are_kept_as_far_as_can_be(each_timeline, calls):
    def raise_odd_text(context):
        raise RuntimeError("nul \0 and half a pair \ud800")

    calls.on("text", raise_odd_text)
    calls.on("huge", lambda context: "x" * 9_000_000)
    calls.on("object", lambda context: {"when": context.slot, "set": {1}, "number": 2**70})
    for name in calls.behaviours:
        each_timeline.engine.schedule(name, task=TASK)
    each_timeline.settle()

    runs = {item.name: item for item in each_timeline.engine.history().items}
    assert runs["text"].reason == "RuntimeError: nul \ufffd and half a pair ?"
    assert (runs["huge"].outcome, runs["object"].outcome) == ("completed", "completed")
    assert runs["huge"].output is None


def test_draining_finishes_short_runs_and_hands_back_long_ones(each_timeline, calls):
    engine, node, short_may_end = each_timeline.engine, each_timeline.node, threading.Event()
    calls.on("short", lambda context: short_may_end.wait(30))
    calls.on("long", lambda context: context.attempt == 1 and len(calls) <= 2 and context.sleep(600))
    engine.schedule_all({"short": {"task": TASK}, "long": {"task": TASK}})
    each_timeline.settle(until=lambda: len(calls) == 2)

    node.begin_draining(30)
    engine.schedule("new", task=TASK)
    each_timeline.clock.advance("PT5S")
    short_may_end.set()
    each_timeline.settle(until=lambda: engine.history("short").items)
    each_timeline.clock.advance("PT25S")
    each_timeline.settle()
    assert len(calls) == 2
    assert [story(engine, name) for name in ("short", "long", "new")] == [["08:55:00 completed"], [], []]

    each_timeline.outage(until="2027-01-04T09:00Z")
    first, second = (context for context in calls.contexts if context.name == "long")
    assert first.idempotency_key == second.idempotency_key
    assert [story(engine, name) for name in ("long", "new")] == [["08:55:00 completed"]] * 2


def test_an_outsiders_write_lock_on_sqlite_only_delays_runs(timeline, sqlite_db, calls, caplog):
    engine = timeline.engine
    engine.schedule_all({f"job{n}": {"startDate": NINE, "interval": "PT1H", "task": TASK} for n in range(20)})
    with engine.running():
        outsider = sqlite3.connect(sqlite_db.removeprefix("sqlite:///"), isolation_level=None)
        outsider.execute("BEGIN IMMEDIATE")
        timeline.clock.advance("PT5M10S")
        assert len(engine.schedules().items) == 20
        assert not calls.released.wait(0.6), "long enough for the node to run into the lock"
        assert len(calls) == 0
        outsider.close()
        eventually(lambda: len(engine.history().items) == 20)
    assert len(calls) == 20
    assert not caplog.records


def test_names_differ_by_case(each_timeline, calls):
    for name in ("Report", "report"):
        each_timeline.engine.schedule(name, start_date=NINE, interval="PT1H", task=TASK)
    each_timeline.engine.abort("report")
    each_timeline.advance_to(NINE)
    assert [context.name for context in calls.contexts] == ["Report"]
    assert next_slot(each_timeline.engine, "Report") == "01-04 10:00:00"


class UnfinishedFault(Fault):
    def __init__(self):
        pass


def nested(depth):
    return [nested(depth - 1)] if depth else []


@pytest.mark.parametrize("error", [UnfinishedFault(), SystemExit("x" * 9_000_000), Fault("deep", data=nested(252))])
def test_an_awkward_error_faults_its_run_alone(timeline, calls, error):
    def throw(context):
        raise error

    calls.on("job", throw)
    timeline.engine.schedule("job", start_date=NINE, interval="PT1H", task=TASK)
    timeline.advance("PT65M")
    assert story(timeline.engine, "job") == ["09:00:00 faulted", "10:00:00 faulted"]


class ExitsOnce:
    has_exited = False

    async def init(self):
        pass

    async def execute(self):
        if not self.has_exited:
            self.has_exited = True
            sys.exit(3)


def test_an_async_task_that_exits_keeps_its_event_loop(timeline):
    timeline.engine.schedule("job", start_date=NINE, interval="PT1H", task=f"{__name__}:ExitsOnce")
    timeline.advance("PT65M")
    assert story(timeline.engine, "job") == ["09:00:00 faulted", "10:00:00 completed"]


def test_a_row_that_is_not_utf8_holds_up_no_other(timeline, sqlite_db, calls):
    engine = timeline.engine
    engine.schedule_all({name: {"task": TASK} for name in ("good", "bad")})
    sql(sqlite_db, "UPDATE kickoff_instances SET state = CAST(x'ff41' AS TEXT) WHERE name = 'bad'")
    timeline.settle()
    assert (len(calls), engine.instance("bad").status) == (1, "blocked")
    engine.abort("bad")


def test_work_that_must_run_alone_and_finds_its_pool_full_holds_up_no_other_kind(sqlite_db, calls):
    calls.on("long", calls.block)
    with Timeline(NINE, db=sqlite_db, workers=1) as timeline:
        engine = timeline.engine
        engine.schedule("long", task=TASK)
        timeline.settle(until=lambda: len(calls))
        engine.schedule_all({"suspect": {"task": TASK}, "other": {}})
        sql(sqlite_db, "UPDATE kickoff_instances SET crashes = 2, lane = 'suspect' WHERE name = 'suspect'")
        for _ in range(20):
            timeline.clock.advance("PT0.5S")
            timeline.settle(until=lambda: True)
        meanwhile = story(engine, "other")
        calls.released.set()
        timeline.settle()
        assert meanwhile == story(engine, "suspect") == ["09:00:00 completed"]
