"""`kickoff logs`."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from kickoff.cli.common import emit, json_option, when, with_engine
from kickoff.model.errors import NotFound
from kickoff.model.inputs import INSTANCE_ID
from kickoff.model.views import LogLine, Page

if TYPE_CHECKING:
    from kickoff.engine import Engine

_PAGE = 1000
_LOOK_EVERY = 0.25
_ENDED = ("completed", "faulted", "aborted", "finished", "skipped")


@click.command()
@click.argument("name_or_id")
@click.option("--follow", "-f", is_flag=True, help="Go on until the instance, or the schedule, has ended.")
@click.option("--tail", type=click.IntRange(1, _PAGE), help="Begin with so many of the last lines; 1,000 for a name.")
@json_option
@with_engine()
def logs(engine: "Engine", name_or_id: str, follow: bool, tail: int | None, as_json: bool) -> None:
    """Print what an instance's tasks and commands logged and printed; for a name, what all of its runs did."""
    is_id = bool(INSTANCE_ID.fullmatch(name_or_id.strip()))
    page = engine.logs(name_or_id, limit=tail or _PAGE, last=bool(tail) or not is_id)
    lines = page.items
    while page.next:
        page = engine.logs(name_or_id, limit=_PAGE, cursor=page.next)
        lines += page.items
    if as_json and not follow:
        emit(True, Page(items=lines, next=None), "")
        return
    _print(lines, is_id, as_json)
    with suppress(KeyboardInterrupt):
        while follow:
            # Asked first, since the last lines are stored together with the end.
            has_ended = _has_ended(engine, name_or_id, is_id)
            page = engine.logs(name_or_id, limit=_PAGE, cursor=lines[-1].id if lines else None)
            _print(page.items, is_id, as_json)
            lines = page.items or lines
            follow = bool(page.next) or not has_ended
            time.sleep(_LOOK_EVERY if follow and not page.next else 0)


def _has_ended(engine: "Engine", name_or_id: str, is_id: bool) -> bool:
    return engine.instance(name_or_id).status in _ENDED and (is_id or not _has_runs(engine, name_or_id))


def _has_runs(engine: "Engine", name: str) -> bool:
    with suppress(NotFound):  # a named instance of a process is no schedule
        return bool(engine.pending_runs(name, limit=1).items)
    return False


def _print(lines: list[LogLine], is_id: bool, as_json: bool) -> None:
    for line in lines:
        if as_json:
            click.echo(line.model_dump_json())
        else:
            whose = "" if is_id else f" {line.instance}"
            emit(False, None, f"{when(line.time.replace(microsecond=0))}{whose} {line.source:<7} {line.text}")
