"""Instances that call, answer and abort one another, inside the transaction that causes it."""

from typing import NamedTuple

import orjson

from kickoff.model.clock import Instant
from kickoff.model.errors import Fault, InvalidInput, NotFound
from kickoff.model.values import Fields, Json, dumps
from kickoff.process.signals import CancelChild, Send, StartChild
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
    def at(cls, row: Claim, effect: StartChild | CancelChild | Send) -> "Caller":
        depth = cls.load(row.caller).depth + 1 if row.caller else 1
        return cls(row.chain, row.generation, effect.step, effect.attempt, depth)

    @classmethod
    def load(cls, stored: str) -> "Caller":
        return cls(*orjson.loads(stored))

    def dump(self) -> str:
        return dumps([*self])


def post(tx: Transaction, chain: int, generation: int, event: Fields, now: Instant) -> None:
    """Put an event in an instance's inbox and wake it, unless it has ended."""
    if row := chains.of_instance(tx, chain, generation, lock=True):
        post_to(tx, row, event, now)


def post_to(tx: Transaction, row: Chain, event: Fields, now: Instant) -> None:
    # Whatever the clocks say, a letter that a claim did not see must count as later than that claim.
    inbox.add(tx, row, dumps(event), max(now, (row.claimed_at or 0) + 1))
    wake_at = None if row.status == "blocked" else min(row.wake_at or now, now)
    chains.change(tx, row, {"has_mail": 1, "wake_at": wake_at})


def answer(
    tx: Transaction, caller: Caller, output: Json, fault: Fields | None, began: Instant | None, now: Instant
) -> None:
    result = {"step": caller.step, "attempt": caller.attempt, "output": output, "fault": fault, "began": began}
    post(tx, caller.chain, caller.generation, {"type": "returned", **result}, now)


def start_child(tx: Transaction, catalog: Catalog, row: Claim, effect: StartChild, now: Instant) -> None:
    caller = Caller.at(row, effect)
    try:
        deployed = catalog.newest(effect.process)
        if deployed.process.is_schedule:
            raise InvalidInput(f"{effect.process} is a schedule, and cannot be called")
        if caller.depth > MAX_DEPTH:
            raise InvalidInput(f"processes call one another more than {MAX_DEPTH} deep")
        columns = rows.for_instance(deployed, deployed.process.accept(effect.input), effect.process, now)
    except (InvalidInput, NotFound) as error:
        answer(tx, caller, None, Fault("invalidRequest", str(error)).dump(), now, now)
        return
    calling = chains.get(tx, row.id)
    family = {"parent": row.chain, "caller": caller.dump(), "pinned": calling and calling.pinned}
    chains.insert_all(tx, [{**columns, **family, "process": effect.process, "created_at": now}])
