"""One operation on a schedule that another has left in an unusual state."""

import pytest

from kickoff import Conflict, InvalidInput
from tests.support.databases import sql
from tests.support.history import story
from tests.support.tasks import TASK

HOURLY = {"start_date": "2027-01-04T09:00Z", "interval": "PT1H", "task": TASK}


@pytest.mark.parametrize(
    ("limit", "change"),
    [
        ({}, {"input": {"mended": True}}),
        ({"count": 2}, {"interval": "PT30M"}),
        ({"count": 2}, {"start_date": "2027-01-04T08:00Z"}),
    ],
)
def test_an_edit_that_revives_a_schedule_repeats_no_slot(timeline, calls, limit, change):
    engine = timeline.engine
    engine.schedule("job", **HOURLY, **limit, catch_up="all")
    timeline.advance_to("2027-01-04T10:40Z")
    engine.abort("job")
    engine.edit("job", **change)
    timeline.advance_to("2027-01-04T11:00Z")
    assert calls.slots() == ["09:00:00", "10:00:00", "11:00:00"]


@pytest.mark.parametrize("state", ["waiting", "paused", "finished", "aborted"])
@pytest.mark.parametrize("change", [{"description": "new"}, {"interval": "PT20M"}, {"count": 5}])
def test_the_preview_of_an_edit_is_what_the_edit_does(timeline, state, change):
    engine, fields = timeline.engine, {**HOURLY, "count": 1 if state == "finished" else 3}
    engine.schedule("job", **fields)
    timeline.advance_to("2027-01-04T09:30Z")
    if state in ("paused", "aborted"):
        {"paused": engine.pause, "aborted": engine.abort}[state]("job")
    preview = engine.insight.preview_edit("job", fields | change)
    engine.edit("job", **change)
    assert preview == engine.insight.outlook("job")


def test_a_process_cannot_take_the_name_of_an_ended_schedule(timeline):
    engine = timeline.engine
    engine.define("Idle", {"sequence": [{"wait": {"for": "PT1H"}}]})
    engine.schedule("job", **HOURLY)
    engine.abort("job")
    with pytest.raises(Conflict, match="belongs to a schedule"):
        engine.start("Idle", name="job")
    assert engine.get_schedule("job").status == "aborted"


def test_a_blocked_schedule_can_be_run_by_hand_but_not_stopped(each_timeline, db, calls):
    engine = each_timeline.engine
    engine.schedule("job", **HOURLY)
    sql(db, "UPDATE kickoff_instances SET state = '?'")
    each_timeline.advance("PT10M")
    with pytest.raises(Conflict, match="is not running"):
        engine.stop("job")
    engine.run("job")
    each_timeline.settle()
    assert story(engine, "job") == ["09:05:00 completed (run)"]


def test_a_blocked_run_by_hand_does_not_hold_up_its_schedule(each_timeline, db, calls):
    engine = each_timeline.engine
    engine.schedule("job", **HOURLY)
    run = engine.run("job").id
    sql(db, "UPDATE kickoff_instances SET crashes = 11 WHERE run_of IS NOT NULL")
    each_timeline.advance("PT10M")
    assert [(it.id, it.status) for it in engine.pending_runs("job").items] == [(run, "blocked")]
    assert story(engine, "job") == ["09:00:00 completed"]
    engine.resume("job")
    each_timeline.settle()
    assert (story(engine, "job")[1:], engine.pending_runs("job").items) == (["08:55:00 completed (run)"], [])


def test_a_run_by_hand_follows_its_schedule_to_another_node(timeline, calls):
    engine = timeline.engine
    engine.schedule("job", **HOURLY, pinned_servers="gone")
    engine.run("job")
    engine.edit("job", pinned_servers="test")
    timeline.advance("PT10M")
    assert story(engine, "job") == ["08:55:00 completed (run)", "09:00:00 completed"]


def test_the_last_concurrent_run_hears_from_the_process_that_it_calls(timeline):
    timeline.engine.define("Idle", {"sequence": [{"wait": {"for": "PT1M"}}]})
    timeline.engine.schedule("job", process="Idle", allow_concurrent=True)
    timeline.advance("PT5M")
    assert story(timeline.engine, "job") == ["08:55:00 completed"]


def leave_claimed(timeline, db, **fields):
    """As if a node had died just as it took up the 09:00 slot."""
    timeline.engine.schedule("job", **HOURLY | fields)
    timeline.clock.advance("PT5M10S")
    sql(db, "UPDATE kickoff_instances SET claimed_at = wake_at, crashes = 1")


@pytest.mark.parametrize("activity", [{}, {"task": None}, {"task": None, "process": "Idle"}])
def test_stopping_a_run_whose_node_has_died_keeps_the_schedule(timeline, sqlite_db, activity):
    timeline.engine.define("Idle", {"sequence": [{"wait": {"for": "PT1S"}}]})
    leave_claimed(timeline, sqlite_db, **activity)
    timeline.engine.stop("job")
    timeline.advance("PT1H")
    assert story(timeline.engine, "job") == ["09:00:00 aborted", "10:00:00 completed"]


def test_a_concurrent_run_cannot_be_stopped_before_its_successor_exists(timeline, sqlite_db):
    leave_claimed(timeline, sqlite_db, allow_concurrent=True)
    with pytest.raises(Conflict, match="is not running"):
        timeline.engine.stop("job")
    timeline.advance("PT1H")
    assert story(timeline.engine, "job") == ["09:00:00 completed", "10:00:00 completed"]


def test_a_schedule_with_damaged_fields_can_be_mended_or_aborted(timeline, sqlite_db):
    engine = timeline.engine
    for name in ("mended", "aborted"):
        engine.schedule(name, **HOURLY)
    sql(sqlite_db, "UPDATE kickoff_schedules SET resolved = '?', declared = '?'")
    engine.abort("aborted")
    engine.schedule("mended", **HOURLY)
    timeline.advance("PT5M")
    assert story(engine, "mended") == ["09:00:00 completed"]


@pytest.mark.parametrize("reason", ["a\0b", "\ud800", "x" * 100_000], ids=["NUL", "surrogate", "huge"])
def test_a_reason_that_no_database_would_take_is_refused(timeline, reason):
    timeline.engine.schedule("job", **HOURLY)
    with pytest.raises(InvalidInput, match=r"^reason: "):
        timeline.engine.pause("job", reason)


def test_pending_runs_come_in_pages_oldest_first(each_timeline):
    engine = each_timeline.engine
    engine.schedule("job", manual=True, task=TASK)
    ids = [engine.run("job").id for _ in range(3)]
    first = engine.pending_runs("job", limit=2)
    assert [it.id for it in (*first.items, *engine.pending_runs("job", cursor=first.next).items)] == ids


def test_a_single_run_that_is_moved_into_the_past_is_accounted_for(timeline):
    timeline.engine.schedule("job", start_date="2027-01-04T09:00Z", task=TASK)
    assert timeline.engine.edit("job", start_date="2027-01-04T08:00Z").status == "finished"
    assert story(timeline.engine, "job") == ["08:00:00-08:00:00 skipped 1 ended"]
