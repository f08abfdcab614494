"""Doing one thing to many instances, in transactions that are too short to hold up other work."""

import time
from collections.abc import Callable, Sequence
from functools import partial

from kickoff.management.core import Core
from kickoff.management.repair.opened import public
from kickoff.model.clock import Instant
from kickoff.model.errors import Conflict, InvalidInput, NotFound
from kickoff.model.repair import Left
from kickoff.store.database import Transaction
from kickoff.store.tables import InstanceId

# In seconds. SQLite has one writer at a time, and the others only try again now and then.
_LONGEST_TRANSACTION = 0.05
_PAUSE = 0.02

Action = Callable[[Transaction, InstanceId, Instant], object]


def each_in_batches(
    core: Core, ids: Sequence[InstanceId], act: Action, *, writes: bool = True
) -> tuple[list[str], list[Left]]:
    """Returns those that were done, and those that `act` refused. It must refuse before it writes anything."""
    reasons: list[str | None] = []
    while len(reasons) < len(ids):
        batch = partial(_batch, ids, len(reasons), act)
        if writes:
            time.sleep(_PAUSE if reasons else 0)
            reasons += core.write(batch)
        else:
            now = core.now()
            with core.database.reading() as tx:
                reasons += batch(tx, now)
    outcomes = [*zip(map(public, ids), reasons, strict=True)]
    return [id for id, reason in outcomes if not reason], [Left(id=id, reason=it) for id, it in outcomes if it]


def _batch(ids: Sequence[InstanceId], start: int, act: Action, tx: Transaction, now: Instant) -> list[str | None]:
    reasons: list[str | None] = []
    deadline = time.monotonic() + _LONGEST_TRANSACTION
    while start + len(reasons) < len(ids) and not (reasons and time.monotonic() > deadline):
        try:
            act(tx, ids[start + len(reasons)], now)
            reasons.append(None)
        except (Conflict, InvalidInput, NotFound) as refusal:
            reasons.append(str(refusal))
    return reasons
