"""Hands a node permits for the calls whose turn it is, inside its transaction."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from math import ceil

from kickoff.model.clock import SECOND, Instant
from kickoff.runtime.pools.permits import LATEST_ARRIVAL, NO_POOL, Permit
from kickoff.store import claims
from kickoff.store.claims import CRASHES_OF_A_SUSPECT
from kickoff.store.database import Transaction
from kickoff.store.instances import Claim
from kickoff.store.moves import NOBODY, Claimed
from kickoff.store.pools import calls, limits, turns, uses
from kickoff.store.pools.calls import WAITING, InLine, PoolCall
from kickoff.store.pools.limits import Limits
from kickoff.store.pools.turns import Turn
from kickoff.store.pools.uses import Usage, Use
from kickoff.store.waking import WORK

MAX_KEYS = 100
MAX_CALLS = 500
# A call can only be started by the node that has its instance. Others leave it a place for this long, now and then,
# so that neither is it overtaken for ever, nor does a node that has died hold up the line.
OFFER_LASTS, OFFER_RECURS = SECOND // 2, 5 * SECOND
_LOOK_PAST = 16


@dataclass
class Grants:
    permits: list[Permit] = field(default_factory=list)
    claimed: list[Claim] = field(default_factory=list)
    """The instances that the node has claimed for them."""
    met_a_lock: bool = False
    is_stuck: bool = False
    """Whether a call could start, but not on this node just now."""

    def leave_of(self, wanted: Mapping[str, int]) -> dict[str, int]:
        """How many calls of each kind are still to be claimed, since those with a priority go before them."""
        ahead = Counter(permit.call.kind for permit in self.permits if permit.call.precedence < 0)
        return {kind: limit - ahead[kind] for kind, limit in wanted.items() if limit > ahead[kind]}


class Granting:
    def __init__(
        self,
        tx: Transaction,
        node: int,
        label: str,
        now: Instant,
        rooms: Mapping[str, int],
        busy: Collection[str],
        unable: Collection[int],
    ) -> None:
        """`rooms` says how many calls of each kind the node can start. Other work of the `busy` kinds is due.

        The node lacks the code for the instances in `unable`.
        """
        self._tx = tx
        self._node = node
        self._label = label
        self._now = now
        self._rooms = dict(rooms)
        self._busy = busy
        self._unable = unable
        self._grants = Grants()
        self._without_worker: set[str] = set()

    def grant(self, only: Collection[str] | None) -> Grants:
        keys_by_pool: dict[str, dict[str, Instant]] = defaultdict(dict)
        for pool, key, due_at in turns.due(self._tx, self._now, only, MAX_KEYS):
            keys_by_pool[pool].setdefault(key, due_at)
        locked = limits.lock_if_free(self._tx, keys_by_pool.keys() - {NO_POOL})
        for name, keys in keys_by_pool.items():
            if name in locked:
                self._serve(locked[name], keys)
            elif name == NO_POOL:
                self._serve(Limits(name), keys)
            elif limits.get(self._tx, name):
                self._grants.met_a_lock = True
            else:
                self._serve(Limits(name), keys, is_known=False)
        return self._grants

    def _serve(self, pool: Limits, due: Mapping[str, Instant], *, is_known: bool = True) -> None:
        tx, now = self._tx, self._now
        room = min(max(self._rooms.values(), default=1), MAX_CALLS)
        keys = [*due][: max(room, 1)] if pool.per_key else None
        turns.remove(tx, pool.name, keys)
        if pool.paused:
            return
        usage = uses.usage(tx, pool.name, keys, now)
        placed = calls.placed(tx, pool.name, keys) if pool.name != NO_POOL else []
        running = Counter(call.pool_key if pool.per_key else "" for call in placed)
        share = ceil(max(room, 1) / len(keys or [""]))
        free = {key: min(share, allowance(pool, running[key], usage[key])) for key in keys or [""]}
        chosen = self._choose(pool, {key: count for key, count in free.items() if count > 0}, placed)
        granted = self._take(chosen)
        ends_at = now + LATEST_ARRIVAL + pool.period
        use_ids = uses.add(tx, [Use(pool.name, call.pool_key, ends_at) for call in granted if pool.rate])
        for number, call in enumerate(granted):
            self._grants.permits.append(
                Permit(
                    call._replace(node=self._node), now, pool.period, use_ids[number] if pool.rate else None, is_known
                )
            )
            key = call.pool_key if pool.per_key else ""
            running[key] += 1
            usage[key].starts += 1
            usage[key].first_end = usage[key].first_end or ends_at
        if granted:
            uses.remove_ended(tx, pool.name, now)
        # A key that is full gets its next turn from the call that makes room.
        if open_keys := [key for key in free if pool.concurrency is None or running[key] < pool.concurrency]:
            firsts = calls.first_in_line(tx, pool.name, open_keys if pool.per_key else None, 1)
            following = [self._next_turn(pool, firsts[key][0].call, usage[key]) for key in open_keys if firsts[key]]
            self._grants.is_stuck |= any(turn.due_at <= now for turn in following)
            # One that found no worker free has not had its turn.
            kept = {key: due[key] for key in self._without_worker - {call.pool_key for call in granted} if key in due}
            turns.add(tx, [turn._replace(due_at=kept.get(turn.pool_key, turn.due_at)) for turn in following])

    def _next_turn(self, pool: Limits, first: PoolCall, usage: Usage) -> Turn:
        is_spent = pool.rate is not None and usage.starts >= pool.rate
        not_before = max(usage.held_until or 0, (is_spent and usage.first_end) or 0)
        return Turn(pool.name, first.pool_key, not_before) if not_before else first.turn(self._now)

    def _choose(self, pool: Limits, free: Mapping[str, int], placed: list[PoolCall]) -> list[InLine]:
        self._without_worker = set()
        if not free:
            return []
        limit, pin = max(free.values()) + (_LOOK_PAST if len(free) < _LOOK_PAST else 1), claims.pin([self._label])
        lines = calls.first_in_line(self._tx, pool.name, [*free] if pool.per_key else None, limit, pin)
        calls.remove(self._tx, [it.call.id for line in lines.values() for it in line if it.owner is None])
        # Of the calls that may be what kills nodes, one runs at a time, so that the others are not blamed.
        has_suspect = any(call.crashes >= CRASHES_OF_A_SUSPECT for call in placed)
        chosen, offered = [], []
        for key, places in free.items():
            for waiting in lines[key]:
                call, owner = waiting
                is_suspect = call.crashes >= CRASHES_OF_A_SUSPECT
                if not places or owner is None or call.instance in self._unable or (is_suspect and has_suspect):
                    continue
                if owner not in (NOBODY, self._node):
                    places -= (self._now - (call.offered_at or self._now)) % OFFER_RECURS < OFFER_LASTS
                    offered += [call.id] if call.offered_at is None else []
                elif self._rooms.get(call.kind, 1) > 0 and not (call.precedence > 0 and call.kind in self._busy):
                    if call.kind in self._rooms:
                        self._rooms[call.kind] -= 1
                    chosen.append(waiting)
                    places, has_suspect = places - 1, has_suspect or is_suspect
                elif call.precedence <= 0:
                    self._without_worker.add(key)
        if offered:
            calls.mark_offered(self._tx, offered, self._now)
            self._tx.ring(WORK)
        return chosen

    def _take(self, chosen: list[InLine]) -> list[PoolCall]:
        """Claim their instances, and give the calls their places. Some may have been taken or withdrawn just now."""
        if not chosen:
            return []
        tx, ids = self._tx, dict.fromkeys(it.call.instance for it in chosen)
        claimed, own = claims.claim_these(tx, Claimed(self._node, self._now), ids)
        self._grants.claimed += claimed
        self._grants.met_a_lock |= len(own) < len(ids)
        still_waiting = {call.id for call in calls.of_instances(tx, own) if call.node == WAITING}
        granted = [it.call for it in chosen if it.call.id in still_waiting]
        calls.assign(tx, [call.id for call in granted], self._node)
        return granted


def allowance(pool: Limits, running: int, usage: Usage) -> int:
    """How many calls may start now."""
    if usage.held_until:
        return 0
    by_concurrency = MAX_CALLS if pool.concurrency is None else pool.concurrency - running
    return min(by_concurrency, MAX_CALLS if pool.rate is None else pool.rate - usage.starts)
