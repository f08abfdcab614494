"""Schedules that run `after` others. The timeline begins at 08:55 on Monday 4 January."""

import pytest

from kickoff import Conflict, InvalidInput
from tests.support.tasks import TASK, fail


def daily(engine, name, hour, **fields):
    engine.schedule(name, cron=f"0 {hour} * * *", timezone="UTC", task=TASK, **fields)


def ran(calls):
    return [f"{context.name} {context.slot:%d}" for context in calls.contexts]


def outcomes(timeline, name):
    return [
        (item.slot.day, item.reason if item.outcome == "skipped" else item.outcome) for item in timeline.history(name)
    ]


@pytest.mark.parametrize("options", [{}, {"catch_up": "none"}, {"allow_concurrent": True}])
def test_a_slot_waits_for_each_upstream_slot_and_a_repair_releases_it(each_timeline, calls, options):
    timeline, engine = each_timeline, each_timeline.engine
    calls.on("extract", fail)
    daily(engine, "extract", 9)
    daily(engine, "rates", 10)
    daily(engine, "report", 10, after=["extract", "rates"], **options)
    timeline.advance_to("2027-01-04T15:00Z")
    waiting = engine.get_schedule("report")
    awaited = "it waits for extract's slot of 2027-01-04 09:00 UTC, which faulted with ValueError: the disk is on fire"
    assert (waiting.status, waiting.reason) == ("waiting", awaited)
    assert f"has not run, because {awaited}" in engine.insight.why("report", "10:00").answer
    calls.on("extract", lambda context: None)
    engine.retry("extract")
    timeline.advance_to("2027-01-05T15:00Z")
    assert ran(calls) == ["extract 04", "rates 04", "extract 04", "report 04", "extract 05", "rates 05", "report 05"]
    assert engine.get_schedule("report").reason is None


@pytest.mark.parametrize(("catch_up", "expected"), [("once", [(4, "dependency"), (5, "completed")]), ("all", [])])
def test_one_failure_does_not_stall_it_unless_every_slot_must_run(timeline, calls, catch_up, expected):
    calls.on("extract", lambda context: context.slot.day == 4 and fail(context))
    daily(timeline.engine, "extract", 9)
    daily(timeline.engine, "report", 10, after="extract", catch_up=catch_up)
    timeline.advance_to("2027-01-05T15:00Z")
    assert outcomes(timeline, "report") == expected
    if expected:
        assert (
            "it waited for extract's slot of 2027-01-04"
            in timeline.engine.insight.why("report", "2027-01-04 10:00").answer
        )


def test_after_an_outage_both_catch_up_in_order(timeline, calls):
    daily(timeline.engine, "extract", 9)
    daily(timeline.engine, "report", 10, after="extract")
    timeline.outage(until="2027-01-07T12:00Z")
    assert ran(calls) == ["extract 04", "report 04"]
    assert outcomes(timeline, "report") == [(4, "completed"), (5, "outage")]


def test_an_upstream_slot_on_a_day_off_is_passed_over(timeline, calls):
    daily(timeline.engine, "extract", 9, calendar={"holidays": ["2027-01-05"]})
    daily(timeline.engine, "report", 10, after="extract")
    timeline.advance_to("2027-01-05T15:00Z")
    assert ran(calls) == ["extract 04", "report 04", "report 05"]


def test_an_edit_upstream_does_not_make_it_wait_for_a_slot_that_never_was(timeline, calls):
    daily(timeline.engine, "extract", 9, start_date="2027-01-01")
    daily(timeline.engine, "report", 18, after="extract")
    timeline.advance_to("2027-01-04T12:00Z")
    timeline.engine.edit("extract", cron="0 11 * * *")
    timeline.advance_to("2027-01-04T19:00Z")
    assert ran(calls) == ["extract 04", "report 04"]


def test_backfills_run_in_dependency_order_and_hold_up_nothing(each_timeline, calls):
    timeline, engine = each_timeline, each_timeline.engine
    daily(engine, "extract", 9)
    daily(engine, "report", 10, after="extract")
    first = engine.backfill("report", "2027-01-01", "2027-01-02")[0]
    timeline.advance_to("2027-01-04T11:00Z")
    engine.run("report")
    timeline.settle()
    assert ran(calls) == ["extract 04", "report 04", "report 04"]
    assert engine.instance(first).reason.endswith("2027-01-01 09:00 UTC, which has never run; backfill it")
    engine.backfill("extract", "2027-01-01", "2027-01-02")
    timeline.settle()
    order = ran(calls)[3:]
    assert sorted(order) == ["extract 01", "extract 02", "report 01", "report 02"]
    assert order.index("extract 01") < order.index("report 01") < order.index("report 02") > order.index("extract 02")


def test_dropping_the_dependency_releases_the_slot(timeline, calls):
    daily(timeline.engine, "extract", 9)
    timeline.engine.pause("extract")
    daily(timeline.engine, "report", 10, after="extract")
    timeline.advance_to("2027-01-04T11:00Z")
    assert timeline.engine.get_schedule("report").reason.endswith("has not run, since the schedule is paused")
    assert timeline.engine.insight.dependencies("extract").awaited_by == ["report"]
    timeline.engine.edit("report", after=None)
    timeline.settle()
    assert (ran(calls), timeline.engine.insight.dependencies("extract").awaited_by) == (["report 04"], [])


def test_unknown_names_and_circles_are_refused(timeline):
    engine = timeline.engine
    engine.schedule_all(
        {"c": {"cron": "@daily", "after": "b"}, "b": {"cron": "@daily", "after": "a"}, "a": {"cron": "@daily"}}
    )
    with pytest.raises(InvalidInput, match="after: they would wait for one another: a after c after b after a"):
        engine.edit("a", after=["c"])
    with pytest.raises(InvalidInput, match="one another: d after d"):
        engine.schedule("d", cron="@daily", after="d")
    with pytest.raises(InvalidInput, match="after: there is no schedule 'aa'; did you mean 'a'"):
        engine.schedule("d", cron="@daily", after="aa")
    engine.schedule_all({"a": {"cron": "@daily", "after": "b"}, "b": {"cron": "@daily"}})
    assert engine.insight.dependencies("b").awaited_by == ["a", "c"]


def test_coming_slots_show_the_pairing_and_warn_of_yesterdays_slot(timeline):
    engine = timeline.engine
    daily(engine, "extract", 3)
    daily(engine, "evening", 23)
    daily(engine, "report", 2, after="extract, evening")
    outlook = engine.insight.outlook("report", 2)
    assert (
        outlook.slots[1].note
        == "after extract's slot of 2027-01-05 03:00 UTC and evening's slot of 2027-01-05 23:00 UTC"
    )
    assert outlook.warnings == [
        "its 02:00 slot waits for yesterday's slot of extract, not for that day's 03:00, which comes later"
    ]


def test_resuming_the_upstream_run_releases_the_slot(timeline, calls):
    calls.on("extract", fail)
    daily(timeline.engine, "extract", 9)
    daily(timeline.engine, "report", 10, after="extract")
    timeline.advance_to("2027-01-04T11:00Z")
    calls.on("extract", lambda context: None)
    timeline.engine.resume(timeline.history("extract")[0].instance)
    timeline.settle()
    assert ran(calls) == ["extract 04", "extract 04", "report 04"]


def test_a_schedule_that_others_wait_for_cannot_be_deleted(timeline):
    daily(timeline.engine, "extract", 9)
    daily(timeline.engine, "report", 10, after="extract")
    with pytest.raises(Conflict, match="'extract' is waited for by 'report'"):
        timeline.engine.delete_schedule("extract")
    for name in ("report", "extract"):
        timeline.engine.delete_schedule(name)
    assert timeline.engine.schedules().items == []
