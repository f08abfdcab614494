"""Creating and editing schedules."""

from collections.abc import Mapping
from functools import partial
from typing import Literal, NamedTuple

from pydantic.alias_generators import to_camel

from kickoff.management import heads, queries, views
from kickoff.management.core import Core, find_schedule
from kickoff.management.editing import plan_edit
from kickoff.model.action import KINDS
from kickoff.model.clock import Instant
from kickoff.model.errors import InvalidInput
from kickoff.model.inputs import check_name
from kickoff.model.schedule import Schedule, concurrency
from kickoff.model.values import Fields, dumps
from kickoff.model.views import ScheduleView
from kickoff.runtime import family, rows
from kickoff.runtime.catalog import Deployed
from kickoff.store import chains
from kickoff.store.chains import Chain
from kickoff.store.database import Transaction
from kickoff.timing.catch_up import Position
from kickoff.timing.rule import Rule, same_grid
from kickoff.timing.settle import settle

Change = Literal["created", "updated", "unchanged"]

_BATCH = 1000


class Checked(NamedTuple):
    """A schedule that can be stored."""

    name: str
    given: Fields
    settled: Fields
    source: str | None = None
    """The file that defines it."""


def check(name: str, fields: object, now: Instant, source: str | None = None) -> Checked:
    name = check_name(name)
    given = Schedule.parse(fields).given()
    return Checked(name, given, {"name": name, **settle(given, now)}, source)


def apply(core: Core, schedules: list[Checked]) -> dict[str, Change]:
    """Create or update each schedule. One that is unchanged is left alone, whatever its status."""
    default = core.catalog.timer_kickoff
    changes: dict[str, Change] = {}
    for start in range(0, len(schedules), _BATCH):
        changes |= core.write(partial(_apply, core, schedules[start : start + _BATCH], default))
    return changes


def apply_one(core: Core, name: str, fields: object) -> tuple[Change, ScheduleView]:
    now = core.clock.now()
    schedule = check(name, fields, now)
    if head := core.insert(_new_row(schedule, core.catalog.timer_kickoff, now)):
        return "created", views.schedule_view(head)
    return apply(core, [schedule])[schedule.name], queries.schedule(core, schedule.name)


def apply_all(core: Core, schedules: Mapping[str, object]) -> dict[str, Change]:
    now, checked = core.clock.now(), {}
    for name, fields in schedules.items():
        try:
            schedule = check(name, fields, now)
        except InvalidInput as error:
            raise InvalidInput(error.cause, name, *error.path) from None
        checked[schedule.name] = schedule
    return apply(core, [*checked.values()])


def start(core: Core, schedule: Checked, deployed: Deployed, now: Instant) -> Chain:
    return heads.begin_chain(core, schedule.name, _fresh(schedule, deployed, now), now)


def edit(core: Core, name: str, changes: Fields) -> None:
    """Change some fields and keep the others. None removes a field."""
    default = core.catalog.timer_kickoff
    changed = {to_camel(field) if field in Schedule.model_fields else field: value for field, value in changes.items()}
    unknown = changed.keys() - map(to_camel, Schedule.model_fields)
    for alternatives in (("interval", "cron"), ("count", "repeatCount"), KINDS):
        if any(changed.get(field) is not None for field in alternatives):
            changed = dict.fromkeys(alternatives) | changed

    def write(tx: Transaction, now: Instant) -> None:
        head = find_schedule(tx, name, lock=True)
        fields = views.readable(head.given) | changed
        # An unknown field stays in even as None, to be refused like any other.
        fields = {field: value for field, value in fields.items() if value is not None or field in unknown}
        _apply(core, [check(name, fields, now, head.source)], default, tx, now)

    core.write(write)


def _apply(core: Core, batch: list[Checked], default: Deployed, tx: Transaction, now: Instant) -> dict[str, Change]:
    stored = chains.named(tx, [schedule.name for schedule in batch], lock=True)
    changes: dict[str, Change] = {}
    new_rows = []
    for schedule in batch:
        head = stored.get(schedule.name)
        if head is None:
            new_rows.append(_new_row(schedule, default, now))
            changes[schedule.name] = "created"
        elif head.given is None:
            heads.take_name(tx, head, _fresh(schedule, default, now), now)
            changes[schedule.name] = "created"
        elif views.readable(head.given) != schedule.given:
            _update(tx, head, schedule, heads.process_of(core, head), now)
            changes[schedule.name] = "updated"
        else:
            if schedule.source not in (None, head.source):
                chains.change(tx, head, {"source": schedule.source})
            changes[schedule.name] = "unchanged"
    chains.insert_all(tx, new_rows)
    return changes


def _update(tx: Transaction, head: Chain, schedule: Checked, deployed: Deployed, now: Instant) -> None:
    edit = plan_edit(head, schedule.given, schedule.settled, now)
    schedule = schedule._replace(settled=edit.settled, source=schedule.source or head.source)
    columns = _definition(schedule)
    if head.has_runs and columns["pinned"] != head.pinned:
        family.pin_runs(tx, head.id, columns["pinned"])
    match edit.effect:
        case "relabel":
            chains.change(tx, head, columns)
        case "restart":
            heads.restart(tx, head, _at(edit.position, schedule, deployed, now), now)
        case "move":
            heads.move(tx, head, deployed, edit.settled, edit.position, now, columns)
        case "follow the run":
            keeps_slots = same_grid(views.readable(head.settled), edit.settled)
            chains.change(tx, head, {**columns, "edited_at": (head.edited_at or head.slot) if keeps_slots else now})
            family.admit(tx, head.id, now)


def _new_row(schedule: Checked, deployed: Deployed, now: Instant) -> Fields:
    columns = {column: value for column, value in _fresh(schedule, deployed, now).items() if value is not None}
    return heads.new_row(schedule.name, columns, now)


def _fresh(schedule: Checked, deployed: Deployed, now: Instant) -> Fields:
    return _at(Position(Rule(schedule.settled).first(now), 0), schedule, deployed, now)


def _at(position: Position, schedule: Checked, deployed: Deployed, now: Instant) -> Fields:
    instance = rows.for_slot(deployed, schedule.settled, position, now)
    return {"definition": deployed.id, "process": deployed.process.name, **instance, **_definition(schedule)}


def _definition(schedule: Checked) -> Fields:
    settled = schedule.settled
    return {
        "given": dumps(schedule.given),
        "settled": dumps(settled),
        "source": schedule.source,
        "group_name": settled.get("group"),
        "pinned": rows.pinned(settled),
        "concurrency": concurrency(settled),
        "watched": 1 if "deadline" in settled or "pinnedServers" in settled else None,
    }
