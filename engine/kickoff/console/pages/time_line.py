"""An instance's steps as bars on a line of time."""

from collections.abc import Sequence
from datetime import datetime
from itertools import accumulate, pairwise
from typing import NamedTuple

from kickoff.model.views import InstanceView, StepView

# Of a stretch's length. A call of milliseconds then still shows beside a wait of days.
_POWER = 0.25
_THINNEST = 0.5


class Span(NamedTuple):
    step: StepView
    seconds: float
    start: float
    width: float
    """Like `start`, in hundredths of the line."""


def draw(instance: InstanceView, since: datetime | None, steps: Sequence[StepView], now: datetime) -> list[Span]:
    times, last_end = [], since
    for step in steps:
        end = step.ended_at or instance.ended_at or now
        # A step that has no start of its own is taken to have followed the one before.
        times.append((min(step.began_at or last_end or end, end), end))
        last_end = step.ended_at or last_end
    moments = sorted({moment for pair in times for moment in pair})
    lengths = [(later - earlier).total_seconds() ** _POWER for earlier, later in pairwise(moments)]
    scale = (100 - _THINNEST) / (sum(lengths) or 1)
    place = {moment: scale * it for moment, it in zip(moments, accumulate(lengths, initial=0.0), strict=False)}
    return [
        Span(
            step,
            (end - start).total_seconds(),
            round(place[start], 2),
            round(max(place[end] - place[start], _THINNEST), 2),
        )
        for step, (start, end) in zip(steps, times, strict=True)
    ]
