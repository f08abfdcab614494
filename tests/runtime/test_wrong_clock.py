"""A clock that leaps forward does no lasting harm."""

import asyncio
import time

import pytest

from kickoff import Engine, workflow
from kickoff.model.clock import DAY
from kickoff.testing import Timeline
from tests.support.history import next_slot, story
from tests.support.tasks import TASK, fail

NINE = "2027-01-04T09:00:00Z"
APPROVAL = {"sequence": [{"receive": "approve", "output": "approval"}], "output": "{{ approval }}"}


@pytest.mark.parametrize("backend", ["postgres", "mysql"])
def test_a_step_of_a_nodes_own_clock_changes_nothing(db, monkeypatch):
    with Engine(db) as engine:
        engine.define("Month", {"wait": {"for": "P30D"}})
        id, node = engine.start("Month").id, engine.make_node()
        before = engine.schedule("job", start_date="2099-01-01", interval="PT1H").next_slot
        while node.turn():
            pass
        real_time = time.time_ns
        monkeypatch.setattr(time, "time_ns", lambda: real_time() + 100 * 365 * DAY * 1000)
        node.nudge()
        while node.turn():
            pass
        assert (engine.instance(id).status, engine.get_schedule("job").next_slot) == ("waiting", before)
        assert engine.schedule("new", interval="PT1H").next_slot.year == time.gmtime().tm_year


@pytest.mark.parametrize("restarts", [False, True])
def test_after_a_leap_that_is_set_back_schedules_go_on_and_nothing_is_pruned(db, calls, restarts):
    def at(moment):
        nonlocal timeline
        if restarts:
            timeline.close()
            timeline = Timeline(moment, db=db)
        timeline.clock.set(moment)
        timeline.settle()
        timeline.advance("PT11M")
        timeline.do_chores()

    timeline = Timeline(NINE, db=db)
    timeline.engine.define("Approval", APPROVAL)
    timeline.engine.messages.send("Approval", "approve", "yes")
    timeline.engine.schedule("job", interval="PT1H", task=TASK)
    timeline.engine.schedule("ending", interval="PT1H", end_date="2027-02-01", task=TASK)
    timeline.advance("PT70M")
    at("2028-01-04T10:20Z")
    at("2027-01-04T10:30Z")
    with timeline:
        engine = timeline.engine
        assert (next_slot(engine, "job"), next_slot(engine, "ending")) == ("01-04 12:00:00", "01-04 11:00:00")
        id = engine.start("Approval").id
        timeline.advance("PT2H")
        assert (
            story(engine, "job") == story(engine, "ending") == [f"{hour:02}:00:00 completed" for hour in range(9, 13)]
        )
        assert engine.instance(id).output == "yes"


def test_a_long_outage_is_believed_once_nodes_have_run_for_a_day(sqlite_db):
    with Timeline(NINE, db=sqlite_db) as timeline:
        timeline.engine.define("Brief", {"empty": {}})
        timeline.engine.start("Brief")
        timeline.settle()
    for start, kept in (("2028-01-04T00:00Z", 1), ("2028-01-05T00:00Z", 0)):
        with Timeline(start, db=sqlite_db) as timeline:
            timeline.advance("PT13H")
            timeline.do_chores()
            assert len(timeline.history()) == kept


def test_schedules_that_were_made_or_edited_during_a_leap_go_on_from_now(db):
    with Timeline(NINE, db=db) as timeline:
        engine = timeline.engine
        engine.schedule("edited", interval="PT1H")
        timeline.settle()
        timeline.clock.set("2028-01-04T09:30Z")
        engine.edit("edited", interval="PT2H")
        engine.schedule("interval", interval="PT1H")
        engine.schedule("cron", cron="0 * * * *", timezone="UTC")
        engine.schedule("later", interval="PT1H", start_date="2028-06-01T00:00Z")
        timeline.settle()
        timeline.clock.set("2027-01-04T09:30Z")
        timeline.settle()
        assert [next_slot(engine, name) for name in ("edited", "interval", "cron", "later")] == [
            "01-04 11:30:00",
            "01-04 10:30:00",
            "01-04 10:00:00",
            "06-01 00:00:00",
        ]
        assert [engine.get_schedule(name).next_slot.year for name in ("edited", "interval", "cron")] == [2027] * 3


def test_a_run_that_waits_for_a_time_from_the_leap_asks_for_attention(timeline):
    engine = timeline.engine
    engine.define("Pause", {"wait": {"until": "{{ now | plus('PT1M') }}"}})
    engine.schedule("job", start_date=NINE, interval="PT1H", process="Pause")
    timeline.settle()
    for moment in ("2028-01-04T09:30Z", "2027-01-04T09:30Z"):
        timeline.clock.set(moment)
        timeline.settle()
    [concern] = engine.insight.attention()
    assert (concern.name, "the clock was ahead" in concern.message) == ("job", True)
    engine.stop("job")
    timeline.advance("PT40M")
    assert story(engine, "job") == ["09:00:00 aborted", "10:00:00 completed"]


@workflow
async def nap():
    await asyncio.sleep(600)


@pytest.mark.parametrize("restarts", [False, True])
def test_waits_and_retries_that_began_during_a_leap_begin_anew(db, calls, restarts):
    calls.on("job", lambda context: context.attempt == 1 and fail(context))
    ten = {"wait": {"for": "PT10M"}}
    processes = {
        "Wait": ten,
        "Pick": {"pick": [{"receive": "never"}, ten]},
        "Workflow": {"workflow": f"{__name__}:nap"},
        "Until": {"wait": {"until": "2028-01-04T09:40Z"}},
        "Month": {"wait": {"for": "P400D"}},
    }
    timeline = Timeline(NINE, db=db)
    for name, steps in processes.items():
        timeline.engine.define(name, steps)
    timeline.engine.schedule("job", start_date="2027-01-04T09:10Z", task=TASK, retries=1, retry_delay="PT10M")
    ids = [timeline.engine.start("Month").id]
    timeline.settle()
    timeline.clock.set("2028-01-04T09:30Z")
    ids += [timeline.engine.start(name).id for name in ("Until", "Wait", "Pick", "Workflow")]
    timeline.settle()
    if restarts:
        timeline.close()
        timeline = Timeline("2027-01-04T09:30Z", db=db)
    timeline.clock.set("2027-01-04T09:30Z")
    with timeline:
        for minutes, status, attempts in ((9, "waiting", 1), (2, "completed", 2)):
            timeline.settle()
            timeline.advance(f"PT{minutes}M")
            assert [timeline.engine.instance(id).status for id in ids] == ["waiting"] * 2 + [status] * 3
            assert len(calls.contexts) == attempts
