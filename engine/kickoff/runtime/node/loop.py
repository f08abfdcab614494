"""One turn of a node: take in results, then save them and claim more in a single transaction."""

import logging
import threading
from dataclasses import dataclass, field
from functools import partial

from kickoff.activities import ACTIVITIES
from kickoff.model.clock import SECOND, Clock, Instant
from kickoff.model.context import Host
from kickoff.runtime import family
from kickoff.runtime.catalog import Catalog
from kickoff.runtime.node.commit import Commit, current_row
from kickoff.runtime.node.membership import HEARTBEAT, Membership
from kickoff.runtime.node.metrics import Metrics
from kickoff.runtime.node.run_log import log_commit
from kickoff.runtime.node.unsavable import blame, is_an_outage
from kickoff.runtime.node.workload import Workload
from kickoff.store import claims, inbox, nodes
from kickoff.store.chains import UNDER_WAY, Claim
from kickoff.store.claims import ALONE, CRASHES_BEFORE_RUNNING_ALONE, NO_WORKER, Outlook
from kickoff.store.database import Database, Transaction
from kickoff.store.inbox import Letter

log = logging.getLogger("kickoff")

LANES = (NO_WORKER, UNDER_WAY, ALONE, *ACTIVITIES)
MAX_BATCH = 500
# All in seconds.
POLL = 0.25  # how soon other processes' writes are noticed
LINGER = 0.02  # while jobs queue for workers, results are gathered for this long
BACK_OFF = 0.01  # after a claim that found its rows locked by another node
PROBATION = 3.0  # for how long work that has been cut off twice has the node to itself


@dataclass
class Exchange:
    """What one transaction did. None of it counts until the transaction is known to have been committed."""

    turn: int
    now: Instant
    commit: Commit
    claimed: list[tuple[Claim, list[Letter]]] = field(default_factory=list)
    outlook: Outlook = field(init=False)


class Loop:
    def __init__(
        self,
        database: Database,
        catalog: Catalog,
        host: Host,
        clock: Clock,
        label: str,
        workers: int,
        wakeup: threading.Event,
    ) -> None:
        self._database = database
        self._catalog = catalog
        self._clock = clock
        self.membership = Membership(database, clock, label)
        self.workload = Workload(catalog, host, clock, label, workers, wakeup)
        self.metrics = Metrics()
        self.drain_ends: float | None = None
        self.is_stale = True
        """Set from any thread when the database has news."""
        self._turn = 0
        self._wakes: dict[str, Instant] = {}
        self._unconfirmed: Exchange | None = None
        self._unopened: list[tuple[Claim, list[Letter]]] = []
        self._claimed_at: Instant = 0
        self._next_poll = self._next_heartbeat = self._next_exchange = 0.0

    @property
    def is_draining(self) -> bool:
        return self.drain_ends is not None

    @property
    def holds_nothing(self) -> bool:
        return not (self.workload.all or self._unopened or self._unconfirmed)

    def turn(self) -> bool:
        """Do what there is to do now, and say whether there was anything. After a `StoreError`, just turn again."""
        node = self.membership.id or self.membership.join()
        if self._unconfirmed:
            self._confirm(node, self._unconfirmed)
        self._open_claims()
        monotonic = self._clock.monotonic()
        if self.is_stale or monotonic >= self._next_poll:
            self._poll(node)
        if self.drain_ends is not None:
            self.workload.hand_back(running_too=monotonic >= self.drain_ends)
        now = self._clock.now()
        self.workload.progress(now, monotonic)
        wanted = self._wanted(now, monotonic)
        is_busy = bool(self.workload.unsaved or wanted) and monotonic >= self._not_before()
        if is_busy or monotonic >= self._next_heartbeat:
            try:
                self._exchange(node, wanted, now)
            except Exception as error:
                new_commit = partial(self._new_commit, node, now)
                if is_an_outage(error) or not blame(self._database, self.workload.unsaved, new_commit):
                    raise
                return True
        if monotonic >= self._next_heartbeat and self.membership.id:
            self._next_heartbeat = monotonic + HEARTBEAT
            if self.membership.reap():
                self.is_stale = True
        return is_busy or self.is_stale

    def idle_seconds(self) -> float:
        """How long nothing will need doing, unless a job ends or the database changes."""
        now, monotonic = self._clock.now(), self._clock.monotonic()
        moments = [self._next_poll, self._next_heartbeat, self.workload.workers.next_deadline(monotonic)]
        if self.workload.unsaved or self._wanted(now, monotonic):
            moments.append(self._not_before())
        wakes = (self.next_wake(now), self.workload.next_wake(now))
        moments += [monotonic + (wake - now) / SECOND for wake in wakes if wake is not None]
        return max(0.0, min(moment for moment in moments if moment is not None) - monotonic)

    def next_wake(self, now: Instant) -> Instant | None:
        """The first timer after `now`, as far as this node knows."""
        wakes = [*self._wakes.values(), self.workload.next_wake(now)]
        return min((wake for wake in wakes if wake is not None and wake > now), default=None)

    def _not_before(self) -> float:
        return self._next_exchange if self.workload.workers.has_backlog or not self.workload.unsaved else 0.0

    def _wanted(self, now: Instant, monotonic: float) -> dict[str, int]:
        """How many rows to claim from each lane."""
        due = [lane for lane, wake in self._wakes.items() if wake <= now]
        if self.is_draining or not due:
            return {}
        recent = [held for held in self.workload.all if held.taken > monotonic - PROBATION]
        if ALONE in due:
            return {} if recent else {ALONE: 1}
        if any(held.crashes >= CRASHES_BEFORE_RUNNING_ALONE for held in recent):
            return {}
        rooms = {lane: self.workload.workers.room(lane, monotonic) for lane in due}
        return {lane: min(room or MAX_BATCH, MAX_BATCH) for lane, room in rooms.items() if room is None or room > 0}

    def _poll(self, node: int) -> None:
        """Learn what others have changed: wake times, definitions, and the rows that this node holds."""
        self.is_stale = False
        self._next_poll = self._clock.monotonic() + POLL
        running = [held for held in self.workload.all if held.jobs and not held.is_lost]
        with self._database.reading() as tx:
            self._see(claims.look_ahead(tx, self.membership.label, LANES))
            revisions = claims.revisions(tx, [held.row.id for held in running], lock=False) if running else {}
            for held in running:
                row = current_row(tx, held, revisions.get(held.row.id), node)
                if row is None:
                    self.workload.lose(held)
                    continue
                held.row = row
                if row.has_mail and (letters := inbox.read(tx, row)):
                    held.read(letters, self._clock.now())
                    self.workload.unsaved[held] = None

    def _exchange(self, node: int, wanted: dict[str, int], now: Instant) -> None:
        self._turn += 1
        with self._database.writing() as tx:
            if not nodes.beat(tx, node, self._turn, now):
                self._start_afresh()
                return
            exchange = Exchange(self._turn, now, self._new_commit(node, now, tx))
            if self.workload.unsaved:
                exchange.commit.save(self.workload.unsaved, may_keep=not self.is_draining)
            for lane, limit in wanted.items():
                exchange.claimed += self._claim(tx, node, lane, limit, now)
            exchange.outlook = claims.look_ahead(tx, self.membership.label, LANES)
            self._unconfirmed = exchange
        self._conclude(exchange)
        pause = LINGER if self.workload.workers.has_backlog else BACK_OFF if wanted and not exchange.claimed else 0
        self._next_exchange = self._clock.monotonic() + pause

    def _new_commit(self, node: int, now: Instant, tx: Transaction) -> Commit:
        return Commit(tx, self._catalog, node, self.membership.label, now)

    def _claim(
        self, tx: Transaction, node: int, lane: str, limit: int, now: Instant
    ) -> list[tuple[Claim, list[Letter]]]:
        return [
            (row, inbox.read(tx, row) if row.has_mail else [])
            for row in claims.claim(tx, node, self.membership.label, lane, limit, now)
            if not (row.has_runs and family.must_queue(tx, row, now))
        ]

    def _confirm(self, node: int, exchange: Exchange) -> None:
        """The answer to a commit was lost. The node's own row tells whether it went through."""
        if self._database.write(lambda tx: nodes.last_turn(tx, node, wait=True)) == exchange.turn:
            self._conclude(exchange)
        self._unconfirmed = None

    def _conclude(self, exchange: Exchange) -> None:
        self._unconfirmed = None
        self._see(exchange.outlook)
        log_commit(exchange.commit, self.workload.unsaved)
        self.workload.saved(exchange.commit, may_dispatch=not self.is_draining)
        self.metrics.add(exchange.commit.records)
        self.is_stale |= any(row.has_mail for row in exchange.commit.kept.values())
        self._unopened, self._claimed_at = exchange.claimed[::-1], exchange.now
        self._open_claims()

    def _open_claims(self) -> None:
        # Opening one may need its definition from the database, and so may fail and be tried again.
        monotonic = self._clock.monotonic()
        while self._unopened:
            self.workload.take(*self._unopened[-1], self._claimed_at, monotonic)
            self._unopened.pop()

    def _see(self, outlook: Outlook) -> None:
        self._wakes = outlook.wakes
        self._catalog.notice(outlook.newest_definition)

    def _start_afresh(self) -> None:
        log.warning("This node was silent for too long and was taken for dead. Other nodes have its work; it rejoins")
        self.workload.drop_all()
        self.membership.id = None
        self.is_stale = True
