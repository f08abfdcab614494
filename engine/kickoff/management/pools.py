"""Defining pools, looking into them, and holding them."""

import builtins
from collections.abc import Collection, Iterator

from kickoff.management import changes
from kickoff.management.core import Core
from kickoff.management.views import moment
from kickoff.model.clock import SECOND, Instant, to_datetime
from kickoff.model.definition import Document
from kickoff.model.errors import InvalidInput, NotFound, quoted, suggestion, within
from kickoff.model.errors import Path as FieldPath
from kickoff.model.inputs import as_name
from kickoff.model.pool import KeyView, Pool, PoolCallView, PoolDetail, PoolView
from kickoff.model.values import Json, parts_of
from kickoff.store import definitions, instances, nodes
from kickoff.store.database import Transaction
from kickoff.store.pools import calls, limits, uses
from kickoff.store.pools.calls import PoolCall
from kickoff.store.pools.limits import Limits
from kickoff.timing.durations import Duration, parse_duration, parse_positive

MOST_SHOWN = 50


def pool_document(name: str, fields: object, source: str | None = None) -> Document:
    declared = Pool.parse(fields).model_dump(exclude_defaults=True)
    if "per" in declared:
        with within("per"):
            declared["per"] = str(parse_positive(declared["per"]))
    return Document("pool", name, "yaml", declared, source)


def put_in_force(tx: Transaction, pool: Document, now: Instant) -> None:
    """Calls that run go on, and a pause holds. A pool that is withdrawn keeps its limits for what still names it."""
    fields, old = pool.body, limits.get(tx, pool.name, lock=True)
    period = parse_duration(fields["per"]).length if "per" in fields else SECOND
    per_key, paused = int("perKey" in fields), old.paused if old else 0
    limits.save(tx, Limits(pool.name, fields.get("concurrency"), fields.get("rate"), period, per_key, paused))
    calls.wake_all(tx, pool.name, now)


def require(tx: Transaction, names: Collection[str]) -> None:
    known = [version.name for version in definitions.current(tx, "pool")] if names else []
    for name in names:
        if name not in known:
            raise unknown_pool(name, known)


def unknown_pool(name: str, known: Collection[str]) -> InvalidInput:
    return InvalidInput(f"there is no pool {quoted(name)}{suggestion(name, known) or '; define it under pools'}")


def named_in(body: Json) -> Iterator[tuple[FieldPath, str]]:
    """The pools that a YAML process names outright, each with its path."""
    for path, part in parts_of(body):
        if path[-2:] == ("invoke", "pool") and isinstance(part, str) and "{" not in part:
            yield path, part.strip()


class Pools:
    def __init__(self, core: Core) -> None:
        self._core = core

    def list(self) -> builtins.list[PoolView]:
        """Those that are defined, or still have calls, by name."""
        now = self._core.clock.now()
        with self._core.database.reading() as tx:
            sources = {version.name: version.source for version in definitions.current(tx, "pool")}
            counts = {name: (running, waiting) for name, running, waiting in calls.counts(tx)}
            shown = [pool for pool in limits.everything(tx) if pool.name in sources or pool.name in counts]
            return [_view(tx, pool, *counts.get(pool.name, (0, 0)), sources.get(pool.name), now) for pool in shown]

    def get(self, pool: str) -> PoolDetail:
        """With the calls that run, and the first that wait."""
        with self._core.database.reading() as tx:
            return _detail(tx, _find(tx, pool), self._core.clock.now())

    def pause(self, pool: str) -> PoolDetail:
        """Start no more of its calls. Those that run go on."""
        return self._set_paused(pool, paused=True)

    def resume(self, pool: str) -> PoolDetail:
        """Let it go on, whether it was paused or a Retry-After holds it."""
        return self._set_paused(pool, paused=False)

    def _set_paused(self, name: str, *, paused: bool) -> PoolDetail:
        def write(tx: Transaction, now: Instant) -> None:
            pool = _find(tx, name, lock=True)
            limits.save(tx, pool._replace(paused=int(paused)))
            if not paused:
                uses.lift_holds(tx, pool.name)
                calls.wake_all(tx, pool.name, now)
            before, after = {"kind": "pool", "paused": bool(pool.paused)}, {"kind": "pool", "paused": paused}
            changes.record(tx, now, "pause" if paused else "resume", pool.name, before=before, after=after)

        self._core.write(write)
        return self.get(name)


def _find(tx: Transaction, name: str, *, lock: bool = False) -> Limits:
    name = as_name(name)
    if name.isprintable() and (pool := limits.get(tx, name, lock=lock)):
        return pool
    raise NotFound(unknown_pool(name, [pool.name for pool in limits.everything(tx)]).cause)


def _detail(tx: Transaction, pool: Limits, now: Instant) -> PoolDetail:
    counts = calls.counts(tx, pool.name)
    busiest = counts[:MOST_SHOWN] if pool.per_key else []
    usage = uses.usage(tx, pool.name, [key for key, _, _ in busiest], now) if busiest else {}
    source = next((it.source for it in definitions.versions(tx, "pool", pool.name, 1)), None)
    running, waiting = sum(it[1] for it in counts), sum(it[2] for it in counts)
    first = [it.call for it in calls.first_in_line(tx, pool.name, None, MOST_SHOWN)[""]] if waiting else []
    return PoolDetail(
        **dict(_view(tx, pool, running, waiting, source, now)),
        busiest_keys=[
            KeyView(key=key, running=running, waiting=waiting, held_until=moment(usage[key].held_until))
            for key, running, waiting in busiest
        ],
        running_calls=_call_views(tx, calls.placed(tx, pool.name, None)[:MOST_SHOWN] if running else []),
        waiting_calls=_call_views(tx, first),
    )


def _view(tx: Transaction, pool: Limits, running: int, waiting: int, source: str | None, now: Instant) -> PoolView:
    return PoolView(
        name=pool.name,
        concurrency=pool.concurrency,
        rate=pool.rate,
        per=str(Duration(elapsed=pool.period)) if pool.rate else None,
        per_key=bool(pool.per_key),
        paused=bool(pool.paused),
        running=running,
        waiting=waiting,
        held_until=None if pool.per_key else moment(uses.usage(tx, pool.name, None, now)[""].held_until),
        source=source,
    )


def _call_views(tx: Transaction, shown: list[PoolCall]) -> list[PoolCallView]:
    rows = instances.by_row(tx, {call.instance for call in shown})
    labels = {member.id: member.label for member in nodes.everyone(tx)} if any(it.node for it in shown) else {}
    return [
        PoolCallView(
            instance=row.public_id,
            name=row.name or row.process,
            key=call.pool_key,
            priority=-call.precedence,
            since=to_datetime(call.queued_at),
            node=labels.get(call.node),
        )
        for call in shown
        if (row := rows.get(call.instance))
    ]
