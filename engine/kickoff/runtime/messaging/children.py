"""Instances that call, answer and abort one another, inside the transaction that causes it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import orjson

from kickoff.interpreter.signals import CancelChild, Send, StartChild, StopChild
from kickoff.model.clock import Instant
from kickoff.model.errors import Fault, InvalidInput, NotFound
from kickoff.model.values import Fields, Json, dumps
from kickoff.runtime import rows
from kickoff.runtime.catalog import Catalog
from kickoff.store import chains, inbox
from kickoff.store.chains import Chain, Claim
from kickoff.store.database import Transaction

MAX_DEPTH = 100


class Caller(NamedTuple):
    """The step that waits for a child's end."""

    chain: int
    generation: int
    step: int
    attempt: int
    depth: int

    @classmethod
    def at(cls, row: Claim, effect: StartChild | StopChild | CancelChild | Send) -> "Caller":
        depth = cls.load(row.caller).depth + 1 if row.caller else 1
        return cls(row.chain, row.generation, effect.step, effect.attempt, depth)

    @classmethod
    def load(cls, stored: str) -> "Caller":
        return cls(*orjson.loads(stored))

    def dump(self) -> str:
        return dumps([*self])


def post(tx: Transaction, chain: int, generation: int, event: Fields, now: Instant) -> None:
    """Put an event in an instance's inbox and wake it, unless it has ended."""
    post_all(tx, chains.of_instance(tx, chain, generation, lock=True), [event], now)


def post_all(tx: Transaction, row: Chain | None, events: Sequence[Fields], now: Instant) -> None:
    if row is None:
        return
    # Whatever the clocks say, a letter that a claim did not see must count as later than that claim.
    inbox.add(tx, row, map(dumps, events), max(now, (row.claimed_at or 0) + 1))
    wake_at = None if row.status == "blocked" else min(row.wake_at or now, now)
    chains.change(tx, row, {"has_mail": 1, "wake_at": wake_at})


class Returns:
    """Results for waiting steps. They are gathered, since a caller with many branches is costly to read and write."""

    def __init__(self) -> None:
        self._events: dict[tuple[int, int], list[Fields]] = defaultdict(list)

    def add(self, caller: Caller, output: Json, fault: Fields | None, began: Instant | None = None) -> "Returns":
        result = {"step": caller.step, "attempt": caller.attempt, "output": output, "fault": fault, "began": began}
        self._events[caller.chain, caller.generation].append({"type": "returned", **result})
        return self

    def post(self, tx: Transaction, now: Instant) -> None:
        for instance, events in sorted(self._events.items()):
            post_all(tx, chains.of_instance(tx, *instance, lock=True), events, now)


def start_children(
    tx: Transaction, catalog: Catalog, row: Claim, starts: Sequence[StartChild], returns: Returns, now: Instant
) -> None:
    calling = chains.get(tx, row.id)
    family = {"parent": row.chain, "pinned": calling and calling.pinned, "created_at": now}
    children = []
    for start in starts:
        caller = Caller.at(row, start)
        try:
            deployed = catalog.newest(start.process)
            if deployed.process.is_schedule:
                raise InvalidInput(f"{start.process} is a schedule, and cannot be called")
            if caller.depth > MAX_DEPTH:
                raise InvalidInput(f"processes call one another more than {MAX_DEPTH} deep")
            columns = rows.for_instance(deployed, deployed.process.accept(start.input), start.process, now)
            children.append({**columns, **family, "caller": caller.dump(), "process": start.process})
        except (InvalidInput, NotFound) as error:
            returns.add(caller, None, Fault("invalidRequest", str(error)).dump(), now)
    chains.insert_all(tx, children)
