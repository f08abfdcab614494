"""Leaving failures as they are."""

from kickoff.management import changes
from kickoff.management.core import find_named, parse_id
from kickoff.management.repair import retrying
from kickoff.management.repair.resuming import no_instance
from kickoff.model.clock import Instant, to_iso
from kickoff.model.errors import Conflict, quoted
from kickoff.runtime import chains
from kickoff.store import failures, history, instances, schedules
from kickoff.store.database import Transaction


def dismiss(tx: Transaction, name_or_id: str, now: Instant) -> int:
    id = parse_id(name_or_id)
    id = id and retrying.run_that_called(tx, id)
    chain = id[0] if id else find_named(tx, name_or_id).id
    schedule, one = schedules.get(tx, chain, lock=True), failures.get(tx, id) if id else None
    if id and not (one or instances.find(tx, id) or history.of_instance(tx, *id)):
        raise no_instance(id)
    if not (count := failures.dismiss(tx, chain, id[1] if id else None)):
        raise Conflict(f"{quoted(name_or_id)} has no failure to dismiss")
    if schedule and schedule.failing_since and not failures.unrepaired(tx, chain, None, 1):
        schedule.failing_since, schedule.alert = None, None if schedule.alert == "failing" else schedule.alert
        chains.save(tx, schedule, now)
    slot = {"slot": to_iso(one.slot)} if one and one.slot is not None else {}
    changes.record(tx, now, "dismiss", name_or_id, chain, {"unrepaired": count, **slot}, {"unrepaired": 0})
    return count
