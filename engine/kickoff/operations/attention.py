"""What needs an operator, most urgent first."""

from kickoff.model.clock import HOUR, MINUTE, SECOND, Instant
from kickoff.model.insight import Concern, ConcernKind
from kickoff.operations import views
from kickoff.operations.alerts import missed_deadline
from kickoff.operations.core import Core
from kickoff.runtime.loop import LANES
from kickoff.runtime.membership import LEASE
from kickoff.store import alerts, chains, nodes, surveys
from kickoff.store.chains import Chain
from kickoff.store.claims import pin
from kickoff.store.database import Transaction
from kickoff.store.nodes import Member

MOST_OF_A_KIND = 20
OVERDUE_AFTER = MINUTE
STUCK_AFTER = HOUR

_PINNED_LOOKED_AT = 1000


def is_live(member: Member, now: Instant) -> bool:
    return now - member.seen_at < LEASE * SECOND


def live_labels(tx: Transaction, now: Instant) -> set[str]:
    return {member.label for member in nodes.everyone(tx) if is_live(member, now)}


def hold_up(row: Chain, labels: set[str]) -> str:
    """Why a row that is due has not been claimed."""
    if not labels:
        return "no node is running"
    if _lacks_its_node(row, labels):
        return f"it is pinned to {' or '.join(str(row.pinned).split())}, and no such node is running"
    return views.reason_of(row) or (f"every worker for `{row.lane}` is busy" if row.lane else "the nodes are busy")


def concerns(core: Core) -> list[Concern]:
    now = core.clock.now()
    with core.database.reading() as tx:
        labels = live_labels(tx, now)
        blocked = surveys.first(tx, surveys.BLOCKED, MOST_OF_A_KIND)
        failing = surveys.first(tx, f"{surveys.FAILING} ORDER BY failing_since DESC", MOST_OF_A_KIND)
        faults = surveys.last_faults(tx, [row.id for row in failing])
        late = alerts.missed_deadlines(tx, MOST_OF_A_KIND)
        pinned = [row for row in surveys.pinned(tx, _PINNED_LOOKED_AT) if labels and _lacks_its_node(row, labels)]
        overdue = surveys.first(tx, surveys.overdue(LANES, now - OVERDUE_AFTER), MOST_OF_A_KIND)
        running = surveys.first(
            tx, f"{surveys.RUNNING} AND began_at < {now - STUCK_AFTER} AND slot > 0", MOST_OF_A_KIND
        )
        found: list[tuple[ConcernKind, Chain, str, Instant | None]] = [
            *(("blocked", row, str(row.reason), None) for row in blocked),
            *(("failing", row, faults.get(row.id) or "its last run failed", row.failing_since) for row in failing),
            *(("deadline", row, f"it {missed_deadline(row)}", row.succeeded_at) for row in late),
            *(("pinned", row, hold_up(row, labels), None) for row in pinned[:MOST_OF_A_KIND]),
            *(("overdue", row, hold_up(row, labels), row.wake_at) for row in overdue),
            *(("stuck", row, "it has been running for over an hour", row.began_at) for row in running),
        ]
        names = chains.names_of(tx, {row.chain for _, row, _, _ in found})
    by_row: dict[int, Concern] = {}
    for kind, row, message, since in found:
        name, instance = names.get(row.chain), f"{row.chain}.{row.generation}"
        is_schedule = bool(name) and (row.given is not None or row.slot is not None)
        concern = Concern(kind=kind, message=message, name=name, is_schedule=is_schedule, instance=instance)
        by_row.setdefault(row.id, concern.model_copy(update={"since": views.moment(since)}))
    no_node = [] if labels else [Concern(kind="noNode", message="no node is running, so nothing will run")]
    return [*no_node, *by_row.values()]


def _lacks_its_node(row: Chain, labels: set[str]) -> bool:
    return row.pinned is not None and not any(pin([label]) in row.pinned for label in labels)
