"""Synapse's `once` and cron's `@reboot`: one run each time a first node starts."""

import orjson

from kickoff.management import heads
from kickoff.management.core import Core
from kickoff.model.clock import Instant, to_iso
from kickoff.model.values import dumps
from kickoff.runtime.node.node import Node
from kickoff.store import chains, nodes
from kickoff.store.chains import Chain
from kickoff.store.database import Transaction
from kickoff.timing.catch_up import Position


class FirstStart:
    """After a crash the table of nodes still lists the dead, so it can take a lease to learn who is first."""

    def __init__(self, core: Core, node: Node, once: list[Chain]) -> None:
        self._core = core
        # If another node has run one of them since, its generation has moved on.
        self._generations = {str(head.name): head.generation for head in once if head.status == "finished"}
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
            _ = self._core.catalog.timer_kickoff
            self._core.write(self._run_again)
        if not left or any(member.turn != self._earlier[member.id] for member in left):
            self._generations = {}

    def _run_again(self, tx: Transaction, now: Instant) -> None:
        for name, head in chains.named(tx, self._generations, lock=True).items():
            if (head.status, head.generation) == ("finished", self._generations[name]) and head.settled:
                settled = {**orjson.loads(head.settled), "startDate": to_iso(now)}
                deployed = heads.process_of(self._core, head)
                heads.move(tx, head, deployed, settled, Position(now, 0), now, {"settled": dumps(settled)})
