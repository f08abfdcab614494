"""What a schedule would do after an edit, which is not what a new one with the same fields would do."""

from kickoff.model.insight import Outlook
from kickoff.model.values import Fields
from kickoff.operations import schedules, views
from kickoff.operations.core import Core, find_schedule
from kickoff.timing.catch_up import Position, after_edit
from kickoff.timing.preview import outlook, preview
from kickoff.timing.rule import Rule, same_grid


def preview_edit(core: Core, name: str, fields: Fields, limit: int = 5) -> Outlook:
    """`fields` are all those that it would have. Nothing is stored."""
    now = core.clock.now()
    with core.database.reading() as tx:
        head = find_schedule(tx, name)
    old = views.readable(head.settled)
    if not old or head.status == "aborted":
        return preview(fields, now, limit)
    new = schedules.keep_what_was_filled_in(schedules.check(name, fields, now), views.readable(head.given), old, now)
    if head.status == "finished" and not same_grid(old, new):
        return preview(fields, now, limit)
    rule = Rule(new)
    pending = Position(rule.after(now) if head.status == "finished" else head.slot, head.runs)
    position = after_edit(Rule(old), rule, pending, now, now, None)
    return outlook(new, position.slot, position.runs, now, limit, head.has_begun or head.status == "paused")
