"""Alerts when a schedule has had no success for its `deadline`."""

from functools import partial

from kickoff.management.core import Core
from kickoff.model.clock import Instant, from_iso
from kickoff.runtime import chains
from kickoff.runtime.alerts import Alerts
from kickoff.runtime.node.node import Node
from kickoff.store import instances, listings, overview, schedules
from kickoff.store.database import Transaction
from kickoff.store.schedules import Schedule
from kickoff.timing.durations import parse_duration

_BATCH = 200


def add_housekeeping(core: Core, node: Node) -> None:
    node.housekeeping.every(5, _DeadlineWatch(core).look)


class _DeadlineWatch:
    """Goes round the schedules that have a deadline, a batch at a time."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self._after_id = 0

    def look(self) -> bool:
        core, now = self._core, self._core.clock.now()
        with core.database.reading() as tx:
            watched = overview.watched(tx, self._after_id, _BATCH)
            late = [it for it in watched if not it.alert and has_missed_deadline(it, now)]
            late = [it for it in late if has_missed_deadline(it, now, _resumed_at(tx, it))]
        for schedule in late:
            core.write(partial(self._alert, schedule.id))
        self._after_id = watched[-1].id if len(watched) == _BATCH else 0
        return bool(self._after_id)

    def _alert(self, id: int, tx: Transaction, now: Instant) -> None:
        if (schedule := schedules.get(tx, id, lock=True)) and has_missed_deadline(schedule, now):
            alerts = Alerts(self._core.catalog, now)
            alerts.open(schedule, "deadline", missed_deadline(schedule))
            chains.save(tx, schedule, now)
            instances.create(tx, alerts.messages)


def missed_deadline(schedule: Schedule) -> str:
    return f"has had no success within its deadline of {schedule.resolved_fields.get('deadline')}"


def has_missed_deadline(schedule: Schedule, now: Instant, resumed_at: Instant = 0) -> bool:
    fields = schedule.resolved_fields
    if schedule.status != "active" or schedule.is_blocked or "deadline" not in fields:
        return False
    start = from_iso(fields["startDate"]) if "startDate" in fields else 0
    counted_from = max(schedule.succeeded_at or 0, schedule.created_at, start, resumed_at)
    return now > counted_from + parse_duration(fields["deadline"]).length


def _resumed_at(tx: Transaction, schedule: Schedule) -> Instant:
    """Resuming records the slots of the pause. If anything has run since, that tells more than the pause does."""
    newest = [entry.record for entry in listings.history_page(tx, None, 1, chain=schedule.id)]
    return newest[0].ended_at if newest and newest[0].reason == "paused" else 0
