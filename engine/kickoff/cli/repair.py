"""Commands for runs that have failed, or are on old code."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from kickoff.cli.common import Handler, emit, json_argument, json_option, pairs, table, when, with_engine
from kickoff.cli.control import act_on
from kickoff.cli.listing import emit_page, paged
from kickoff.model.errors import InvalidInput, within
from kickoff.model.repair import BulkResult, Left
from kickoff.model.values import Fields, shorten

if TYPE_CHECKING:
    from kickoff.engine import Engine

_BETWEEN_UPDATES = 200
_SELECTION = ("process", "name", "fault", "since", "until")


def _one_or_many(handler: Handler) -> Handler:
    options: list[Callable[[Handler], Handler]] = [
        click.argument("names", nargs=-1, metavar="[NAME-OR-ID]..."),
        click.option("--process", help="In bulk: the instances of this process."),
        click.option("--schedule", "name", metavar="NAME", help="In bulk: this schedule's unrepaired slots."),
        click.option("--fault", metavar="NAME", help="In bulk: those that failed with this fault."),
        click.option("--since", metavar="TIME", help="In bulk: from this time on, or so long ago, like PT2H."),
        click.option("--until", metavar="TIME", help="In bulk: up to this time."),
        click.option("--dry-run", is_flag=True, help="In bulk: only count."),
        click.option("--yes", "-y", is_flag=True, help="In bulk: do not ask first."),
        json_option,
    ]
    for option in reversed(options):
        handler = option(handler)
    return handler


@click.command()
@click.option("--newest", is_flag=True, help="First move the instance to the newest version.")
@click.option("--set", "values", multiple=True, metavar="NAME=VALUE", help="Change a variable. NAME:=JSON works too.")
@click.option("--skip", is_flag=True, help="Go on after the failed step, without running it.")
@click.option("--result", metavar="JSON", help="What the skipped step is to have returned. @FILE or - reads it.")
@click.option("--step", metavar="NAME", help="The step to skip, if it is not the one that failed first.")
@click.option("--force", is_flag=True, help="Run an at-most-once step again although it may have gone through.")
@_one_or_many
@with_engine()
def resume(engine: "Engine", names: tuple[str, ...], values: tuple[str, ...], result: str | None, **more: Any) -> None:
    """Let faulted or blocked instances go on at their failed step, or paused schedules at their next slot."""
    mends = {option: more.pop(option) for option in ("newest", "skip", "step", "force")}
    with within("--set"):
        mends["set"] = pairs(values)
    with within("--result"):
        mends["result"] = None if result is None else json_argument(result)
    if not _did_in_bulk(engine, "resume", names, more, mends):
        act_on(engine, "resume", lambda name: engine.resume(name, **mends), names, more["as_json"])


@click.command()
@_one_or_many
@with_engine()
def retry(engine: "Engine", names: tuple[str, ...], **options: Any) -> None:
    """Start ended instances anew, with the same input and slot. A schedule's name means its latest unrepaired slot."""
    if not _did_in_bulk(engine, "retry", names, options):
        for name in names:
            instance = engine.retry(name)
            what = f"slot {when(instance.slot)} is queued" if instance.origin else "started anew"
            emit(options["as_json"], instance, f"{name}: {what} as instance {instance.id}")


@click.command()
@_one_or_many
@with_engine()
def abort(engine: "Engine", names: tuple[str, ...], **options: Any) -> None:
    """End chains, by name or instance id. Work under way is cancelled, and there is no successor."""
    if not _did_in_bulk(engine, "abort", names, options):
        act_on(engine, "abort", engine.abort, names, options["as_json"])


def _did_in_bulk(
    engine: "Engine", action: str, names: tuple[str, ...], options: Fields, mends: Fields | None = None
) -> bool:
    selection = {option: options[option] for option in _SELECTION if options[option] is not None}
    if names and (selection or options["dry_run"]):
        raise InvalidInput("give either names and ids, or options that choose instances in bulk")
    if names:
        return False
    if not selection:
        raise InvalidInput("give a name or an id, or choose instances with --process, --schedule, --fault or --since")
    selection |= mends or {}
    total = engine.repairs.in_bulk(action, dry_run=True, **selection)
    matching = f"{total.count:,} {'instance matches' if total.count == 1 else 'instances match'}"
    if options["dry_run"] or not total.count:
        emit(options["as_json"], total, f"{matching}: {shorten(' '.join(total.ids), 200)}".removesuffix(": "))
        return True
    if sys.stdin.isatty() and not options["yes"]:
        click.confirm(f"{matching}. {action.capitalize()} them?", abort=True, err=True)
    _work_through(engine, action, selection, total)
    emit(options["as_json"], total, _with_reasons(f"{matching}: {total.done:,} done", total.left))
    if total.left:
        click.get_current_context().exit(2)
    return True


def _work_through(engine: "Engine", action: str, selection: Fields, total: BulkResult) -> None:
    """Adds to `total`. It takes no more than were counted, even if retries fail as fast as they are started."""
    cursor = None
    with click.progressbar(length=total.count, show_pos=True, file=sys.stderr, hidden=not sys.stderr.isatty()) as bar:
        while remaining := total.count - total.done - len(total.left):
            part = engine.repairs.in_bulk(action, limit=min(remaining, _BETWEEN_UPDATES), cursor=cursor, **selection)
            total.done += part.done
            total.left += part.left
            bar.update(part.done + len(part.left))
            if not (cursor := part.next):
                return


def _with_reasons(summary: str, left: list[Left]) -> str:
    return f"{summary}, {len(left):,} left\n{table((), [(it.id, it.reason) for it in left])}" if left else summary


@click.command()
@click.argument("process")
@click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
@json_option
@with_engine()
def migrate(engine: "Engine", process: str, dry_run: bool, as_json: bool) -> None:
    """Move a process's live instances to its newest version. Those that cannot move are left, with the reason."""
    result = engine.migrate(process, dry_run=dry_run)
    summary = f"{process}: {len(result.moved):,} {'would move' if dry_run else 'moved'} to version {result.version}"
    emit(as_json, result, _with_reasons(summary, result.left))


@click.command()
@click.argument("name")
@paged
@with_engine()
def unrepaired(engine: "Engine", name: str, limit: int, cursor: str | None, as_json: bool) -> None:
    """List a schedule's faulted slots that no retry or resume has put right, newest first."""
    page = engine.repairs.unrepaired(name, limit=limit, cursor=cursor)
    rows = [(it.slot, it.instance, it.retry, shorten(it.reason or "", 100)) for it in page.items]
    emit_page(as_json, page, table(("SLOT", "INSTANCE", "RETRY", "FAULT"), rows))


@click.command()
@_one_or_many
@with_engine()
def dismiss(engine: "Engine", names: tuple[str, ...], **options: Any) -> None:
    """Leave faulted instances, or all of a schedule's unrepaired slots, as they are."""
    if not _did_in_bulk(engine, "dismiss", names, options):
        for name in names:
            count = engine.repairs.dismiss(name)
            emit(options["as_json"], {"count": count}, f"{name}: {count:,} dismissed")


@click.command()
@click.argument("name")
@click.option("--cancel", metavar="ID", help="Drop those runs of this backfill that have not begun.")
@json_option
@with_engine()
def backfills(engine: "Engine", name: str, cancel: str | None, as_json: bool) -> None:
    """List a schedule's latest backfills and how far each has come, or cancel one."""
    found = [engine.repairs.cancel_backfill(name, cancel)] if cancel else engine.repairs.backfills(name)
    headings = ("ID", "STATUS", "FROM", "TO", "RUNS", "PENDING", "COMPLETED", "FAULTED")
    rows = [
        (it.id, it.status, it.first_slot, it.last_slot, it.runs, it.pending, it.completed, it.faulted) for it in found
    ]
    emit(
        as_json,
        found[0] if cancel else {"items": found, "next": None},
        table(headings, rows) if found else "There are none.",
    )


@click.command()
@click.argument("name")
@json_option
@with_engine()
def delete(engine: "Engine", name: str, as_json: bool) -> None:
    """End a schedule and free its name. Its history stays until it is pruned."""
    source = engine.delete_schedule(name)
    warning = f"; take it out of {source} too, or it comes back when that is loaded again" if source else ""
    emit(as_json, {"name": name, "source": source}, f"{name}: deleted{warning}")
