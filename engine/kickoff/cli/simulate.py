"""`kickoff simulate`."""

from collections import Counter
from datetime import UTC, tzinfo

import click

from kickoff.cli.common import emit, json_option, table, when
from kickoff.cli.listing import remark
from kickoff.management.files import loading
from kickoff.model.clock import Clock
from kickoff.model.errors import InvalidInput, NotFound, quoted, suggestion
from kickoff.model.values import Fields
from kickoff.model.views import HistoryItem
from kickoff.testing import simulation
from kickoff.timing.moments import find_zone


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(exists=True))
@click.option("--definitions", "folders", multiple=True, type=click.Path(exists=True), hidden=True)
@click.option("--from", "start", default="now", show_default=True, metavar="TIME")
@click.option("--to", "end", required=True, metavar="TIME")
@click.option("--outage", "outages", multiple=True, metavar="TIME..TIME", help="No node runs in between.")
@click.option("--only", multiple=True, metavar="NAME", help="Play this schedule alone.")
@click.option("--db", hidden=True, expose_value=False)
@json_option
def simulate(
    paths: tuple[str, ...],
    folders: tuple[str, ...],
    start: str,
    end: str,
    outages: tuple[str, ...],
    only: tuple[str, ...],
    as_json: bool,
) -> None:
    """Show what the schedules in PATHS (by default, ./definitions) would run and skip.

    It performs no activity and opens none of your databases. Times without an offset are in UTC.
    """
    schedules = _read([*paths, *folders] or ["definitions"])
    for name in only:
        if name not in schedules:
            raise NotFound(f"the files define no schedule {quoted(name)}{suggestion(name, schedules)}")
    chosen = {name: schedules[name] for name in only} or schedules
    items = simulation.simulate(chosen, start, end, [*map(_outage, outages)])
    zones = {name: find_zone(it["timezone"]) if it.get("timezone") else UTC for name, it in chosen.items()}
    emit(as_json, {"items": items, "next": None}, lambda: _text(items, zones))


def _read(paths: list[str]) -> dict[str, Fields]:
    loaded = loading.load(paths, Clock().now())
    for problem in loaded.report([]).errors:
        raise InvalidInput(problem.message, file=problem.file, line=problem.line)
    return {it.name: it.declared | _calendar_in_place(it.resolved) for file in loaded.good for it in file.schedules}


def _calendar_in_place(resolved: Fields) -> Fields:
    calendar = resolved.get("calendar")
    return {} if calendar is None else {"calendar": {field: it for field, it in calendar.items() if field != "name"}}


def _outage(text: str) -> tuple[str, str]:
    down, dots, up = text.partition("..")
    if not dots:
        raise InvalidInput(f"{quoted(text)} should be two times, like 2027-01-04T08:55..2027-01-04T11:00", "outage")
    return down, up


def _text(items: list[HistoryItem], zones: dict[str, tzinfo]) -> str:
    runs, skipped = Counter[str | None](), Counter[str | None]()
    rows = []
    for item in items:
        (skipped if item.outcome == "skipped" else runs)[item.name] += item.slots
        zone = zones[str(item.name)]
        late = f"runs late, at {when(item.began_at, zone)}" if item.began_at != item.slot else "runs"
        what = f"skipped, {remark(item, zone)}" if item.outcome == "skipped" else late
        rows.append((when(item.slot, zone), item.name, what))
    totals = table(("NAME", "RUNS", "SKIPPED"), [(name, runs[name], skipped[name]) for name in zones])
    return f"{table(('SLOT', 'NAME', ''), rows)}\n\n{totals}"
