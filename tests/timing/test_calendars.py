from datetime import UTC, date, datetime, timedelta
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kickoff import InvalidInput, Trigger
from kickoff.model.clock import from_iso, to_instant
from kickoff.model.schedule import Timing
from kickoff.testing import simulate
from kickoff.timing.preview import preview
from kickoff.timing.resolve import resolve
from kickoff.timing.rule import Rule

NYSE = {"calendar": {"market": "NYSE"}, "timezone": "America/New_York"}


def slots(limit, since, **fields):
    return [f"{slot:%a %d %b %H:%M}" for slot in islice(Trigger(**fields).slots_after(since), limit)]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"cron": "0 18 L * *", "onHoliday": "before"}, ["Fri 28 May 18:00", "Wed 30 Jun 18:00", "Fri 30 Jul 18:00"]),
        ({"cron": "0 18 L * *", "onHoliday": "after"}, ["Tue 01 Jun 18:00", "Wed 30 Jun 18:00", "Mon 02 Aug 18:00"]),
        ({"cron": "0 18 L * *"}, ["Wed 30 Jun 18:00", "Tue 31 Aug 18:00", "Thu 30 Sep 18:00"]),
        ({"cron": "0 9 * * *", "businessDay": -1}, ["Fri 28 May 09:00", "Wed 30 Jun 09:00", "Fri 30 Jul 09:00"]),
        ({"cron": "0 9 1 * *", "businessDay": 3}, ["Wed 05 May 09:00", "Thu 03 Jun 09:00", "Tue 06 Jul 09:00"]),
        (
            {"interval": "P1M", "startDate": "2027-08-01 07:00", "onHoliday": "before"},
            ["Fri 30 Jul 07:00", "Wed 01 Sep 07:00", "Fri 01 Oct 07:00"],
        ),
        ({"interval": "P1D", "startDate": "2027-04-29 07:00", "count": 3}, ["Mon 03 May 07:00"]),
    ],
)
def test_slots_follow_the_working_days(fields, expected):
    assert slots(3, datetime(2027, 5, 1, 4, tzinfo=UTC), **NYSE, **fields) == expected


@pytest.mark.parametrize("rule", [{"cron": "30 2 * * *"}, {"interval": "P1D", "startDate": "2027-03-01 02:30"}])
def test_a_slot_in_sundays_gap_joins_mondays_own(rule):
    since = datetime(2027, 3, 13, tzinfo=UTC)
    assert slots(2, since, **NYSE, **rule, on_holiday="after") == ["Mon 15 Mar 02:30", "Tue 16 Mar 02:30"]


@pytest.mark.parametrize(
    ("calendar", "day", "is_worked"),
    [
        ({"country": "DE", "subdivision": "BY"}, "2027-01-06", False),
        ({"country": "germany", "subdivision": "bayern"}, "2027-01-06", False),
        ("country=DE subdivision=DE-BE", "2027-01-06", True),
        ({"country": "NO"}, "2027-05-17", False),
        ('{"market": "nasdaq"}', "2027-03-26", False),
        ({"country": "IL"}, "2027-01-10", True),
        ({"country": "IL", "weekend": "Saturday, sun"}, "2027-01-10", False),
        ({"country": "CN"}, "2025-02-08", True),
        ({"holidays": [date(2027, 12, 24)]}, "2027-12-24", False),
        ({"extraWorkdays": "2027/05/08"}, "2027-05-08", True),
        ({"weekend": []}, "2027-05-08", True),
        ({}, "2027-05-08", False),
    ],
)
def test_which_days_are_worked(calendar, day, is_worked):
    trigger = Trigger(cron="0 9 * * *", timezone="UTC", calendar=calendar)
    assert (str(next(trigger.slots_after(datetime.fromisoformat(f"{day}T00:00Z")))).startswith(day)) == is_worked


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"calendar": {"market": "NYES"}}, "calendar.market: 'NYES' is not a market .*; did you mean 'NYSE'"),
        ({"calendar": {"country": "Germny"}}, "calendar.country: .*did you mean 'Germany'"),
        ({"calendar": {"country": "DE", "subdivision": "XX"}}, "calendar.subdivision: .*known are BB, BE"),
        ({"calendar": {"contry": "DE"}}, "calendar.contry: unknown field; did you mean 'country'"),
        ({"calendar": {"holidays": ["01/02/2027"]}}, "calendar.holidays: .*day or the month first"),
        ({"calendar": {"weekend": "MON TUE WED THU FRI SAT SUN"}}, "calendar.weekend: .*no working day"),
        ({"calendar": "nyse"}, "calendar: there is no calendar 'nyse'"),
        ({"calendar": {"country": "DE"}, "startDate": "2101-01-01"}, "not known for 2101, only from 1991 to 2100"),
        ({"calendar": {"country": "IN"}, "startDate": "2060-01-01"}, "not known for 2060"),
        ({"calendar": {}, "cron": "0 9 * * SAT"}, "calendar: the rule never fires"),
        ({"calendar": {}, "businessDay": 25}, "businessDay: the rule never fires"),
        ({"calendar": {}, "businessDay": 0}, "businessDay: counts from 1"),
        ({"businessDay": 1}, "businessDay: needs a calendar"),
        ({"calendar": {}, "cron": None}, "calendar: needs an interval or a cron"),
    ],
)
def test_what_cannot_be_meant_is_refused(fields, error):
    with pytest.raises(InvalidInput, match=error):
        Trigger(**{"cron": "0 9 * * *", **fields})


def test_a_preview_names_the_holiday():
    def first(**fields):
        outlook = preview({**NYSE, **fields}, from_iso("2027-05-28T20:00:00Z"), 1)
        return outlook.rule.partition(", ")[2], outlook.slots[0].note

    assert first(cron="0 18 L * *", onHoliday="before") == (
        "on the last day of the month, or on the working day of NYSE before that (America/New_York)",
        "moved from Mon 31 May (Memorial Day)",
    )
    assert first(cron="0 9 * * *") == (
        "on working days of NYSE (America/New_York)",
        "after leaving out Sat 29 May (weekend), Sun 30 May (weekend), Mon 31 May (Memorial Day)",
    )


@settings(max_examples=80)
@given(
    rule=st.sampled_from(
        [{"cron": "0 9,21 * * *"}, {"cron": "0 0 1,15,L * *"}, {"cron": "30 23 * * SUN"}]
        + [{"interval": every} for every in ("PT7H", "P1D", "P3D", "PT50H")]
    ),
    step=st.sampled_from([-1, 0, 1]),
    holidays=st.lists(st.dates(date(2027, 3, 1), date(2027, 4, 30)), max_size=12),
)
def test_slots_are_those_of_moving_each_one_by_hand(rule, step, holidays):
    zone = ZoneInfo("Europe/Berlin")
    plain = {**rule, "startDate": "2027-02-01 05:00", "timezone": zone}
    since, until = datetime(2027, 3, 1, tzinfo=zone), datetime(2027, 5, 1, tzinfo=zone)
    expected = set()
    for slot in takewhile(lambda it: it.month < 7, Trigger(**plain).slots_after(since - timedelta(25))):
        while step and (slot.weekday() > 3 or slot.date() in holidays):
            slot += timedelta(step)
        if since < slot <= until and (step or (slot.weekday() <= 3 and slot.date() not in holidays)):
            expected.add(slot)
    calendar = {"holidays": holidays, "weekend": "FRI SAT SUN"}
    fields = {**plain, "calendar": calendar, "onHoliday": ("skip", "after", "before")[step]}
    if not step and "SUN" in rule.get("cron", ""):
        return
    assert [*takewhile(lambda it: it <= until, Trigger(**fields).slots_after(since))] == sorted(expected)
    timing = Rule(resolve(Timing.parse(fields).declared(), 0))
    stretches = timing.stretches(timing.after(to_instant(since)), to_instant(until))
    assert sum(span.slots for holiday, span in stretches if not holiday) == len(expected)
    if expected:
        assert timing.last_run(to_instant(until)) == to_instant(max(expected))


def test_each_day_off_is_one_record_also_within_an_outage():
    hourly = {"job": {"cron": "0 9-11 * * *", **NYSE}}
    outage = ("2027-05-30T00:00Z", "2027-06-01T15:30Z")
    items = simulate(hourly, "2027-05-28T14:30Z", "2027-06-02T00:00Z", [outage])
    assert [(item.slot.day, item.slots, item.reason) for item in items] == [
        (28, 1, None),
        (29, 3, "holiday"),
        (30, 3, "holiday"),
        (31, 3, "holiday"),
        (1, 1, None),
        (1, 2, "outage"),
    ]


@pytest.mark.parametrize(
    "rule", [{"cron": "0 9 L * *", "onHoliday": "before"}, {"cron": "0 9 * * *", "businessDay": -1}]
)
@pytest.mark.parametrize(
    ("before", "changed_on", "after", "january"),
    [
        ([], 20, ["2027-01-29"], 28),
        (["2027-01-29"], 20, [], 29),
        ([], 28, ["2027-01-29"], 28),
        (["2027-01-29"], 28, [], 28),
    ],
)
def test_a_changed_calendar_moves_the_pending_slot_and_runs_it_once(timeline, rule, before, changed_on, after, january):
    timeline.engine.schedule("close", **rule, timezone="UTC", calendar={"holidays": before})
    timeline.advance_to(f"2027-01-{changed_on}T12:00Z")
    timeline.engine.edit("close", calendar={"holidays": after})
    timeline.advance_to("2027-03-01T00:00Z")
    assert [(item.slot.day, item.outcome) for item in timeline.history()] == [(january, "completed"), (26, "completed")]
