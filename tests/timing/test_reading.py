"""Durations, moments and zones as people type them."""

import re
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kickoff import InvalidInput, KickoffError, Trigger
from kickoff.model.clock import from_iso, zone_name
from kickoff.timing.durations import Duration, parse_duration, parse_positive
from kickoff.timing.moments import find_zone, parse_moment

NOW = from_iso("2027-01-04T08:55:00Z")


@pytest.mark.parametrize(
    ("typed", "canonical"),
    [
        ("PT30M", "PT30M"),
        (" pt30m\n", "PT30M"),
        ("PT90M", "PT1H30M"),
        ("PT24H", "PT24H"),
        ("P1D", "P1D"),
        ("P2W", "P14D"),
        ("P1Y2M3DT4H5M6.5S", "P1Y2M3DT4H5M6.5S"),
        ("PT0,5H", "PT30M"),
        ("P0.5Y", "P6M"),
        ("30m", "PT30M"),
        ("300ms", "PT0.3S"),
        ("2 hours", "PT2H"),
        ("2\N{NO-BREAK SPACE}Hours", "PT2H"),
        ("1h30m", "PT1H30M"),
        ("1 hour and 30 minutes", "PT1H30M"),
        ("1.5h", "PT1H30M"),
        ("1 month", "P1M"),
    ],
)
def test_durations(typed, canonical):
    assert str(parse_positive(typed)) == canonical


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("PT0S", "too short"),
        ("PT0.0001S", "too short"),
        ("-P1D", "is negative"),
        *((typed, "not a duration") for typed in ("PT", "P", "P1DT", "P1H", "PT1D", "PT-1S", "", "soon", "1,5h")),
        ("P0.5M", "fraction of a month or a day"),
        ("1.5d", "fraction of a month or a day"),
        ("30", "has no unit"),
        ("30M", "minutes or months"),
        ("P1001Y", "longer than 1,000 years"),
        (f"PT{'9' * 30}S", "longer than 1,000 years"),
    ],
)
def test_bad_durations(typed, cause):
    with pytest.raises(InvalidInput, match=cause):
        parse_positive(typed)


@given(st.builds(Duration, st.integers(0, 999), st.integers(0, 9999), st.integers(0, 10**15)))
def test_a_duration_survives_being_stored(duration):
    assert parse_duration(str(duration)) == duration


@pytest.mark.parametrize(
    ("typed", "utc"),
    [
        ("2027-01-04T09:00:00Z", "2027-01-04T09:00:00"),
        ("2027-01-04t09:00z", "2027-01-04T09:00:00"),
        ("2027-01-04 09:00 UTC", "2027-01-04T09:00:00"),
        ("2027-01-04 09:00:00 +0530", "2027-01-04T03:30:00"),
        ("20270104T090000Z", "2027-01-04T09:00:00"),
        ("2027-01-04T09:00:00.250Z", "2027-01-04T09:00:00.250000"),
        (" 2027-01-04  09:00 ", "2027-01-04T08:00:00"),
        ("2027/01/04 09:00:00", "2027-01-04T08:00:00"),
        ("2027-1-4 9:00", "2027-01-04T08:00:00"),
        ("2027-01-04", "2027-01-03T23:00:00"),
        ("2027-03-28 02:30", "2027-03-28T01:30:00"),
        ("2027-10-31 02:30", "2027-10-31T00:30:00"),
        ("2027-01-31T24:00:00Z", "2027-02-01T00:00:00"),
        ("2027-01-04 24:00", "2027-01-04T23:00:00"),
        ("Now", "2027-01-04T08:55:00"),
    ],
)
def test_moments(typed, utc):
    assert parse_moment(typed, find_zone("Europe/Berlin"), NOW).astimezone(UTC).isoformat() == f"{utc}+00:00"


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("2027-02-30T09:00Z", "day .* range"),
        ("2027-01-04 25:00", "hour must be in"),
        ("2027-01-04 24:01", "must be .*hour|hour must be"),
        ("9999-12-31 24:00", "outside the years"),
        ("01/04/2027", "the day or the month first"),
        ("9999-01-01", "outside the years"),
        *(
            (typed, "not a date and time")
            for typed in (
                "tomorrow",
                "09:00",
                "",
                "1799053200",
                "1799053200000",
                "2027-01-04 9:00 PM",
                "2027-01-04 9.30",
            )
        ),
        ("2027-01-04+02:00", "not a date and time"),
        ("2027-01-04 09:00 EST", "not a date and time"),
    ],
)
def test_bad_moments(typed, cause):
    with pytest.raises(InvalidInput, match=cause):
        parse_moment(typed, UTC, NOW)


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("utc", "UTC"),
        (" europe/berlin ", "Europe/Berlin"),
        ("America/New York", "America/New_York"),
        ("-03:30", "-03:30"),
    ],
)
def test_zones(typed, name):
    assert zone_name(find_zone(typed)) == name


@pytest.mark.parametrize(
    ("typed", "hint"),
    [
        ("Berlin", "'Europe/Berlin'?"),
        ("Europe/Berln", "'Europe/Berlin'?"),
        ("Europe", ""),
        ("", ""),
        ("../UTC", ""),
        ("+25:00", ""),
    ],
)
def test_bad_zones(typed, hint):
    with pytest.raises(InvalidInput, match=f"not a known time zone.*{re.escape(hint)}"):
        find_zone(typed)


def scrambled(*pieces):
    return st.lists(st.sampled_from([*pieces, *"0123456789 .,-+:\0\ud800é\N{SUPERSCRIPT TWO}"]), max_size=10).map(
        "".join
    )


DURATIONS = st.tuples(st.sampled_from(["", "P", "PT", "P1"]), scrambled(*"PTYMWDHS", "ms", "9" * 12, "1h")).map("".join)
MOMENTS = st.tuples(
    st.sampled_from(["", "2027-01-04", "2027-01-04T09:00", "1900-01-01T00:00", "8999-12-31T23:59"]),
    scrambled(*"TZW/", "23:59"),
).map("".join)
ZONES = st.sampled_from(
    ["UTC", "Pacific/Kiritimati", "America/St_Johns", "+23:59", "\0", "\ud800", "x" * 300, "tzdata.zi"]
)


@settings(max_examples=400)
@given(
    st.fixed_dictionaries(
        {}, optional={"startDate": MOMENTS, "endDate": MOMENTS, "interval": DURATIONS, "timezone": ZONES}
    )
)
def test_any_text_gives_slots_or_a_clear_error(fields):
    moment = datetime(2027, 1, 4, tzinfo=UTC)
    with suppress(KickoffError):
        trigger = Trigger(**fields)
        assert trigger.describe()
        slot = next(trigger.slots_after(moment), None)
        assert slot is None or slot > moment
