"""Keeps a node's death in view, and tells people of it, until a node of that name is back."""

from kickoff.model.clock import Instant
from kickoff.model.values import dumps
from kickoff.runtime.alerts import Alerts
from kickoff.runtime.catalog import Catalog
from kickoff.store import dead_nodes, instances
from kickoff.store.database import Transaction
from kickoff.store.dead_nodes import DeadNode
from kickoff.store.nodes import Member

_RUNS_KEPT = 50


def note_death(tx: Transaction, catalog: Catalog, member: Member, now: Instant) -> None:
    """Before its claims are released."""
    ran = [
        (row.public_id, row.name or row.process)
        for row in instances.where(tx, f"owner = ? LIMIT {_RUNS_KEPT}", member.id)
    ]
    dead_nodes.add(tx, DeadNode(member.id, member.label, member.pid, member.started_at, member.seen_at, dumps(ran)))
    alerts = Alerts(catalog, now)
    alerts.tell(f"node {member.label}", "nodeDied", "has died: the other nodes take over its work")
    instances.create(tx, alerts.messages)


def note_return(tx: Transaction, catalog: Catalog, label: str, now: Instant) -> None:
    """A node that joins stands for one dead one of its name."""
    if any(dead_nodes.remove(tx, dead.id) for dead in dead_nodes.latest(tx, label=label)):
        alerts = Alerts(catalog, now)
        alerts.tell(f"node {label}", "recovered", "is back")
        instances.create(tx, alerts.messages)
