"""Bar charts of runs, lateness and durations."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, get_args

from kickoff.console.pages.display import counted, duration, took, viewers_clock
from kickoff.model.insight import Hour
from kickoff.model.views import HistoryItem, Outcome

PLACES = 50

_THINNEST = 3  # of 100, so that one fault among thousands of runs is still seen


class Bar(NamedTuple):
    title: str
    amounts: dict[str, float]
    """By tone, from the bottom up."""
    instance: str | None = None


class Chart(NamedTuple):
    title: str
    scale: str
    bars: Sequence[Bar]
    top: float
    places: int
    """How many bars there is room for. They fill it from the right."""
    axis: Sequence[str] = ()

    def pieces(self, bar: Bar) -> Iterator[tuple[str, float, float]]:
        """The tone, top and height of each of a bar's rectangles."""
        heights = {tone: max(100 * amount / self.top, _THINNEST) for tone, amount in bar.amounts.items() if amount > 0}
        squeeze, y = 100 / max(100, sum(heights.values())), 100.0
        for tone, height in heights.items():
            y -= height * squeeze
            yield tone, round(y, 1), round(height * squeeze, 1)


def runs_by_hour(hours: Sequence[Hour]) -> Chart:
    bars = []
    for hour in hours:
        counts = {outcome: getattr(hour, outcome) for outcome in get_args(Outcome)}
        told = ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items() if count) or "no runs"
        # Years of slots can be skipped at one stroke, and must not flatten the runs.
        runs = hour.completed + hour.faulted + hour.aborted
        bars.append(
            Bar(
                f"{viewers_clock().local(hour.start):%H:%M}: {told}",
                {**counts, "skipped": min(hour.skipped, runs or 1)},
            )
        )
    most = max(hour.completed + hour.faulted + hour.aborted for hour in hours)
    return Chart("Runs an hour", f"up to {most:,}" if most else "none", bars, _top(bars), len(bars))


def lateness_by_hour(hours: Sequence[Hour]) -> Chart:
    bars = []
    for hour in hours:
        told = f"{duration(hour.mean_lateness)} on average, {duration(hour.max_lateness)} at worst"
        title = f"{viewers_clock().local(hour.start):%H:%M}: {'no runs' if hour.max_lateness is None else told}"
        bars.append(Bar(title, {"late": hour.max_lateness or 0}))
    axis = [*(f"{viewers_clock().local(hour.start):%H:%M}" for hour in hours[:: len(hours) // 4]), "now"]
    return Chart("Worst lateness", _longest(bars), bars, _top(bars), len(bars), axis)


def outcomes(records: Sequence[HistoryItem]) -> Chart:
    """`records` are newest first."""
    bars = [Bar(_title(it), {it.outcome: 1}, it.instance) for it in reversed(records)]
    return Chart("Outcomes", f"the last {counted(len(bars), 'record')}", bars, 1, PLACES)


def durations(records: Sequence[HistoryItem]) -> Chart:
    bars = [Bar(_title(it), {"late": took(it) or 0}, it.instance) for it in reversed(records)]
    return Chart("Duration", _longest(bars), bars, _top(bars), PLACES)


def _title(record: HistoryItem) -> str:
    length = "" if took(record) is None else f" after {duration(took(record))}"
    return f"{viewers_clock().short(record.slot or record.ended_at)}: {record.outcome}{length}"


def _longest(bars: Sequence[Bar]) -> str:
    return f"up to {duration(_top(bars))}" if _top(bars) else "none"


def _top(bars: Sequence[Bar]) -> float:
    return max((sum(bar.amounts.values()) for bar in bars), default=0)
