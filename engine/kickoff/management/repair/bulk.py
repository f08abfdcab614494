"""Resuming, retrying, dismissing or aborting all the instances that match."""

from kickoff.management import control
from kickoff.management.core import Core, find_schedule, parse_id
from kickoff.management.queries import read_period
from kickoff.management.repair import dismissing, retrying
from kickoff.management.repair.batches import each_in_batches
from kickoff.management.repair.opened import public
from kickoff.management.repair.resuming import Resuming
from kickoff.model.clock import Instant
from kickoff.model.errors import InvalidInput, NotFound, quoted, suggestion
from kickoff.model.repair import Bulk, BulkResult, Repair
from kickoff.store import failures, instances, selections
from kickoff.store.claims import IN_BULK
from kickoff.store.database import Transaction
from kickoff.store.selections import Selection
from kickoff.store.tables import InstanceId

ACTIONS = ("resume", "retry", "dismiss", "abort")
_IDS_SHOWN = 100


def in_bulk(core: Core, action: str, asked: Bulk) -> BulkResult:
    if action not in ACTIONS:
        raise NotFound(f"{quoted(action)} cannot be done in bulk{suggestion(action, ACTIONS)}")
    repair = Repair(**{field: getattr(asked, field) for field in Repair.model_fields})
    if action != "resume" and (mends := repair.model_dump(exclude_defaults=True)):
        raise InvalidInput("has a meaning only for resume", next(iter(mends)))
    core.catalog.refresh()
    ids = _matching(core, action, asked)
    shown = [*map(public, ids[:_IDS_SHOWN])]
    if asked.dry_run:
        return BulkResult(count=len(ids), ids=shown, done=0, left=[], next=None)

    def act(tx: Transaction, id: InstanceId, now: Instant) -> None:
        if action == "abort":
            control.abort_in(tx, public(id), now)
        elif action == "retry":
            retrying.retry(core, tx, id, now, in_bulk=True)
        elif action == "dismiss":
            dismissing.dismiss(tx, public(id), now)
        elif not _has_been_resumed(tx, id):
            Resuming(core, tx, id, repair, now, lock=True).write(IN_BULK)

    taken = ids[: asked.limit]
    done, left = each_in_batches(core, taken, act)
    cursor = public(taken[-1]) if len(taken) < len(ids) else None
    return BulkResult(count=len(ids), ids=shown, done=len(done), left=left, next=cursor)


def _matching(core: Core, action: str, asked: Bulk) -> list[InstanceId]:
    if not (asked.process or asked.schedule or asked.fault or asked.since or asked.until or asked.dry_run):
        raise InvalidInput("say which instances are meant: by process, schedule, fault, since or until")
    if (after := parse_id(asked.cursor or "0.0")) is None:
        raise InvalidInput(f"{quoted(asked.cursor)} is not one that an earlier call has given", "cursor")
    now = core.now()
    since, until = read_period(core, asked.since, asked.until)
    with core.database.reading() as tx:
        if asked.process and not (asked.process.isprintable() and selections.is_known(tx, asked.process)):
            raise NotFound(f"there is no process {quoted(asked.process)}")
        chain = find_schedule(tx, asked.schedule).id if asked.schedule else None
        wanted = Selection(asked.process or None, chain, asked.fault or None, since, until)
        if action == "abort":
            ids = selections.live(tx, wanted, now)
        else:
            # Callers stand for their children, or each would be counted, and retried, a second time.
            ids = selections.faulted(tx, wanted, with_children=bool(asked.process))
            ids += selections.blocked(tx, wanted) if action == "resume" else []
    return sorted(id for id in ids if id > after)


def _has_been_resumed(tx: Transaction, id: InstanceId) -> bool:
    """By someone else meanwhile, or along with its caller."""
    return not (failures.get(tx, id) or ((row := instances.find(tx, id)) and row.status == "blocked"))
