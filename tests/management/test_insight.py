from tests.support.databases import sql
from tests.support.tasks import TASK, fail

HOURLY = {"start_date": "2027-01-04T09:00Z", "interval": "PT1H", "task": TASK}


def test_what_needs_attention(each_timeline, db, calls):
    timeline, engine = each_timeline, each_timeline.engine
    calls.on("failing", fail)
    calls.on("stuck", calls.block)
    for name in ("fine", "failing", "blocked", "stuck"):
        engine.schedule(name, **HOURLY)
    engine.schedule("pinned", start_date="2027-02-01", pinned_servers="east")
    sql(db, "UPDATE kickoff_instances SET state = '?' WHERE name = 'blocked'")
    for passed, called in (("PT5M", 3), ("PT61M", 5)):
        timeline.clock.advance(passed)
        timeline.settle(until=lambda called=called: len(calls) == called and engine.insight.counts().running == 1)

    concerns = engine.insight.attention()
    assert [(it.kind, it.name) for it in concerns] == [
        (name, name) for name in ("blocked", "failing", "pinned", "stuck")
    ]
    assert concerns[1].message == "ValueError: the disk is on fire"
    counts = engine.insight.counts()
    assert (counts.schedules, counts.failing, counts.blocked, counts.overdue, counts.nodes) == (5, 1, 1, 0, 1)
    assert [(node.name, node.live, node.running) for node in engine.insight.nodes()] == [("test", True, 1)]

    timeline.clock.advance("PT2H")
    later = {it.name: (it.kind, it.message) for it in engine.insight.attention()}
    assert (later[None][0], later["fine"]) == ("noNode", ("overdue", "no node is running"))


def test_upcoming_merges_all_kinds_in_time_order(each_timeline):
    engine = each_timeline.engine
    engine.schedule("third", start_date="2027-01-07", task=TASK)
    engine.schedule("second", start_date="2027-01-06", url="http://127.0.0.1:9/")
    engine.schedule("first", start_date="2027-01-05")
    engine.schedule("manual", manual=True)
    assert [it.name for it in engine.insight.upcoming(2)] == ["first", "second"]


def test_activity_is_the_same_before_and_after_it_is_summed_up(each_timeline, db, calls):
    timeline, engine = each_timeline, each_timeline.engine
    calls.on("job", lambda context: context.slot.minute == 15 and fail(context))
    engine.schedule("job", **{**HOURLY, "interval": "PT15M"})
    timeline.outage(until="2027-01-04T09:40Z")
    timeline.advance_to("2027-01-04T10:20Z")
    before = engine.insight.activity(3)
    timeline.do_chores()

    assert [(it.completed, it.faulted, it.skipped, it.mean_lateness, it.max_lateness) for it in before] == [
        (0, 0, 0, None, None),
        (2, 0, 2, 1200, 2400),
        (1, 1, 0, 0, 0),
    ]
    assert engine.insight.activity(3) == before
    sql(db, "DELETE FROM kickoff_history")
    assert engine.insight.activity(3) == before


def test_a_preview_leaves_out_what_catching_up_would_skip(timeline):
    outlook = timeline.engine.insight.preview({"startDate": "2027-01-01T00:00Z", "interval": "PT6H", "count": 3})
    assert outlook.rule == "Every 6 hours, 3 times (UTC)"
    assert [(f"{slot.at:%d %H}", slot.note) for slot in outlook.slots] == [
        ("01 00", "overdue, so it runs at once"),
        ("04 12", None),
        ("04 18", None),
    ]
