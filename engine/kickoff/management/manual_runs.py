"""Runs that an operator starts: now, again, or for past slots. They change neither the slots nor the count."""

from collections.abc import Callable
from itertools import islice, takewhile

from kickoff.management import changes
from kickoff.management.core import Core, find_schedule
from kickoff.model.clock import SECOND, Instant, to_instant, to_iso
from kickoff.model.errors import Conflict, InvalidInput, quoted, within
from kickoff.model.identity import random_root
from kickoff.model.schedule import Timing
from kickoff.model.views import Origin
from kickoff.runtime import chains, new_instances
from kickoff.store import instances
from kickoff.store.database import Transaction
from kickoff.store.schedules import Schedule
from kickoff.timing.moments import find_zone, parse_moment
from kickoff.timing.preview import days_off_in
from kickoff.timing.rule import Rule
from kickoff.timing.trigger import slots_from

MAX_BACKFILL = 10_000

_NOT_FOR_ONE_RUN = {field.alias for field in Timing.model_fields.values()} - {"timezone"} | {"allowConcurrent"}


def run_now(core: Core, name: str) -> str:
    return _start(core, "run", lambda tx, now: (find_schedule(tx, name, lock=True), [now]))[0]


def backfill(core: Core, name: str, start: str, end: str) -> list[str]:
    def choose(tx: Transaction, now: Instant) -> tuple[Schedule, list[Instant]]:
        schedule = find_schedule(tx, name, lock=True)
        return schedule, _past_slots(schedule, start, end, now)

    return _start(core, "backfill", choose)


def backfill_slots(core: Core, name: str, start: str, end: str) -> list[Instant]:
    with core.database.reading() as tx:
        return _past_slots(find_schedule(tx, name), start, end, core.clock.now())


def backfill_note(core: Core, name: str, start: str, end: str) -> str | None:
    with core.database.reading() as tx:
        rule, first, last = _past_range(find_schedule(tx, name), start, end, core.clock.now())
    return days_off_in(rule, first, last)


def _past_range(schedule: Schedule, start: str, end: str, now: Instant) -> tuple[Rule, Instant, Instant]:
    fields = schedule.resolved_fields
    zone = find_zone(fields["timezone"])
    with within("from"):
        first = parse_moment(start, zone, now)
    with within("to"):
        last = to_instant(parse_moment(end, zone, now, end_of_day=True))
        # A slot is shown to the second, so a time that is given so takes in all of that second.
        last = min(now, last if "." in end or last % SECOND else last + SECOND - 1)
        if last < to_instant(first):
            raise InvalidInput("the range is empty, or lies in the future")
    return Rule(fields).for_the_past().without_limits(), to_instant(first), last


def _past_slots(schedule: Schedule, start: str, end: str, now: Instant) -> list[Instant]:
    rule, first, last = _past_range(schedule, start, end, now)
    following = slots_from(rule, rule.after(first - 1), 0)
    slots = list(islice(takewhile(lambda slot: slot <= last, following), MAX_BACKFILL + 1))
    if len(slots) > MAX_BACKFILL:
        raise InvalidInput(f"the range holds more than {MAX_BACKFILL:,} slots; backfill it in parts", "to")
    return slots


def _start(
    core: Core, origin: Origin, choose: Callable[[Transaction, Instant], tuple[Schedule, list[Instant]]]
) -> list[str]:
    return core.write(lambda tx, now: queue(core, tx, *choose(tx, now), origin, now))


def queue(
    core: Core, tx: Transaction, schedule: Schedule, slots: list[Instant], origin: Origin, now: Instant
) -> list[str]:
    """Give a locked schedule a run for each slot, and return their ids."""
    if schedule.status == "aborted":
        raise Conflict(f"{quoted(schedule.name)} is aborted; start it anew first")
    action = {field: value for field, value in schedule.resolved_fields.items() if field not in _NOT_FOR_ONE_RUN}
    deployed, first = chains.process_of(core.catalog, schedule), schedule.generation_after(schedule.generation)
    runs = [
        # `queued_at` is also the order in which they are admitted.
        new_instances.for_slot(deployed, action, random_root(), slot, 0, now)._replace(
            generation=first + n,
            run_of=schedule.id,
            origin=origin,
            status="queued",
            wake_at=None,
            queued_at=now + n,
        )
        for n, slot in enumerate(slots)
    ]
    if runs:
        instances.create(tx, runs)
        schedule.manual_generation, schedule.has_runs = runs[-1].generation, 1
        chains.save(tx, schedule, now)
        after = {"runs": len(runs), "firstSlot": to_iso(slots[0]), "lastSlot": to_iso(slots[-1])}
        after["instance"] = f"{schedule.id}.{first}"
        changes.record(tx, now, origin, schedule.name, schedule.id, after=after)
    return [f"{schedule.id}.{run.generation}" for run in runs]
