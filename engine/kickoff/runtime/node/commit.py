"""Saves a batch of held instances in one transaction. It changes nothing in memory, so it can be tried again."""

import secrets
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from hashlib import sha256

import orjson

from kickoff.model.clock import Instant
from kickoff.model.errors import Fault, InvalidInput, NotFound
from kickoff.model.values import Fields, clean, shorten
from kickoff.runtime import family, rows
from kickoff.runtime.catalog import Catalog
from kickoff.runtime.messaging.children import Caller, Returns
from kickoff.runtime.messaging.router import hold_start_keys
from kickoff.runtime.node import succession
from kickoff.runtime.node.claimed import ClaimedInstance
from kickoff.runtime.node.effects import Effects
from kickoff.store import chains, claims, history, inbox, marks
from kickoff.store.chains import NOBODY, Chain, Claim
from kickoff.store.database import Transaction
from kickoff.store.history import Record

# With its escapes, a state must still fit MySQL's usual packet of 16 MiB.
MAX_STATE_BYTES = 8_000_000
_UNSTORABLE = (
    *(ValueError, TypeError, LookupError, ArithmeticError, AttributeError, RecursionError),
    *(Fault, InvalidInput, NotFound),
)


def current_row(tx: Transaction, held: ClaimedInstance, revision: int | None, node: int) -> Claim | None:
    """The held instance's row as it stands, or None if it is no longer this node's."""
    if revision == held.row.revision:
        return held.row
    row = chains.get(tx, held.row.id)
    return row if row and row.owner == node and row.generation == held.row.generation else None


class Commit:
    def __init__(self, tx: Transaction, catalog: Catalog, node: int, label: str, now: Instant) -> None:
        self._tx = tx
        self._catalog = catalog
        self._node = node
        self._label = label
        self._now = now
        self._updates: list[Fields] = []
        self._inserts: list[Fields] = []
        self._deletes: list[int] = []
        self.records: list[Record] = []
        """What it adds to the history."""
        self._effects: list[tuple[ClaimedInstance, Claim]] = []
        self._returns = Returns()
        self._afterwards: list[Callable[[], object]] = []
        self.kept: dict[ClaimedInstance, Claim] = {}
        """The instances that the node still holds, with their rows."""
        self.lost: list[ClaimedInstance] = []
        """Those that were aborted while their jobs still run."""
        self.blocked: list[str] = []

    def save(self, batch: Collection[ClaimedInstance], *, may_keep: bool) -> None:
        """Without `may_keep`, an instance is kept only for jobs that are under way, not for its next calls."""
        tx = self._tx
        ids = {held.row.id for held in batch} | {held.row.parent for held in batch if held.row.parent}
        revisions = claims.revisions(tx, ids, lock=True)
        for held in batch:
            row = None if held.is_lost else current_row(tx, held, revisions.get(held.row.id), self._node)
            if row is None:
                self._record_real_outcome(held)
            elif held.problem:
                self._set_aside(row, held.problem)
            else:
                self._save_or_set_aside(held, row, may_keep)
        chains.save_all(tx, self._updates)
        chains.insert_all(tx, self._inserts)
        chains.delete(tx, self._deletes)
        history.append(tx, self.records)
        for step in self._afterwards:
            step()
        for held, row in self._effects:
            Effects(tx, self._catalog, held, row, self._returns, self._now).carry_out()
        self._returns.post(tx, self._now)
        for held, row in self._effects:
            if held in self.kept:
                self.kept[held] = chains.get(tx, row.id) or row  # it may have got mail by now

    def _save_or_set_aside(self, held: ClaimedInstance, row: Claim, may_keep: bool) -> None:
        # Each of the three ways computes everything that can fail before it queues its first write.
        try:
            if held.state.outcome:
                self._end(held, row)
            elif held.state.successor is not None and row.head is None and not held.jobs:
                self._split(held, row, held.state.successor)
            else:
                self._checkpoint(held, row, keep=bool(held.jobs or (may_keep and held.calls)))
        except _UNSTORABLE as error:
            self._set_aside(row, f"its state cannot be stored: {error}")
            return
        if held.state.conversation and held.state.successor is not None and row.head is None and held not in self.kept:
            self._afterwards.append(partial(self._hold_successors_keys, row))
        if held.letters_read and not held.state.outcome:
            self._afterwards.append(partial(inbox.remove, self._tx, held.letters_read))
        if held.effects or (held.state.outcome and (row.has_mail or held.letters_read or held.state.conversation)):
            self._effects.append((held, row))
        for message in (message for message in held.messages if self._is_new(message, row)):
            action = {**message, "name": held.identity.name}
            columns = rows.for_single_run(self._catalog.timer_kickoff, action, self._now, self._now)
            self._inserts.append({**columns, "parent": row.chain})

    def _is_new(self, message: Fields, row: Claim) -> bool:
        """A retry that finds its write's receipt hands in that write's messages again."""
        if "key" not in message:
            return True
        step = sha256(message["key"].encode()).hexdigest()
        return marks.set_once(self._tx, row.chain, row.generation, step, secrets.randbits(62))

    def _hold_successors_keys(self, row: Claim) -> None:
        following = chains.get(self._tx, row.id)
        if following and following.state and following.generation != row.generation:
            process = self._catalog.deployed(following.definition).process
            hold_start_keys(self._tx, following, process, orjson.loads(following.state)["input"])

    def _checkpoint(self, held: ClaimedInstance, row: Claim, keep: bool) -> None:
        self._updates.append({"id": row.id, **self._progress(held, row), "owner": self._node if keep else NOBODY})
        if keep:
            self.kept[held] = row

    def _progress(self, held: ClaimedInstance, row: Claim) -> Fields:
        state = held.state
        text = _within_limit(state.dump())
        has_mail = row.has_mail and self._has_unread_mail(held, row)
        kinds = {call.kind for call in state.calls.values()}
        crashes = held.crashes if kinds else 0
        if crashes >= claims.CRASHES_BEFORE_RUNNING_ALONE:
            lane = claims.ALONE
        elif len(kinds) == 1 and not (state.timers or has_mail):
            lane = rows.lane_of(*kinds)
        else:
            lane = chains.UNDER_WAY if held.process.is_schedule else claims.NO_WORKER
        # Open calls are due since the run began, so that work which is handed back keeps its place in the queue.
        wake_at = min(held.identity.began, self._now) if kinds else self._now if has_mail else state.wake_at(self._now)
        return {
            "state": text,
            "wake_at": wake_at,
            "lane": lane,
            "crashes": crashes,
            "has_mail": 1 if has_mail else None,
            "began_at": held.identity.began,
            "claimed_at": None,
        }

    def _has_unread_mail(self, held: ClaimedInstance, row: Claim) -> bool:
        return len(inbox.read(self._tx, row, len(held.letters_read) + 1)) > len(held.letters_read)

    def _split(self, held: ClaimedInstance, row: Claim, changed_inputs: Fields) -> None:
        """The successor takes the chain's row, and the instance goes on in a new one."""
        head = chains.get(self._tx, row.id)
        assert head is not None
        moved = {
            **{column: getattr(head, column) for column in ("process", "definition", "generation", "pinned", "slot")},
            **self._progress(held, row),
            "head": row.id,
            "parent": row.id,
            "caller": row.caller,
            "created_at": self._now,
        }
        following = succession.succeed(self._catalog, held, row, changed_inputs, self._now)
        self._inserts.append(moved)
        self.records += following.skipped
        self._leave_row(row, following.columns, has_runs=True)

    def _end(self, held: ClaimedInstance, row: Claim) -> None:
        state, now = held.state, self._now
        record, successor = self._record(held, row), state.successor
        if successor is None and state.outcome == "aborted" and held.process.is_schedule:
            successor = succession.after_stop(held, now)
        if row.head:
            self._deletes.append(row.id)
            self.records.append(record)
            self._afterwards.append(partial(family.admit, self._tx, row.head, now, record.outcome))
        elif successor is not None:
            columns, skipped, has_run = succession.succeed(self._catalog, held, row, successor, now)
            if has_run:
                self.records.append(record)
                columns.update(rows.health(row, record.outcome, now))
            self.records += skipped
            self._leave_row(row, columns)
        elif state.fault and held.process.reinstantiates and not row.caller:
            reason = f"it failed before it could re-instantiate: {record.reason}"
            columns = succession.block(self._catalog, held, row, reason, now)
            self.records.append(record._replace(slots=0))  # the slot is still to run
            self._leave_row(row, {**columns, **rows.health(row, record.outcome, now)})
            self.blocked.append(f"{held.identity.name} is blocked: {reason}")
        else:
            self.records.append(record)
            finished = {**rows.EMPTY, "status": "finished", "runs": row.runs + 1}
            self._leave_row(row, {**finished, **rows.health(row, record.outcome, now)})
        if row.caller:
            self._returns.add(Caller.load(row.caller), state.output, state.fault, record.began_at)

    def _leave_row(self, row: Claim, columns: Fields, has_runs: bool = False) -> None:
        if row.name is None and columns["state"] is None:
            self._deletes.append(row.id)
            return
        # Only a row that was read whole, or has been saved since, has more than these two columns to clear.
        cleared = rows.CLEARED if isinstance(row, Chain) or row.began_at else {"owner": NOBODY, "claimed_at": None}
        if row.last_generation and "generation" not in columns:
            cleared = {**cleared, "last_generation": row.last_generation}
        self._updates.append({"id": row.id, **cleared, **columns})
        if has_runs or row.has_runs:
            self._afterwards.append(partial(family.admit, self._tx, row.id, self._now))

    def _set_aside(self, row: Claim, problem: str) -> None:
        reason = shorten(clean(problem))
        blocked = {"status": "blocked", "reason": reason, "owner": NOBODY, "wake_at": None, "crashes": 0}
        self._updates.append({"id": row.id, **blocked, "lane": claims.NO_WORKER})
        if row.head or row.has_runs:
            outcome = "faulted" if row.head else ""
            self._afterwards.append(partial(family.admit, self._tx, row.chain, self._now, outcome))
        self.blocked.append(f"{row.name or f'Instance {row.chain}.{row.generation}'} is blocked: {reason}")

    def _record_real_outcome(self, held: ClaimedInstance) -> None:
        if held.jobs and not held.problem:
            self.lost.append(held)
        elif not held.problem and held.state.trail:
            with suppress(*_UNSTORABLE):
                history.amend_aborted(self._tx, self._record(held, held.row))

    def _record(self, held: ClaimedInstance, row: Claim) -> Record:
        state, identity = held.state, held.identity
        return Record(
            identity.chain,
            identity.generation,
            row.definition,
            state.outcome or "aborted",
            self._now,
            identity.slot,
            0 if identity.slot is None or row.origin else 1,
            shorten(clean(str(Fault.load(state.fault))), 500) if state.fault else None,
            identity.began,
            self._label,
            row.origin,
            _within_limit(state.dump_record()),
        )


def _within_limit(text: str) -> str:
    if len(text) > MAX_STATE_BYTES // 4 and len(text.encode()) > MAX_STATE_BYTES:
        raise ValueError(f"it has grown past {MAX_STATE_BYTES:,} bytes")
    return text
