"""Claiming rows, but not over and over those that this node cannot start."""

from kickoff.model.clock import Clock
from kickoff.runtime.workers.workers import Workers
from kickoff.store import claims
from kickoff.store.claims import NEEDS_CODE
from kickoff.store.database import Transaction
from kickoff.store.instances import Claim
from kickoff.store.moves import Claimed

# All in seconds.
LEAVE_TO_OTHERS = 2.0  # a node that lacks some code looks this seldom at the rows that seek theirs
_SEARCH_EVERY = 0.25  # with every worker taken by long runs: for rows of other names than theirs
_REST_PER_SECOND_OF_SEARCH = 20


class Claiming:
    def __init__(self, workers: Workers, clock: Clock, label: str) -> None:
        self._workers = workers
        self._clock = clock
        self._label = label
        self._rests_until: dict[str, float] = {}

    def may_claim(self, lane: str, monotonic: float) -> bool:
        if monotonic >= self._rests_until.get(lane, 0):
            return True
        return not (self._workers.missing_code(monotonic) if lane == NEEDS_CODE else self._workers.kept_out(lane))

    def claim(self, tx: Transaction, claimed: Claimed, lane: str, limit: int) -> list[Claim]:
        kept_out, began = self._workers.kept_out(lane), self._clock.monotonic()
        rows = claims.claim(tx, claimed, self._label, lane, limit, kept_out)
        if lane == NEEDS_CODE:
            self._rests_until[lane] = began + LEAVE_TO_OTHERS
        elif kept_out and len(rows) < limit:  # it has read past their whole backlog
            took = self._clock.monotonic() - began
            self._rests_until[lane] = began + max(_SEARCH_EVERY, _REST_PER_SECOND_OF_SEARCH * took)
        return rows
