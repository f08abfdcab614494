"""Ending instances from outside. A node that has one finds its next commit refused, and then cancels the work."""

from contextlib import suppress
from functools import partial

import orjson

from kickoff.interpreter.conversation import Conversation
from kickoff.interpreter.scheduling import schedule_in
from kickoff.interpreter.signals import stopped
from kickoff.interpreter.stored import StoredInstance
from kickoff.languages.compilers import compile_document
from kickoff.model.clock import Instant
from kickoff.model.definition import TIMER_KICKOFF
from kickoff.model.values import readable
from kickoff.runtime.catalog import Deployed
from kickoff.runtime.messaging.outbox import Caller, Outbox
from kickoff.runtime.messaging.replies import refuse
from kickoff.runtime.new_instances import for_action, skipped_records
from kickoff.runtime.telemetry import spans_if_wanted
from kickoff.store import definitions, history, inbox, instances, mailboxes, schedules, waiters
from kickoff.store.database import Transaction
from kickoff.store.history import Record
from kickoff.store.instances import Instance
from kickoff.store.moves import Ended
from kickoff.store.pools import calls
from kickoff.store.schedules import Schedule
from kickoff.store.waking import end_of
from kickoff.timing.catch_up import Position, skip
from kickoff.timing.rule import Rule

# A damaged row can be aborted too.
_UNREADABLE = (ValueError, LookupError, TypeError)


def abort_schedule(tx: Transaction, schedule: Schedule, reason: str, now: Instant) -> bool:
    """End a locked schedule's chain, and account for the slots that it has missed. False if it had ended well."""
    if schedule.current and schedule.resolved_fields:
        with suppress(*_UNREADABLE):
            history.append(tx, _slots_left_behind(schedule, schedule.current, now))
    if not (abort_chain(tx, schedule.id, reason, now) or schedule.is_live or schedule.failing_since):
        return False
    schedule.final_runs, schedule.final_generation = schedule.runs, schedule.generation
    schedule.status, schedule.current = "aborted", None
    schedule.reason = schedule.has_runs = schedule.failing_since = schedule.alert = schedule.edited_at = None
    schedules.save_standing(tx, [schedule])
    return True


def abort_chain(tx: Transaction, chain: int, reason: str, now: Instant, *, tells_caller: bool = True) -> bool:
    """End a chain's instances and all that they have started, with no successor. False if there were none."""
    current = instances.current(tx, chain, lock=True)
    rows, children = [*filter(None, [current]), *instances.runs_of(tx, chain)], instances.children(tx, chain)
    _end(tx, rows, reason, now)
    if current and current.caller and tells_caller:
        outbox = Outbox()
        outbox.returned(Caller.load(current.caller), None, stopped(reason).dump(), current.began_at)
        outbox.post(tx, now)
    for child in children:
        abort_chain(tx, child.id, reason, now, tells_caller=False)
    return bool(rows or children)


def abort_run(tx: Transaction, run: Instance, reason: str, now: Instant) -> None:
    """End one locked concurrent or manual run, and the children that it waits for."""
    _end(tx, [run], reason, now)
    for child in instances.children(tx, run.chain):
        if child.caller and Caller.load(child.caller).generation == run.generation:
            abort_chain(tx, child.id, reason, now, tells_caller=False)


def abort_queued_runs(tx: Transaction, runs: list[Instance], reason: str, now: Instant) -> None:
    """End locked runs that have not begun, and so have no children."""
    _end(tx, runs, reason, now)


def _end(tx: Transaction, rows: list[Instance], reason: str, now: Instant) -> None:
    history.append(tx, [_record(row, reason, now) for row in rows])
    for row in rows:
        _refuse_callers(tx, row, reason, now)
        _call_off_outside_work(tx, row, now)
        tx.ring(end_of(row.chain))
    calls.withdraw(tx, [row.id for row in rows], now)
    instances.move_all(tx, [(row, Ended()) for row in rows])
    tx.after_commit.append(partial(_send_spans, rows, now))


def _send_spans(rows: list[Instance], now: Instant) -> None:
    """A schedule's wait for its slot is no part of a run."""
    if (runs := [row for row in rows if row.has_begun or row.slot is None]) and (spans := spans_if_wanted()):
        for row in runs:
            with suppress(*_UNREADABLE):
                spans.of_abort(row, now)


def _call_off_outside_work(tx: Transaction, row: Instance, now: Instant) -> None:
    with suppress(*_UNREADABLE):
        if actions := StoredInstance(readable(row.state)).actions_if_abandoned():
            id = definitions.versions(tx, "process", TIMER_KICKOFF, 1)[0].id
            timer_kickoff = Deployed(id, compile_document(definitions.document(tx, id)))
            instances.create(tx, [for_action(timer_kickoff, action, now) for action in actions])


def _refuse_callers(tx: Transaction, row: Instance, reason: str, now: Instant) -> None:
    """The messages that waited for the instance go with it, rather than start another."""
    unread = inbox.take_all(tx, row.key) if row.has_mail else ()
    callers = [orjson.loads(mail.event).get("envelope", {}).get("caller") for mail in unread]
    if conversation := readable(row.state).get("conversation"):
        with suppress(*_UNREADABLE):
            callers += Conversation.load(conversation).callers()
        if keys := waiters.remove_all(tx, row):
            mailboxes.lock(tx, row.process)
            for key in mailboxes.keys_with_messages(tx, keys):
                while not waiters.first(tx, key) and (envelope := mailboxes.take_oldest(tx, key)):
                    callers.append(envelope["caller"])
    for caller in callers:
        refuse(tx, caller, stopped(reason), now)


def _record(row: Instance, reason: str, now: Instant) -> Record:
    slots = int(row.slot is not None and row.has_begun and not row.origin)
    ended = Record(*row.key, row.definition, "aborted", now, row.slot, slots, reason)
    state = row.state if readable(row.state) else None
    return ended._replace(began_at=row.began_at or row.claimed_at, origin=row.origin, detail=state)


def _slots_left_behind(schedule: Schedule, row: Instance, now: Instant) -> list[Record]:
    def missed(rule: Rule, first: Instant | None, until: Instant) -> list[Record]:
        if not rule.allows(first, row.runs + row.has_begun):
            return []
        position = skip(rule, Position(first, row.runs), until, "paused" if schedule.status == "paused" else "ended")
        return skipped_records(row.key, row.definition, position, now)

    rule, slot, before_edit = Rule(schedule.resolved_fields), row.slot or 0, []
    if not row.has_begun:
        return missed(rule, slot, now)
    if schedule.edited_at:
        with suppress(*_UNREADABLE):
            old = Rule(schedule_in(readable(row.state)["input"]))
            before_edit = missed(old, old.after(slot), schedule.edited_at)
    return before_edit + missed(rule, rule.after(schedule.edited_at or slot), now)
