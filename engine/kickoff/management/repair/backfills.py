"""A backfill as one thing. Its runs have consecutive ids, which the record of its change holds."""

from collections import Counter

from kickoff.management import changes
from kickoff.management.core import Core, find_schedule, parse_id
from kickoff.model.clock import Instant, to_datetime
from kickoff.model.errors import Conflict, NotFound, quoted
from kickoff.model.repair import BackfillView
from kickoff.model.values import readable
from kickoff.runtime import chains
from kickoff.runtime.abort import abort_queued_runs
from kickoff.store import changes as stored_changes
from kickoff.store import history, instances
from kickoff.store.changes import Change
from kickoff.store.database import Transaction
from kickoff.store.instances import Instance

LISTED = 10
_LOOKED_AT = 1000


def of_schedule(core: Core, name: str) -> list[BackfillView]:
    with core.database.reading() as tx:
        return [_view(tx, made) for made in _made(tx, find_schedule(tx, name).id)[:LISTED]]


def cancel(core: Core, name: str, backfill: str) -> BackfillView:
    def write(tx: Transaction, now: Instant) -> BackfillView:
        schedule = find_schedule(tx, name, lock=True)
        made = next((it for it in _made(tx, schedule.id) if readable(it.new)["instance"] == backfill.strip()), None)
        if made is None:
            raise NotFound(f"{quoted(name)} has no backfill {quoted(backfill)}")
        waiting = [run for run in _live(tx, made, lock=True) if not run.has_begun]
        if not waiting:
            raise Conflict(f"all runs of the backfill {backfill} have begun, so there is nothing to cancel")
        abort_queued_runs(tx, waiting, "its backfill was cancelled", now)
        chains.save(tx, schedule, now)
        before = {"backfill": backfill.strip(), "waiting": len(waiting)}
        changes.record(tx, now, "cancel", schedule.name, schedule.id, before, {"waiting": 0})
        return _view(tx, made)

    return core.write(write)


def _made(tx: Transaction, chain: int) -> list[Change]:
    return [it for it in stored_changes.of_action(tx, chain, "backfill", _LOOKED_AT) if "instance" in readable(it.new)]


def _range(made: Change) -> tuple[int, int, int]:
    """Its chain, and its first and last generation."""
    after = readable(made.new)
    chain, first = parse_id(after["instance"]) or (0, 0)
    return chain, first, first + after["runs"] - 1


def _live(tx: Transaction, made: Change, *, lock: bool = False) -> list[Instance]:
    return instances.where(tx, "run_of = ? AND generation BETWEEN ? AND ? ORDER BY id", *_range(made), lock=lock)


def _view(tx: Transaction, made: Change) -> BackfillView:
    after, (chain, first, last) = readable(made.new), _range(made)
    ended, pending = (
        Counter(history.count_outcomes(tx, chain, first, last)),
        instances.count_runs(tx, chain, first, last),
    )
    cancelled = {readable(it.old).get("backfill") for it in stored_changes.of_action(tx, chain, "cancel", _LOOKED_AT)}
    return BackfillView(
        id=after["instance"],
        first_slot=after["firstSlot"],
        last_slot=after["lastSlot"],
        created_at=to_datetime(made.at),
        who=made.actor,
        status="cancelled" if after["instance"] in cancelled else "running" if pending else "finished",
        runs=after["runs"],
        pending=pending,
        **{outcome: ended[outcome] for outcome in ("completed", "faulted", "aborted")},
    )
