"""Which lanes a node claims from, and how many rows."""

from kickoff.activities import ACTIVITIES
from kickoff.model.clock import Clock
from kickoff.runtime.node.workload import Workload
from kickoff.store import claims
from kickoff.store.claims import CRASHES_OF_A_SUSPECT, IN_BULK, JOINS_A_POOL, NEEDS_CODE, SUSPECT
from kickoff.store.database import Transaction
from kickoff.store.instances import UNDER_WAY, Claim
from kickoff.store.moves import NO_WORKER, Claimed

LANES = (NO_WORKER, UNDER_WAY, SUSPECT, NEEDS_CODE, IN_BULK, JOINS_A_POOL, *ACTIVITIES)
_LANES_OF_A_POOLS_NODE = (NO_WORKER, UNDER_WAY, JOINS_A_POOL)
MAX_BATCH = 500
BULK_BATCH = 32

# All in seconds.
LEAVE_TO_OTHERS = 2.0  # a node that lacks some code looks this seldom at the rows that seek theirs
BULK_PAUSE = 10.0  # between two batches of repairs in bulk, while other work waits
PROBATION = 3.0  # for how long after a suspect's start nothing of its kind is started
_SEARCH_EVERY = 0.25  # with every worker taken by long runs: for rows of other names than theirs
_REST_PER_SECOND_OF_SEARCH = 20


class Claiming:
    def __init__(self, workload: Workload, clock: Clock, label: str) -> None:
        self._workload = workload
        self._workers = workload.workers
        self._clock = clock
        self._label = label
        self.lanes = LANES if workload.pools is None else _LANES_OF_A_POOLS_NODE
        self._rests_until: dict[str, float] = {}
        self._has_let_pools_join = False
        self._probation_ends = self._next_bulk = 0.0

    def wanted(self, due: list[str], monotonic: float) -> dict[str, int]:
        """How many rows to claim from each of the lanes that have some due."""
        due = [lane for lane in due if self._may_claim(lane, monotonic)]
        # They go first, so that a priority counts against work that is due at the same time.
        if JOINS_A_POOL in due and not self._has_let_pools_join:
            return {JOINS_A_POOL: MAX_BATCH}
        rooms = {lane: self._workers.room(lane, monotonic) for lane in due}
        wanted = {lane: min(room or MAX_BATCH, MAX_BATCH) for lane, room in rooms.items() if room is None or room > 0}
        if wanted.pop(IN_BULK, None) and self._has_room_for_bulk(due, monotonic):
            wanted[IN_BULK] = BULK_BATCH
        if monotonic < self._probation_ends and (held_back := self._lanes_on_probation(monotonic)):
            return {lane: limit for lane, limit in wanted.items() if lane not in held_back}
        # A suspect gets a claim to itself, so that no work of its kind starts along with it.
        return {SUSPECT: 1} if SUSPECT in wanted else wanted

    def claim(self, tx: Transaction, claimed: Claimed, lane: str, limit: int) -> list[Claim]:
        kept_out, began = self._workers.kept_out(lane), self._clock.monotonic()
        rows = claims.claim(tx, claimed, self._label, lane, limit, kept_out)
        if lane == NEEDS_CODE:
            self._rests_until[lane] = began + LEAVE_TO_OTHERS
        elif kept_out and len(rows) < limit:  # it has read past their whole backlog
            took = self._clock.monotonic() - began
            self._rests_until[lane] = began + max(_SEARCH_EVERY, _REST_PER_SECOND_OF_SEARCH * took)
        return rows

    def committed(self, wanted: dict[str, int]) -> None:
        if IN_BULK in wanted:
            self._next_bulk = self._clock.monotonic() + BULK_PAUSE
        if SUSPECT in wanted:
            self._probation_ends = self._clock.monotonic() + PROBATION
        self._has_let_pools_join = JOINS_A_POOL in wanted

    def _may_claim(self, lane: str, monotonic: float) -> bool:
        """Rows that this node cannot start are not claimed over and over."""
        if monotonic >= self._rests_until.get(lane, 0):
            return True
        return not (self._workers.missing_code(monotonic) if lane == NEEDS_CODE else self._workers.kept_out(lane))

    def _has_room_for_bulk(self, due: list[str], monotonic: float) -> bool:
        """While other work waits, it gets only enough not to starve."""
        is_idle = len(due) == 1 and not self._workers.has_backlog
        return is_idle or monotonic >= self._next_bulk

    def _lanes_on_probation(self, monotonic: float) -> set[str]:
        """If the node dies now, it should be plain who killed it. Work of other kinds goes on."""
        recent = (it for it in self._workload.all if it.taken_at > monotonic - PROBATION and it.is_sound)
        suspects = [claimed for claimed in recent if claimed.row.crashes >= CRASHES_OF_A_SUSPECT]
        return {SUSPECT, *(call.kind for it in suspects for call in it.state.calls.values())} if suspects else set()
