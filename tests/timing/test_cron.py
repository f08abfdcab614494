"""Unix and Quartz cron, through the public Trigger."""

import json
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
from croniter import croniter
from hypothesis import given, settings
from hypothesis import strategies as st

from kickoff import InvalidInput, KickoffError, Trigger
from kickoff.model.clock import DAY, MINUTE, SECOND, from_iso, to_instant
from kickoff.timing.cron.expression import describe_cron, parse_cron
from tests.support.history import next_slot, story
from tests.support.needs import outside_suite


def slots(cron, after, count, zone="UTC"):
    return [*islice(Trigger(cron=cron, timezone=zone).slots_after(datetime.fromisoformat(after)), count)]


def agrees(cron, after, expected, zone="UTC"):
    """`expected` holds UTC times, or the starts of them, and a year only where it is not 2027."""
    expected = [text if text[4] == "-" else f"2027-{text}" for text in expected.split()]
    found = [slot.astimezone(UTC).isoformat() for slot in slots(cron, after, len(expected), zone)]
    assert [slot[: len(text)] for slot, text in zip(found, expected, strict=True)] == expected
    return True


@pytest.mark.parametrize(
    ("cron", "expected"),
    [
        ("0 2 * * 0", "01-10T02:00"),
        ("0 0 2 ? * 1", "01-10T02:00"),
        ("0 0 13 * 5", "01-08 01-13 01-15"),
        ("0 0 29 2 *", "2028-02-29 2032-02-29"),
    ],
)
def test_dialects(cron, expected):
    assert agrees(cron, "2027-01-04T00:00Z", expected)


@pytest.mark.parametrize(
    ("cron", "expected"),
    [
        (" @Weekly ", "01-10T00:00 01-17T00:00"),
        ("0\t2  * *   7", "01-10T02:00"),
        ("0 0 * * 0-7", "01-05 01-06"),
        ("0 0 * * sun-7", "01-05 01-06"),
        ("0 0 * * 5-7", "01-08 01-09 01-10 01-15"),
        ("0 0 * * 7-7", "01-10 01-17"),
        ("0 0 * february friday-Monday", "02-01 02-05 02-06"),
        ("0 0 */2 * 1", "01-11 01-25 02-01"),
        ("0 0 1-31 * 1", "01-05 01-06"),
        ("0 0 30 2 1", "02-01 02-08"),
        ("5-5 9 * * ?", "01-04T09:05 01-05T09:05"),
        ("*/60 */24 * * *", "01-05T00:00 01-06T00:00"),
        ("0 0 22-4/3 * * ?", "01-04T01 01-04T04 01-04T22"),
        ("0 0 2 * * MON", "01-04T02 01-11T02"),
        ("0 0 2 * * MON#2", "01-11T02 02-08T02"),
        ("0 0 2 15 * *", "01-15T02"),
        ("0 0 0 15,L * ?", "01-15 01-31 02-15 02-28"),
        ("0 0 0 L-30 * ?", "03-01 05-01"),
        ("0 0 0 LW * ?", "01-29 02-26 03-31"),
        ("0 0 0 L-1W * ?", "01-29 02-26 03-30"),
        ("0 0 0 L-30W * ?", "03-01 05-03"),
        ("0 0 0 1W 5 ?", "05-03"),
        ("0 0 0 31W * ?", "01-29 03-31 05-31"),
        ("0 0 0 ? * 6L", "01-29 02-26"),
        ("0 0 0 ? * L", "01-09"),
        ("0 0 * * 5L", "01-29"),
        ("0 0 0 ? 2 MON#5", "2044-02-29 2072-02-29 2112-02-29"),
        ("0 0 0 1 1 ? */20", "2030-01-01 2050-01-01"),
    ],
)
def test_forms(cron, expected):
    assert agrees(cron, "2027-01-04T00:00Z", expected)


@pytest.mark.parametrize(
    ("cron", "zone", "after", "expected"),
    [
        ("30 2 * * *", "America/New_York", "2027-03-13T00:00Z", "03-13T07:30 03-14T07:30 03-15T06:30"),
        ("30 2 * * *", "Europe/Berlin", "2027-10-31T00:00Z", "10-31T00:30 11-01T01:30"),
        ("30 2 * * *", "Europe/Berlin", "2027-10-31T01:00Z", "11-01T01:30"),
        (
            "*/15 * * * *",
            "America/New_York",
            "2027-11-07T05:30Z",
            "11-07T05:45 11-07T06:00 11-07T06:15 11-07T06:30 11-07T06:45 11-07T07:00",
        ),
        ("30 2,3 * * *", "Europe/Berlin", "2027-03-28T00:00Z", "03-28T01:30 03-29T00:30"),
        ("30 2 28 3 *", "Europe/Berlin", "2026-07-01T00:00Z", "03-28T01:30"),
        ("20,40 2 * * *", "Australia/Lord_Howe", "2027-10-02T12:00Z", "10-02T15:40 10-02T15:50"),
    ],
)
def test_clock_changes(cron, zone, after, expected):
    assert agrees(cron, after, expected, zone)


def test_a_restart_in_the_repeated_hour_does_not_repeat_the_run(timeline):
    timeline.clock.set("2027-10-31T00:00Z")
    timeline.engine.schedule("job", cron="30 2 * * *", timezone="Europe/Berlin")
    timeline.advance_to("2027-10-31T00:59Z")
    timeline.outage(until="2027-10-31T01:00Z")
    timeline.advance("PT3H")
    assert (story(timeline.engine, "job"), next_slot(timeline.engine, "job")) == (
        ["00:30:00 completed"],
        "11-01 01:30:00",
    )


def test_an_edit_to_a_time_just_past_does_not_fire(timeline):
    engine = timeline.engine
    engine.schedule("job", cron="20 11 * * *", timezone="UTC")
    timeline.advance_to("2027-01-04T11:30Z")
    engine.edit("job", cron="25 11 * * *")
    timeline.settle()
    assert (story(engine, "job"), next_slot(engine, "job")) == (["11:20:00 completed"], "01-05 11:25:00")
    assert len(engine.instances().items) == 1


@pytest.mark.parametrize(
    ("cron", "cause"),
    [
        ("0 0 31 2 *", "never fires"),
        ("0 0 0 29 2 ? 2031", "never fires"),
        ("0 0 0 31W 4 ?", "never fires"),
        ("", "has 0 fields"),
        ("0 9 * *", "has 4 fields"),
        ("@dialy", "did you mean '@daily'"),
        ("@reboot", "not a known nickname"),
        ("60 * * * *", "'60' is not a valid minute; write 0-59"),
        ("0 0 0 * *", "'0' is not a valid day of the month"),
        ("0 0 1 MON *", "'MON' is not a valid month"),
        ("0 0 * * 8", "'8' is not a valid weekday"),
        ("0 0 0 ? * 0", "'0' is not a valid weekday"),
        ("0 0 2 * * 1", "Sunday is 1 in Quartz but 0 in Spring"),
        ("0 0 2 * * */2", "ambiguous"),
        ("0 0 2 1 * MON", "one of these two must be ?"),
        ("0 0 2 ? * ?", "has ? for both"),
        ("0 0 0 ?,1 * ?", "not a valid day of the month"),
        ("0 0 2 ? * MON-5", "mixes a name and a number"),
        ("*/90 * * * *", "should be 1 to 60; or use an interval"),
        ("*/0 * * * *", "should be 1 to 60"),
        ("0 0 0 1 1 ? 2031-2030", "run backwards"),
        ("H 9 * * *", "not a valid minute"),
        ("0 10am * * *", "not a valid hour"),
        ("1, * * * *", "not a valid minute"),
        ("1," * 600 + "1 * * * *", "the limit is 1,000"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(cron, cause):
    with pytest.raises(InvalidInput, match=f"^cron: .*{re.escape(cause)}"):
        Trigger(cron=cron, timezone="UTC")


def test_a_cron_with_no_slot_between_its_dates_is_refused():
    with pytest.raises(InvalidInput, match="never fires between the startDate and the endDate"):
        Trigger(cron="0 0 1 * *", start_date="2027-01-02", end_date="2027-01-31", timezone="UTC")
    with pytest.raises(InvalidInput, match="never fires after the startDate"):
        Trigger(cron="0 0 0 * * ? 2026", start_date="2027-01-02", timezone="UTC")


@pytest.mark.parametrize(
    ("cron", "words"),
    [
        ("@daily", "At 00:00"),
        ("/5 * * * *", "Every 5 minutes"),
        ("0 2 * * 1", "At 02:00, only on Monday"),
        ("0 0 2 ? * 1", "At 02:00, only on Sunday"),
        ("0 0 2 ? * 1/4", "At 02:00, only on Sunday and Thursday"),
        ("0 0 13 * 5", "At 00:00, on day 13 of the month, or on Friday"),
        ("0 0 0 L-3W * ?", "At 00:00, on the weekday nearest 3 days before the last day of the month"),
    ],
)
def test_words(cron, words):
    assert Trigger(cron=cron, timezone="UTC").describe() == f"{words} (UTC)"


def test_ten_years_of_seconds_are_counted_up_to_a_bound():
    first, until = from_iso("2027-01-01T00:00Z"), from_iso("2037-01-01T00:00:00.5Z")
    span = parse_cron("* * * * * ?", ZoneInfo("Europe/Berlin")).span(first, until)
    assert span == (first, from_iso("2037-01-01T00:00Z"), 1000 * 86_400 + 1, True)


def test_quartzs_own_answers():
    cases = [*map(json.loads, (outside_suite("cron") / "quartz.jsonl").read_text().splitlines())]
    assert cases
    for case in cases:
        try:
            found = slots(case["expr"], case.get("after", "2027-01-01T00:00Z"), 8, case.get("zone", "UTC"))
        except InvalidInput:
            assert not case.get("next"), case
        else:
            assert [slot.astimezone(UTC) for slot in found] == [*map(datetime.fromisoformat, case["next"])], case
            assert describe_cron(case["expr"])


def test_other_schedules_do_not_load_croniter():
    code = "import sys, kickoff; kickoff.Trigger(interval='1h').describe(); sys.exit('croniter' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def lists(low, high):
    return st.just("*") | st.sets(st.integers(low, high), min_size=1, max_size=4).map(lambda it: ",".join(map(str, it)))


@given(
    st.tuples(lists(0, 59), lists(0, 23), lists(1, 28), lists(1, 12), lists(0, 6)).map(" ".join), st.integers(0, 10**9)
)
def test_unix_slots_are_croniters(cron, seconds):
    after = datetime.fromtimestamp(10**9 + seconds, UTC)
    assert slots(cron, after.isoformat(), 5) == [*islice(croniter(cron, after).all_next(datetime), 5)]


CHANGES = [
    ("Europe/Berlin", "2027-03-28"),
    ("Europe/Berlin", "2027-10-31"),
    ("Australia/Lord_Howe", "2027-04-03"),
    ("Australia/Lord_Howe", "2027-10-02"),
    ("America/Santiago", "2027-04-04"),
    ("America/Santiago", "2027-09-05"),
    ("Antarctica/Troll", "2027-03-28"),
    ("Pacific/Apia", "2011-12-30"),
]


@settings(max_examples=150)
@given(
    st.sampled_from(CHANGES),
    st.sets(st.sampled_from(range(0, 60, 10)), min_size=1),
    st.just(set(range(24))) | st.sets(st.sampled_from([0, 1, 2, 3, 4, 12, 23]), min_size=1),
    st.integers(-2 * DAY, DAY),
    st.integers(0, 2 * DAY),
)
def test_slots_and_spans_follow_the_rule_for_clock_changes(change, minutes, hours, offset, length):
    zone, day = ZoneInfo(change[0]), datetime.fromisoformat(f"{change[1]}T00:00Z")
    moments = [day + timedelta(minutes=10 * n) for n in range(-4 * 144, 6 * 144)]
    # Either every real moment, or every wall time as its first pass, shifted if it lies in a gap.
    walls = [moment.astimezone(zone) if len(hours) == 24 else moment.replace(tzinfo=zone) for moment in moments]
    every = sorted({to_instant(wall) for wall in walls if wall.minute in minutes and wall.hour in hours})
    cron = parse_cron(f"{','.join(map(str, minutes))} {','.join(map(str, hours))} * * *", zone)

    after = to_instant(day) + offset
    later = [slot for slot in every if slot > after]
    assert [cron.after(moment) for moment in (after, *later[:2])] == later[:3]
    within = [slot for slot in later if slot <= later[0] + length]
    assert cron.span(later[0], later[0] + length) == (within[0], within[-1], len(within), False)


PIECES = [*"*?/-,#LW0123579", "12", "30", "31", "60", "2030", "MON", "sat", "FEB", "\N{ARABIC-INDIC DIGIT THREE}"]
FIELD = st.sampled_from(["*", "*", "?", "1"]) | st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join)


@settings(max_examples=500)
@given(st.integers(5, 7), st.integers(0, 6), FIELD, st.booleans())
def test_any_field_gives_slots_and_words_or_a_clear_error(size, place, field, by_weekday):
    fields = ["0", "0", "0", *(("?", "*", "*") if by_weekday else ("*", "*", "?")), "*"][size == 5 :][:size]
    fields[place % size] = field
    try:
        cron = parse_cron(" ".join(fields), UTC)
    except KickoffError:
        return
    assert describe_cron(" ".join(fields))
    assert cron.after(-MINUTE) % SECOND == 0


@pytest.mark.parametrize(
    ("cron", "words"),
    [
        ("0 9, 17 * Sept tues, Thurs", "At 09:00 and 17:00, only on Tuesday and Thursday, only in September (UTC)"),
        ("*/45 * * * *", "At 0 and 45 minutes past the hour (UTC)"),
        ("0 */10 * * *", "At 00:00, 10:00 and 20:00 (UTC)"),
    ],
)
def test_typed_lists_and_uneven_steps_in_words(cron, words):
    assert Trigger(cron=cron, timezone="UTC").describe() == words
