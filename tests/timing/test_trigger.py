"""Slots of intervals, and their limits."""

from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from kickoff import InvalidInput, Trigger
from kickoff.model.clock import DAY, from_iso
from kickoff.timing.resolve import resolve
from kickoff.timing.rule import Rule
from kickoff.timing.trigger import slots_from

NINE = "2027-01-04T09:00:00Z"


def slots(limit=10, after="2000-01-01T00:00Z", **fields):
    found = islice(Trigger(**fields).slots_after(datetime.fromisoformat(after)), limit)
    return [f"{slot.astimezone(UTC):%m-%dT%H:%M}" for slot in found]


def test_months_are_counted_from_the_start():
    found = slots(4, after="2027-01-31T09:00Z", start_date="2027-01-31T09:00Z", interval="P1M")
    assert found == ["02-28T09:00", "03-31T09:00", "04-30T09:00", "05-31T09:00"]


@pytest.mark.parametrize(("interval", "second"), [("P1D", "03-28T07:00"), ("PT24H", "03-28T08:00")])
def test_days_keep_the_wall_clock_and_hours_elapse(interval, second):
    assert slots(2, start_date="2027-03-27 09:00", timezone="Europe/Berlin", interval=interval) == [
        "03-27T08:00",
        second,
    ]


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ("2027-03-27 02:30", ["03-27T01:30", "03-28T01:30", "03-29T00:30"]),
        ("2027-03-28 02:30", ["03-28T01:30", "03-29T00:30", "03-30T00:30"]),
        ("2027-10-30 02:30", ["10-30T00:30", "10-31T00:30", "11-01T01:30"]),
    ],
)
def test_a_daily_time_that_a_clock_change_touches(start, expected):
    assert slots(3, start_date=start, timezone="Europe/Berlin", interval="P1D") == expected


def test_a_start_brings_its_own_offset_or_zone():
    assert slots(2, start_date="2027-03-27T09:00+01:00", interval="P1D")[1] == "03-28T08:00"
    berlin = datetime(2027, 3, 27, 9, tzinfo=ZoneInfo("Europe/Berlin"))
    assert slots(2, start_date=berlin, interval="P1D")[1] == "03-28T07:00"
    assert slots(2, start_date=berlin, interval=timedelta(days=1))[1] == "03-28T08:00"


@pytest.mark.parametrize("rule", [{"interval": "PT1H"}, {"cron": "@hourly", "timezone": "UTC"}])
@pytest.mark.parametrize(
    ("limit", "runs"),
    [
        ({"count": 3}, 3),
        ({"repeat_count": 0}, 1),
        ({"repeatCount": "1"}, 2),
        ({"repeat_count": -1}, 100),
        ({"end_date": "2027-01-04T11:00Z"}, 3),
        ({"end_date": "2027-01-04"}, 15),
        ({"end_date": "2027-01-04", "count": 2}, 2),
        ({"count": 3, "after": "2027-01-04T10:00Z"}, 1),
    ],
)
def test_limits(rule, limit, runs):
    assert len(slots(100, start_date=NINE, **rule, **limit)) == runs


def test_a_crons_count_is_exact_after_many_years():
    assert slots(after="2027-01-01T00:00Z", start_date="2017-01-01", cron="@daily", timezone="UTC", count=3654) == [
        "01-02T00:00"
    ]


def test_once_and_never():
    assert (slots(start_date=NINE), slots(after=NINE, start_date=NINE), slots(manual=True)) == (["01-04T09:00"], [], [])


def test_a_moment_that_is_no_datetime_is_refused():
    with pytest.raises(InvalidInput, match="should be a datetime"):
        Trigger(interval="PT1H").slots_after("2027-01-04T09:00Z")


def test_a_naive_moment_is_refused():
    with pytest.raises(InvalidInput, match="needs a time zone"):
        Trigger(interval="PT1H").slots_after(datetime.fromisoformat("2027-01-04"))


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"interval": "PT1H"}, "Every hour (UTC)"),
        ({"interval": "90m", "count": 5}, "Every 1 hour 30 minutes, 5 times (UTC)"),
        ({"interval": "P2D", "end_date": "2027-02-01"}, "Every 2 days, until 2027-02-01 23:59 (UTC)"),
        ({}, "Once"),
        ({"manual": True}, "Only by hand"),
    ],
)
def test_words(fields, words):
    assert Trigger(timezone="UTC", **fields).describe() == words


@example(datetime.fromisoformat("2011-12-27T12:00"), "Pacific/Apia", "P1D")
@given(
    st.datetimes(datetime.fromisoformat("2010-01-01"), datetime.fromisoformat("2030-01-01")),
    st.sampled_from(["UTC", "Europe/Berlin", "Australia/Lord_Howe", "America/Santiago", "Pacific/Apia"]),
    st.sampled_from(["PT0.3S", "PT7H", "P1D", "P1DT1H", "P10D", "P1M", "P1M1D", "P1MT12H", "P1Y"]),
)
def test_slots_strictly_increase_and_a_span_counts_them(start, zone, interval):
    rule = Rule(resolve({"startDate": start.isoformat(), "timezone": zone, "interval": interval}, 0))
    found = [*islice(slots_from(rule, rule.first(0), 0), 50)]
    assert all(earlier < later and rule.after(later - 1) == later for earlier, later in pairwise(found))
    assert rule.span(found[1], found[-1] - 1) == (found[1], found[-2], 48, False)


@pytest.mark.parametrize("rule", [{"interval": "P1000Y"}, {"interval": "P1D"}, {"cron": "@yearly"}])
def test_slots_end_with_the_calendar(rule):
    schedule = resolve({"startDate": "8999-01-01", "timezone": "Pacific/Kiritimati", **rule}, 0)
    assert Rule(schedule).after(from_iso("9000-01-01T00:00Z") + DAY) is None
