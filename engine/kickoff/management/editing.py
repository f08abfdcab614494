"""What new fields do to a schedule. Storing an edit and previewing it both follow this."""

from typing import Literal, NamedTuple

from kickoff.management.views import readable
from kickoff.model.clock import Instant
from kickoff.model.values import Fields
from kickoff.store.chains import Chain
from kickoff.timing.catch_up import Position, after_edit, skip
from kickoff.timing.rule import Rule, same_grid
from kickoff.timing.settle import settle

_LABELS = ("description", "group", "alert", "deadline")


class Edit(NamedTuple):
    effect: Literal["relabel", "restart", "follow the run", "move"]
    settled: Fields
    position: Position
    """Where the chain goes on. While a run is under way this is a forecast, and the run's commit decides."""


def plan_edit(head: Chain, given: Fields, settled: Fields, now: Instant) -> Edit:
    """`settled` is what `given` would be for a new schedule."""
    old, old_given = readable(head.settled), readable(head.given)
    if not old:
        return Edit("move", settled, Position(Rule(settled).after(now), head.runs))
    keeps_start = given.get("startDate") == old_given.get("startDate")
    new = _keep_what_was_filled_in(given, settled, old_given, old, now) if keeps_start else settled
    if head.status == "aborted" and _without_labels(old) == _without_labels(new):
        return Edit("relabel", new, Position(None, head.runs))
    if head.status == "aborted" or (head.status == "finished" and not same_grid(old, new)):
        rule = Rule(settled)
        slot = rule.after(now) if _has_had_its_past(head, given, keeps_start) else rule.first(now)
        return Edit("restart", settled, Position(slot, 0))
    rule = Rule(new)
    pending = Position(rule.after(now) if head.status == "finished" else head.slot, head.runs)
    position = after_edit(Rule(old), rule, pending, now, now, None)
    if head.slot and not head.has_begun and position.slot is None and not new.keys() & {"interval", "cron"}:
        # A single run that is moved into the past does not fire, and the history has to say so.
        position = skip(rule, position._replace(slot=rule.first(now)), now, "ended")
    if head.status == "paused":
        position = position._replace(skipped=tuple(it._replace(reason="paused") for it in position.skipped))
    return Edit("follow the run" if head.has_begun and head.status != "blocked" else "move", new, position)


def _has_had_its_past(head: Chain, given: Fields, keeps_start: bool) -> bool:
    """Whether the past slots of a chain that is begun again have run already, so that they are not overdue."""
    if head.status == "finished":
        return keeps_start or "interval" in given
    return keeps_start and "interval" in given and "startDate" in given


def _keep_what_was_filled_in(given: Fields, new: Fields, old_given: Fields, old: Fields, now: Instant) -> Fields:
    """An edit keeps the zone that was filled in at first, and the start too unless the slots are to move."""
    if "timezone" not in given and "timezone" not in old_given and ("cron" in old) == ("cron" in new):
        new = {"name": new["name"], **settle({**given, "timezone": old["timezone"]}, now)}
    kept = {**new, "startDate": old["startDate"]} if "startDate" in old and "startDate" in new else new
    return kept if same_grid(old, kept) else new


def _without_labels(schedule: Fields) -> Fields:
    return {field: value for field, value in schedule.items() if field not in _LABELS}
