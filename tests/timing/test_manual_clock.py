"""The clock of the testing kit."""

from datetime import timedelta

import pytest

from kickoff.model.clock import from_iso
from kickoff.testing import ManualClock


@pytest.mark.parametrize(
    ("length", "end"),
    [
        ("P1M", "2027-02-28T00:00:00Z"),
        ("P1YT1H", "2028-01-31T01:00:00Z"),
        (timedelta(days=1), "2027-02-01T00:00:00Z"),
    ],
)
def test_time_passes_by_the_calendar(length, end):
    clock = ManualClock("2027-01-31")
    clock.advance(length)
    assert clock.now() == from_iso(end)
