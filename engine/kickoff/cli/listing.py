"""`kickoff list`, `show`, `history` and `changes`."""

from datetime import UTC, tzinfo
from typing import TYPE_CHECKING, Any

import click

from kickoff.cli.common import Handler, emit, facts, json_option, period_options, table, when, with_engine
from kickoff.model.errors import InvalidInput, NotFound
from kickoff.model.values import shorten
from kickoff.model.views import HistoryItem, InstanceDetail, InstanceView, Page, ScheduleView
from kickoff.timing.moments import find_zone
from kickoff.timing.words import describe

if TYPE_CHECKING:
    from kickoff.engine import Engine

_PENDING_SHOWN = 10


def paged(handler: Handler) -> Handler:
    limit = click.option("--limit", type=int, default=100, show_default=True, help="How many, up to 1,000.")
    return limit(click.option("--cursor", help="Go on from an earlier page.")(json_option(handler)))


def emit_page(as_json: bool, page: Page[Any], text: str) -> None:
    emit(as_json, page, text if page.items else "There are none.")
    if page.next and not as_json:
        click.echo(f"There are more: add --cursor {page.next}", err=True)


@click.command("list")
@click.option("--instances", is_flag=True, help="List the instances of all processes instead.")
@click.option("--status", help="waiting, running, paused, blocked, finished, aborted or failing.")
@click.option("--group")
@click.option("--search", metavar="TEXT", help="Only names that hold this.")
@click.option("--process", help="Only instances of this process.")
@paged
@with_engine()
def list_(
    engine: "Engine",
    instances: bool,
    group: str | None,
    search: str | None,
    process: str | None,
    as_json: bool,
    **how: Any,
) -> None:
    """List schedules, newest first."""
    if instances or process:
        if group or search:
            raise InvalidInput("--group and --search filter schedules, not instances")
        found = engine.instances(process=process, **how)
        lines = [(it.id, it.name, it.process, it.status, it.wakes_at or it.ended_at) for it in found.items]
        emit_page(as_json, found, table(("ID", "NAME", "PROCESS", "STATUS", "WAKES OR ENDED"), lines))
    else:
        page = engine.schedules(group=group, search=search, **how)
        rows = [(it.name, _status(it), _next_slot(it), it.runs, _rule(it)) for it in page.items]
        emit_page(as_json, page, table(("NAME", "STATUS", "NEXT SLOT", "RUNS", "RULE"), rows))


@click.command()
@click.argument("name")
@json_option
@with_engine()
def show(engine: "Engine", name: str, as_json: bool) -> None:
    """Show a schedule by its name, or an instance by its name or id."""
    try:
        schedule = engine.get_schedule(name)
    except NotFound:
        instance = engine.instance(name)
        emit(as_json, instance, lambda: _instance_text(instance))
    else:
        emit(as_json, schedule, lambda: _schedule_text(schedule, engine.pending_runs(name, limit=_PENDING_SHOWN)))


@click.command()
@click.argument("name", required=False)
@click.option("--outcome", help="completed, faulted, aborted or skipped.")
@click.option("--process", help="Only instances of this process.")
@period_options
@paged
@with_engine()
def history(engine: "Engine", name: str | None, as_json: bool, **how: Any) -> None:
    """List what a chain, or every chain, has run and skipped, newest first."""
    page = engine.history(name, **how)
    rows = [
        (item.name or item.process, item.slot or item.began_at, item.outcome, item.instance, _took(item), remark(item))
        for item in page.items
    ]
    emit_page(as_json, page, table(("NAME", "SLOT", "OUTCOME", "INSTANCE", "TOOK", ""), rows))


def _took(item: HistoryItem) -> str:
    return f"{(item.ended_at - item.began_at).total_seconds():.3f} s" if item.began_at else ""


def remark(item: HistoryItem, zone: tzinfo = UTC) -> str:
    if item.outcome == "skipped":
        many = f"{'at least ' * item.at_least}{item.slots:,} slots, to {when(item.last_slot, zone)}"
        return f"{item.reason}: {many if item.slots > 1 else '1 slot'}" + (f" ({item.note})" if item.note else "")
    return "; ".join(filter(None, [item.origin and f"by hand ({item.origin})", shorten(item.reason or "", 120)]))


def _status(schedule: ScheduleView) -> str:
    return f"{schedule.status}, failing" if schedule.failing_since else schedule.status


def _next_slot(schedule: ScheduleView) -> str:
    return "" if schedule.status == "paused" else when(schedule.next_slot, find_zone(schedule.timezone))


def _rule(schedule: ScheduleView) -> str:
    # Plain English for a cron needs two more libraries, and `list` should start quickly.
    fields = schedule.settled
    rule = fields.get("cron") or fields.get("interval") or ("manual" if "manual" in fields else "once")
    if "businessDay" in fields:
        return f"{rule}, working day {fields['businessDay']}"
    return f"{rule}, working days" if "calendar" in fields else rule


def _schedule_text(schedule: ScheduleView, pending: Page[InstanceView]) -> str:
    summary = {
        "Name": schedule.name,
        "Status": _status(schedule),
        "Reason": schedule.reason,
        "Rule": schedule.settled and describe(schedule.settled),
        "Next slot": _next_slot(schedule),
        "Runs": schedule.runs,
        "Last success": schedule.last_success,
        "Last failure": schedule.last_failure,
        "Instance": schedule.instance,
        "File": schedule.source
        and schedule.source + (" (edited since; `kickoff revert` undoes that)" if schedule.differs_from_file else ""),
    }
    runs = [(it.id, it.slot, it.status, it.origin) for it in pending.items] + [("...", "", "", "")] * bool(pending.next)
    queue = table(("UNDER WAY OR QUEUED", "SLOT", "STATUS", ""), runs) if runs else ""
    return "\n\n".join(filter(None, [facts(summary), facts(schedule.fields), queue]))


def _instance_text(instance: InstanceDetail) -> str:
    summary = {
        "Instance": instance.id,
        "Name": instance.name,
        "Process": f"{instance.process}, version {instance.version}",
        "Status": instance.status,
        "Reason": instance.reason,
        "Slot": instance.slot,
        "Began": instance.began_at,
        "Ended": instance.ended_at,
        "Input": instance.input,
        "Variables": instance.variables,
        "Output": instance.output,
    }
    steps = [(step.label, step.outcome, step.at, step.attempt, step.error or step.output) for step in instance.trail]
    trail = table(("STEP", "OUTCOME", "AT", "ATTEMPT", ""), steps) if steps else ""
    return "\n\n".join(filter(None, [facts(summary), trail, instance.fault.trace if instance.fault else None]))


@click.command()
@click.argument("name")
@paged
@with_engine()
def changes(engine: "Engine", name: str, limit: int, cursor: str | None, as_json: bool) -> None:
    """List who changed a schedule or an instance, from what to what, newest first."""
    page = engine.changes(name, limit=limit, cursor=cursor)
    rows = [(it.time, it.who, it.action, shorten(it.summary, 200)) for it in page.items]
    emit_page(as_json, page, table(("TIME", "WHO", "ACTION", ""), rows))
