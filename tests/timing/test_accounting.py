"""Whatever happens to a schedule, each slot either ran or is in exactly one skipped record."""

from datetime import datetime, timedelta
from itertools import count, takewhile

from hypothesis import given, settings
from hypothesis import strategies as st

from kickoff import Trigger
from tests.support.tasks import TASK

RULES = st.sampled_from(
    [{"interval": "PT1M"}, {"interval": "PT47S"}, {"cron": "*/2 * * * *"}, {"cron": "0,5 * * * * ?"}]
)
OPTIONS = st.fixed_dictionaries(
    {"catchUp": st.sampled_from(["once", "all", "none"])},
    optional={"jitter": st.just("PT20S"), "allowConcurrent": st.just(True), "after": st.just(True)},
)
EVENTS = st.lists(
    st.tuples(st.sampled_from(["wait", "outage", "pause", "run"]), st.integers(1, 400)), min_size=2, max_size=5
)
# The same a thousand times slower, so that the events span days off.
DAILY_RULES = st.builds(
    dict.__or__,
    st.sampled_from([{"interval": "PT13H"}, {"cron": "0 6,18 * * *"}, {"cron": "0 0 * * MON,WED,SAT"}]),
    st.fixed_dictionaries(
        {
            "calendar": st.sampled_from([{}, {"market": "NYSE"}, {"weekend": "TUE WED SUN"}]),
            "onHoliday": st.sampled_from(["skip", "skip", "before", "after"]),
        }
    ),
)
RUN_SECONDS = st.lists(st.sampled_from([0, 0, 1, 60, 130]), max_size=6)

names = (f"job-{number}" for number in count())


@settings(max_examples=60)
@given(rule=RULES | DAILY_RULES, options=OPTIONS, events=EVENTS, run_seconds=RUN_SECONDS)
def test_every_slot_is_accounted_for_once(timeline, calls, rule, options, events, run_seconds):
    engine, name = timeline.engine, next(names)
    start = engine.now() + timedelta(seconds=30)
    timing = {**rule, "startDate": start, "timezone": "UTC"}
    scale = 1000 if "calendar" in rule else 1
    calls.on(name, lambda context: timeline.clock.advance(f"{scale * run_seconds.pop() if run_seconds else 0}s"))
    if "after" in options:
        options = {**options, "after": f"{name}-upstream"}
        calls.on(options["after"], lambda context: 1 / (len(calls) % 3))
        engine.schedule(options["after"], task=TASK, interval=f"{70 * scale}s")
    engine.schedule(name, task=TASK, **timing, **options)
    by_hand = []
    for event, seconds in events:
        seconds *= scale
        if event == "outage":
            timeline.outage(until=engine.now() + timedelta(seconds=seconds))
            continue
        if event == "pause":
            engine.pause(name)
        if event == "run":
            by_hand.append(engine.run(name).id)
        timeline.advance(f"{seconds}s")
        engine.resume(name)
    timeline.settle()

    pending = engine.get_schedule(name).next_slot
    due = [
        *takewhile(
            lambda slot: slot < pending, Trigger(**timing).slots_after(datetime.fromisoformat("2000-01-01T00:00Z"))
        )
    ]
    records = [item for item in engine.history(name, limit=1000).items if item.instance not in by_hand]
    engine.abort(name)
    if "after" in options:
        engine.abort(options["after"])
    holidays = [item for item in records if item.reason == "holiday"]
    records = [item for item in records if item.reason != "holiday"]
    if rule.get("onHoliday") == "skip":
        plain = Trigger(**{**timing, "calendar": None}).slots_after(start - timedelta(seconds=1))
        # A day off is recorded once it is over.
        passed = takewhile(lambda slot: slot < pending and slot.date() < engine.now().date(), plain)
        for slot in passed:
            assert sum(item.slot <= slot <= item.last_slot for item in holidays) == (slot not in due)
    covered = [[slot for slot in due if item.slot <= slot <= item.last_slot] for item in records]
    assert [len(slots) for slots in covered] == [item.slots for item in records]
    assert sorted(slot for slots in covered for slot in slots) == due
    ran = [context.slot for context in calls.contexts if context.name == name and context.instance.id not in by_hand]
    assert sorted(ran) == sorted(item.slot for item in records if item.outcome == "completed")
    if options["catchUp"] == "all":
        assert {item.reason for item in records} <= {None, "paused"}
