"""What an instance waits for in a pool, in words."""

from kickoff.model.clock import Instant, to_iso
from kickoff.model.errors import quoted
from kickoff.runtime.pools.permits import NO_POOL
from kickoff.store.database import Transaction
from kickoff.store.instances import Instance
from kickoff.store.pools import calls, limits, uses
from kickoff.store.pools.calls import WAITING
from kickoff.timing.durations import Duration
from kickoff.timing.words import spell


def in_pool(tx: Transaction, row: Instance, now: Instant) -> str | None:
    own = [call for call in calls.of_instances(tx, [row.id]) if call.generation == row.generation]
    waiting = [call for call in own if call.node == WAITING]
    if not waiting:
        return None
    call, who = waiting[0], "it waits" if len(own) == 1 else f"{len(waiting):,} of its {len(own):,} calls wait"
    pool = limits.get(tx, call.pool)
    if call.pool == NO_POOL or pool is None:
        return f"{who} for a worker, with the priority {-call.precedence}"
    keys = [call.pool_key] if pool.per_key else None
    usage, running = (
        uses.usage(tx, pool.name, keys, now)[call.pool_key if keys else ""],
        calls.placed(tx, pool.name, keys),
    )
    if pool.paused:
        cause = ", which is paused"
    elif usage.held_until:
        cause = f", which a Retry-After holds until {to_iso(usage.held_until)}"
    elif pool.concurrency and len(running) >= pool.concurrency:
        cause = f", which runs its limit of {pool.concurrency:,} at once"
    elif pool.rate and usage.starts >= pool.rate:
        cause = f", which has started its {pool.rate:,} within {spell(Duration(elapsed=pool.period))}"
    else:
        cause = ""
    share = f"the key {quoted(call.pool_key)} of " if pool.per_key else ""
    return f"{who} for {share}the pool {quoted(pool.name)}{cause}"
