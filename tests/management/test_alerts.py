import json

import pytest

from tests.support.tasks import TASK, fail, refuse

HOURLY = {"start_date": "2027-01-04T09:00Z", "interval": "PT1H", "task": TASK}


def play(timeline, hours):
    for _ in range(hours):
        timeline.advance("PT1H")
        timeline.do_chores()


def events(web):
    return [json.loads(request.body) for request in web.requests]


def test_one_alert_when_it_starts_failing_and_one_when_it_recovers(each_timeline, calls, web):
    calls.on("job", lambda context: 10 <= context.slot.hour <= 12 and fail(context))
    each_timeline.engine.schedule("job", **HOURLY, alert=web.url)
    second_node = each_timeline.engine.make_node("second")
    for _ in range(6):
        each_timeline.advance("PT1H")
        second_node.housekeeping.do_due()
        each_timeline.do_chores()
    assert [(event["event"], event["text"], event["lastSuccess"]) for event in events(web)] == [
        ("failing", "job is failing: ValueError: the disk is on fire", "2027-01-04T09:00:00Z"),
        ("recovered", "job has recovered", "2027-01-04T13:00:00Z"),
    ]


def test_a_missed_deadline_alerts_even_if_nothing_runs(each_timeline, web, monkeypatch):
    monkeypatch.setenv("KICKOFF_ALERT", web.url)
    engine = each_timeline.engine
    engine.schedule("job", **HOURLY, deadline="PT2H", pinned_servers="east")
    play(each_timeline, 2)
    assert events(web) == []
    play(each_timeline, 3)
    assert [(it.kind, it.name) for it in engine.insight.attention()] == [("deadline", "job")]
    engine.edit("job", pinned_servers=None)
    play(each_timeline, 1)
    assert [event["event"] for event in events(web)] == ["deadline", "recovered"]


def test_an_alert_is_retried_and_resolves_no_secret_from_an_error(timeline, calls, web, monkeypatch):
    def leak(context):
        raise ValueError("${env:" + "PRIVATE}")

    monkeypatch.setenv("PRIVATE", "hunter2")
    web.respond = lambda request: (503 if len(web.requests) == 1 else 200, {}, b"")
    calls.on("job", leak)
    timeline.engine.schedule("job", **HOURLY, alert=web.url)
    play(timeline, 3)
    assert [event["text"] for event in events(web)] == ["job is failing: ValueError: ${env:PRIVATE}"] * 2


def test_an_alert_goes_by_mail_beside_a_webhook(timeline, calls, web, smtp):
    mailbox = smtp()
    calls.on("Überweisung", lambda context: context.slot.hour in (10, 11) and fail(context))
    timeline.engine.schedule("Überweisung", **HOURLY, alert=["mailto:ops@example.com", web.url])
    play(timeline, 5)
    assert [(mail.recipients, mail["Subject"]) for mail in mailbox] == [
        (["ops@example.com"], "[Kickoff] Überweisung is failing"),
        (["ops@example.com"], "[Kickoff] Überweisung has recovered"),
    ]
    assert "ValueError: the disk is on fire" in mailbox[0].get_content()
    assert "Last success: 2027-01-04T09:00:00Z" in mailbox[0].get_content()
    assert [event["event"] for event in events(web)] == ["failing", "recovered"]


def test_a_schedule_that_is_begun_again_alerts_again(timeline, calls, web):
    calls.on("job", fail)
    timeline.engine.schedule("job", **HOURLY, alert=web.url)
    play(timeline, 1)
    assert [it.name for it in timeline.engine.schedules(status="failing").items] == ["job"]
    timeline.engine.abort("job")
    timeline.engine.edit("job", retries=1)
    assert timeline.engine.schedules(status="failing").items == []
    play(timeline, 1)
    assert [event["event"] for event in events(web)] == ["failing", "failing"]


def test_a_deadline_counts_from_the_end_of_a_pause_or_an_abort(timeline, web):
    engine = timeline.engine
    for name in ("paused", "aborted"):
        engine.schedule(name, **HOURLY, deadline="PT2H", alert=web.url)
    play(timeline, 1)
    engine.pause("paused")
    engine.abort("aborted")
    play(timeline, 4)
    engine.resume("paused")
    engine.edit("aborted", retries=1)
    timeline.advance("PT1M")
    timeline.do_chores()
    assert events(web) == []


def test_an_alert_that_cannot_be_sent_needs_attention(each_timeline, calls, web):
    timeline = each_timeline
    web.respond = lambda request: (503 if len(web.requests) == 1 else 200, {}, b"")
    calls.on("job", fail)
    timeline.engine.schedule("job", **HOURLY, alert=web.url)
    timeline.advance("PT5M")
    timeline.do_chores()
    assert timeline.engine.insight.attention()[1].message.startswith("alert for job: not sent yet: httpError")
    timeline.advance("PT10M")
    assert len(timeline.engine.insight.attention()) == 1
    assert [(it.name, it.process) for it in timeline.history()] == [("job", "TimerKickoff"), (None, "alert for job")]


@pytest.mark.parametrize("way", ["schedule", "step", "child", "blocked", "job"])
def test_an_input_that_an_error_repeats_is_in_no_alert_or_log(timeline, web, monkeypatch, caplog, way):
    monkeypatch.setenv("KICKOFF_ALERT", web.url)
    engine, call = timeline.engine, {"task": "tests.support.tasks:refuse", "input": {"password": "hunter2-hunter2"}}
    engine.define("P", {"invoke": call, "onFault": "block" if way == "blocked" else "raise"})
    if way in ("schedule", "child"):
        engine.schedule("job", **(call if way == "schedule" else {"process": "P"}))
    elif way == "job":
        engine.enqueue(refuse, **call["input"])
    else:
        engine.start("P")
    timeline.settle()
    [event] = events(web)
    assert ("'***' is wrong" in event["text"], "'***' is wrong" in caplog.text) == (True, True)
    assert "hunter2" not in caplog.text
    assert "hunter2" in str([*engine.history().items, *engine.instances().items])
