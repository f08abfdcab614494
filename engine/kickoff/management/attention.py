"""What needs an operator, most urgent first."""

from collections.abc import Iterator
from typing import NamedTuple

from kickoff.activities import ACTIVITIES
from kickoff.management import views
from kickoff.management.alerts import has_missed_deadline, missed_deadline
from kickoff.management.core import Core
from kickoff.model.clock import HOUR, MINUTE, SECOND, Instant
from kickoff.model.insight import Concern, ConcernKind
from kickoff.runtime.node.loop import LANES
from kickoff.runtime.node.membership import LEASE
from kickoff.store import alerts, chains, nodes, runs, surveys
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
    busy = f"every worker for `{row.lane}` is busy" if row.lane in ACTIVITIES else "the nodes are busy"
    return views.reason_of(row) or busy


def concerns(core: Core) -> list[Concern]:
    """A row that has several troubles is named once, for the most urgent."""
    now = core.clock.now()
    with core.database.reading() as tx:
        labels = live_labels(tx, now)
        troubles = list(_troubles(tx, labels, now))
        names = chains.names_of(tx, {trouble.row.chain for trouble in troubles})
    by_row: dict[int, Concern] = {}
    for trouble in troubles:
        by_row.setdefault(trouble.row.id, trouble.concern(names.get(trouble.row.chain)))
    no_node = [] if labels else [Concern(kind="noNode", message="no node is running, so nothing will run")]
    return [*no_node, *by_row.values()]


class _Trouble(NamedTuple):
    kind: ConcernKind
    row: Chain
    message: str
    since: Instant | None = None

    def concern(self, name: str | None) -> Concern:
        row = self.row
        return Concern(
            kind=self.kind,
            message=self.message,
            name=name,
            is_schedule=bool(name) and (row.given is not None or row.slot is not None),
            instance=f"{row.chain}.{row.generation}",
            since=views.moment(self.since),
        )


def _troubles(tx: Transaction, labels: set[str], now: Instant) -> Iterator[_Trouble]:
    for row in surveys.first(tx, surveys.BLOCKED, MOST_OF_A_KIND):
        yield _Trouble("blocked", row, str(row.reason))

    failing = surveys.first(tx, f"{surveys.FAILING} ORDER BY failing_since DESC", MOST_OF_A_KIND)
    faults = surveys.last_faults(tx, [row.id for row in failing])
    for row in failing:
        yield _Trouble("failing", row, faults.get(row.id) or "its last run failed", row.failing_since)

    for row in runs.undelivered(tx, MOST_OF_A_KIND):
        stored = views.readable(row.state)
        error = views.last_call(stored).get("error")
        yield _Trouble("failing", row, f"{views.purpose(stored)}: not sent yet: {error}", row.began_at)

    for row in alerts.missed_deadlines(tx, MOST_OF_A_KIND):
        if has_missed_deadline(row, now):
            yield _Trouble("deadline", row, f"it {missed_deadline(row)}", row.succeeded_at)

    pinned = surveys.pinned(tx, _PINNED_LOOKED_AT) if labels else []
    for row in [row for row in pinned if _lacks_its_node(row, labels)][:MOST_OF_A_KIND]:
        yield _Trouble("pinned", row, hold_up(row, labels))

    for row in surveys.first(tx, surveys.overdue(LANES, now - OVERDUE_AFTER), MOST_OF_A_KIND):
        yield _Trouble("overdue", row, hold_up(row, labels), row.wake_at)

    for row in runs.under_way_since(tx, now - STUCK_AFTER, MOST_OF_A_KIND):
        yield _Trouble("stuck", row, "it has been running for over an hour", row.began_at or row.claimed_at)


def _lacks_its_node(row: Chain, labels: set[str]) -> bool:
    return row.pinned is not None and not any(pin([label]) in row.pinned for label in labels)
