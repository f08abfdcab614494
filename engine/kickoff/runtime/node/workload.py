"""Everything that a node has between its transactions: claimed instances in memory, and their calls."""

from collections import deque
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from kickoff.interpreter.signals import TICK, Call, stopped
from kickoff.model.clock import Clock, Instant
from kickoff.model.context import Context, Host
from kickoff.model.errors import Fault
from kickoff.model.pool import takes_a_turn
from kickoff.runtime.catalog import Catalog
from kickoff.runtime.node.claimed import ClaimedInstance
from kickoff.runtime.node.commit import Commit
from kickoff.runtime.node.cut_off import CutOffCalls
from kickoff.runtime.node.recent_values import RecentValues
from kickoff.runtime.node.reporting import Reporting
from kickoff.runtime.node.telemetry import tracer_for
from kickoff.runtime.pools.permits import Permit, PermittedAttempt
from kickoff.runtime.workers.attempt import Attempt
from kickoff.runtime.workers.workers import Workers
from kickoff.store import inbox, instances, large_values
from kickoff.store.claims import CRASHES_OF_A_SUSPECT
from kickoff.store.database import Database
from kickoff.store.inbox import Mail
from kickoff.store.instances import Claim
from kickoff.store.tables import InstanceId

# All in seconds.
PATIENCE = 0.25  # a call that no worker has started by then goes back to the database, where another node can take it
SHOW_AFTER = 1.0  # a claim needs no save before its first call, but one that lasts is saved, to be seen
TURN_WAIT = 0.1  # a step's result waits no longer than this to be saved together with the step that follows it
SLICE = 0.5  # the interpreter gets no more at a time, so that heartbeats do not wait for it

HANDED_BACK = Fault("handedBack", "its node is stopping")


class Workload:
    def __init__(
        self,
        database: Database,
        catalog: Catalog,
        host: Host,
        clock: Clock,
        label: str,
        workers: Workers,
        pools: Collection[str] | None = None,
    ) -> None:
        self._database = database
        self._catalog = catalog
        self._host = host
        self._clock = clock
        self._label = label
        self._next_give_back = 0.0
        self._unopened: deque[tuple[Claim, Sequence[Mail], Instant]] = deque()
        self._held: tuple[int, float] | None = None
        """For claims that are opened late: their node, and until when they are trusted as they were read."""
        self._ended: deque[Attempt] = deque()
        self._for_the_next_save: dict[ClaimedInstance, None] = {}
        self._recent_values = RecentValues()
        self._permits: dict[int, list[Permit]] = {}
        """For the instances that are yet to be opened, by row."""
        self.workers = workers
        self.reporting = Reporting(workers, clock)
        self.cut_off = CutOffCalls()
        self.tracer = tracer_for(label)
        self.pools = pools
        """Those to which the node keeps, if it does."""
        self.spent_permits: list[Permit] = []
        """Their attempts are over, and their places have yet to be given back."""
        self.all: dict[ClaimedInstance, None] = {}
        self.unsaved: dict[ClaimedInstance, None] = {}

    @property
    def is_behind(self) -> bool:
        """Whether the interpreter has work left over from its last slice."""
        return bool(self._unopened or self._ended)

    @property
    def unopened(self) -> int:
        return len(self._unopened)

    def take(self, rows: Sequence[Claim], mail: Mapping[InstanceId, list[Mail]], claimed_at: Instant) -> None:
        self._unopened += [(row, mail.get(row.key, ()) if row.has_mail else (), claimed_at) for row in rows]

    def hold_claims(self, node: int) -> None:
        """They wait for the next transaction, which may be long in coming."""
        self._held = node, self._clock.monotonic() + PATIENCE

    def admit(self, permits: Sequence[Permit]) -> None:
        """Each is for an instance that the node has, or is about to `take`."""
        by_row = {claimed.row.id: claimed for claimed in self.all if not claimed.is_lost}
        for permit in permits:
            claimed = by_row.get(permit.call.instance)
            if claimed is None or claimed.row.generation != permit.call.generation:
                self._permits.setdefault(permit.call.instance, []).append(permit)
                continue
            claimed.admit(permit)
            if claimed.calls and claimed not in self.unsaved:
                self._dispatch(claimed)
            else:
                self.unsaved[claimed] = None

    def open_claims(self, leave: int = 0) -> None:
        """One may need its definition or its values from the database, and so may fail and be tried again."""
        clock, unopened = self._clock, self._unopened
        began = clock.monotonic()
        if self._held and began > self._held[1]:
            self._read_claims_again(self._held[0])
        while len(unopened) > leave and clock.monotonic() < began + SLICE:
            row, mail, claimed_at = unopened[0]
            values, permits = self._recent_values.take(row.key), self._permits.get(row.id, ())
            claimed = ClaimedInstance(row, began, values, permits, self.pools is not None)
            claimed.open(self._catalog, self._read_values, mail, claimed_at)
            if self.tracer and claimed.is_sound:
                self.tracer.take(claimed)
            unopened.popleft()
            if permits:
                del self._permits[row.id]
            self.all[claimed] = None
            if claimed.is_dirty:
                self.unsaved[claimed] = None
                self._begin_turn(claimed, began)
            else:
                self._dispatch(claimed)
        if not unopened:
            self._held = None

    def open_claims_during_a_save(self, leave: int) -> None:
        being_saved, self.unsaved = self.unsaved, self._for_the_next_save
        try:
            self.open_claims(leave)
        finally:
            self.unsaved = being_saved

    def progress(self, now: Instant, monotonic: float) -> None:
        """Take in the calls that have ended and the timers that are due, and give back what has waited too long."""
        clock, ended = self._clock, self._ended
        self.unsaved |= self._for_the_next_save
        self._for_the_next_save = {}
        ended += self.workers.collect(monotonic)
        while ended and clock.monotonic() < monotonic + SLICE:
            attempt = ended.popleft()
            could_wait = attempt.instance not in self.unsaved
            if attempt.context.has_log:
                self.reporting.take_log(attempt)
            if attempt.missing:
                attempt.instance.needs_code = True
                self._unassign(attempt)
            elif self._detach(attempt) and (attempt.fault is None or attempt.fault.name != HANDED_BACK.name):
                if self.tracer:
                    self.tracer.of_attempt(attempt.instance, attempt, now)
                attempt.instance.take_result(attempt, self._label, now)
                if could_wait:
                    self._begin_turn(attempt.instance, monotonic)
        for claimed in self.all:
            if (wake := claimed.wake_at(now)) is not None and wake <= now and clock.monotonic() < monotonic + 2 * SLICE:
                claimed.advance(TICK, now)
                self.unsaved[claimed] = None
            elif (claimed.save_by and claimed.save_by <= monotonic) or (
                claimed.row.began_at is None and claimed.taken_at < monotonic - SHOW_AFTER and not claimed.is_lost
            ):
                self.unsaved[claimed] = None
        if monotonic >= self._next_give_back:
            self._next_give_back = monotonic + PATIENCE / 2
            self._give_back(monotonic - PATIENCE)
        for claimed in self.unsaved:
            if claimed.cut_off:
                self.cut_off.watch(claimed)

    def next_wake(self, now: Instant) -> Instant | None:
        wakes = [claimed.wake_at(now) for claimed in self.all]
        return min((wake for wake in wakes if wake is not None), default=None)

    def saved(self, commit: Commit, *, may_dispatch: bool) -> None:
        """The transaction that saved `unsaved` has been committed."""
        batch, self.unsaved = self.unsaved, {}
        for claimed in commit.lost:
            del batch[claimed]
            self.lose(claimed)
        for claimed in batch:
            written = commit.written.get(claimed)
            if written and (row := commit.kept.get(claimed)):
                claimed.row, row.began_at, claimed.values = row, claimed.identity.began, written.values
                claimed.save_by = None
                claimed.state.forget_trail(written.steps, written.entries)
                claimed.effects, claimed.messages, claimed.mail_read, claimed.is_dirty = [], [], set(), False
                if may_dispatch:
                    self._dispatch(claimed)
                elif not claimed.attempts:
                    self.unsaved[claimed] = None  # it was kept for its next calls just before the drain began
                continue
            del self.all[claimed]
            for attempt in claimed.attempts.values():
                attempt.cancel(stopped("its instance was set aside"))
            if written and written.values.names:
                self._recent_values.keep(claimed.row.key, written.values)

    def lose(self, claimed: ClaimedInstance) -> None:
        """An abort has taken its row. Once its calls have ended, it is saved one last time for their outcome."""
        claimed.is_lost = True
        for attempt in claimed.attempts.values():
            attempt.cancel(stopped("it was aborted"))

    def hand_back(self, *, running_too: bool) -> None:
        """The node is stopping."""
        for attempt in self.workers.withdraw(lambda attempt: True):
            self._unassign(attempt)
        if running_too:
            for claimed in self.all:
                for attempt in claimed.attempts.values():
                    attempt.cancel(HANDED_BACK, grace=0)

    def drop_all(self) -> None:
        """The node was taken for dead, and its work belongs to others."""
        self.hand_back(running_too=True)
        self.all, self.unsaved, self._for_the_next_save = {}, {}, {}
        self._unopened.clear()
        self.reporting.forget_report()
        self._permits, self._held = {}, None

    def _read_claims_again(self, node: int) -> None:
        """Some may have been aborted, stopped or given to other nodes by now."""
        with self._database.reading() as tx:
            rows = instances.by_row(tx, [row.id for row, _, _ in self._unopened])
            mail = inbox.read_all(tx, [row.key for row in rows.values() if row.has_mail])
        self._held = None
        for _ in range(len(self._unopened)):
            old, _, claimed_at = self._unopened.popleft()
            if (row := rows.get(old.id)) and (row.owner, row.generation) == (node, old.generation):
                self.take([replace(row, claimed_at=old.claimed_at)], mail, claimed_at)

    def _read_values(self, id: InstanceId, names: Collection[str]) -> Mapping[str, list[str]]:
        with self._database.reading() as tx:
            return large_values.read(tx, id, names)

    def _dispatch(self, claimed: ClaimedInstance) -> None:
        self._submit(claimed, claimed.take_calls())
        if not claimed.attempts or claimed.permits:
            self.unsaved[claimed] = None

    def _begin_turn(self, claimed: ClaimedInstance, monotonic: float) -> None:
        """Let a workflow's coroutine go on before what it is to hear of is saved."""
        if not (claimed.is_sound and claimed.process.function) or claimed.is_lost:
            return
        if not (claimed.effects or claimed.messages) and (turn := claimed.take_turn()):
            self._submit(claimed, turn)
            if not claimed.calls:
                claimed.save_by = claimed.save_by or monotonic + TURN_WAIT
                del self.unsaved[claimed]

    def _submit(self, claimed: ClaimedInstance, calls: list[Call]) -> None:
        for call in calls:
            permit = None
            if (
                claimed.permits
                and takes_a_turn(call.request)
                and not (permit := claimed.use_permit(call, self._clock.now()))
            ):
                continue
            number = call.attempt + claimed.state.crashes.get(call.step, 0)
            context = Context(self._host, claimed.identity, call.step, number, claimed.key_of(call))
            if claimed.state.secrets:
                context.secrets.remember(*claimed.state.secrets)  # an earlier result may be in its request
            make = permit.attempt_at if permit else Attempt
            attempt = claimed.attempts[call.step] = make(claimed, call, context, self._clock)
            self.workers.submit(attempt)

    def _give_back(self, queued_before: float) -> None:
        def is_stale(attempt: Attempt) -> bool:
            # A suspect would be claimed again at once.
            may_move = len(attempt.instance.attempts) == 1 and attempt.instance.row.crashes < CRASHES_OF_A_SUSPECT
            has_expired = isinstance(attempt, PermittedAttempt) and attempt.is_stale
            return attempt.is_cancelled or has_expired or (attempt.queued < queued_before and may_move)

        if self.workers.has_backlog:
            for attempt in self.workers.withdraw(is_stale):
                self._unassign(attempt)

    def _unassign(self, attempt: Attempt) -> None:
        if self._detach(attempt) and attempt.context.cancellation:
            attempt.fault = attempt.context.cancellation
            attempt.instance.take_result(attempt, self._label, self._clock.now())

    def _detach(self, attempt: Attempt) -> bool:
        """False if its instance no longer waits for it."""
        claimed = attempt.instance
        if isinstance(attempt, PermittedAttempt):
            attempt.permit.ended_at = attempt.permit.ended_at or self._clock.now()
            self.spent_permits.append(attempt.permit)
        if claimed.attempts.get(attempt.call.step) is not attempt or claimed not in self.all:
            self.cut_off.ended(attempt)
            return False
        del claimed.attempts[attempt.call.step]
        self.unsaved[claimed] = None
        return True
