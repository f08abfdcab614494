"""Keeps a clock that leaps forward, and is set back later, from doing lasting harm."""

import logging

from kickoff.interpreter.state import TIMED_FROM
from kickoff.model.clock import DAY, HOUR, SECOND, SET_BACK, Clock, Instant, from_iso
from kickoff.model.values import dumps, readable
from kickoff.runtime import chains
from kickoff.runtime.catalog import Catalog
from kickoff.runtime.pools.permits import NO_POOL
from kickoff.store import changes, history, instances, schedules, settings
from kickoff.store.database import Transaction
from kickoff.store.moves import NOBODY, GotMail
from kickoff.store.pools import limits, turns, uses
from kickoff.store.pools.limits import Limits
from kickoff.store.schedules import Schedule
from kickoff.timing.catch_up import Position
from kickoff.timing.due_by import next_due
from kickoff.timing.moments import is_now
from kickoff.timing.resolve import calendars_in, resolve
from kickoff.timing.rule import Rule

log = logging.getLogger("kickoff")

_PLAUSIBLE_GAP = HOUR
_BELIEVED_AFTER = DAY
_DOUBTED_FOR = "doubtedFor"
_LATEST = "latestTime"
_BATCH = 500


class CertainTime:
    """Nothing is pruned or expires for a leap until nodes have run on that time for a day: an outage looks the same."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._looked = clock.monotonic()

    def note(self, tx: Transaction) -> None:
        clock = self._clock
        stored = int(settings.get(tx, settings.CERTAIN_TIME, lock=True) or 0)
        doubted = int(settings.get(tx, _DOUBTED_FOR) or 0) + int((clock.monotonic() - self._looked) * SECOND)
        now, certain = clock.now(), max(stored, clock.certain())
        if now - certain <= _PLAUSIBLE_GAP or doubted >= _BELIEVED_AFTER:
            certain, doubted = now, 0
        settings.put(tx, settings.CERTAIN_TIME, str(certain))
        settings.put(tx, _DOUBTED_FOR, str(doubted))
        note_latest(tx, now)
        clock.vouch_for(certain)
        self._looked = clock.monotonic()


def note_latest(tx: Transaction, now: Instant) -> None:
    """By this a node that starts later knows that the clock has been set back, without reading every instance."""
    if now > int(settings.get(tx, _LATEST, lock=True) or 0):
        settings.put(tx, _LATEST, str(now))


def has_leapt(tx: Transaction, now: Instant) -> bool:
    future = now + SET_BACK
    return bool(_was_ahead(tx, future) or history.skipped_in_the_future(tx, future, _BATCH) or _pools_ahead(tx, now))


def _was_ahead(tx: Transaction, future: Instant) -> bool:
    return int(settings.get(tx, _LATEST) or 0) > future or changes.has_any_after(tx, future, _BATCH)


def rewind(tx: Transaction, catalog: Catalog, now: Instant) -> int:
    """Take back some of the schedules that a leap has carried off. Returns how much it has dealt with."""
    woken = _wake_waits(tx, now) if _was_ahead(tx, now + SET_BACK) else 0
    return woken or _rewind_changed(tx, catalog, now) or _rewind_skipped(tx, catalog, now) or _rewind_pools(tx, now)


def _wake_waits(tx: Transaction, now: Instant) -> int:
    """The instances whose waits began meanwhile. Each sets its own timers right once a node takes it up."""
    is_timed = f"owner = {NOBODY} AND wake_at > ? AND state LIKE ? AND id > ? ORDER BY id LIMIT {_BATCH}"
    after = woken = 0
    while woken < _BATCH and (rows := instances.where(tx, is_timed, now, f"%{TIMED_FROM}%", after)):
        ahead = [it.id for it in rows if any(at > now + SET_BACK for _, at in readable(it.state).get(TIMED_FROM, ()))]
        locked = instances.by_row(tx, ahead, lock=True).values()
        instances.move_all(tx, [(row, GotMail(now)) for row in locked if row.full_status == "waiting"])
        after, woken = rows[-1].id, woken + len(ahead)
    if woken < _BATCH:
        settings.put(tx, _LATEST, str(now))
    return woken


def _pools_ahead(tx: Transaction, now: Instant) -> list[Limits]:
    """Those whose calls stand in line, or count towards their rate, from a time that has not come."""
    future = now + SET_BACK
    return [
        pool
        for pool in (Limits(NO_POOL), *limits.everything(tx))
        if turns.has_any_after(tx, pool.name, max(future + pool.period, uses.last_hold(tx, pool.name, future + DAY)))
        or uses.has_starts_after(tx, pool.name, future + pool.period)
    ]


def _rewind_pools(tx: Transaction, now: Instant) -> int:
    """What was started meanwhile counts as started now."""
    ahead = _pools_ahead(tx, now)
    for pool in ahead:
        limits.get(tx, pool.name, lock=True)
        uses.lift_holds(tx, pool.name)
        uses.end_by(tx, pool.name, now + pool.period)
        turns.bring_forward(tx, pool.name, now)
    return len(ahead)


def _rewind_changed(tx: Transaction, catalog: Catalog, now: Instant) -> int:
    """Those that were made or edited meanwhile count as made or edited now."""
    made = changes.made_after(tx, now + SET_BACK, _BATCH)
    schedules.lock_alone(tx, {chain for _, chain in made if chain})
    done = 0
    for id, chain in made:
        schedule = schedules.get(tx, chain, lock=True) if chain else None
        if schedule and schedule.resolved_fields and schedule.slot:
            if schedule.has_begun and not schedule.is_blocked:
                continue
            _begin_now(tx, catalog, schedule, now)
        changes.redate(tx, id, now)
        done += 1
    return done


def _begin_now(tx: Transaction, catalog: Catalog, schedule: Schedule, now: Instant) -> None:
    declared, fields = schedule.declared_fields, schedule.resolved_fields
    if moves_start := is_now(declared.get("startDate")) and from_iso(fields["startDate"]) > now:
        anew = resolve({**declared, "timezone": fields["timezone"]}, now, calendars_in(fields))
        fields = {**fields, "startDate": anew["startDate"]}
    slot = Rule(fields).first(now) if moves_start and not schedule.runs else Rule(fields).after(now)
    if slot is not None and slot < (schedule.slot or 0) and not schedule.is_blocked:
        schedule.resolved, schedule.created_at = dumps(fields), min(schedule.created_at, now)
        _look_again_from(schedule, slot)
        chains.move_to(tx, schedule, chains.process_of(catalog, schedule), fields, Position(slot, schedule.runs), now)
        log.warning("The clock has been set back, so %s goes on from now", schedule.name)


def _rewind_skipped(tx: Transaction, catalog: Catalog, now: Instant) -> int:
    """They go back to the first slot that they skipped."""
    records = history.skipped_in_the_future(tx, now + SET_BACK, _BATCH)
    schedules.lock_alone(tx, {record.chain for _, record in records})
    done = 0
    for id, record in records:
        schedule = schedules.get(tx, record.chain, lock=True)
        if not (schedule and schedule.resolved_fields and record.slot) or schedule.status == "aborted":
            history.redate(tx, id, now)
        elif schedule.has_begun and not schedule.is_blocked:
            continue
        else:
            history.reopen_slots(tx, schedule.id, id, record.slot)
            position = Position(min(record.slot, schedule.slot or record.slot), schedule.runs)
            _look_again_from(schedule, position.slot)
            chains.move_to(tx, schedule, chains.process_of(catalog, schedule), schedule.resolved_fields, position, now)
            log.warning("The clock has been set back, so %s goes on from the first slot that it skipped", schedule.name)
        done += 1
    return done


def _look_again_from(schedule: Schedule, slot: Instant | None) -> None:
    schedule.due_slot, schedule.due_at = next_due(Rule(schedule.resolved_fields), slot)
