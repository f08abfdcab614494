"""Abort, stop, pause, edit and runs by hand, including while a run is under way."""

import pytest

from kickoff import Conflict, InvalidInput, NotFound
from tests.support.history import next_slot, story
from tests.support.tasks import TASK, fail

NINE = "2027-01-04T09:00:00Z"
HOURLY = {"start_date": NINE, "interval": "PT1H", "task": TASK}


def begin_run(timeline, calls, behaviour=None, **fields):
    """Leave the 09:00 run of "job" under way."""
    calls.on("job", behaviour or calls.block)
    timeline.engine.schedule("job", **{**HOURLY, **fields})
    timeline.clock.advance("PT5M")
    timeline.settle(until=lambda: len(calls) == 1)


def test_abort_reaches_the_successor_of_the_instance_that_was_named(each_timeline, calls):
    engine = each_timeline.engine
    first = engine.schedule("job", **HOURLY).instance
    each_timeline.advance_to(NINE)
    engine.abort(first)
    each_timeline.advance("PT3H")
    assert story(engine, "job") == ["09:00:00 completed", "10:00:00 aborted"]
    assert (len(calls), engine.get_schedule("job").status, next_slot(engine, "job")) == (1, "aborted", None)
    with pytest.raises(NotFound):
        engine.abort(first.replace(".1", ".3"))


def test_an_aborted_run_that_ends_anyway_has_its_real_outcome_recorded(each_timeline, calls):
    begin_run(each_timeline, calls)
    each_timeline.engine.abort("job")
    calls.released.set()
    each_timeline.advance("PT3H")
    assert story(each_timeline.engine, "job") == ["09:00:00 completed"]
    assert each_timeline.engine.get_schedule("job").status == "aborted"


def test_an_aborted_task_is_told(each_timeline, calls):
    begin_run(each_timeline, calls, lambda context: context.sleep(600))
    each_timeline.engine.abort("job")
    each_timeline.advance("PT3H")
    assert story(each_timeline.engine, "job") == ["09:00:00 aborted"]


def test_an_aborted_name_can_be_started_again_but_a_live_one_cannot(each_timeline, calls):
    engine, fields = each_timeline.engine, {"interval": "PT1H", "task": TASK}
    first = engine.start("TimerKickoff", fields, name="job")
    with pytest.raises(Conflict, match="'job' is in use by a live instance"):
        engine.start("TimerKickoff", fields, name="job")
    engine.abort("job")
    assert engine.start("TimerKickoff", fields, name="job").id != first.id
    each_timeline.settle()
    assert len(calls) == 1


def test_stop_ends_the_run_but_not_the_schedule(each_timeline, calls):
    begin_run(each_timeline, calls, lambda context: context.sleep(600), retries=3)
    each_timeline.engine.stop("job")
    each_timeline.settle()
    assert story(each_timeline.engine, "job") == ["09:00:00 aborted"]
    assert next_slot(each_timeline.engine, "job") == "01-04 10:00:00"
    with pytest.raises(Conflict, match="is not running"):
        each_timeline.engine.stop("job")


def test_stop_ends_a_run_that_waits_to_retry(timeline, calls):
    begin_run(timeline, calls, fail, retries=3)
    timeline.settle()
    timeline.engine.stop("job")
    timeline.advance("PT10M")
    assert (len(calls), story(timeline.engine, "job")) == (1, ["09:00:00 aborted"])


def test_a_pause_replays_nothing(each_timeline, calls):
    engine = each_timeline.engine
    engine.schedule("job", **HOURLY)
    each_timeline.advance_to("2027-01-04T10:10Z")
    engine.pause("job")
    each_timeline.advance_to("2027-01-11T10:10Z")
    engine.resume("job")
    each_timeline.settle()
    assert story(engine, "job")[2:] == ["11:00:00-10:00:00 skipped 168 paused"]
    assert (len(calls), next_slot(engine, "job")) == (2, "01-11 11:00:00")


def test_an_unchanged_definition_changes_nothing(timeline, calls):
    for day in range(4, 22):
        timeline.engine.schedule("job", interval="P7D", task=TASK)
        timeline.engine.schedule("paused", interval="P1D")
        if day == 4:
            timeline.engine.pause("paused")
        timeline.outage(until=f"2027-01-{day:02}T12:00Z")
    assert [context.slot.day for context in calls.contexts] == [4, 11, 18]
    assert (timeline.engine.get_schedule("paused").status, story(timeline.engine, "paused")) == ("paused", [])


def test_only_a_timing_edit_moves_the_pending_slot(timeline, calls):
    engine = timeline.engine
    engine.schedule("job", interval="PT1H")
    timeline.advance("PT10M")
    engine.schedule("job", interval="60m", task=TASK, description="the same slots")
    assert next_slot(engine, "job") == "01-04 09:55:00"
    engine.edit("job", interval="PT20M")
    timeline.settle()
    assert (len(calls), next_slot(engine, "job")) == (0, "01-04 09:25:00")


def test_an_edit_cannot_remove_a_misspelt_field(timeline):
    timeline.engine.schedule("job", interval="PT1H", end_date="2027-02-01")
    with pytest.raises(InvalidInput, match=r"endate: unknown field.*endDate"):
        timeline.engine.edit("job", endate=None)
    assert "endDate" not in timeline.engine.edit("job", end_date=None).fields


@pytest.mark.parametrize("operation", ["abort", "stop", "pause", "resume", "run", "retry", "start", "instance"])
def test_a_name_that_is_not_text_is_refused(timeline, operation):
    schedule = timeline.engine.schedule("job", interval="PT1H")
    with pytest.raises(InvalidInput, match="should be text"):
        getattr(timeline.engine, operation)(schedule)


def test_raising_the_count_of_a_finished_schedule_goes_on_from_now(timeline, calls):
    timeline.engine.schedule("job", **HOURLY, count=1)
    timeline.advance_to("2027-01-04T12:30Z")
    assert timeline.engine.edit("job", description="done").status == "finished"
    timeline.engine.edit("job", count=2)
    timeline.advance("P1D")
    assert calls.slots() == ["09:00:00", "13:00:00"]


@pytest.mark.parametrize(
    ("change", "status", "following"),
    [
        (lambda engine: engine.edit("job", interval="PT10M"), "waiting", "01-04 09:10:00"),
        (lambda engine: engine.edit("job", description="new"), "waiting", "01-04 10:00:00"),
        (lambda engine: engine.edit("job", count=1), "finished", None),
        (lambda engine: engine.pause("job"), "paused", "01-04 10:00:00"),
        (lambda engine: engine.abort("job"), "aborted", None),
    ],
)
def test_a_change_during_a_run_holds_and_the_result_is_kept(each_timeline, calls, change, status, following):
    """The change lands after the node's last look at the row, and before its commit."""
    engine = each_timeline.engine
    begin_run(each_timeline, calls)
    change(engine)
    calls.released.set()
    assert each_timeline.node.wakeup.wait(30)
    each_timeline.node.turn()

    assert story(engine, "job") == ["09:00:00 completed"]
    assert (engine.get_schedule("job").status, next_slot(engine, "job")) == (status, following)


def test_an_edit_during_a_run_reaches_the_next_run(timeline, calls):
    begin_run(timeline, calls)
    timeline.engine.edit("job", input={"version": 2})
    calls.released.set()
    timeline.advance("PT1H")
    assert [context.input for context in calls.contexts] == [{}, {"version": 2}]


def test_a_manual_job_runs_only_by_hand(each_timeline, calls):
    engine = each_timeline.engine
    engine.schedule("job", manual=True, task=TASK)
    each_timeline.advance("P1D")
    assert len(calls) == 0
    ids = {engine.run("job").id for _ in range(2)}
    each_timeline.settle()
    assert {item.instance for item in engine.history("job").items} == ids
    assert story(engine, "job") == ["08:55:00 completed (run)"] * 2
    assert (engine.get_schedule("job").status, engine.get_schedule("job").runs) == ("waiting", 0)


def test_runs_by_hand_and_slots_queue_behind_each_other(each_timeline, calls):
    engine = each_timeline.engine
    calls.on("job", calls.block)
    engine.schedule("job", **HOURLY)
    engine.run("job")
    engine.run("job")
    each_timeline.settle(until=lambda: len(calls) == 1)
    each_timeline.clock.advance("PT10M")
    each_timeline.settle(until=lambda: engine.get_schedule("job").reason)
    assert len(calls) == 1

    calls.released.set()
    each_timeline.settle()
    assert story(engine, "job") == ["08:55:00 completed (run)", "09:00:00 completed", "08:55:00 completed (run)"]
    assert len({item.instance for item in engine.history("job").items} | {engine.instance("job").id}) == 4


def test_concurrent_runs_overlap_up_to_their_limit(each_timeline, calls):
    engine = each_timeline.engine
    begin_run(each_timeline, calls, interval="PT1M", allow_concurrent=True, max_concurrent=3)
    for running in (2, 3, 3, 3):
        each_timeline.clock.advance("PT1M")
        each_timeline.settle(until=lambda running=running: len(calls) == running)
    calls.released.set()
    each_timeline.settle()
    assert calls.slots() == ["09:00:00", "09:01:00", "09:02:00", "09:03:00"]
    assert "09:04:00-09:04:00 skipped 1 overlap" in story(engine, "job")
    assert engine.get_schedule("job").runs == 4


def test_abort_reaches_concurrent_and_queued_runs(each_timeline, calls):
    engine = each_timeline.engine
    begin_run(each_timeline, calls, lambda context: context.sleep(600), allow_concurrent=True, max_concurrent=1)
    engine.run("job")
    engine.abort("job")
    each_timeline.advance("PT2H")
    assert sorted(story(engine, "job")) == ["09:00:00 aborted", "09:00:00 aborted (run)", "10:00:00 aborted"]
    assert (len(calls), [item.status for item in engine.instances().items]) == (1, [])


def test_retry_and_backfill_run_past_slots_in_order(timeline, calls):
    engine = timeline.engine
    calls.on("job", lambda context: len(calls) == 1 and fail(context))
    engine.schedule("job", **HOURLY)
    timeline.outage(until="2027-01-04T12:30Z")
    engine.retry("job")
    assert len(engine.backfill_slots("job", "2027-01-04 10:00", "2027-01-04")) == 3
    engine.backfill("job", "2027-01-04 10:00", "2027-01-04")
    timeline.settle()
    assert calls.slots() == ["09:00:00", "09:00:00", "10:00:00", "11:00:00", "12:00:00"]
    schedule = engine.get_schedule("job")
    assert (schedule.runs, schedule.failing_since, next_slot(engine, "job")) == (1, None, "01-04 13:00:00")


def test_a_pinned_schedule_runs_only_on_its_node(each_timeline, calls):
    each_timeline.engine.schedule("job", task=TASK, pinned_servers="tester, Test")
    each_timeline.advance("PT1H")
    assert len(calls) == 0
    each_timeline.node = each_timeline.engine.make_node("Test")
    each_timeline.settle()
    assert each_timeline.engine.history("job").items[0].node == "Test"


@pytest.mark.parametrize("fields", [{"retries": 3}, {"task": None, "process": "Twice"}])
def test_nothing_follows_a_stop_that_the_task_ignores(timeline, calls, fields):
    timeline.engine.define("Twice", {"sequence": [{"invoke": {"task": TASK}}] * 2})
    calls.on("Twice", calls.block)
    begin_run(timeline, calls, lambda context: calls.block(context) or fail(context), **fields)
    timeline.engine.stop("job" if "retries" in fields else calls.contexts[0].instance.id)
    timeline.settle(until=lambda: calls.contexts[0].cancellation)
    calls.released.set()
    timeline.advance("PT10M")
    assert (len(calls), story(timeline.engine, "job")) == (1, ["09:00:00 aborted"])
    assert next_slot(timeline.engine, "job") == "01-04 10:00:00"
