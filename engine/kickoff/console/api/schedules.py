"""Schedules."""

from datetime import datetime
from typing import Annotated

from flask import url_for
from pydantic import Field, RootModel

from kickoff.console.api.routes import ByAge, Created, Paging, Times, route
from kickoff.engine import Engine
from kickoff.management.control import Pause
from kickoff.management.schedules import Change
from kickoff.model.access import ChangeView
from kickoff.model.inputs import Input, Model
from kickoff.model.schedule import Schedule
from kickoff.model.values import Fields
from kickoff.model.views import HistoryItem, InstanceDetail, Page, ScheduleView, Sort


class ScheduleFilter(Paging):
    status: str | None = None
    """waiting, running, paused, blocked, finished or aborted; or failing, for those whose last run faulted."""
    group: str | None = None
    search: str | None = None
    """A part of the name. Beyond the newest 20,000 schedules, only its beginning."""
    sort: Sort = "newest"


class HistoryFilter(ByAge, Times):
    process: str | None = None
    outcome: str | None = None
    """completed, faulted, aborted or skipped."""


class Range(Input):
    start: str = Field(alias="from")
    """In ISO 8601. Without an offset, it is read in the schedule's zone."""
    end: str = Field(alias="to")
    """A date alone means that day's end."""


class Changes(RootModel[dict[str, Change]]):
    pass


class PastSlots(Model):
    count: int
    slots: list[datetime]
    note: str | None
    """The days off whose slots are left out or moved."""


class Backfill(Model):
    id: str | None
    """By which it can be watched and cancelled."""
    count: int
    instances: list[str]


@route("GET /schedules", "viewer")
def list_schedules(engine: Engine, query: ScheduleFilter) -> Page[ScheduleView]:
    """List schedules."""
    return engine.schedules(**dict(query))


@route("GET /schedules/<name>", "viewer")
def get_schedule(engine: Engine, name: str) -> ScheduleView:
    """Show a schedule."""
    return engine.get_schedule(name)


@route("PUT /schedules/<name>", "admin")
def put_schedule(engine: Engine, name: str, body: Annotated[Fields, Schedule]) -> ScheduleView | Created[ScheduleView]:
    """Create a schedule, or replace its fields. If they are unchanged, nothing changes."""
    change, schedule = engine.put_schedule(name, body)
    return Created(schedule, url_for(".get_schedule", name=schedule.name)) if change == "created" else schedule


@route("POST /schedules", "admin")
def put_schedules(engine: Engine, body: Annotated[Fields, dict[str, Schedule]]) -> Changes:
    """Create or replace many schedules, given by name. If any is refused, none is stored."""
    return Changes(engine.schedule_all(body))


@route("PATCH /schedules/<name>", "admin")
def edit_schedule(engine: Engine, name: str, body: Annotated[Fields, Schedule]) -> ScheduleView:
    """Change some of a schedule's fields. null removes one."""
    return engine.edit(name, **body)


@route("GET /schedules/<name>/history", "viewer")
def schedule_history(engine: Engine, name: str, query: HistoryFilter) -> Page[HistoryItem]:
    """List what a schedule has run and skipped."""
    return engine.history(name, **dict(query))


@route("GET /history", "viewer")
def history(engine: Engine, query: HistoryFilter) -> Page[HistoryItem]:
    """List what every schedule and process has run and skipped."""
    return engine.history(**dict(query))


@route("POST /schedules/<name>/revert", "admin")
def revert_schedule(engine: Engine, name: str) -> ScheduleView:
    """Drop the edits that override a schedule's file."""
    return engine.revert(name)


@route("GET /schedules/<name>/changes", "viewer")
def schedule_changes(engine: Engine, name: str, query: Paging) -> Page[ChangeView]:
    """List who changed a schedule, from what to what, newest first."""
    return engine.changes(name, **dict(query))


@route("POST /schedules/<name>/abort", "operator")
def abort_schedule(engine: Engine, name: str) -> ScheduleView:
    """End a schedule. Once this returns it takes no further step."""
    engine.abort(engine.get_schedule(name).name)
    return engine.get_schedule(name)


@route("POST /schedules/<name>/stop", "operator")
def stop_schedule(engine: Engine, name: str) -> ScheduleView:
    """Stop what is running now. The schedule goes on with its next slot."""
    engine.stop(engine.get_schedule(name).name)
    return engine.get_schedule(name)


@route("POST /schedules/<name>/pause", "operator")
def pause_schedule(engine: Engine, name: str, body: Pause | None = None) -> ScheduleView:
    """Pause a schedule. A run that is under way goes on to its end."""
    return engine.pause(name, body.reason if body else None)


@route("POST /schedules/<name>/resume", "operator")
def resume_schedule(engine: Engine, name: str) -> ScheduleView:
    """Let a paused or blocked schedule go on. The slots of a pause are skipped."""
    engine.resume(engine.get_schedule(name).name)
    return engine.get_schedule(name)


@route("POST /schedules/<name>/run", "operator")
def run_schedule(engine: Engine, name: str) -> InstanceDetail:
    """Run a schedule's activity now, beside its slots."""
    return engine.run(name)


@route("POST /schedules/<name>/retry", "operator")
def retry_schedule(engine: Engine, name: str) -> InstanceDetail:
    """Run the latest unrepaired slot again."""
    return engine.retry(name)


@route("GET /schedules/<name>/backfill", "viewer")
def count_backfill(engine: Engine, name: str, query: Range) -> PastSlots:
    """Count the slots that a backfill would run."""
    slots = engine.backfill_slots(name, query.start, query.end)
    return PastSlots(count=len(slots), slots=slots, note=engine.insight.backfill_note(name, query.start, query.end))


@route("POST /schedules/<name>/backfill", "operator")
def backfill_schedule(engine: Engine, name: str, body: Range) -> Backfill:
    """Run every past slot in a range, in order."""
    instances = engine.backfill(name, body.start, body.end)
    return Backfill(id=next(iter(instances), None), count=len(instances), instances=instances)
