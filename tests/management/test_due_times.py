import json
from datetime import time

import pytest

from kickoff import InvalidInput
from tests.support.tasks import TASK, fail


def late(timeline, web, until):
    timeline.advance_to(until)
    timeline.do_chores()
    events = [json.loads(request.body) for request in web.requests]
    return [event["text"] for event in events if event["event"] == "late"]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"task": fail}, "it faulted with ValueError: the disk is on fire"),
        ({"task": fail, "retries": 1, "retryDelay": "PT5H"}, "it is still running"),
        ({"task": TASK, "pool": "shut"}, "it waits for the pool 'shut', which is paused"),
        ({"after": "extract"}, "it waits for extract's slot of 2027-01-04 10:00 CET, which has not run, since the"),
        ({"pinnedServers": "gone"}, "it is pinned to gone, and no such node is running"),
    ],
)
def test_one_alert_says_why_a_slot_is_late(timeline, web, fields, cause):
    engine = timeline.engine
    engine.pool("shut")
    engine.pools.pause("shut")
    engine.schedule("extract", cron="0 9 * * *", timezone="UTC")
    engine.pause("extract")
    engine.schedule("report", cron="0 11 * * *", timezone="Europe/Berlin", due_by="13:00", alert=web.url, **fields)
    assert late(timeline, web, "2027-01-04T11:59Z") == []
    [text] = late(timeline, web, "2027-01-04T12:00Z")
    assert text.startswith(
        "report is late: its slot of 2027-01-04 11:00:00 CET was due by 2027-01-04 13:00:00 CET, but "
    )
    assert cause in text
    engine.edit("report", description="no cause for a second alert")
    assert len(late(timeline, web, "2027-01-05T09:00Z")) == 1


def test_success_in_time_a_pause_and_a_day_off_raise_no_alert(each_timeline, web, calls):
    timeline, engine = each_timeline, each_timeline.engine
    calls.on("report", fail)
    holiday = {"holidays": ["2027-01-05"]}
    engine.schedule(
        "report", cron="0 22 * * *", timezone="UTC", task=TASK, calendar=holiday, due_by="6:00", alert=web.url
    )
    timeline.advance_to("2027-01-05T05:00Z")
    calls.on("report", lambda context: None)
    engine.retry("report")
    assert late(timeline, web, "2027-01-06T12:00Z") == []
    engine.pause("report")
    timeline.advance_to("2027-01-07T12:00Z")
    engine.resume("report")
    assert late(timeline, web, "2027-01-08T12:00Z") == []


def test_the_slots_of_an_outage_share_one_alert(timeline, web):
    timeline.engine.schedule("often", interval="PT1M", due_by="PT30S", alert=web.url)
    timeline.outage(until="2027-01-05T09:00:40Z")
    [text] = late(timeline, web, "2027-01-05T09:10Z")
    assert text.endswith("but it completed only later. So are later slots")


@pytest.mark.parametrize(
    ("typed", "stored"), [("6:00", "06:00"), ("6 pm", "18:00"), (time(6, 0, 30), "06:00:30"), ("4h", "PT4H")]
)
def test_a_due_time_is_read_as_people_write_it(timeline, typed, stored):
    assert timeline.engine.schedule("job", cron="@daily", due_by=typed).settled["dueBy"] == stored


@pytest.mark.parametrize("typed", [360, "25:00", "06:00Z", "0s"])
def test_a_doubtful_due_time_is_refused(timeline, typed):
    with pytest.raises(InvalidInput, match=r"^dueBy: "):
        timeline.engine.schedule("job", cron="@daily", due_by=typed)


def test_the_due_time_follows_a_slot_that_a_changed_calendar_moves(timeline, web):
    engine = timeline.engine
    engine.calendar("office")
    rule = {"cron": "0 9 * * *", "timezone": "UTC", "calendar": "office", "business_day": -1}
    engine.schedule("payroll", **rule, task=fail, due_by="PT1H", alert=web.url)
    engine.calendar("office", holidays=["2027-01-29"])
    assert len(late(timeline, web, "2027-01-28T10:00Z")) == 1
