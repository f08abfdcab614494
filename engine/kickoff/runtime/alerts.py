"""Tells people once when a schedule gets into trouble, and once when it recovers; and of processes and nodes.

Each message is a run of its own, retried, and committed together with what it tells of.
"""

from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from typing import Literal

from kickoff.interpreter.definition import Process
from kickoff.model.clock import MINUTE, Instant, to_iso
from kickoff.model.errors import InvalidInput
from kickoff.model.redaction import safe_text
from kickoff.model.secrets import default_alert_targets, literal
from kickoff.model.values import Fields
from kickoff.runtime import new_instances, webhooks
from kickoff.runtime.catalog import Catalog
from kickoff.store import settings
from kickoff.store.database import Transaction
from kickoff.store.moves import Created
from kickoff.store.schedules import Schedule

Trouble = Literal["failing", "blocked", "deadline", "late", "expired", "faulted", "noCode", "nodeDied"]

Event = Trouble | Literal["recovered"]

_RETRIES = 12
_QUIET_MINUTES = 15


class Alerts:
    def __init__(self, catalog: Catalog, now: Instant) -> None:
        self._catalog = catalog
        self._now = now
        self.messages: list[Created] = []
        """For the caller to store."""
        self._processes_noted: set[str] = set()

    def note_outcome(self, schedule: Schedule, outcome: str, reason: str | None) -> None:
        """Change a locked schedule's standing by the outcome of one of its runs."""
        if outcome == "faulted":
            schedule.failed_at, schedule.failing_since = self._now, schedule.failing_since or self._now
            self.open(schedule, "failing", f"is failing: {reason}")
        elif outcome == "completed":
            schedule.succeeded_at, schedule.failing_since = self._now, None
            if schedule.alert:
                schedule.alert = None
                self.tell_of(schedule, "recovered", "has recovered")

    def open(self, schedule: Schedule, trouble: Trouble, news: str) -> None:
        if schedule.alert is None:
            schedule.alert = trouble
            self.tell_of(schedule, trouble, news)

    def note_instance(self, tx: Transaction, process: Process, group: str | None, kind: Trouble, news: str) -> None:
        """Of one that has no name. A thousand jobs that fail together make one alert."""
        key = f"alerted {sha256(repr((process.name, group, kind)).encode()).hexdigest()}"
        if key in self._processes_noted or not (process.alert or default_alert_targets(group)):
            return
        self._processes_noted.add(key)
        if abs(self._now - int(settings.get(tx, key, lock=True) or 0)) >= _QUIET_MINUTES * MINUTE:
            settings.put(tx, key, str(self._now))
            self.tell(
                process.name, kind, f"{news} (more within {_QUIET_MINUTES} minutes are not told)", process.alert, group
            )

    def tell(
        self,
        name: str,
        kind: Event,
        news: str,
        targets: Sequence[str] = (),
        group: str | None = None,
        last_success: Instant | None = None,
    ) -> None:
        text, time = safe_text(f"{name} {news}"), to_iso(self._now)
        event = {"event": kind, "schedule": name, "text": text, "time": time}
        for target in targets or default_alert_targets(group):
            message = _message(target, {**event, "lastSuccess": last_success and to_iso(last_success)})
            action = {
                "name": f"alert for {name}",
                "retries": _RETRIES,
                **message,
                **({"group": group} if group else {}),
            }
            self.messages.append(new_instances.for_action(self._catalog.timer_kickoff, action, self._now))

    def tell_of(self, schedule: Schedule, kind: Event, news: str, name: str | None = None) -> None:
        targets, group = schedule.resolved_fields.get("alert", ()), schedule.group_name
        if schedule.declared is None:
            with suppress(InvalidInput):
                process = self._catalog.newest_like(schedule.process, schedule.definition).process
                targets, group = process.alert, process.group
        self.tell(name or schedule.name, kind, news, targets, group, schedule.succeeded_at)


def _message(target: str, event: Fields) -> Fields:
    if not target.startswith("mailto:"):
        return {"url": target, "method": "POST", "body": literal(webhooks.body_for(target, event))}
    body = f"{event['text']}\n\nTime: {event['time']}\nLast success: {event['lastSuccess'] or 'none'}\n"
    subject = f"[Kickoff] {event['text'].partition(': ')[0]}"
    return {"mail": {"to": [target.removeprefix("mailto:")], "subject": literal(subject), "body": literal(body)}}
