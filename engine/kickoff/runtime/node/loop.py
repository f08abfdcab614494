"""One turn of a node: take in results, then save them and claim more in a single transaction."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from math import inf

from kickoff.model.clock import SECOND, Clock, Instant
from kickoff.runtime.catalog import Catalog
from kickoff.runtime.node.admission import admit
from kickoff.runtime.node.claiming import Claiming
from kickoff.runtime.node.commit import Commit, current_rows
from kickoff.runtime.node.membership import HEARTBEAT, Membership
from kickoff.runtime.node.metrics import Metrics
from kickoff.runtime.node.pooling import PoolExchange, Pooling
from kickoff.runtime.node.run_log import log_commit
from kickoff.runtime.node.unsavable import find_unsavable, is_an_outage
from kickoff.runtime.node.workload import Workload
from kickoff.store import claims, inbox, nodes
from kickoff.store.claims import Outlook
from kickoff.store.database import Database, LostRace, Transaction
from kickoff.store.inbox import Mail
from kickoff.store.instances import Claim
from kickoff.store.moves import Claimed
from kickoff.store.tables import InstanceId

log = logging.getLogger("kickoff")

# All in seconds.
POLL = 0.25  # how soon other processes' writes are noticed, if nothing wakes the node
LINGER = 0.02  # while calls queue for workers, results are gathered for this long
BACK_OFF = 0.01  # after a claim that found its rows locked by another node
# While new instances trickle in, a transaction for each few would cost more than their steps. So the node rests for
# each instance that goes on: a steady stream then builds up large batches, and a few waiting clients lose little.
REST_PER_STEP, LONGEST_REST = 0.00015, 0.02

LARGE_BATCH = 200  # while more is due, one as large is opened during the next transaction, as the server works


@dataclass
class Exchange:
    """What one transaction did. None of it counts until the transaction is known to have been committed."""

    turn: int
    now: Instant
    commit: Commit
    claimed: list[Claim] = field(default_factory=list)
    mail: dict[InstanceId, list[Mail]] = field(default_factory=dict)
    pools: PoolExchange | None = None
    outlook: Callable[[], Outlook | None] | None = None


class Loop:
    def __init__(self, database: Database, catalog: Catalog, clock: Clock, label: str, workload: Workload) -> None:
        self._database = database
        self._catalog = catalog
        self._clock = clock
        self.membership = Membership(database, catalog, clock, label)
        self.workload = workload
        self._claiming = Claiming(workload, clock, label)
        self._pooling = Pooling(clock, label, workload)
        self.metrics = Metrics()
        self.drain_ends: float | None = None
        self.is_stale = True
        """Set from any thread when the database has news."""
        self.rung: set[str] = set()
        """The lanes in which new instances are due. Any thread adds to it."""
        self.rest = 0.0
        """For how many seconds after the last turn work should be left to gather."""
        self._turn = 0
        self._is_ahead = False
        self._wakes: dict[str, Instant] = {}
        self._unconfirmed: Exchange | None = None
        self._next_poll = self._next_heartbeat = self._next_exchange = 0.0

    @property
    def is_draining(self) -> bool:
        return self.drain_ends is not None

    @property
    def holds_nothing(self) -> bool:
        return not (self.workload.all or self.workload.is_behind or self.workload.spent_permits or self._unconfirmed)

    def turn(self) -> bool:
        """Do what there is to do now, and say whether there was anything. After a `StoreError`, just turn again."""
        node, self.rest = self.membership.id or self.membership.join(), 0.0
        if self._unconfirmed:
            self._confirm(node, self._unconfirmed)
        if not self._is_ahead:
            self.workload.open_claims()
        monotonic = self._clock.monotonic()
        if self.is_stale or monotonic >= self._next_poll:
            self._poll(node)
        while self.rung:
            if (lane := self.rung.pop()) in self._claiming.lanes:
                self._wakes[lane] = 0
        if self.drain_ends is not None:
            self.workload.hand_back(running_too=monotonic >= self.drain_ends)
        now = self._clock.now()
        self.workload.progress(now, monotonic)
        if self.workload.cut_off.unsaved:
            self.workload.cut_off.save(self._database, node, now)
        wanted = self._wanted(now, monotonic)
        reporting, self._is_ahead = self.workload.reporting, False
        reporting.look((lane for lane, wake in self._wakes.items() if wake <= now), monotonic)
        is_busy = bool(self.workload.unsaved or wanted or reporting.has_news) and monotonic >= self._not_before()
        is_busy = is_busy or monotonic >= self._pools_not_before(now)
        if is_busy or monotonic >= self._next_heartbeat:
            try:
                self._exchange_twice_if_need_be(node, wanted, now)
            except Exception as error:
                new_commit = partial(self._new_commit, node, now)
                if is_an_outage(error) or not find_unsavable(self._database, self.workload.unsaved, new_commit):
                    raise
                return True
        if not self._is_ahead:
            self.workload.open_claims()
        if monotonic >= self._next_heartbeat and self.membership.id:
            self._next_heartbeat = monotonic + HEARTBEAT
            if self.membership.reap():
                self.is_stale = True
        return is_busy or self.is_stale or self.workload.is_behind

    def idle_seconds(self) -> float:
        """How long nothing will need doing, unless a call ends or the database changes."""
        now, monotonic = self._clock.now(), self._clock.monotonic()
        moments = [self._next_poll, self._next_heartbeat, self.workload.workers.next_deadline(monotonic)]
        if self.workload.unsaved or self._wanted(now, monotonic):
            moments.append(self._not_before())
        moments.append(self._pools_not_before(now))
        wakes = (self.next_wake(now), self.workload.next_wake(now))
        moments += [monotonic + (wake - now) / SECOND for wake in wakes if wake is not None]
        return max(0.0, min(moment for moment in moments if moment is not None) - monotonic)

    def next_wake(self, now: Instant) -> Instant | None:
        """The first timer after `now`, as far as this node knows."""
        wakes = [*self._wakes.values(), self.workload.next_wake(now), self._pooling.next_wake(now)]
        return min((wake for wake in wakes if wake is not None and wake > now), default=None)

    def _not_before(self) -> float:
        return self._next_exchange if self.workload.workers.has_backlog or not self.workload.unsaved else 0.0

    @property
    def _may_start(self) -> bool:
        return not self.is_draining and (self._is_ahead or not self.workload.is_behind)

    def _pools_not_before(self, now: Instant) -> float:
        soonest = self._pooling.not_before(now, may_start=self._may_start)
        return inf if soonest is None else max(soonest, self._next_exchange if self.workload.workers.has_backlog else 0)

    def _wanted(self, now: Instant, monotonic: float) -> dict[str, int]:
        due = [lane for lane, wake in self._wakes.items() if wake <= now]
        return self._claiming.wanted(due, monotonic) if due and self._may_start else {}

    def _poll(self, node: int) -> None:
        """Learn what others have changed: wake times, definitions, and the rows that this node has claimed."""
        self.is_stale = False
        self._next_poll = self._clock.monotonic() + POLL
        running = [claimed for claimed in self.workload.all if claimed.attempts and not claimed.is_lost]
        with self._database.reading() as tx:
            outlook = self._look_ahead(tx)
            rows = current_rows(tx, running, node, lock=False) if running else {}
            mail = inbox.read_all(tx, [row.key for claimed, row in rows.items() if claimed.may_have_unread_mail(row)])
        self._see(outlook())
        for claimed in running:
            if (row := rows.get(claimed)) is None:
                self.workload.lose(claimed)
                continue
            claimed.row = row
            if claimed.may_have_unread_mail(row):
                claimed.read(mail[row.key], self._clock.now())
                self.workload.unsaved[claimed] = None

    def _exchange_twice_if_need_be(self, node: int, wanted: dict[str, int], now: Instant) -> None:
        try:
            self._exchange(node, wanted, now)
        except LostRace:
            self._unconfirmed = None
            self._exchange(node, wanted, now)

    def _exchange(self, node: int, wanted: dict[str, int], now: Instant) -> None:
        self._turn += 1
        with self._database.writing() as tx:
            is_alive = nodes.beat(tx, node, self._turn, now)
            exchange = Exchange(self._turn, now, self._new_commit(node, now, tx))
            if self.workload.unsaved:
                exchange.commit.save(self.workload.unsaved, may_keep=not self.is_draining)
            exchange.pools = self._pooling.exchange(
                tx, exchange.commit, node, now, self._wakes, may_start=self._may_start
            )
            if exchange.pools:
                exchange.claimed += exchange.pools.grants.claimed
                wanted = exchange.pools.grants.leave_of(wanted)
            self.workload.reporting.write(tx, node)
            self._open_meanwhile(tx, exchange, leave=self.workload.unopened // 2)
            for lane, limit in wanted.items():
                exchange.claimed += self._claiming.claim(tx, Claimed(node, now), lane, limit)
            if not is_alive():
                tx.connection.rollback()
                self._start_afresh()
                return
            exchange.claimed = admit(tx, self._catalog, exchange.claimed, now)
            exchange.mail = inbox.read_all(tx, [row.key for row in exchange.claimed if row.has_mail])
            if wanted or exchange.pools or not exchange.commit.has_only_kept:
                exchange.outlook = self._look_ahead(tx)
            self._open_meanwhile(tx, exchange, leave=0)
            self._unconfirmed = exchange
        self._claiming.committed(wanted)
        if exchange.outlook and len(self.workload.unsaved) == len(
            self.workload.all
        ):  # it has learnt all that a poll would
            self._next_poll = self._clock.monotonic() + POLL
        self._conclude(exchange)
        has_left_some = any(self._wakes.get(lane, inf) <= now for lane in wanted)
        is_large = LARGE_BATCH <= len(exchange.claimed) == self.workload.unopened
        self._is_ahead = is_large and has_left_some and not (exchange.pools or self._database.dialect.is_a_file)
        if self._is_ahead:
            self.workload.hold_claims(node)
        if exchange.claimed and not has_left_some:
            self.rest = min(REST_PER_STEP * len(exchange.commit.kept), LONGEST_REST)
        was_locked_out = has_left_some and not exchange.claimed
        pause = LINGER if self.workload.workers.has_backlog else BACK_OFF if was_locked_out else 0
        self._next_exchange = self._clock.monotonic() + pause

    def _open_meanwhile(self, tx: Transaction, exchange: Exchange, leave: int) -> None:
        if self.workload.unopened and not exchange.pools:
            self._database.meanwhile(tx, partial(self.workload.open_claims_during_a_save, leave))

    def _look_ahead(self, tx: Transaction) -> Callable[[], Outlook | None]:
        return claims.look_ahead(tx, self.membership.label, self._claiming.lanes, self.workload.pools)

    def _new_commit(self, node: int, now: Instant, tx: Transaction) -> Commit:
        return Commit(tx, self._catalog, node, self.membership.label, now)

    def _confirm(self, node: int, exchange: Exchange) -> None:
        """The answer to a commit was lost. The node's own row tells whether it went through."""
        if self._database.write(lambda tx: nodes.last_turn(tx, node, wait=True)) == exchange.turn:
            self._conclude(exchange)
        self._unconfirmed = None

    def _conclude(self, exchange: Exchange) -> None:
        self._unconfirmed = None
        if exchange.outlook:
            self._see(exchange.outlook())
        self.workload.reporting.written()
        log_commit(exchange.commit, self.workload.unsaved)
        if self.workload.tracer:
            self.workload.tracer.of_commit(exchange.commit, self.workload.unsaved)
        if exchange.pools:
            self._pooling.conclude(exchange.pools, exchange.now)
        self.workload.saved(exchange.commit, may_dispatch=not self.is_draining)
        self.metrics.add(exchange.commit.records)
        self.is_stale |= any(claimed.may_have_unread_mail(row) for claimed, row in exchange.commit.kept.items())
        if exchange.pools and exchange.pools.grants.permits:
            self.workload.admit(exchange.pools.grants.permits)
        self.workload.take(exchange.claimed, exchange.mail, exchange.now)

    def _see(self, outlook: Outlook | None) -> None:
        if outlook is None:  # it was lost with the answer to its commit
            self.is_stale = True
            return
        self._wakes = outlook.wakes
        self._pooling.see(outlook.next_turn)
        self._catalog.notice(outlook.newest_definition)

    def _start_afresh(self) -> None:
        log.warning("This node was silent for too long and was taken for dead. Other nodes have its work; it rejoins")
        self.workload.drop_all()
        self._pooling.forget()
        self.membership.id = None
        self.is_stale = True
