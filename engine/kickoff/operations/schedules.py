"""Creating and editing schedules."""

from collections.abc import Mapping
from functools import partial
from typing import Literal, NamedTuple

import orjson
from pydantic.alias_generators import to_camel

from kickoff.model.action import KINDS
from kickoff.model.clock import Instant
from kickoff.model.errors import Conflict, InvalidInput, quoted
from kickoff.model.inputs import check_name
from kickoff.model.schedule import Schedule, concurrency
from kickoff.model.values import Fields, dumps
from kickoff.model.views import ScheduleView
from kickoff.operations import queries, views
from kickoff.operations.core import Core, find_head, find_schedule
from kickoff.runtime import family, rows
from kickoff.runtime.catalog import Deployed
from kickoff.store import chains, history
from kickoff.store.chains import Chain
from kickoff.store.database import Transaction
from kickoff.timing.catch_up import Position, after_edit
from kickoff.timing.rule import Rule, same_grid
from kickoff.timing.settle import settle

Change = Literal["created", "updated", "unchanged"]

_BATCH = 1000
_LABELS = ("description", "group", "alert", "deadline")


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
    return begin_chain(core, schedule.name, _fresh(schedule, deployed, now), now)


def edit(core: Core, name: str, changes: Fields) -> None:
    """Change some fields and keep the others. None removes a field."""
    default = core.catalog.timer_kickoff

    def write(tx: Transaction, now: Instant) -> None:
        head = find_schedule(tx, name, lock=True)
        fields = orjson.loads(head.given or "")
        changed = {
            to_camel(field) if field in Schedule.model_fields else field: value for field, value in changes.items()
        }
        for alternatives in (("interval", "cron"), ("count", "repeatCount"), KINDS):
            if any(changed.get(field) is not None for field in alternatives):
                changed = dict.fromkeys(alternatives) | changed
        fields = {field: value for field, value in (fields | changed).items() if value is not None}
        _apply(core, [check(name, fields, now, head.source)], default, tx, now)

    core.write(write)


def begin_chain(core: Core, name: str | None, columns: Fields, now: Instant) -> Chain:
    """Give a first instance its row: a new one, or the head of an ended chain of that name."""
    row = core.insert({**columns, "name": name, "created_at": now})
    return row or core.write(lambda tx, now: begin_chain_in(tx, name, columns, now))


def begin_chain_in(tx: Transaction, name: str | None, columns: Fields, now: Instant) -> Chain:
    row = chains.insert(tx, {**columns, "name": name, "created_at": now})
    return row or _take_name(tx, find_head(tx, str(name), lock=True), columns)


def _take_name(tx: Transaction, head: Chain, columns: Fields) -> Chain:
    if head.is_live:
        cause = "is in use by a live instance; abort that first, or choose another name"
        raise Conflict(f"name: {quoted(head.name)} {cause}")
    _restart(tx, head, columns)
    return head


def _apply(core: Core, batch: list[Checked], default: Deployed, tx: Transaction, now: Instant) -> dict[str, Change]:
    heads = chains.named(tx, [schedule.name for schedule in batch], lock=True)
    changes: dict[str, Change] = {}
    new_rows = []
    for schedule in batch:
        head = heads.get(schedule.name)
        if head is None:
            new_rows.append(_new_row(schedule, default, now))
            changes[schedule.name] = "created"
        elif head.given is None:
            _take_name(tx, head, _fresh(schedule, default, now))
            changes[schedule.name] = "created"
        elif orjson.loads(head.given) != schedule.given:
            _update(tx, head, schedule, process_of(core, head), now)
            changes[schedule.name] = "updated"
        else:
            if schedule.source not in (None, head.source):
                chains.change(tx, head, {"source": schedule.source})
            changes[schedule.name] = "unchanged"
    chains.insert_all(tx, new_rows)
    return changes


def process_of(core: Core, head: Chain) -> Deployed:
    """TimerKickoff, or the user's copy of it that this schedule was started with."""
    return core.catalog.newest_like(head.process, head.definition)


def _new_row(schedule: Checked, deployed: Deployed, now: Instant) -> Fields:
    return {**_fresh(schedule, deployed, now), "name": schedule.name, "created_at": now}


def _fresh(schedule: Checked, deployed: Deployed, now: Instant) -> Fields:
    settled = schedule.settled
    instance = rows.for_slot(deployed, settled, Position(Rule(settled).first(now), 0), now)
    return {"definition": deployed.id, "process": deployed.process.name, **instance, **_definition(schedule, settled)}


def _definition(schedule: Checked, settled: Fields) -> Fields:
    return {
        "given": dumps(schedule.given),
        "settled": dumps(settled),
        "source": schedule.source,
        "group_name": settled.get("group"),
        "pinned": rows.pinned(settled),
        "concurrency": concurrency(settled),
        "watched": 1 if "deadline" in settled or "pinnedServers" in settled else None,
    }


def _restart(tx: Transaction, head: Chain, columns: Fields) -> None:
    forgotten = dict.fromkeys(
        ("reason", "failing_since", "given", "settled", "source", "group_name", "pinned", "watched")
    )
    renewed = {"status": "active", "runs": 0, "concurrency": None, "generation": rows.next_generation(head)}
    chains.change(tx, head, {**rows.CLEARED, **forgotten, **renewed, **columns})


def _update(tx: Transaction, head: Chain, schedule: Checked, deployed: Deployed, now: Instant) -> None:
    old = orjson.loads(head.settled or "")
    new = keep_what_was_filled_in(schedule, orjson.loads(head.given or ""), old, now)
    columns = _definition(schedule._replace(source=schedule.source or head.source), new)
    if head.status == "aborted" and _without_labels(old) == _without_labels(new):
        chains.change(tx, head, columns)
    elif head.status == "aborted" or (head.status == "finished" and not same_grid(old, new)):
        _restart(tx, head, {**_fresh(schedule, deployed, now), "source": columns["source"]})
    elif head.has_begun and head.status != "blocked":
        # The run goes on as it began, and its commit works out the successor under the new rule.
        since = (head.edited_at or head.slot) if same_grid(old, new) else now
        chains.change(tx, head, {**columns, "edited_at": since})
    else:
        rule = Rule(new)
        pending = Position(rule.after(now) if head.status == "finished" else head.slot, head.runs)
        position = after_edit(Rule(old), rule, pending, now, now, None)
        if head.status == "paused":
            position = position._replace(skipped=tuple(it._replace(reason="paused") for it in position.skipped))
        move(tx, head, deployed, new, position, now, columns)
    if head.has_runs:
        family.admit(tx, head.id, now)


def move(
    tx: Transaction, head: Chain, deployed: Deployed, schedule: Fields, position: Position, now: Instant, also: Fields
) -> None:
    """Swap a head's waiting instance for one at `position`. A paused schedule stays so unless `also` says otherwise."""
    history.append(tx, rows.skipped_records(head, position, now))
    status = {"status": "paused"} if head.status == "paused" else {"status": "active", "reason": None}
    columns = {**rows.CLEARED, **status, **also, **rows.for_slot(deployed, schedule, position, now)}
    if position.slot is not None and (head.state is None or head.has_begun):
        columns["generation"] = rows.next_generation(head)
    else:
        columns["last_generation"] = head.last_generation
    if columns["status"] == "paused":
        columns["wake_at"] = None
    chains.change(tx, head, columns)


def keep_what_was_filled_in(schedule: Checked, old_given: Fields, old: Fields, now: Instant) -> Fields:
    """An edit keeps the zone that was filled in at first, and the start too unless the slots are to move."""
    given, new = schedule.given, schedule.settled
    same_start = given.get("startDate") == old_given.get("startDate")
    if same_start and "timezone" not in given and "timezone" not in old_given and ("cron" in old) == ("cron" in new):
        new = {"name": schedule.name, **settle({**given, "timezone": old["timezone"]}, now)}
    kept = {**new, "startDate": old["startDate"]} if "startDate" in old and "startDate" in new else new
    return kept if same_start and same_grid(old, kept) else new


def _without_labels(schedule: Fields) -> Fields:
    return {field: value for field, value in schedule.items() if field not in _LABELS}
