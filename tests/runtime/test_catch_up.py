"""Every slot runs or is accounted for, whatever the clock does."""

import pytest

from tests.support.databases import sql
from tests.support.history import next_slot, story
from tests.support.tasks import TASK

NINE = "2027-01-04T09:00:00Z"


def test_a_schedule_waits_fires_and_reinstantiates(each_timeline, calls):
    engine = each_timeline.engine
    first = engine.start("TimerKickoff", {"startDate": NINE, "interval": "PT30M", "task": TASK}, name="job")
    each_timeline.advance("PT4M59S")
    assert (first.status, len(calls)) == ("waiting", 0)

    each_timeline.advance_to("2027-01-04T09:30Z")

    assert story(engine, "job") == ["09:00:00 completed", "09:30:00 completed"]
    assert engine.instance(first.id).status == "completed"
    schedule = engine.get_schedule("job")
    assert (schedule.status, schedule.runs, next_slot(engine, "job")) == ("waiting", 2, "01-04 10:00:00")
    assert schedule.instance == first.id.replace(".1", ".3")


def test_after_an_outage_the_overdue_slot_runs_once(each_timeline, calls):
    each_timeline.engine.schedule("job", start_date=NINE, interval="PT15M", task=TASK)
    each_timeline.outage(until="2027-01-04T11:00:00Z")
    assert calls.slots() == ["09:00:00"]
    assert story(each_timeline.engine, "job") == ["09:00:00 completed", "09:15:00-11:00:00 skipped 8 outage"]
    assert next_slot(each_timeline.engine, "job") == "01-04 11:15:00"


def test_catch_up_all_runs_every_slot_in_order(each_timeline, calls):
    each_timeline.engine.schedule("job", start_date=NINE, interval="PT15M", task=TASK, catch_up="all")
    each_timeline.outage(until="2027-01-04T11:00:00Z")
    assert calls.slots() == [f"{9 + n // 4:02}:{n % 4 * 15:02}:00" for n in range(9)]
    assert next_slot(each_timeline.engine, "job") == "01-04 11:15:00"


@pytest.mark.parametrize(
    ("back_at", "expected"),
    [
        ("09:01:00", ["09:00:00 completed"]),
        ("09:01:01", ["09:00:00-09:00:00 skipped 1 outage"]),
        ("11:00:30", ["09:00:00-10:45:00 skipped 8 outage", "11:00:00 completed"]),
        ("11:05:00", ["09:00:00-11:00:00 skipped 9 outage"]),
    ],
)
def test_catch_up_none_skips_what_is_over_a_minute_late(timeline, back_at, expected):
    timeline.engine.schedule("job", start_date=NINE, interval="PT15M", catch_up="none")
    timeline.outage(until=f"2027-01-04T{back_at}Z")
    assert story(timeline.engine, "job") == expected
    assert timeline.engine.get_schedule("job").runs == sum("completed" in line for line in expected)


def test_ten_missed_years_are_one_record(timeline, calls):
    timeline.clock.set("2027-01-01")
    timeline.engine.schedule("job", start_date="2027-01-01T00:00:00Z", interval="PT1S", task=TASK)
    timeline.outage(until="2037-01-01")
    assert story(timeline.engine, "job") == ["00:00:00 completed", f"00:00:01-00:00:00 skipped {3653 * 86400} outage"]


def test_a_clock_that_steps_repeats_nothing_and_loses_nothing(timeline, calls):
    timeline.engine.schedule("job", start_date="2027-01-04T10:00Z", interval="PT1H", task=TASK)
    timeline.advance_to("2027-01-04T10:00:05Z")
    timeline.clock.set("2027-01-04T09:58:05Z")
    timeline.advance_to("2027-01-04T11:50Z")
    timeline.clock.set("2027-01-04T12:20Z")
    timeline.settle()
    assert calls.slots() == ["10:00:00", "11:00:00", "12:00:00"]


def test_a_clock_that_steps_back_during_a_run_does_not_repeat_its_slot(timeline, calls):
    calls.on("job", lambda context: timeline.clock.set("2027-01-04T08:00Z"))
    timeline.engine.schedule("job", start_date=NINE, interval="PT10M", task=TASK)
    timeline.clock.advance("PT5M")
    timeline.settle()
    assert next_slot(timeline.engine, "job") == "01-04 09:10:00"


def test_slots_that_pass_during_a_run_are_skipped_as_overlap(each_timeline, calls):
    calls.on("job", lambda context: each_timeline.clock.advance("PT65S"))
    each_timeline.engine.schedule("job", start_date=NINE, interval="PT20S", task=TASK)
    each_timeline.advance_to(NINE)
    assert story(each_timeline.engine, "job") == ["09:00:00 completed", "09:00:20-09:01:00 skipped 3 overlap"]
    assert next_slot(each_timeline.engine, "job") == "01-04 09:01:20"


@pytest.mark.parametrize(("limit", "runs"), [({"count": 3}, 3), ({"repeat_count": 0}, 1), ({"repeat_count": 1}, 2)])
def test_downtime_does_not_eat_a_count(timeline, calls, limit, runs):
    timeline.engine.schedule("job", start_date=NINE, interval="PT15M", task=TASK, **limit)
    timeline.outage(until="2027-01-04T11:00Z")
    timeline.advance("P1D")
    schedule = timeline.engine.get_schedule("job")
    assert (len(calls), schedule.runs, schedule.status, schedule.next_slot) == (runs, runs, "finished", None)


@pytest.mark.parametrize(
    ("policy", "back_at", "expected"),
    [
        ("once", "09:31", ["09:00:00 completed", "09:15:00-09:30:00 skipped 2 outage"]),
        ("once", "09:32", ["09:00:00-09:30:00 skipped 3 ended"]),
        ("all", "12:00", ["09:00:00 completed", "09:15:00 completed", "09:30:00 completed"]),
    ],
)
def test_no_slot_runs_long_after_the_end(timeline, policy, back_at, expected):
    timeline.engine.schedule("job", start_date=NINE, interval="PT15M", end_date="2027-01-04T09:30Z", catch_up=policy)
    timeline.outage(until=f"2027-01-04T{back_at}Z")
    assert story(timeline.engine, "job") == expected
    assert timeline.engine.get_schedule("job").status == "finished"


def test_jitter_delays_runs_but_skips_none(timeline, calls):
    delays = []
    calls.on("job", lambda context: delays.append((timeline.engine.now() - context.slot).total_seconds()))
    timeline.engine.schedule(
        "job", start_date=NINE, interval="PT10M", jitter="PT10M", task=TASK, catch_up="none", count=20
    )
    timeline.advance("PT5H")
    assert len(set(delays)) == 20
    assert 0 <= min(delays) < 300 < max(delays) < 600
    assert all("completed" in line for line in story(timeline.engine, "job"))


def test_a_slot_that_is_passed_over_leaves_no_large_value_behind(timeline, sqlite_db):
    start, input = "2027-01-04T09:00Z", {"text": "x" * 100_000}
    timeline.engine.schedule("job", start_date=start, interval="PT1H", catch_up="none", task=TASK, input=input)
    timeline.outage(until="2027-01-04T09:30Z")
    assert [item.outcome for item in timeline.history("job")] == ["skipped"]
    assert sql(sqlite_db, "SELECT count(*) FROM kickoff_values") == [(0,)]
