"""Alerts when a run waits for code that no node has."""

from functools import partial

from kickoff.interpreter.stored import StoredInstance
from kickoff.management import attention
from kickoff.management.core import Core
from kickoff.model.clock import Instant
from kickoff.model.values import readable
from kickoff.runtime import blocking, chains
from kickoff.runtime.alerts import Alerts
from kickoff.runtime.node.node import Node
from kickoff.store import instances, schedules
from kickoff.store.database import Transaction
from kickoff.store.instances import Instance

# In seconds. During a deploy, the node that has the code may be about to start.
_PATIENCE = 60


def add_housekeeping(core: Core, node: Node) -> None:
    sound_at = core.clock.monotonic()

    def look() -> None:
        nonlocal sound_at
        monotonic, now = core.clock.monotonic(), core.clock.now()
        if not node.workers.missing_code(monotonic):
            sound_at = monotonic
        elif monotonic - sound_at > _PATIENCE:
            with core.database.reading() as tx:
                live = attention.live_nodes(tx, now)
                waiting = [*attention.without_code(tx, live, now)]
            for row in waiting:
                core.write(partial(_alert, core, row, f"cannot run: {attention.hold_up(row, live)}"))

    node.housekeeping.every(5, look)


def _alert(core: Core, row: Instance, news: str, tx: Transaction, now: Instant) -> None:
    alerts = Alerts(core.catalog, now)
    if (behind := blocking.schedule_behind(tx, row)) and (schedule := schedules.get(tx, behind.id, lock=True)):
        if schedule.alert is None:
            alerts.open(schedule, "noCode", news)
            chains.save(tx, schedule, now)
    else:
        group = StoredInstance(readable(row.state)).lineage.group
        alerts.note_instance(tx, core.catalog.deployed(row.definition).process, group, "noCode", news)
    instances.create(tx, alerts.messages)
