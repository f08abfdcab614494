"""Tells people once when a schedule gets into trouble, and once when it recovers.

Each message is a run of its own, retried, and committed together with what it tells of.
"""

from typing import Literal

from kickoff.model.clock import Instant, to_iso
from kickoff.model.secrets import default_alert_targets, literal
from kickoff.model.values import Fields
from kickoff.runtime import new_instances, webhooks
from kickoff.runtime.catalog import Catalog
from kickoff.store.moves import Created
from kickoff.store.schedules import Schedule

Trouble = Literal["failing", "blocked", "deadline", "expired"]

_RETRIES = 12


class Alerts:
    def __init__(self, catalog: Catalog, now: Instant) -> None:
        self._catalog = catalog
        self._now = now
        self.messages: list[Created] = []
        """For the caller to store."""

    def note_outcome(self, schedule: Schedule, outcome: str, reason: str | None) -> None:
        """Change a locked schedule's standing by the outcome of one of its runs."""
        if outcome == "faulted":
            schedule.failed_at, schedule.failing_since = self._now, schedule.failing_since or self._now
            self.open(schedule, "failing", f"is failing: {reason}")
        elif outcome == "completed":
            schedule.succeeded_at, schedule.failing_since = self._now, None
            if schedule.alert:
                schedule.alert = None
                self.tell(schedule.name, "recovered", "has recovered", schedule)

    def open(self, schedule: Schedule, trouble: Trouble, news: str) -> None:
        if schedule.alert is None:
            schedule.alert = trouble
            self.tell(schedule.name, trouble, news, schedule)

    def tell(self, name: str, kind: Trouble | Literal["recovered"], news: str, schedule: Schedule | None) -> None:
        last_success = schedule and schedule.succeeded_at and to_iso(schedule.succeeded_at)
        text, time = f"{name} {news}", to_iso(self._now)
        event = {"event": kind, "schedule": name, "text": text, "time": time, "lastSuccess": last_success}
        for target in (schedule and schedule.resolved_fields.get("alert")) or default_alert_targets():
            action = {"name": f"alert for {name}", "retries": _RETRIES, **_message(target, event)}
            self.messages.append(new_instances.for_action(self._catalog.timer_kickoff, action, self._now))


def _message(target: str, event: Fields) -> Fields:
    if not target.startswith("mailto:"):
        return {"url": target, "method": "POST", "body": literal(webhooks.body_for(target, event))}
    body = f"{event['text']}\n\nTime: {event['time']}\nLast success: {event['lastSuccess'] or 'none'}\n"
    subject = f"[Kickoff] {event['text'].partition(': ')[0]}"
    return {"mail": {"to": [target.removeprefix("mailto:")], "subject": literal(subject), "body": literal(body)}}
