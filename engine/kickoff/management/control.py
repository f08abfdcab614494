"""Aborting, stopping, pausing, resuming and deleting."""

from typing import Annotated

from pydantic import Field

from kickoff.interpreter import scheduling
from kickoff.management import changes, links, views
from kickoff.management.core import Core, find_named, find_schedule, parse_id
from kickoff.model.clock import Instant
from kickoff.model.errors import Conflict, NotFound, quoted
from kickoff.model.inputs import Input, Line
from kickoff.model.values import Fields, readable
from kickoff.runtime import chains
from kickoff.runtime.abort import abort_chain, abort_run, abort_schedule
from kickoff.runtime.blocking import post_stop, stands_at_a_fault
from kickoff.store import failures, history, instances, mailboxes, schedules, waiters
from kickoff.store.database import Transaction
from kickoff.store.instances import Instance
from kickoff.store.moves import Paused, Queued, Unblocked
from kickoff.store.schedules import Schedule
from kickoff.timing.catch_up import Position, skip
from kickoff.timing.rule import Rule


class Pause(Input):
    reason: Annotated[Line, Field(max_length=1000)] | None = None


def abort(core: Core, name_or_id: str) -> None:
    core.write(lambda tx, now: abort_in(tx, name_or_id, now))


def abort_in(tx: Transaction, name_or_id: str, now: Instant) -> None:
    id = parse_id(name_or_id)
    chain = id[0] if id else find_named(tx, name_or_id).id
    mailboxes.lock_all(tx, waiters.processes_of(tx, chain))
    schedule = schedules.get(tx, chain, lock=True)
    if id and not _has_existed(tx, schedule, *id):
        raise NotFound(f"there is no instance {name_or_id}")
    if id and schedule and schedule.is_earlier_use(id[1]):
        raise Conflict(f"{name_or_id} has ended, and the name {quoted(schedule.name)} now belongs to a later instance")
    before = _standing(schedule) if schedule else None
    reason = "it was aborted"
    if abort_schedule(tx, schedule, reason, now) if schedule else abort_chain(tx, chain, reason, now):
        changes.record(tx, now, "abort", name_or_id, chain, before, {"status": "aborted"})


def stop(core: Core, name_or_id: str) -> None:
    def write(tx: Transaction, now: Instant) -> None:
        schedule, rows = _lock(tx, name_or_id)
        running = [row for row in rows if _can_be_stopped(row, schedule, is_named=not parse_id(name_or_id))]
        if not running:
            raise Conflict(f"{quoted(name_or_id)} is not running")
        for row in running:
            if row.run_of and not stands_at_a_fault(row) and (row.status == "blocked" or not row.has_begun):
                abort_run(tx, row, "it was stopped" if row.has_begun else "it was stopped before it began", now)
            else:
                post_stop(tx, [row], now)
        if schedule and schedule.has_runs:
            chains.save(tx, schedule, now)
        changes.record(
            tx, now, "stop", name_or_id, running[0].chain, after={"instances": [it.public_id for it in running]}
        )

    core.write(write)


def _can_be_stopped(row: Instance, schedule: Schedule | None, *, is_named: bool) -> bool:
    if row.run_of:
        return not (is_named and row.status == "queued")
    if row.status == "blocked":
        return stands_at_a_fault(row)
    if schedule is None or schedule.declared is None:
        return True
    # One that hands on first moves to a row of its own before its activity begins. To stop it sooner would leave the
    # chain without a successor.
    input = readable(row.state).get("input")
    return row.has_begun and not (input and scheduling.hands_on_first(scheduling.schedule_in(input) or {}))


def pause(tx: Transaction, schedule: Schedule, reason: str | None, now: Instant) -> None:
    """A run that is under way goes on to its end. One that is paused already keeps its reason, unless given another."""
    if not schedule.is_live or schedule.is_blocked:
        raise Conflict(f"{quoted(schedule.name)} is {views.schedule_status(schedule)}, so there is nothing to pause")
    if schedule.status == "paused" and reason in (None, schedule.reason):
        return
    before, current = _standing(schedule), schedule.current
    schedule.status, schedule.reason = "paused", reason
    if current and not current.has_begun and current.status != "paused":
        instances.move(tx, current, Paused())
    chains.save(tx, schedule, now)
    changes.record(tx, now, "pause", schedule.name, schedule.id, before, _standing(schedule))


def pause_named(core: Core, name: str, reason: str | None) -> None:
    reason = Pause.parse({"reason": reason}).reason or None
    core.write(lambda tx, now: pause(tx, find_schedule(tx, name, lock=True), reason, now))


def resume(core: Core, tx: Transaction, schedule: Schedule, now: Instant) -> None:
    """Let a paused or blocked schedule go on."""
    if not schedule.is_live:
        raise Conflict(f"{quoted(schedule.name)} is {schedule.status} and cannot be resumed; start it anew")
    before, was_paused, current = _standing(schedule), schedule.status == "paused", schedule.current
    if not (was_paused or schedule.is_blocked):
        return
    schedule.status, schedule.reason = "active", None
    if current is None or (current.has_begun and (not schedule.is_blocked or stands_at_a_fault(current))):
        chains.save(tx, schedule, now)
    elif schedule.resolved is None:
        instances.move(tx, current, Unblocked(now))
        chains.save(tx, schedule, now)
    elif fields := schedule.resolved_fields:
        # The instance is made anew from the schedule, which also mends one that could not be read.
        position = Position(current.slot, current.runs)
        if current.status == "paused":
            position = skip(Rule(fields), position, now, "paused")
        chains.move_to(tx, schedule, chains.process_of(core.catalog, schedule), fields, position, now)
    else:
        cause = "cannot be read; edit it, or abort it and start anew"
        raise Conflict(f"the stored fields of {quoted(schedule.name)} {cause}")
    changes.record(tx, now, "resume", schedule.name, schedule.id, before, _standing(schedule))


def resume_chain(core: Core, tx: Transaction, name_or_id: str, now: Instant) -> None:
    """Let what is paused go on, or what is blocked because no node could go on with it."""
    schedule, rows = _lock(tx, name_or_id)
    id = parse_id(name_or_id)
    if id and not rows:
        raise NotFound(f"there is no live instance {name_or_id}")
    means_schedule = schedule is not None and not (id and rows and rows[0].run_of)
    if means_schedule and id and schedule:
        rows = instances.runs_of(tx, schedule.id)
    blocked = [row for row in rows if row.status == "blocked" and (row.run_of or not schedule)]
    blocked = [row for row in blocked if not stands_at_a_fault(row)]  # each of those is resumed by its id
    if schedule and means_schedule and (schedule.is_live or not blocked):
        resume(core, tx, schedule, now)
    for row in blocked:
        before = {"status": "blocked", "reason": row.reason}
        # A schedule's run gave up its place when it was blocked, so it queues for another.
        instances.move(tx, row, Queued(now) if schedule and schedule.concurrency else Unblocked(now))
        changes.record(tx, now, "resume", row.public_id, row.chain, before, {"status": "waiting"})
    if schedule and schedule.concurrency and blocked:
        schedule.has_runs = 1
        chains.save(tx, schedule, now)


def delete_schedule(core: Core, name: str) -> str | None:
    def write(tx: Transaction, now: Instant) -> str | None:
        mailboxes.lock_all(tx, waiters.processes_of(tx, find_named(tx, name).id))
        schedule = find_named(tx, name, lock=True)
        before = schedule.declared_fields or {"process": schedule.process}
        links.unlink(tx, schedule)
        abort_schedule(tx, schedule, "its schedule was deleted", now)
        schedules.delete(tx, schedule.id)
        failures.remove_chain(tx, schedule.id)
        changes.record(tx, now, "delete", schedule.name, schedule.id, before)
        return schedule.source

    return core.write(write)


def _lock(tx: Transaction, name_or_id: str) -> tuple[Schedule | None, list[Instance]]:
    """By id, one instance and any schedule of it. By name, a schedule and all of its instances."""
    if id := parse_id(name_or_id):
        schedule = schedules.get(tx, id[0], lock=True)
        if schedule and schedule.current and schedule.current.key == id:
            return schedule, [schedule.current]
        return schedule, [*instances.find_all(tx, [id], lock=True).values()]
    schedule = find_named(tx, name_or_id, lock=True)
    return schedule, [*filter(None, [schedule.current]), *instances.runs_of(tx, schedule.id)]


def _standing(schedule: Schedule) -> Fields:
    reason = views.schedule_reason(schedule)
    return {"status": views.schedule_status(schedule), **({"reason": reason} if reason else {})}


def _has_existed(tx: Transaction, schedule: Schedule | None, chain: int, generation: int) -> bool:
    if schedule:
        return 1 <= generation < schedule.generation_after(schedule.generation)
    if current := instances.current(tx, chain):
        return 1 <= generation <= current.generation
    return bool(instances.find(tx, (chain, generation)) or history.of_instance(tx, chain, generation))
