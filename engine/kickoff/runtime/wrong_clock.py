"""Keeps a clock that leaps forward, and is set back later, from doing lasting harm."""

import logging

from kickoff.model.clock import DAY, HOUR, MINUTE, SECOND, Clock, Instant
from kickoff.runtime import chains
from kickoff.runtime.catalog import Catalog
from kickoff.store import history, schedules, settings
from kickoff.store.database import Transaction
from kickoff.timing.catch_up import Position

log = logging.getLogger("kickoff")

# Less than this may be the difference between two nodes' clocks.
SET_BACK = MINUTE
_PLAUSIBLE_GAP = HOUR
_BELIEVED_AFTER = DAY
_DOUBTED_FOR = "doubtedFor"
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
        clock.vouch_for(certain)
        self._looked = clock.monotonic()


def has_leapt(tx: Transaction, now: Instant) -> bool:
    return bool(history.skipped_in_the_future(tx, now + SET_BACK, _BATCH))


def rewind(tx: Transaction, catalog: Catalog, now: Instant) -> int:
    """Take some schedules that a leap has carried off back to the first slot that they skipped. Returns how many."""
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
            chains.move_to(tx, schedule, chains.process_of(catalog, schedule), schedule.resolved_fields, position, now)
            log.warning("The clock has been set back, so %s goes on from the first slot that it skipped", schedule.name)
        done += 1
    return done
