"""Runs that an operator starts: now, again, or for past slots. They change neither the slots nor the count."""

from collections.abc import Callable
from itertools import islice, takewhile

import orjson

from kickoff.management import heads
from kickoff.management.core import Core, find_schedule, parse_id
from kickoff.model.clock import Instant, to_instant
from kickoff.model.errors import Conflict, InvalidInput, NotFound, quoted, within
from kickoff.model.schedule import Timing
from kickoff.model.values import Fields
from kickoff.model.views import Origin
from kickoff.runtime import family, rows
from kickoff.store import chains, history, listings
from kickoff.store.chains import Chain
from kickoff.store.database import Transaction
from kickoff.timing.moments import find_zone, parse_moment
from kickoff.timing.rule import Rule
from kickoff.timing.trigger import slots_from

MAX_BACKFILL = 10_000

_NOT_FOR_ONE_RUN = {field.alias for field in Timing.model_fields.values()} - {"timezone"} | {"allowConcurrent"}


def run_now(core: Core, name: str) -> str:
    return _start(core, "run", lambda tx, now: (find_schedule(tx, name, lock=True), [now]))[0]


def retry(core: Core, name_or_id: str) -> str:
    """Run an ended instance's slot again; by name, that of the schedule's latest faulted run."""

    def choose(tx: Transaction, now: Instant) -> tuple[Chain, list[Instant]]:
        if id := parse_id(name_or_id):
            head, record = chains.get(tx, id[0], lock=True), history.of_instance(tx, *id)
            if head is None or head.given is None or record is None or record.slot is None:
                raise NotFound(f"{name_or_id} is not an ended run of a schedule")
            return head, [min(record.slot, now)]
        head = find_schedule(tx, name_or_id, lock=True)
        for failed in listings.history_page(tx, None, 1, chain=head.id, outcome="faulted"):
            return head, [failed.record.slot or now]
        raise Conflict(f"{quoted(name_or_id)} has no faulted run to retry")

    return _start(core, "retry", choose)[0]


def backfill(core: Core, name: str, start: str, end: str) -> list[str]:
    def choose(tx: Transaction, now: Instant) -> tuple[Chain, list[Instant]]:
        head = find_schedule(tx, name, lock=True)
        return head, _past_slots(head, start, end, now)

    return _start(core, "backfill", choose)


def backfill_slots(core: Core, name: str, start: str, end: str) -> list[Instant]:
    with core.database.reading() as tx:
        return _past_slots(find_schedule(tx, name), start, end, core.clock.now())


def _past_slots(head: Chain, start: str, end: str, now: Instant) -> list[Instant]:
    schedule: Fields = orjson.loads(head.settled or "")
    zone = find_zone(schedule["timezone"])
    with within("from"):
        first = parse_moment(start, zone, now)
    with within("to"):
        last = min(now, to_instant(parse_moment(end, zone, now, end_of_day=True)))
        if last < to_instant(first):
            raise InvalidInput("the range is empty, or lies in the future")
    # A cron's slots are just as well defined before the schedule was made.
    rule = Rule({**schedule, "startDate": first.isoformat()} if "cron" in schedule else schedule).without_limits()
    following = slots_from(rule, rule.after(to_instant(first) - 1), 0)
    slots = list(islice(takewhile(lambda slot: slot <= last, following), MAX_BACKFILL + 1))
    if len(slots) > MAX_BACKFILL:
        raise InvalidInput(f"the range holds more than {MAX_BACKFILL:,} slots; backfill it in parts", "to")
    return slots


def _start(
    core: Core, origin: Origin, choose: Callable[[Transaction, Instant], tuple[Chain, list[Instant]]]
) -> list[str]:
    _ = core.catalog.timer_kickoff

    def write(tx: Transaction, now: Instant) -> list[str]:
        head, slots = choose(tx, now)
        if head.status == "aborted":
            raise Conflict(f"{quoted(head.name)} is aborted; start it anew first")
        action = {
            field: value for field, value in orjson.loads(head.settled or "").items() if field not in _NOT_FOR_ONE_RUN
        }
        deployed, first = heads.process_of(core, head), rows.next_generation(head)
        belonging = {"head": head.id, "parent": head.id, "origin": origin, "wake_at": None}
        runs = [
            # `queued_at` is also the order in which they are admitted.
            {
                **rows.for_single_run(deployed, action, slot, now),
                **belonging,
                "generation": first + n,
                "queued_at": now + n,
            }
            for n, slot in enumerate(slots)
        ]
        if runs:
            chains.insert_all(tx, runs)
            chains.change(tx, head, {"last_generation": runs[-1]["generation"]})
            family.admit(tx, head.id, now)
        return [f"{head.id}.{run['generation']}" for run in runs]

    return core.write(write)
