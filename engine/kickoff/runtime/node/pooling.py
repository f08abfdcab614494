"""A node's dealings with pools: what it has to report, and when it asks for permits."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from kickoff.activities import ACTIVITIES
from kickoff.model.clock import SECOND, Clock, Instant
from kickoff.runtime.node.claiming import LEAVE_TO_OTHERS
from kickoff.runtime.node.commit import Commit
from kickoff.runtime.node.workload import Workload
from kickoff.runtime.pools import lines
from kickoff.runtime.pools.granting import Granting, Grants
from kickoff.runtime.pools.lines import Needs
from kickoff.runtime.pools.permits import Permit
from kickoff.store.database import Transaction
from kickoff.store.pools import turns

# In seconds: how soon a node asks again, after another had the pool's lock, or after it could start none of the calls.
_AFTER_A_LOCK, _WHEN_STUCK = 0.01, 0.25
_STAYS_WARM = 10 * SECOND


@dataclass
class PoolExchange:
    """What one transaction did in pools."""

    node: int
    returned: list[Permit]
    reported: list[Permit]
    grants: Grants = field(default_factory=Grants)


class Pooling:
    def __init__(self, clock: Clock, label: str, workload: Workload) -> None:
        self._clock = clock
        self._label = label
        self._workload = workload
        self._unreported: dict[Permit, None] = {}
        """Those whose start still counts from the latest possible moment."""
        self._last_ends: dict[tuple[str, str], Instant] = {}
        self._lacking_code: dict[int, float] = {}
        """By row: until when an instance is left to nodes that can import what it calls."""
        self._not_before = 0.0
        self._due_at: Instant | None = None

    def see(self, due_at: Instant | None) -> None:
        """`due_at` is when the next key has its turn."""
        if due_at != self._due_at:
            self._due_at, self._not_before = due_at, 0.0

    def next_wake(self, now: Instant) -> Instant | None:
        if self._due_at is None and not self._unreported:
            return None
        # A call that has not begun is looked at again when it might have arrived.
        reports = [it.arrival() or now + max(it.period // 20, SECOND // 100) for it in self._unreported]
        return min((wake for wake in (self._due_at, *reports) if wake is not None and wake > now), default=None)

    def not_before(self, now: Instant, *, may_start: bool) -> float | None:
        """From when on the node needs a transaction for its pools' sake, on the monotonic clock."""
        if self._workload.spent_permits or (self._unreported and self._to_report(now)):
            return 0.0
        return self._not_before if may_start and self._due_at is not None and self._due_at <= now else None

    def exchange(
        self, tx: Transaction, commit: Commit, node: int, now: Instant, wakes: Mapping[str, Instant], *, may_start: bool
    ) -> PoolExchange | None:
        """After `commit` has saved the node's instances. `wakes` says when other work of each kind is due."""
        workload = self._workload
        saved = [claimed for claimed in workload.unsaved if claimed.uses_pools]
        is_due = self._due_at is not None and self._due_at <= now
        if not (saved or is_due or workload.spent_permits or self._unreported):
            return None
        done = PoolExchange(node, [it for it in workload.spent_permits if it.call.node == node], self._to_report(now))
        for claimed in saved:
            done.returned += claimed.unused_permits(is_kept=claimed in commit.kept)
        lines.report_starts(tx, {*done.reported, *(it for it in done.returned if it in self._unreported)})
        lines.give_back(tx, done.returned, now)
        needs = {
            claimed.row.id: Needs(claimed.row, claimed.waiting_calls(done.returned), claimed.polling_steps())
            if claimed in commit.written and claimed not in commit.moved
            else Needs(claimed.row)
            for claimed in saved
            if claimed in commit.rows and claimed.is_sound
        }
        changed = [*lines.update(tx, needs, now), *(it.call for it in (*done.returned, *done.reported))]
        turns.add(tx, [call.turn(now) for call in changed])
        if may_start and (changed or is_due):
            monotonic = self._clock.monotonic()
            rooms = {kind: workload.workers.room(kind, monotonic) or 0 for kind in ACTIVITIES}
            self._lacking_code = {id: until for id, until in self._lacking_code.items() if until > monotonic}
            lacking = (it.call.instance for it in done.returned if it.attempt and it.attempt.missing)
            self._lacking_code |= dict.fromkeys(lacking, monotonic + LEAVE_TO_OTHERS)
            busy = [kind for kind, wake in wakes.items() if wake <= now]
            done.grants = Granting(tx, node, self._label, now, rooms, busy, self._lacking_code).grant(workload.pools)
        return done

    def conclude(self, done: PoolExchange, now: Instant) -> None:
        """The transaction has been committed, and `see` has been told of its outlook."""
        workload, grants = self._workload, done.grants
        for permit in (*done.returned, *done.reported):
            self._unreported.pop(permit, None)
            if permit.is_used and permit.ended_at:
                self._last_ends[permit.call.pool, permit.call.kind] = permit.ended_at
        returned = set(done.returned)
        workload.spent_permits = [
            it for it in workload.spent_permits if it not in returned and it.call.node == done.node
        ]
        for claimed in workload.unsaved:
            if claimed.permits:
                claimed.permits = [permit for permit in claimed.permits if permit not in returned]
        for permit in grants.permits:
            permit.is_cold = self._last_ends.get((permit.call.pool, permit.call.kind), 0) < now - _STAYS_WARM
            if permit.use is not None:
                self._unreported[permit] = None
        if not grants.permits and (grants.met_a_lock or grants.is_stuck):
            self._not_before = self._clock.monotonic() + (_AFTER_A_LOCK if grants.met_a_lock else _WHEN_STUCK)

    def forget(self) -> None:
        """The node was taken for dead, and its places were given back for it."""
        self._unreported = {}

    def _to_report(self, now: Instant) -> list[Permit]:
        return [
            it for it in self._unreported if it.is_used and (arrival := it.arrival()) is not None and arrival <= now
        ]
