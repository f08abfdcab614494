"""Creating and editing schedules."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Literal, NamedTuple

from pydantic.alias_generators import to_camel

from kickoff.management import changes, links, obstacles, views
from kickoff.management.calendars import StoredCalendars
from kickoff.management.core import Core, find_schedule
from kickoff.management.editing import carry_out, first_slot_anew, plan_edit
from kickoff.model import schedule as model
from kickoff.model.action import KINDS
from kickoff.model.clock import Instant
from kickoff.model.errors import Conflict, InvalidInput, quoted
from kickoff.model.identity import random_root
from kickoff.model.inputs import check_name
from kickoff.model.values import Fields, dumps, readable
from kickoff.model.views import ScheduleView
from kickoff.runtime import chains, new_instances
from kickoff.runtime.catalog import Deployed
from kickoff.store import changes as stored_changes
from kickoff.store import history, instances, schedules, starts
from kickoff.store.database import Transaction
from kickoff.store.instances import Instance
from kickoff.store.moves import Created
from kickoff.store.schedules import Schedule
from kickoff.timing.catch_up import Position
from kickoff.timing.dependencies import in_order
from kickoff.timing.resolve import NO_CALENDARS, resolve
from kickoff.timing.rule import Rule

Change = Literal["created", "updated", "unchanged"]
Action = Literal["schedule", "edit", "revert"]

_BATCH = 1000


class Checked(NamedTuple):
    """A schedule that can be stored."""

    name: str
    declared: Fields
    resolved: Fields
    source: str | None = None
    """The file that defines it, if it has just been read from there."""


def check(
    name: str, fields: object, now: Instant, source: str | None = None, calendars: Mapping[str, Fields] = NO_CALENDARS
) -> Checked:
    name = check_name(name)
    declared = model.Schedule.parse(fields).declared()
    return Checked(name, declared, {"name": name, **resolve(declared, now, calendars)}, source)


def check_for(core: Core, name: str, fields: object, now: Instant) -> Checked:
    """With the calendars that are stored."""
    return check(name, fields, now, calendars=StoredCalendars(core))


def apply_one(core: Core, name: str, fields: object) -> tuple[Change, ScheduleView]:
    now = core.now()
    checked = check_for(core, name, fields, now)
    change: Change = "created"
    if (schedule := _create_alone(core, checked, now)) is None:
        [(change, schedule)] = core.write(partial(_apply, core, [checked]))
    return change, obstacles.with_warning(core, views.schedule_view(schedule))


def apply_all(core: Core, fields_by_name: Mapping[str, object]) -> dict[str, Change]:
    """In one transaction."""
    now, checked, calendars = core.now(), {}, StoredCalendars(core)
    for name, fields in fields_by_name.items():
        try:
            schedule = check(name, fields, now, calendars=calendars)
        except InvalidInput as error:
            raise InvalidInput(error.cause, name, *error.path) from None
        checked[schedule.name] = schedule

    def write(tx: Transaction, now: Instant) -> dict[str, Change]:
        batches = _batches([*checked.values()])
        return {schedule.name: change for batch in batches for change, schedule in _apply(core, batch, tx, now)}

    return core.write(write)


def apply_from_files(core: Core, checked: list[Checked]) -> None:
    """In short transactions, since a load that is cut off is simply done again."""
    for batch in _batches(checked):
        core.write(partial(_apply, core, batch))


def apply_in(core: Core, tx: Transaction, checked: Checked, now: Instant) -> None:
    _apply(core, [checked], tx, now)


def create_if_new(core: Core, tx: Transaction, checked: Checked, now: Instant) -> bool:
    """It takes no lock, so it leaves alone a schedule that has links."""
    is_new = not (links.has_any(checked.resolved) or schedules.named(tx, [checked.name]))
    return is_new and bool(_create(tx, [checked], core.catalog.timer_kickoff, now, "schedule"))


def start(core: Core, tx: Transaction, checked: Checked, deployed: Deployed, now: Instant) -> Schedule:
    """Like creating it, but a name that is live is refused."""
    if schedule := schedules.named(tx, [checked.name], lock=True).get(checked.name):
        before = schedule.declared_fields or None
        _take_name(tx, schedule, checked, deployed, now)
        changes.record(tx, now, "start", schedule.name, schedule.id, before, checked.declared)
    else:
        [schedule] = _create(tx, [checked], deployed, now, "start")
    links.update(core, tx, [schedule], now)
    return schedule


def edit(core: Core, name: str, new_values: Fields) -> ScheduleView:
    """Change some fields and keep the others. None removes a field."""
    known = model.Schedule.model_fields
    changed = {to_camel(field) if field in known else field: value for field, value in new_values.items()}
    unknown = changed.keys() - map(to_camel, known)
    for alternatives in (("interval", "cron"), ("count", "repeatCount"), KINDS):
        if any(changed.get(field) is not None for field in alternatives):
            changed = dict.fromkeys(alternatives) | changed

    def write(tx: Transaction, now: Instant) -> Schedule:
        schedule = find_schedule(tx, name, lock=True)
        # An unknown field stays in even as None, to be refused like any other.
        fields = {
            it: value
            for it, value in (schedule.declared_fields | changed).items()
            if value is not None or it in unknown
        }
        _update(core, tx, schedule, check_for(core, name, fields, now), now, "edit")
        links.update(core, tx, [schedule], now)
        return schedule

    return obstacles.with_warning(core, views.schedule_view(core.write(write)))


def revert(core: Core, name: str) -> ScheduleView:
    def write(tx: Transaction, now: Instant) -> Schedule:
        schedule = find_schedule(tx, name, lock=True)
        if schedule.in_file is None:
            cause = f"is as {schedule.source} has it" if schedule.source else "comes from no file"
            raise Conflict(f"{quoted(name)} {cause}, so there is nothing to revert")
        _update(core, tx, schedule, check_for(core, name, readable(schedule.in_file), now), now, "revert")
        links.update(core, tx, [schedule], now)
        return schedule

    return views.schedule_view(core.write(write))


def require_free_name(schedule: Schedule) -> None:
    if schedule.is_live:
        cause = "is in use by a live instance; abort that first, or choose another name"
        raise Conflict(f"name: {quoted(schedule.name)} {cause}")


def begin_anew(schedule: Schedule, deployed: Deployed, now: Instant) -> None:
    """An ended chain keeps its history. It does not keep its troubles."""
    schedule.process, schedule.definition, schedule.created_at = deployed.process.name, deployed.id, now
    schedule.status, schedule.reason, schedule.failing_since, schedule.alert = "active", None, None, None


def _batches(checked: list[Checked]) -> list[list[Checked]]:
    checked = _upstream_first(checked)
    return [checked[start : start + _BATCH] for start in range(0, len(checked), _BATCH)]


def _upstream_first(checked: list[Checked]) -> list[Checked]:
    waiting = {it.name: it for it in checked if "after" in it.resolved}
    order = in_order({name: it.resolved["after"] for name, it in waiting.items()})
    return [*(it for it in checked if it.name not in waiting), *(waiting[name] for name in order if name in waiting)]


def _apply(core: Core, batch: Sequence[Checked], tx: Transaction, now: Instant) -> list[tuple[Change, Schedule]]:
    stored, timer_kickoff = schedules.named(tx, [it.name for it in batch], lock=True), core.catalog.timer_kickoff
    created = iter(_create(tx, [it for it in batch if it.name not in stored], timer_kickoff, now, "schedule"))
    applied: list[tuple[Change, Schedule]] = []
    for checked in batch:
        if (schedule := stored.get(checked.name)) is None:
            applied.append(("created", next(created)))
        elif schedule.declared is None:
            _take_name(tx, schedule, checked, timer_kickoff, now)
            changes.record(tx, now, "schedule", schedule.name, schedule.id, after=checked.declared)
            applied.append(("created", schedule))
        else:
            applied.append((_update(core, tx, schedule, checked, now, "schedule"), schedule))
    links.update(core, tx, [schedule for change, schedule in applied if change != "unchanged"], now)
    return applied


def _create(tx: Transaction, batch: Sequence[Checked], deployed: Deployed, now: Instant, action: str) -> list[Schedule]:
    drafts = [_draft(checked, deployed, now) for checked in batch]
    new, firsts = [schedule for schedule, _ in drafts], [first for _, first in drafts]
    for schedule, first, id in zip(new, firsts, instances.create(tx, firsts), strict=True):
        schedule.id, schedule.current = id, Instance.stored_as(id, first) if first.state else None
    instances.delete(tx, [schedule.id for schedule in new if schedule.current is None])
    schedules.create(tx, new)
    made = changes.change(now, action, "")
    stored_changes.append(tx, [made._replace(target=it.name, chain=it.id, new=it.declared) for it in new])
    return new


def _create_alone(core: Core, checked: Checked, now: Instant) -> Schedule | None:
    """None unless it is new, and is stored in its own rows alone."""
    if links.has_any(checked.resolved) or "group" in checked.resolved:
        return None
    schedule, first = _draft(checked, core.catalog.timer_kickoff, now)
    made = changes.change(now, "schedule", "")._replace(new=schedule.declared)
    if not first.state or (id := starts.of_schedule(core.database, schedule, first, made)) is None:
        return None
    schedule.id, schedule.current = id, Instance.stored_as(id, first)
    return schedule


def _draft(checked: Checked, deployed: Deployed, now: Instant) -> tuple[Schedule, Created]:
    """A new schedule, and its first instance."""
    schedule = Schedule(0, checked.name, random_root(), deployed.process.name, deployed.id, now)
    _declare(schedule, checked)
    if (slot := Rule(checked.resolved).first(now)) is not None:
        return schedule, new_instances.for_slot(deployed, checked.resolved, schedule.uid, slot, 0, now)
    chains.finish(schedule, 1, 0)
    # A schedule has the id of its instance's row, so one with no slot takes a row just for that.
    return schedule, Created(deployed.process.name, deployed.id, "", None, group=checked.resolved.get("group"))


def _take_name(tx: Transaction, schedule: Schedule, checked: Checked, deployed: Deployed, now: Instant) -> None:
    require_free_name(schedule)
    rule = Rule(checked.resolved)
    slot = first_slot_anew(rule, history.last_slot_run(tx, schedule.id), now)
    if slot is None and rule.first(now) is not None:
        raise Conflict(f"{quoted(schedule.name)} has run all of these slots; give a later startDate, or run it by hand")
    _declare(schedule, checked)
    begin_anew(schedule, deployed, now)
    chains.move_to(tx, schedule, deployed, checked.resolved, Position(slot, 0), now)


def _update(core: Core, tx: Transaction, schedule: Schedule, checked: Checked, now: Instant, action: Action) -> Change:
    before, old_slots, had_pins = (
        schedule.declared_fields,
        schedule.resolved_fields,
        "pinnedServers" in schedule.resolved_fields,
    )
    # An abort outlasts a reload of the schedule's file, and an edit of its description. Asking for it again ends it.
    revives = schedule.status == "aborted" and action == "schedule" and not checked.source
    is_as_its_file_was = checked.source and checked.declared == readable(schedule.in_file)
    if not revives and (checked.declared == before or is_as_its_file_was):
        if checked.source and (checked.source != schedule.source or (schedule.in_file and checked.declared == before)):
            schedule.source, schedule.in_file = checked.source, None if checked.declared == before else schedule.in_file
            schedules.save(tx, schedule)
        return "unchanged"
    last_run = None if schedule.is_live else history.last_slot_run(tx, schedule.id)
    edit = plan_edit(schedule, checked.declared, checked.resolved, now, last_run, revives=revives)
    _declare(schedule, checked._replace(resolved=edit.resolved))
    if had_pins or "pinnedServers" in edit.resolved:
        chains.pin(tx, schedule)
    if edit.effect == "restart":
        begin_anew(schedule, chains.process_of(core.catalog, schedule), now)
    carry_out(core, tx, schedule, edit, old_slots, now)
    changes.record(tx, now, action, schedule.name, schedule.id, before, checked.declared)
    return "created" if revives else "updated"


def _declare(schedule: Schedule, checked: Checked) -> None:
    """Fields that do not come from a schedule's file override it, until it changes there."""
    in_file, resolved = schedule.in_file or schedule.declared, checked.resolved
    overrides = schedule.source and not checked.source and readable(in_file) != checked.declared
    schedule.in_file, schedule.source = in_file if overrides else None, checked.source or schedule.source
    schedule.declared, schedule.resolved = dumps(checked.declared), dumps(resolved)
    schedule.group_name, schedule.concurrency = resolved.get("group"), model.concurrency(resolved)
    schedule.watched = 1 if "deadline" in resolved or "pinnedServers" in resolved else None
    schedule.calendar = resolved.get("calendar", {}).get("name")
