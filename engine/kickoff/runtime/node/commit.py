"""Saves a batch of claimed instances in one transaction. It leaves their states alone, so it can be tried again."""

from collections.abc import Collection
from contextlib import suppress

from kickoff.interpreter import scheduling
from kickoff.model.clock import Instant
from kickoff.model.pool import takes_a_turn
from kickoff.model.values import Fields, clean, shorten
from kickoff.runtime import blocking, chains
from kickoff.runtime.alerts import Alerts, Trouble
from kickoff.runtime.blocking import fault_as_reason
from kickoff.runtime.catalog import Catalog
from kickoff.runtime.messaging.outbox import Caller
from kickoff.runtime.node import succession
from kickoff.runtime.node.claimed import ITS_OWN_FAULT, ClaimedInstance
from kickoff.runtime.node.effects import Effects, mailboxes_needed
from kickoff.runtime.node.saving import MAX_STATE_BYTES, Saving, Written
from kickoff.runtime.node.succession import Succession
from kickoff.store import claims, failures, history, instances, mailboxes, schedules
from kickoff.store.database import LostRace, Transaction
from kickoff.store.failures import Failure
from kickoff.store.history import Record
from kickoff.store.instances import UNDER_WAY, Claim, Instance
from kickoff.store.moves import NO_WORKER, NOBODY, Blocked, Created, Ended, Move, Released, Replaced, Saved, Succeeded
from kickoff.store.schedules import Schedule


def current_rows(
    tx: Transaction, batch: Collection[ClaimedInstance], node: int, *, lock: bool
) -> dict[ClaimedInstance, Claim]:
    """The rows as they stand, of those instances that are still this node's."""
    ids = {claimed.row.id for claimed in batch}
    if lock:  # with those that the commit will go on to change, so that all are locked in order
        ids.update(id for claimed in batch if (id := claimed.row.parent or claimed.row.run_of))
    found = claims.revisions(tx, ids, lock=lock)
    rows = {it: it.row for it in batch if found.get(it.row.id) == (it.row.generation, it.row.revision)}
    if len(rows) < len(batch):
        changed = instances.by_row(tx, [claimed.row.id for claimed in batch if claimed not in rows])
        for claimed in batch:
            if (row := changed.get(claimed.row.id)) and (row.owner, row.generation) == (node, claimed.row.generation):
                rows[claimed] = row
    return rows


class Commit:
    def __init__(self, tx: Transaction, catalog: Catalog, node: int, label: str, now: Instant) -> None:
        self._tx = tx
        self._catalog = catalog
        self._node = node
        self._label = label
        self._now = now
        self._moves: list[tuple[int, Move]] = []
        self._created: list[Created] = []
        self._schedules: dict[int, Schedule] = {}
        self._failures: list[Failure] = []
        self._slots_run_again: list[tuple[int, Instant]] = []
        self._saving = Saving()
        self._alerts = Alerts(catalog, now)
        self._effects = Effects(tx, catalog, now)
        self.rows: dict[ClaimedInstance, Claim] = {}
        """As they stood, of the instances that were still the node's."""
        self.moved: set[ClaimedInstance] = set()
        """Those that go on in a new row."""
        self.records: list[Record] = []
        """What it adds to the history."""
        self.written: dict[ClaimedInstance, Written] = {}
        """The instances that go on."""
        self.kept: dict[ClaimedInstance, Claim] = {}
        """Those of them that stay with the node, with their rows."""
        self.lost: list[ClaimedInstance] = []
        """Those that were aborted while their calls still run."""
        self.blocked: list[str] = []

    @property
    def has_only_kept(self) -> bool:
        """True if it has saved progress and nothing else, so that it has made no row due."""
        is_quiet = not (self._schedules or self._created or any(it.effects or it.messages for it in self.kept))
        return is_quiet and 0 < len(self.kept) == len(self.rows)

    def save(self, batch: Collection[ClaimedInstance], *, may_keep: bool) -> None:
        """Without `may_keep`, an instance is kept only for calls that are under way, not for its next ones."""
        tx = self._tx
        mailboxes.lock_all(tx, mailboxes_needed(batch))
        self._schedules = schedules.lock_alone(tx, {it.row.chain for it in batch if it.needs_schedule})
        rows = self.rows = current_rows(tx, batch, self._node, lock=True)
        self._require_schedules(rows)
        for claimed in batch:
            try:
                self._save(claimed, rows.get(claimed), may_keep)
            except ITS_OWN_FAULT as error:
                claimed.problem = f"its state cannot be stored: {error}"
                raise LostRace(claimed.problem) from error  # it is blocked at the next try
        instances.save_all(tx, self._moves)
        instances.create(tx, [*self._created, *self._alerts.messages])
        history.append(tx, self.records)
        failures.remove_slots(tx, self._slots_run_again)
        failures.add(tx, self._failures)
        self._saving.write(tx)
        self._save_schedules()
        self._effects.carry_out()
        # They may have got mail by now.
        fresh = instances.by_row(tx, [row.id for claimed, row in self.kept.items() if claimed.effects])
        self.kept = {claimed: fresh.get(row.id, row) for claimed, row in self.kept.items()}

    def _require_schedules(self, rows: dict[ClaimedInstance, Claim]) -> None:
        """A schedule is locked before its instances, so one that has changed since the claim means starting over."""
        changed = [claimed for claimed, row in rows.items() if row is not claimed.row]
        for claimed in changed:
            claimed.row.needs_schedule = claimed.row.needs_schedule or rows[claimed].needs_schedule
        if any(claimed.needs_schedule and claimed.row.chain not in self._schedules for claimed in changed):
            raise LostRace("a schedule has changed")

    def _save(self, claimed: ClaimedInstance, row: Claim | None, may_keep: bool) -> None:
        if row is None:
            self._record_real_outcome(claimed)
            return
        schedule = self._schedules.get(row.chain)
        if claimed.problem:
            self._block(row, schedule, claimed.problem)
            if not schedule:
                self._tell_of_instance(
                    claimed, "blocked", f"is blocked in instance {row.public_id}: {shorten(claimed.problem)}"
                )
        elif claimed.put_off_until:
            self._moves.append((row.id, Released(claimed.put_off_until)))
        elif claimed.needs_code and (mended := succession.mended(self._catalog, claimed, row, schedule, self._now)):
            self._hand_on(claimed, row, schedule, mended)
        else:
            if claimed.state.outcome:
                self._end(claimed, row, schedule)
            elif claimed.state.successor is not None and not (row.run_of or row.caller or claimed.attempts):
                self._split(claimed, row, schedule, claimed.state.successor)
            elif claimed.state.recovery and claimed.state.is_blocked and not claimed.attempts:
                self._park(claimed, row, schedule)
            elif claimed.attempts or (may_keep and claimed.calls):
                self._moves.append((row.id, self._progress(claimed, row, self._node)))
                self.kept[claimed] = row
            else:
                self._moves.append((row.id, self._progress(claimed, row, NOBODY)))
            self._effects.add(claimed, row)

    def _progress(self, claimed: ClaimedInstance, row: Claim, owner: int) -> Saved:
        state, now = claimed.state, self._now
        written = self.written[claimed] = self._saving.state(claimed)
        has_mail, crashes = claimed.may_have_unread_mail(row), max(state.crashes.values(), default=0)
        kinds = {call.kind for call in state.calls.values() if not takes_a_turn(call.request)}
        if crashes >= claims.CRASHES_OF_A_SUSPECT:
            lane = claims.SUSPECT
        elif claimed.needs_code and kinds:
            lane = claims.NEEDS_CODE
        elif kinds and (claimed.pools_only or not (len(kinds) > 1 or state.timers or has_mail)):
            lane = min(kinds)
        else:
            lane = UNDER_WAY if claimed.process.is_schedule else NO_WORKER
        # Open calls are due since the run began, so that work which is handed back keeps its place in the queue.
        wake_at = min(claimed.identity.began, now) if kinds else now if has_mail else state.wake_at(now)
        if lane == claims.NEEDS_CODE:
            wake_at = now  # at the back, or calls that no node can run would hide the others
        return Saved(written.text, wake_at, lane, crashes, 1 if has_mail else None, claimed.identity.began, owner)

    def _park(self, claimed: ClaimedInstance, row: Claim, schedule: Schedule | None) -> None:
        """It stands at a failed step. Its mail, which may hold a stop, is read first."""
        saved = self._progress(claimed, row, NOBODY)
        if saved.has_mail:
            self._moves.append((row.id, saved._replace(wake_at=self._now, lane=NO_WORKER)))
            return
        reason, name = blocking.reason_for(claimed.state), row.name or f"{claimed.process.name} {row.public_id}"
        # Both write the same to the columns that they share, so their order does not matter.
        self._moves += [(row.id, saved._replace(wake_at=None, lane=NO_WORKER, crashes=0)), (row.id, Blocked(reason))]
        reason = claimed.for_others(reason)
        self.blocked.append(f"{name} is blocked: {reason}")
        if schedule := schedule or blocking.schedule_behind(self._tx, row):
            self._alerts.tell_of(schedule, "blocked", f"is blocked: {reason}", name)
        else:
            self._tell_of_instance(claimed, "blocked", f"is blocked in instance {row.public_id}: {reason}")

    def _split(self, claimed: ClaimedInstance, row: Claim, schedule: Schedule | None, changed: Fields) -> None:
        """The successor takes the chain's row, and the instance goes on in a new one."""
        saved, slot = self._progress(claimed, row, NOBODY), claimed.own_slot
        if claimed.uses_pools:
            self.moved.add(claimed)
            saved = saved._replace(wake_at=self._now)  # it joins their lines from its new row
        own = Created(claimed.process.name, row.definition, saved.state, saved.wake_at, saved.lane, slot, row.runs)
        progress = own._replace(crashes=saved.crashes, has_mail=saved.has_mail, began_at=saved.began_at)
        self._created.append(
            progress._replace(name=row.name, pinned=row.pinned, generation=row.generation, run_of=row.id)
        )
        if schedule and schedule.concurrency:
            schedule.has_runs = 1
        following = succession.succeed(self._catalog, claimed, row, schedule, changed, self._now)
        self._hand_on(claimed, row, schedule, following)

    def _end(self, claimed: ClaimedInstance, row: Claim, schedule: Schedule | None) -> None:
        state, now = claimed.state, self._now
        changed, is_blocked = state.successor, False
        if row.caller and (state.is_stopping or state.fault):
            changed = None  # its caller waits for the whole chain, so a stop or a fault ends that
        elif state.outcome == "aborted" and changed is None and claimed.process.is_schedule:
            changed = scheduling.after_stop(state.input, claimed.identity, now)
        if row.run_of:
            following = None
        elif changed is not None:
            following = succession.succeed(self._catalog, claimed, row, schedule, changed, now)
        elif state.fault and claimed.process.reinstantiates and not row.caller:
            reason, is_blocked = f"it failed before it could re-instantiate: {_reason(claimed)}", True
            following = succession.blocked_successor(self._catalog, claimed, row, reason, now)
            self._tell_of_block(row, schedule, claimed.for_others(reason))
        else:
            following = Succession(None, row.runs + 1)
        if following is None or following.has_run:
            record = self._record(claimed, row)
            self.records.append(record._replace(slots=0) if is_blocked else record)  # its slot is then still to run
            if state.fault or schedule:
                self._note_failure(claimed, row, schedule, record, is_last=bool(following and not following.successor))
            told = record.reason and claimed.for_others(record.reason)
            if schedule:
                self._alerts.note_outcome(schedule, record.outcome, told)
            elif record.outcome == "faulted" and not row.caller:  # a child's fault is its caller's to handle
                self._tell_of_instance(claimed, "faulted", f"has faulted in instance {row.public_id}: {told}")
        if following:
            self._hand_on(claimed, row, schedule, following)
        else:
            self._moves.append((row.id, Ended()))
            self._effects.end_chain(claimed, row)

    def _note_failure(
        self, claimed: ClaimedInstance, row: Claim, schedule: Schedule | None, record: Record, is_last: bool
    ) -> None:
        slot = claimed.own_slot
        if slot is not None and record.outcome != "aborted" and (row.origin or (schedule and schedule.failing_since)):
            self._slots_run_again.append((record.chain, slot))
        if record.outcome == "faulted":
            caller = Caller.load(row.caller)[:2] if row.caller and is_last else (None, None)
            self._failures.append(Failure(*row.key, row.definition, self._now, record.reason, slot, *caller))

    def _hand_on(self, claimed: ClaimedInstance, row: Claim, schedule: Schedule | None, following: Succession) -> None:
        move: Ended | Replaced | Succeeded
        new = following.successor
        self.records += following.skipped
        if new is None:
            move = Ended()
            self._effects.end_chain(claimed, row)
            if schedule:
                chains.finish(schedule, row.generation, following.runs)
        elif schedule:
            schedule.edited_at = None
            move = Replaced.by(chains.as_current(schedule, new, schedule.generation_after(row.generation)))
        elif isinstance(row, Instance) or row.began_at or new.reason:
            move = Replaced.by(new._replace(generation=row.generation + 1))
        else:
            move = Succeeded(*new[1:7], row.generation + 1)
        if not isinstance(move, Ended) and len(move.state) > MAX_STATE_BYTES // 4:
            move = move._replace(state=self._saving.successor((row.id, move.generation), move.state))
        self._moves.append((row.id, move))
        if new and claimed.state.conversation:
            self._effects.hold_successors_keys(row.id, new.state)

    def _block(self, row: Claim, schedule: Schedule | None, problem: str) -> None:
        reason = shorten(clean(problem))
        self._moves.append((row.id, Blocked(reason)))
        self._tell_of_block(row, schedule, reason)
        if schedule and row.run_of:
            self._alerts.note_outcome(schedule, "faulted", reason)

    def _tell_of_block(self, row: Claim, schedule: Schedule | None, reason: str) -> None:
        name = row.name or f"Instance {row.public_id}"
        self.blocked.append(f"{name} is blocked: {reason}")
        if schedule:
            self._alerts.open(schedule, "blocked", f"is blocked: {reason}")

    def _tell_of_instance(self, claimed: ClaimedInstance, trouble: Trouble, news: str) -> None:
        # An alert's own run is of TimerKickoff, and must not cause another. A damaged instance has no state.
        if hasattr(claimed, "state") and not claimed.process.is_schedule:
            self._alerts.note_instance(self._tx, claimed.process, claimed.state.lineage.group, trouble, news)

    def _save_schedules(self) -> None:
        current = instances.by_row(self._tx, [it.id for it in self._schedules.values() if it.concerns(0)])
        for id, schedule in self._schedules.items():
            schedule.current = current.get(id)
            chains.update_instances(self._tx, schedule, self._now)
        schedules.save_standing(self._tx, self._schedules.values())

    def _record_real_outcome(self, claimed: ClaimedInstance) -> None:
        if claimed.problem or claimed.put_off_until:
            return
        if claimed.attempts:
            self.lost.append(claimed)
        elif claimed.state.trail:
            with suppress(*ITS_OWN_FAULT):
                history.amend_aborted(self._tx, self._record(claimed, claimed.row))

    def _record(self, claimed: ClaimedInstance, row: Claim) -> Record:
        state, identity = claimed.state, claimed.identity
        return Record(
            identity.chain,
            identity.generation,
            row.definition,
            state.outcome or "aborted",
            self._now,
            identity.slot,
            1 if identity.is_scheduled and not row.origin else 0,
            _reason(claimed) if state.fault else None,
            identity.began,
            self._label,
            row.origin,
            self._saving.record(claimed),
        )


def _reason(claimed: ClaimedInstance) -> str:
    state = claimed.state
    assert state.fault
    return fault_as_reason(state.fault, state)
