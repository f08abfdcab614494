"""What one node has done since it started, for its metrics."""

from bisect import bisect_left
from collections.abc import Iterable
from itertools import accumulate
from math import inf
from typing import get_args

from kickoff.model.clock import SECOND
from kickoff.model.views import Outcome
from kickoff.store.history import Record

LATENESS_BOUNDS = (0.005, 0.025, 0.1, 0.25, 1.0, 5.0, 15.0, 60.0, 300.0, 3600.0, inf)
"""The buckets' upper bounds, in seconds."""


class Metrics:
    """Only the node's loop adds to it. Any thread may read it."""

    def __init__(self) -> None:
        self.runs: dict[str, int] = dict.fromkeys(get_args(Outcome), 0)
        """Ended instances by outcome; under `skipped`, slots."""
        self.lateness_sum = 0.0
        """Lateness is the seconds from a slot to the beginning of its run. Runs started by hand have none."""
        self._late = [0] * len(LATENESS_BOUNDS)

    def add(self, records: Iterable[Record]) -> None:
        for record in records:
            self.runs[record.outcome] += record.slots if record.outcome == "skipped" else 1
            if record.slots and record.began_at and record.slot:
                lateness = max(0, record.began_at - record.slot) / SECOND
                self.lateness_sum += lateness
                self._late[bisect_left(LATENESS_BOUNDS, lateness)] += 1

    def lateness_buckets(self) -> list[tuple[float, int]]:
        """Each bound, with the number of runs that were no later than that."""
        return [*zip(LATENESS_BOUNDS, accumulate(self._late), strict=True)]
