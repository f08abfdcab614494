"""Synapse's `once` and cron's `@reboot`: one run each time a first node starts."""

from kickoff.management.core import Core
from kickoff.model.clock import Instant, to_iso
from kickoff.model.values import dumps
from kickoff.runtime import chains
from kickoff.runtime.node.node import Node
from kickoff.store import nodes, schedules
from kickoff.store.database import Transaction
from kickoff.store.schedules import Schedule
from kickoff.timing.catch_up import Position


class FirstStart:
    """After a crash the table of nodes still lists the dead, so it can take a lease to learn who is first."""

    def __init__(self, core: Core, node: Node, once: list[Schedule]) -> None:
        self._core = core
        # If another node has run one of them since, its generation has moved on.
        self._generations = {schedule.name: schedule.generation for schedule in once if schedule.status == "finished"}
        with core.database.reading() as tx:
            members = sorted(nodes.everyone(tx), key=lambda member: (member.started_at, member.id))
        ids = [member.id for member in members]
        own = node.loop.membership.id
        self._earlier = {it.id: it.turn for it in members[: ids.index(own) if own in ids else None]}

    def decide(self) -> None:
        if not self._generations:
            return
        with self._core.database.reading() as tx:
            left = [member for member in nodes.everyone(tx) if member.id in self._earlier]
        if not left:
            self._core.write(self._run_again)
        if not left or any(member.turn != self._earlier[member.id] for member in left):
            self._generations = {}

    def _run_again(self, tx: Transaction, now: Instant) -> None:
        for name, schedule in schedules.named(tx, self._generations, lock=True).items():
            if (schedule.status, schedule.generation) == (
                "finished",
                self._generations[name],
            ) and schedule.resolved_fields:
                fields = {**schedule.resolved_fields, "startDate": to_iso(now)}
                schedule.resolved, deployed = dumps(fields), chains.process_of(self._core.catalog, schedule)
                chains.move_to(tx, schedule, deployed, fields, Position(now, 0), now)
