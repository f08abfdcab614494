"""What new fields do to a schedule. Storing an edit and previewing it both follow this."""

from typing import Literal, NamedTuple

from kickoff.management.core import Core
from kickoff.model.clock import Instant
from kickoff.model.values import Fields
from kickoff.runtime import chains
from kickoff.store.database import Transaction
from kickoff.store.schedules import Schedule
from kickoff.timing.catch_up import Position, after_edit, skip
from kickoff.timing.resolve import calendars_in, resolve
from kickoff.timing.rule import Rule, same_grid

_LABELS = ("description", "group", "alert", "deadline", "dueBy")


class Edit(NamedTuple):
    effect: Literal["relabel", "restart", "follow the run", "move"]
    resolved: Fields
    position: Position
    """Where the chain goes on. While a run is under way this is a forecast, and the run's commit decides."""


def first_slot_anew(rule: Rule, last_run: Instant | None, now: Instant) -> Instant | None:
    """For a chain that is begun again. If it has run the rule's first slot or a later one, its past is not overdue."""
    first = rule.first(now)
    return rule.after(max(now, last_run)) if first is not None and last_run is not None and first <= last_run else first


def plan_edit(
    stored: Schedule,
    declared: Fields,
    resolved: Fields,
    now: Instant,
    last_run: Instant | None,
    *,
    revives: bool = False,
) -> Edit:
    """`resolved` is what a new schedule would get. `last_run` is the latest slot that an ended one has run."""
    old, old_declared = stored.resolved_fields, stored.declared_fields
    if not old:
        return Edit("move", resolved, Position(Rule(resolved).after(now), stored.runs))
    keeps_start = declared.get("startDate") == old_declared.get("startDate")
    new = _keep_what_was_filled_in(declared, resolved, old_declared, old, now) if keeps_start else resolved
    if stored.status == "aborted" and not revives and _without_labels(old) == _without_labels(new):
        return Edit("relabel", new, Position(None, stored.runs))
    if stored.status == "aborted" or (stored.status == "finished" and not same_grid(old, new)):
        rule = Rule(resolved)
        slot = (
            rule.after(now)
            if _has_had_its_past(stored, declared, keeps_start)
            else first_slot_anew(rule, last_run, now)
        )
        return Edit("restart", resolved, Position(slot, 0))
    rule = Rule(new)
    pending = Position(rule.after(now) if stored.status == "finished" else stored.slot, stored.runs)
    position = after_edit(Rule(old), rule, pending, now, now, None)
    if stored.slot and not stored.has_begun and position.slot is None and not new.keys() & {"interval", "cron"}:
        # A single run that is moved into the past does not fire, and the history has to say so.
        position = skip(rule, position._replace(slot=rule.first(now)), now, "ended")
    if stored.status == "paused":
        position = position._replace(
            skipped=tuple(it if it.note else it._replace(reason="paused") for it in position.skipped)
        )
    return Edit("follow the run" if stored.has_begun and not stored.is_blocked else "move", new, position)


def carry_out(core: Core, tx: Transaction, schedule: Schedule, edit: Edit, old: Fields, now: Instant) -> None:
    """Save a locked schedule that has been given the new fields, and move its chain. `old` are the former ones."""
    if edit.effect == "follow the run":
        schedule.edited_at = (schedule.edited_at or schedule.slot) if same_grid(old, edit.resolved) else now
    if edit.effect in ("restart", "move"):
        chains.move_to(tx, schedule, chains.process_of(core.catalog, schedule), edit.resolved, edit.position, now)
    else:
        chains.save(tx, schedule, now)


def _has_had_its_past(stored: Schedule, declared: Fields, keeps_start: bool) -> bool:
    """Whether the past slots of a chain that is begun again have run already, so that they are not overdue."""
    if stored.status == "finished":
        return keeps_start or "interval" in declared
    return keeps_start and "interval" in declared and "startDate" in declared


def _keep_what_was_filled_in(declared: Fields, new: Fields, old_declared: Fields, old: Fields, now: Instant) -> Fields:
    """An edit keeps the zone that was filled in at first, and the start too unless the slots are to move."""
    if "timezone" not in declared and "timezone" not in old_declared and ("cron" in old) == ("cron" in new):
        new = {"name": new["name"], **resolve({**declared, "timezone": old["timezone"]}, now, calendars_in(new))}
    kept = {**new, "startDate": old["startDate"]} if "startDate" in old and "startDate" in new else new
    return kept if same_grid(old, kept) else new


def _without_labels(schedule: Fields) -> Fields:
    return {field: value for field, value in schedule.items() if field not in _LABELS}
