"""`why` has an answer for any time."""

import pytest

from kickoff import InvalidInput
from tests.support.tasks import TASK, fail

HOURLY = {"start_date": "2027-01-04T09:00Z", "interval": "PT1H", "task": TASK}


def why(timeline, time):
    explanation = timeline.engine.insight.why("job", time)
    return f"{explanation.verdict}: {explanation.answer}"


def test_a_day_with_a_bit_of_everything(each_timeline, calls):
    timeline, engine = each_timeline, each_timeline.engine
    calls.on("job", lambda context: context.slot.hour == 10 and fail(context))
    engine.schedule("job", **HOURLY, end_date="2027-01-05")
    timeline.advance_to("2027-01-04T10:30Z")
    timeline.outage(until="2027-01-04T13:30Z")
    engine.pause("job")
    timeline.advance_to("2027-01-04T14:30Z")
    assert why(timeline, "14:00").endswith("has not run: the schedule is paused.")
    engine.resume("job")
    engine.backfill("job", "2027-01-04 12:00", "2027-01-04 12:00")
    timeline.settle()

    expected = {
        "2027-01-04 08:00": "noSlot: That is before its start, 2027-01-04 09:00:00 UTC.",
        "09:00": "on test and completed.",
        "09:30": "noSlot: No slot lies at 2027-01-04 09:30:00 UTC. The rule is: Every hour",
        "10:00": "faulted with ValueError: the disk is on fire.",
        "11:00": "beginning late at 2027-01-04 13:30:00 UTC, and completed.",
        "12:00": "skipped, because it came due while no node was able to run it. It was run by hand",
        "12:30": "noSlot: No slot lies at",
        "13:00": "skipped: It is one of 2 slots from 2027-01-04 12:00:00 UTC to 2027-01-04 13:00:00 UTC",
        "14:00": "skipped: The slot 2027-01-04 14:00:00 UTC was skipped, because the schedule was paused.",
        "2027-01-04T16:00+01:00": "pending: The slot 2027-01-04 15:00:00 UTC is still to come.",
        "2027-01-06 09:00": "noSlot: That is after its end",
    }
    answers = {time: why(timeline, time) for time in expected}
    assert {time: answer for time, answer in answers.items() if expected[time] not in answer} == {}


def test_a_slot_that_no_node_has_taken(timeline):
    timeline.engine.schedule("job", **HOURLY, pinned_servers=["east"])
    timeline.advance("PT10M")
    assert "it is pinned to east, and no such node is running. It will run" in why(timeline, "09:00")
    timeline.node.close()
    assert "because no node is running" in why(timeline, "09:00")


def test_a_running_slot_and_the_ones_behind_it(timeline, calls):
    calls.on("job", calls.block)
    timeline.engine.schedule("job", **HOURLY)
    timeline.clock.advance("PT5M")
    timeline.settle(until=lambda: len(calls))
    timeline.clock.advance("PT70M")
    assert why(timeline, "09:00").startswith("running:")
    assert "an earlier run is still going. It may be skipped" in why(timeline, "10:00")


def test_counts_and_aborts(timeline):
    timeline.engine.schedule("job", **HOURLY, count=3)
    timeline.advance_to("2027-01-04T09:30Z")
    assert why(timeline, "2027-01-04 11:00").startswith("pending")
    assert "count of 3 runs will be used up" in why(timeline, "2027-01-04 12:00")
    timeline.engine.abort("job")
    timeline.advance("PT1H")
    assert why(timeline, "10:00") == "noSlot: The schedule was aborted before then."


def test_a_time_that_the_clocks_jumped_over(timeline):
    timeline.clock.set("2027-03-13")
    timeline.engine.schedule("job", cron="30 2 * * *", timezone="America/New_York")
    timeline.advance_to("2027-03-14T12:00Z")
    assert why(timeline, "02:30").startswith("completed: Clocks went forward, so 02:30 became 2027-03-14 03:30:00 EDT.")


@pytest.mark.parametrize("time", ["25:00", "yesterday-ish", ""])
def test_a_bad_time_is_named(timeline, time):
    timeline.engine.schedule("job", **HOURLY)
    with pytest.raises(InvalidInput, match=r"^time: "):
        why(timeline, time)


def test_a_whole_day_is_told_by_what_went_wrong(timeline, calls):
    calls.on("job", lambda context: context.slot.hour == 10 and fail(context))
    timeline.engine.schedule("job", **HOURLY)
    timeline.advance_to("2027-01-04T11:30Z")
    answer = why(timeline, "2027-01-04")
    assert answer.startswith("faulted: The slot 2027-01-04 10:00:00 UTC")
    assert answer.endswith("Of the 3 records listed for that time, 2 completed.")


@pytest.mark.parametrize("concurrent", [False, True])
def test_a_run_that_is_under_way_is_found_even_after_an_edit(timeline, calls, concurrent):
    calls.on("job", calls.block)
    timeline.engine.schedule("job", **HOURLY, allow_concurrent=concurrent)
    timeline.clock.advance("PT5M")
    timeline.settle(until=lambda: len(calls))
    timeline.engine.edit("job", cron="30 * * * *")
    assert why(timeline, "09:00").startswith("running:")


def test_slots_that_were_skipped_under_an_earlier_rule(timeline):
    timeline.engine.schedule("job", cron="0 * * * *", timezone="UTC")
    timeline.outage(until="2027-01-04T12:30Z")
    timeline.engine.edit("job", cron="45 * * * *")
    assert why(timeline, "11:00").startswith("skipped: It is one of 3 slots")


def test_a_slot_that_waits_for_its_jitter_is_not_overdue(timeline):
    timeline.engine.schedule("job", **HOURLY, jitter="PT1H")
    timeline.advance_to("2027-01-04T09:00Z")
    assert why(timeline, "09:00").startswith("pending: The slot 2027-01-04 09:00:00 UTC is put off by its jitter")


def test_the_time_between_an_abort_and_a_new_beginning(timeline):
    timeline.engine.schedule("job", **HOURLY)
    timeline.advance_to("2027-01-04T09:30Z")
    timeline.engine.abort("job")
    timeline.advance("PT2H")
    timeline.engine.edit("job", retries=1)
    assert why(timeline, "11:00").endswith("had ended by then, and was begun again at 2027-01-04 11:30:00 UTC.")


def test_between_two_slots_now_tells_what_holds_it_up(timeline):
    timeline.engine.schedule("job", **HOURLY, pinned_servers=["east"])
    timeline.advance("PT30M")
    assert "The slot 2027-01-04 09:00:00 UTC has not run, because it is pinned to east" in why(timeline, "now")
    timeline.engine.edit("job", pinned_servers=None)
    timeline.settle()
    assert why(timeline, "now").endswith("The first slot after it is 2027-01-04 10:00:00 UTC.")
    timeline.engine.pause("job", reason="moving")
    assert why(timeline, "now").endswith("will not run while the schedule is paused (moving).")


def test_a_backfilled_slot_says_what_it_waits_for(timeline):
    timeline.engine.schedule("first", cron="0 1 * * *", timezone="UTC")
    timeline.engine.schedule("job", cron="0 2 * * *", timezone="UTC", after="first")
    timeline.engine.backfill("job", "2026-12-01", "2026-12-01")
    timeline.settle()
    assert "has not begun: it waits for first's slot of 2026-12-01 01:00" in why(timeline, "2026-12-01")
