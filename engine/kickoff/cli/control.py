"""Commands that act on schedules and instances."""

import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from kickoff.cli.common import emit, json_option, when, with_engine
from kickoff.model.errors import NotFound
from kickoff.model.views import InstanceDetail, ScheduleView

if TYPE_CHECKING:
    from kickoff.engine import Engine

_names = click.argument("names", nargs=-1, required=True, metavar="NAME...")
_POLL_SECONDS = 0.2


def act_on(engine: "Engine", action: str, act: Callable[[str], object], names: tuple[str, ...], as_json: bool) -> None:
    for name in names:
        _look(engine, name)  # one mistyped name stops the command before it has done anything
    for name in names:
        act(name)
        view = _look(engine, name)
        emit(as_json, view, f"{name}: {'its run is being stopped' if action == 'stop' else view.status}")


def _look(engine: "Engine", name: str) -> ScheduleView | InstanceDetail:
    try:
        return engine.get_schedule(name)
    except NotFound:
        return engine.instance(name)


@click.command()
@_names
@json_option
@with_engine()
def stop(engine: "Engine", names: tuple[str, ...], as_json: bool) -> None:
    """Stop what is running now. A schedule goes on with its next slot."""
    act_on(engine, "stop", engine.stop, names, as_json)


@click.command()
@_names
@click.option("--reason", help="Shown to whoever wonders.")
@json_option
@with_engine()
def pause(engine: "Engine", names: tuple[str, ...], reason: str | None, as_json: bool) -> None:
    """Hold schedules. A run under way goes on to its end."""
    act_on(engine, "pause", lambda name: engine.pause(name, reason), names, as_json)


@click.command()
@_names
@json_option
@with_engine()
def revert(engine: "Engine", names: tuple[str, ...], as_json: bool) -> None:
    """Drop the edits that override schedules' files."""
    act_on(engine, "revert", engine.revert, names, as_json)


@click.command()
@click.argument("name")
@json_option
@with_engine()
def run(engine: "Engine", name: str, as_json: bool) -> None:
    """Have a node run a schedule's activity now. Its slots and its count stay as they are."""
    instance = engine.run(name)
    emit(as_json, instance, f"{name}: queued as instance {instance.id}")


@click.command()
@click.argument("name")
@click.option("--from", "start", required=True, metavar="TIME")
@click.option("--to", "end", default="now", metavar="TIME", show_default=True)
@click.option("--dry-run", is_flag=True, help="Only count the slots.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@click.option("--wait/--no-wait", default=None, help="Follow the runs to their end; the default in a terminal.")
@json_option
@with_engine()
def backfill(
    engine: "Engine", name: str, start: str, end: str, dry_run: bool, yes: bool, wait: bool | None, as_json: bool
) -> None:
    """Have a node run every slot of a past range, in order."""
    slots = engine.backfill_slots(name, start, end)
    count = f"{len(slots):,} slots, from {when(slots[0])} to {when(slots[-1])}" if slots else "no slot in that range"
    if note := engine.insight.backfill_note(name, start, end):
        count += f" ({note[0].lower()}{note[1:]})"
    if dry_run or not slots:
        emit(as_json, {"count": len(slots), "slots": slots, "note": note}, f"{name}: {count}")
        return
    is_interactive = sys.stdin.isatty()
    if is_interactive and not yes:
        click.confirm(f"Run {count}?", abort=True, err=True)
    ids = engine.backfill(name, start, end)
    emit(
        as_json,
        {"id": ids[0], "count": len(ids), "instances": ids},
        f"{name}: queued {count}, as the backfill {ids[0]}",
    )
    if is_interactive if wait is None else wait:
        _follow(engine, ids)


def _follow(engine: "Engine", ids: list[str]) -> None:
    failed = 0
    with click.progressbar(ids, label="Running", show_pos=True, file=sys.stderr) as progress:
        for id in progress:
            while (instance := engine.instance(id)).ended_at is None:
                time.sleep(_POLL_SECONDS)
            failed += instance.status != "completed"
    if failed:
        raise click.ClickException(f"{failed:,} of the runs did not complete; `kickoff history` says why")
