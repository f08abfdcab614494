"""Ending a chain from outside."""

from contextlib import suppress

import orjson

from kickoff.interpreter.conversation import Conversation
from kickoff.interpreter.signals import stopped
from kickoff.model.clock import Instant
from kickoff.runtime import rows
from kickoff.runtime.messaging.children import Caller, Returns
from kickoff.runtime.messaging.replies import refuse
from kickoff.store import chains, history, inbox, mailboxes, waiters
from kickoff.store.chains import Chain
from kickoff.store.database import Transaction
from kickoff.store.history import Record
from kickoff.timing.catch_up import Position, skip
from kickoff.timing.rule import Rule

# A damaged row can be aborted too.
_UNREADABLE = (ValueError, LookupError, TypeError)


def abort(tx: Transaction, row: Chain, reason: str, now: Instant) -> None:
    """End a locked row's instance and all that it has started, with no successor.

    The row is taken from its owner, whose next commit is therefore refused, and who then cancels the work.
    """
    if row.state is not None:
        history.append(tx, _records(row, reason, now))
        _refuse_callers(tx, row, reason, now)
        if row.caller:
            Returns().add(Caller.load(row.caller), None, stopped(reason).dump(), row.began_at).post(tx, now)
    children = [] if row.head else chains.children(tx, row.id)
    if row.name is None:
        chains.delete(tx, [row.id])
    elif row.is_live or children:
        ended = {"status": "aborted", "reason": None, "has_runs": None, "failing_since": None}
        chains.change(tx, row, {**rows.CLEARED, **rows.EMPTY, **ended, "last_generation": row.last_generation})
    for child in children:
        child.caller = None
        abort(tx, child, reason, now)


def _refuse_callers(tx: Transaction, row: Chain, reason: str, now: Instant) -> None:
    """The messages that waited for the instance go with it, rather than start another."""
    letters = inbox.take_all(tx, row) if row.has_mail else ()
    callers = [orjson.loads(letter.event).get("envelope", {}).get("caller") for letter in letters]
    if '"conversation"' in (row.state or ""):
        with suppress(*_UNREADABLE):
            callers += Conversation.load(orjson.loads(row.state or "")["conversation"]).callers()
        if keys := waiters.remove_all(tx, row):
            mailboxes.lock(tx, row.process)
            for key in mailboxes.keys_with_messages(tx, keys):
                while not waiters.first(tx, key) and (envelope := mailboxes.take_oldest(tx, key)):
                    callers.append(envelope["caller"])
    for caller in callers:
        refuse(tx, caller, stopped(reason), now)


def _records(row: Chain, reason: str, now: Instant) -> list[Record]:
    accounts_for_slot = row.slot is not None and row.has_begun and not row.origin
    began_at = row.began_at or row.claimed_at
    ended = Record(row.chain, row.generation, row.definition, "aborted", now, row.slot, int(accounts_for_slot), reason)
    records = [ended._replace(began_at=began_at, origin=row.origin, detail=row.state)]
    if row.settled is not None and row.slot is not None:
        with suppress(*_UNREADABLE):
            return _slots_left_behind(row, Rule(orjson.loads(row.settled)), row.slot, now) + records
    return records


def _slots_left_behind(row: Chain, rule: Rule, slot: Instant, now: Instant) -> list[Record]:
    skipped = []
    if row.has_begun and row.edited_at:
        with suppress(*_UNREADABLE):
            old = Rule(orjson.loads(row.state or "")["input"]["schedule"])
            skipped = _missed(row, old, old.after(slot), row.edited_at, now)
    first_missed = rule.after(row.edited_at or slot) if row.has_begun else slot
    return skipped + _missed(row, rule, first_missed, now, now)


def _missed(row: Chain, rule: Rule, first: Instant | None, until: Instant, now: Instant) -> list[Record]:
    if not rule.allows(first, row.runs + row.has_begun):
        return []
    missed = skip(rule, Position(first, row.runs), until, "paused" if row.status == "paused" else "ended")
    return rows.skipped_records(row, missed, now)
