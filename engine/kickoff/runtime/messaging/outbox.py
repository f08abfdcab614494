"""Events for other instances, posted inside the transaction that causes them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import orjson

from kickoff.model.clock import Instant
from kickoff.model.values import Fields, Json, dumps
from kickoff.store import inbox, instances
from kickoff.store.database import Transaction
from kickoff.store.inbox import Posted
from kickoff.store.instances import Claim, Instance
from kickoff.store.moves import GotMail
from kickoff.store.tables import InstanceId

STOP: Fields = {"type": "stop"}


class Caller(NamedTuple):
    """The step that waits for a child's end, or for a reply."""

    chain: int
    generation: int
    step: int
    attempt: int
    depth: int

    @classmethod
    def at(cls, row: Claim, step: int, attempt: int) -> "Caller":
        return cls(*row.key, step, attempt, cls.load(row.caller).depth + 1 if row.caller else 1)

    @classmethod
    def load(cls, stored: str) -> "Caller":
        return cls(*orjson.loads(stored))

    def dump(self) -> str:
        return dumps([*self])


class Outbox:
    """Gathers results for waiting steps, so that any number of them cost the same few statements."""

    def __init__(self) -> None:
        self._events: dict[InstanceId, list[Fields]] = defaultdict(list)

    def returned(
        self,
        caller: Caller,
        output: Json,
        fault: Fields | None,
        began: Instant | None = None,
        secrets: Sequence[str] = (),
        child: str | None = None,
    ) -> None:
        result = {"step": caller.step, "attempt": caller.attempt, "output": output, "fault": fault, "began": began}
        self._events[caller[:2]].append({"type": "returned", **result, "secrets": secrets, "child": child})

    def post(self, tx: Transaction, now: Instant) -> None:
        """Instances that have ended get nothing."""
        if self._events:
            rows = instances.find_all(tx, self._events, lock=True)
            post(tx, [(row, self._events[id]) for id, row in rows.items()], now)


def post(tx: Transaction, events: Collection[tuple[Instance, Sequence[Fields]]], now: Instant) -> None:
    """Put events in the inboxes of locked instances, and wake those."""
    # Whatever the clocks say, mail that a claim did not see must count as later than that claim.
    inbox.add(
        tx,
        [Posted(*row.key, max(now, (row.claimed_at or 0) + 1), dumps(event)) for row, own in events for event in own],
    )
    instances.move_all(
        tx, [(row, GotMail(min(row.wake_at or now, now) if row.status == "waiting" else None)) for row, _ in events]
    )
