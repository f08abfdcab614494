"""What a schedule names beyond itself: a pool, a calendar, the schedules that it runs after, and its due times.

These are checked and noted in the transaction that stores it.
"""

from collections.abc import Collection

from kickoff.management import calendars, due_times, pools
from kickoff.management.core import Core
from kickoff.model.clock import Instant
from kickoff.model.errors import Conflict, InvalidInput, quoted, suggestion, within
from kickoff.model.values import Fields
from kickoff.runtime import chains
from kickoff.store import definitions, dependencies, schedules
from kickoff.store.database import Transaction
from kickoff.store.schedules import Schedule
from kickoff.timing.dependencies import in_order

_NAMES_COMPARED = 2000


def has_any(resolved: Fields) -> bool:
    return "pool" in resolved or "after" in resolved or "dueBy" in resolved or "name" in resolved.get("calendar", ())


def update(core: Core, tx: Transaction, stored: Collection[Schedule], now: Instant) -> None:
    """These schedules have just been saved with new fields."""
    linked = [it for it in stored if it.has_upstream or it.due_at or has_any(it.resolved_fields)]
    if not linked:
        return
    with within("pool"):
        pools.require(tx, {it.resolved_fields["pool"] for it in linked if "pool" in it.resolved_fields})
    known = calendars.StoredCalendars(core)
    # Saving one may have changed another's instance.
    for id in [it.id for it in linked if it.calendar or it.due_at or "dueBy" in it.resolved_fields]:
        if schedule := schedules.get(tx, id, lock=True):
            if schedule.calendar and schedule.calendar in known:
                calendars.follow(core, tx, schedule, known[schedule.calendar], now)
            due_times.watch(tx, schedule, now)
    if waiting := [it for it in linked if it.has_upstream or "after" in it.resolved_fields]:
        _link_upstream(tx, waiting, now)


def require(tx: Transaction, resolved: Fields) -> None:
    """Refuse beforehand what `update` would, for a schedule that is stored later. It takes no lock."""
    with within("pool"):
        pools.require(tx, [resolved["pool"]] if "pool" in resolved else [])
    _find_upstream(tx, resolved.get("after", ()))


def refuse_any(tx: Transaction, name: str, resolved: Fields) -> None:
    """In a caller's transaction, where `update` would take locks that nodes wait for."""
    earlier = schedules.named(tx, [name]).get(name)
    if has_any(resolved) or (earlier and has_any(earlier.resolved_fields)):
        what = "a schedule that has or had a pool, a named calendar, after or dueBy"
        raise InvalidInput(f"within().start() cannot store {what}; use within().schedule(), which can")


def unlink(tx: Transaction, schedule: Schedule) -> None:
    """A locked schedule is about to be deleted, which those that wait for it forbid."""
    if waiting := [it.name for it in dependencies.downstream_of(tx, schedule.id) if it.is_live]:
        names = ", ".join(map(quoted, waiting[:5])) + (f" and {len(waiting) - 5:,} more" if waiting[5:] else "")
        raise Conflict(f"{quoted(schedule.name)} is waited for by {names}; take it out of their `after` first")
    dependencies.replace(tx, [schedule.id], [])


def _link_upstream(tx: Transaction, waiting: list[Schedule], now: Instant) -> None:
    definitions.lock(tx)  # or two edits at once could each close half of a circle
    wanted = {it.id: it.resolved_fields.get("after", ()) for it in waiting}
    found = _find_upstream(tx, {name for names in wanted.values() for name in names})
    before = dependencies.upstream_of(tx, wanted)
    pairs = [(id, found[name].id) for id, names in wanted.items() for name in names]
    dependencies.replace(tx, wanted, pairs)
    _refuse_circles(tx, waiting)
    for id in sorted({*wanted, *(upstream for _, upstream in (*before, *pairs))}):
        if schedule := schedules.get(tx, id, lock=True):
            schedule.has_upstream = 1 if "after" in schedule.resolved_fields else None
            schedule.is_awaited = 1 if dependencies.is_awaited(tx, id) else None
            chains.save(tx, schedule, now)


def _find_upstream(tx: Transaction, names: Collection[str]) -> dict[str, Schedule]:
    found = schedules.named(tx, names)
    for name in names:
        if name not in found or found[name].declared is None:
            near = suggestion(name, schedules.some_names(tx, _NAMES_COMPARED)) if name not in found else ""
            raise InvalidInput(f"there is no schedule {quoted(name)}{near}", "after")
    return found


def _refuse_circles(tx: Transaction, changed: list[Schedule]) -> None:
    upstream: dict[str, list[str]] = {}
    while changed:
        upstream |= {it.name: it.resolved_fields.get("after", []) for it in changed}
        further = {name for it in changed for name in upstream[it.name]} - upstream.keys()
        changed = [*schedules.named(tx, further).values()]
    in_order(upstream)
