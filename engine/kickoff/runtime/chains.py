"""Keeps a schedule and its instances in step. Whoever calls these holds the schedule's lock."""

from kickoff.model.clock import Instant
from kickoff.model.values import Fields
from kickoff.runtime import new_instances, upstream
from kickoff.runtime.catalog import Catalog, Deployed
from kickoff.store import dependencies, history, instances, large_values, schedules, steps
from kickoff.store.database import Transaction
from kickoff.store.instances import Instance
from kickoff.store.moves import Admitted, Awaiting, Created, Ended, Replaced, ScheduleChanged
from kickoff.store.schedules import Schedule
from kickoff.timing.catch_up import Position


def process_of(catalog: Catalog, schedule: Schedule) -> Deployed:
    """TimerKickoff, or the user's copy of it that this schedule was started with."""
    return catalog.newest_like(
        schedule.process, schedule.current.definition if schedule.current else schedule.definition
    )


def as_current(schedule: Schedule, new: Created, generation: int) -> Created:
    new = new._replace(generation=generation, needs_schedule=schedule.concerns(generation))
    return new._replace(status="paused", wake_at=None) if schedule.status == "paused" and not new.reason else new


def finish(schedule: Schedule, generation: int, runs: int) -> None:
    """Its instance has no successor. A manual schedule needs none to stay active."""
    schedule.final_generation, schedule.final_runs, schedule.edited_at = generation, runs, None
    if "manual" not in schedule.resolved_fields:
        schedule.status, schedule.reason = "finished", None


def move_to(
    tx: Transaction, schedule: Schedule, deployed: Deployed, fields: Fields, position: Position, now: Instant
) -> None:
    """Swap a schedule's current instance, which no node has, for one at `position`, and save the schedule."""
    old = schedule.current
    history.append(tx, new_instances.skipped_records((schedule.id, schedule.generation), deployed.id, position, now))
    if not schedule.is_live:
        schedule.status, schedule.reason = "active", None
    if position.slot is None:
        finish(schedule, schedule.generation, position.runs)
        if old:
            instances.move(tx, old, Ended())
        schedule.current = None
    else:
        new = new_instances.for_slot(deployed, fields, schedule.uid, position.slot, position.runs, now)
        set_current(tx, schedule, new._replace(queued_at=old.queued_at) if old and old.slot == position.slot else new)
    save(tx, schedule, now)


def set_current(tx: Transaction, schedule: Schedule, new: Created) -> Instance:
    """It takes the id of the instance that it replaces, unless that has begun."""
    old, schedule.edited_at = schedule.current, None
    generation = old.generation if old and not old.has_begun else schedule.generation_after(schedule.generation)
    new = as_current(schedule, new, generation)
    if old is None:
        schedule.current = instances.create_in_chain(tx, schedule.id, new)
        return schedule.current
    if old.has_begun or '"apart":' in old.state:  # it leaves no record that these could be found by
        steps.remove(tx, old.key)
        large_values.remove(tx, old.key)
    instances.move(tx, old, Replaced.by(new))
    return old


def save(tx: Transaction, schedule: Schedule, now: Instant) -> None:
    """Store a schedule that has changed, and let its instances know."""
    update_instances(tx, schedule, now)
    schedules.save(tx, schedule)


def update_instances(tx: Transaction, schedule: Schedule, now: Instant) -> None:
    if schedule.has_runs:
        _admit(tx, schedule, now)
    current = schedule.current
    if current and schedule.concerns(current.generation) and not current.needs_schedule:
        instances.move(tx, current, ScheduleChanged(current.pinned))
    if schedule.is_awaited:
        schedules.save_standing(tx, [schedule])
        wake_downstream(tx, schedule, now)


def wake_downstream(tx: Transaction, schedule: Schedule, now: Instant) -> None:
    """Have the slots that wait for a schedule look again."""
    for other in dependencies.downstream_of(tx, schedule.id, lock=True):
        current = other.current
        if current and current.reason and current.full_status == "waiting" and not current.has_begun:
            instances.move(tx, current, Awaiting(current.reason, now, current.queued_at))
        if other.has_runs:
            _admit(tx, other, now)


def pin(tx: Transaction, schedule: Schedule) -> None:
    """A run that waited for a node which the schedule no longer names would keep its place for ever."""
    pinned = new_instances.pinned(schedule.resolved_fields)
    rows = [
        *filter(None, [schedule.current]),
        *instances.runs_of(tx, schedule.id),
        *instances.children(tx, schedule.id),
    ]
    instances.move_all(tx, [(row, ScheduleChanged(pinned, row.needs_schedule)) for row in rows if row.pinned != pinned])


def has_no_room(tx: Transaction, schedule: Schedule) -> bool:
    """Whether its current instance must wait for other runs to end."""
    limit = schedule.concurrency if schedule.has_runs else None
    return limit is not None and instances.count_admitted_runs(tx, schedule.id) >= limit


def _admit(tx: Transaction, schedule: Schedule, now: Instant) -> None:
    """Give the free places to the current instance, if it queues, and then to the oldest runs."""
    current, admitted = schedule.current, instances.count_admitted_runs(tx, schedule.id)
    free = (schedule.concurrency or 0) - admitted - (schedule.has_begun and not schedule.is_blocked)
    if current and current.queued_at and not (current.has_begun or current.reason) and free > 0:
        if current.status == "queued":
            instances.move(tx, current, Admitted(now, current.queued_at))
        free -= 1
    queued = instances.queued_runs(tx, schedule.id, max(free, 1))
    ready = _ready(tx, schedule, queued[:free], free) if free > 0 else []
    instances.move_all(tx, [(run, Admitted(now, None)) for run in ready])
    schedule.has_runs = 1 if admitted or queued else None


def _ready(tx: Transaction, schedule: Schedule, oldest: list[Instance], free: int) -> list[Instance]:
    """A backfill waits, in order and holding no place, for the schedules that it runs after. Other runs pass it."""
    for number, run in enumerate(oldest if schedule.has_upstream else ()):
        if run.origin == "backfill" and (awaited := upstream.awaited(tx, schedule, run.slot or 0, is_backfill=True)):
            instances.move(tx, run, Awaiting(f"it waits for {awaited}", None, run.queued_at))
            others = dependencies.queued_out_of_order(tx, schedule.id, free)
            return [*{run.id: run for run in (*oldest[:number], *others)}.values()][:free]
    return oldest
