"""Keeps the runs of one schedule from overlapping more than it allows. Every function needs the head's lock."""

from kickoff.model.clock import Instant
from kickoff.runtime import rows
from kickoff.store import chains
from kickoff.store.chains import NOBODY, Chain, Claim
from kickoff.store.database import Transaction


def must_queue(tx: Transaction, head: Claim, now: Instant) -> bool:
    """Put back a head that was just claimed, if its runs leave no place for it."""
    if not isinstance(head, Chain) or head.concurrency is None or head.has_begun:
        return False
    if chains.count_admitted_runs(tx, head.id) < head.concurrency:
        return False
    chains.change(tx, head, {"owner": NOBODY, "claimed_at": None, "wake_at": None, "queued_at": head.queued_at or now})
    return True


def admit(tx: Transaction, head_id: int, now: Instant, outcome: str = "") -> None:
    """Give the free places to the head, if it queues, and then to the oldest runs. `outcome` is that of a run's end."""
    head = chains.get(tx, head_id, lock=True)
    if head is None:
        return
    changes = rows.health(head, outcome, now)
    if head.concurrency is not None:
        admitted = chains.count_admitted_runs(tx, head.id)
        free = head.concurrency - admitted - (head.has_begun and head.status != "blocked")
        if head.queued_at and not head.has_begun and head.status == "active" and free > 0:
            changes["wake_at"] = head.wake_at or now
            free -= 1
        queued = chains.queued_runs(tx, head.id, max(free, 1))
        for run in queued[: max(free, 0)]:
            chains.change(tx, run, {"queued_at": None, "wake_at": now})
        changes["has_runs"] = 1 if admitted or queued else None
    chains.change(tx, head, changes)


def pin_runs(tx: Transaction, head_id: int, pinned: str | None) -> None:
    """A run that waited for a node which the schedule no longer names would keep its place for ever."""
    for child in chains.children(tx, head_id):
        chains.change(tx, child, {"pinned": pinned})
