"""Tells people once when a schedule starts failing or misses its deadline, and once when it recovers."""

import os
from functools import partial

from kickoff.management.core import Core
from kickoff.management.views import readable
from kickoff.model.clock import Instant, from_iso, to_iso
from kickoff.model.secrets import literal
from kickoff.model.values import Fields
from kickoff.runtime import rows
from kickoff.runtime.node.node import Node
from kickoff.store import alerts, chains, listings, surveys
from kickoff.store.alerts import Alert
from kickoff.store.chains import Chain
from kickoff.store.database import Transaction
from kickoff.timing.durations import parse_duration

_BATCH = 200
_RETRIES = 12


def add_housekeeping(core: Core, node: Node) -> None:
    node.housekeeping.every(2, partial(_follow_outcomes, core))
    node.housekeeping.every(5, _DeadlineWatch(core).look)


def _follow_outcomes(core: Core) -> bool:
    with core.database.reading() as tx:
        troubled, over = alerts.newly_troubled(tx, _BATCH), alerts.over(tx, _BATCH)
        faults = surveys.last_faults(tx, [head.id for head in troubled])
    for head in troubled:
        if head.status == "blocked":
            core.write(partial(_open, core, head, "blocked", f"is blocked: {head.reason}"))
        else:
            core.write(partial(_open, core, head, "failing", f"is failing: {faults.get(head.id)}"))
    for head in over:
        core.write(partial(_close, core, head))
    return max(len(troubled), len(over)) >= _BATCH


class _DeadlineWatch:
    """Goes round the schedules that have a deadline, a batch at a time."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self._after_id = 0

    def look(self) -> bool:
        core, now = self._core, self._core.clock.now()
        with core.database.reading() as tx:
            heads = surveys.watched(tx, self._after_id, _BATCH)
            late = [head for head in heads if has_missed_deadline(head, now) and not alerts.is_open(tx, head.id)]
            late = [head for head in late if has_missed_deadline(head, now, _resumed_at(tx, head))]
        for head in late:
            core.write(partial(_open, core, head, "deadline", missed_deadline(head)))
        self._after_id = heads[-1].id if len(heads) == _BATCH else 0
        return bool(self._after_id)


def missed_deadline(head: Chain) -> str:
    return f"has had no success within its deadline of {readable(head.settled).get('deadline')}"


def has_missed_deadline(head: Chain, now: Instant, resumed_at: Instant = 0) -> bool:
    schedule = readable(head.settled)
    if head.status != "active" or "deadline" not in schedule:
        return False
    start = from_iso(schedule["startDate"]) if "startDate" in schedule else 0
    counted_from = max(head.succeeded_at or 0, head.created_at, start, resumed_at)
    return now > counted_from + parse_duration(schedule["deadline"]).length


def _resumed_at(tx: Transaction, head: Chain) -> Instant:
    """Resuming records the slots of the pause. If anything has run since, that tells more than the pause does."""
    newest = [entry.record for entry in listings.history_page(tx, None, 1, chain=head.id)]
    return newest[0].ended_at if newest and newest[0].reason == "paused" else 0


def _open(core: Core, head: Chain, kind: str, news: str, tx: Transaction, now: Instant) -> None:
    if alerts.open_once(tx, Alert(head.id, kind, head.succeeded_at or 0)):
        _tell(core, tx, head, kind, news, now)


def _close(core: Core, head: Chain, tx: Transaction, now: Instant) -> None:
    if alerts.close_once(tx, head.id) and head.status != "aborted":
        _tell(core, tx, head, "recovered", "has recovered", now)


def _tell(core: Core, tx: Transaction, head: Chain, kind: str, news: str, now: Instant) -> None:
    """Each message is a run of its own, committed together with the alert, and retried."""
    last_success = head.succeeded_at and to_iso(head.succeeded_at)
    text = f"{head.name} {news}"
    event = literal(
        {"event": kind, "schedule": head.name, "text": text, "time": to_iso(now), "lastSuccess": last_success}
    )
    for target in readable(head.settled).get("alert") or os.environ.get("KICKOFF_ALERT", "").replace(",", " ").split():
        action = {"name": f"alert for {head.name}", "retries": _RETRIES, **_message(target, event)}
        chains.insert_all(tx, [rows.for_single_run(core.catalog.timer_kickoff, action, now, now)])


def _message(target: str, event: Fields) -> Fields:
    if not target.startswith("mailto:"):
        return {"url": target, "method": "POST", "body": event}
    body = f"{event['text']}\n\nTime: {event['time']}\nLast success: {event['lastSuccess'] or 'none'}\n"
    subject = f"[Kickoff] {event['text'].partition(': ')[0]}"
    return {"mail": {"to": [target.removeprefix("mailto:")], "subject": subject, "body": body}}
