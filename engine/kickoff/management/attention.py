"""What needs an operator, most urgent first."""

from collections.abc import Iterator
from typing import NamedTuple

from kickoff.activities import ACTIVITIES
from kickoff.interpreter.stored import StoredInstance
from kickoff.management import views, waiting
from kickoff.management.core import Core
from kickoff.management.deadlines import has_missed_deadline, missed_deadline
from kickoff.model.clock import HOUR, MINUTE, SECOND, SET_BACK, Instant
from kickoff.model.insight import Concern, ConcernKind
from kickoff.model.secrets import masked
from kickoff.model.values import Fields, readable
from kickoff.runtime.node.claiming import LANES
from kickoff.runtime.node.membership import LEASE
from kickoff.store import dead_nodes, nodes, overview
from kickoff.store.claims import NEEDS_CODE, pin
from kickoff.store.database import Transaction
from kickoff.store.instances import Instance
from kickoff.store.moves import NOBODY
from kickoff.store.nodes import Member, Report
from kickoff.store.schedules import Schedule

MOST_OF_A_KIND = 20
OVERDUE_AFTER = MINUTE
STUCK_AFTER = HOUR

_PINNED_LOOKED_AT = 1000
_BEGAN_AHEAD = "its run began while the clock was ahead, and may wait until that time; stop it to go on now"


def is_live(member: Member, now: Instant) -> bool:
    return now - member.seen_at < LEASE * SECOND


class LiveNodes(NamedTuple):
    labels: set[str]
    reports: list[tuple[str, Report]]


def live_nodes(tx: Transaction, now: Instant) -> LiveNodes:
    labels = {member.label for member in nodes.everyone(tx) if is_live(member, now)}
    return LiveNodes(labels, nodes.reports(tx, now - round(LEASE * SECOND)))


def hold_up(row: Instance, live: LiveNodes) -> str:
    """Why a row that is due has not been claimed."""
    if not live.labels:
        return "no node is running"
    if _lacks_its_node(row, live.labels):
        return f"it is pinned to {' or '.join(str(row.pinned).split())}, and no such node is running"
    for label, report in live.reports:
        if row.lane == NEEDS_CODE and (cause := report.missing_code.get(row.name or row.process)):
            return f"it waits for a node that has its code: {label} {cause}"
        if row.lane in report.no_room:
            return f"it waits for room: on {label}, {report.no_room[row.lane]}"
    busy = f"every worker for `{row.lane}` is busy" if row.lane in ACTIVITIES else "the nodes are busy"
    return views.instance_reason(row) or busy


def waits_for_a_worker(row: Instance) -> bool:
    """True of one that a node has taken up, and has given back before its call could begin."""
    return row.owner == NOBODY and row.status == "waiting" and (row.lane == NEEDS_CODE or row.lane in ACTIVITIES)


def without_code(tx: Transaction, live: LiveNodes, now: Instant) -> Iterator[Instance]:
    """Some of the runs whose code none of their nodes has. Those that were tried longest ago come first."""
    for row in overview.overdue(tx, (NEEDS_CODE,), now + MINUTE, MOST_OF_A_KIND):
        lacking = {label for label, report in live.reports if (row.name or row.process) in report.missing_code}
        if lacking and (row.pinned or lacking >= live.labels):
            yield row


def concerns(core: Core) -> list[Concern]:
    """An instance that has several troubles is named once, for the most urgent."""
    now = core.clock.now()
    with core.database.reading() as tx:
        live = live_nodes(tx, now)
        found = list(_concerns(tx, live, now))
        dead = [
            Concern(kind="deadNode", name=it.label, message="the node has died", since=views.moment(it.seen_at))
            for it in dead_nodes.latest(tx)[:MOST_OF_A_KIND]
        ]
    by_instance: dict[str | None, Concern] = {}
    for concern in found:
        by_instance.setdefault(concern.instance, concern)
    no_node = [] if live.labels else [Concern(kind="noNode", message="no node is running, so nothing will run")]
    no_room = [
        Concern(kind="noRoom", message=f"work waits for room: on {label}, {cause}")
        for label, report in live.reports
        for cause in report.no_room.values()
    ]
    return [*no_node, *dead, *no_room[:MOST_OF_A_KIND], *by_instance.values()]


def _concerns(tx: Transaction, live: LiveNodes, now: Instant) -> Iterator[Concern]:
    for row in overview.blocked(tx, MOST_OF_A_KIND):
        yield _about(row, "blocked", str(row.reason))
    for row in without_code(tx, live, now):
        yield _about(row, "noCode", hold_up(row, live), row.slot or row.began_at)
    failing = overview.failing(tx, MOST_OF_A_KIND)
    faults = overview.last_faults(tx, [schedule.id for schedule in failing])
    for schedule in failing:
        yield _about(schedule, "failing", faults.get(schedule.id) or "its last run failed", schedule.failing_since)
    for row in overview.undelivered(tx, MOST_OF_A_KIND):
        stored = StoredInstance(readable(row.state))
        error = masked(stored.last_call.get("error"), stored.secrets)
        yield _about(row, "failing", f"{stored.purpose}: not sent yet: {error}", row.began_at)
    for schedule in overview.past_their_deadline(tx, MOST_OF_A_KIND):
        if has_missed_deadline(schedule, now):
            yield _about(schedule, "deadline", f"it {missed_deadline(schedule)}", schedule.succeeded_at)
    pinned = overview.pinned(tx, _PINNED_LOOKED_AT) if live.labels else []
    for row in [row for row in pinned if _lacks_its_node(row, live.labels)][:MOST_OF_A_KIND]:
        yield _about(row, "pinned", hold_up(row, live))
    for row in overview.overdue(tx, LANES, now - OVERDUE_AFTER, MOST_OF_A_KIND):
        yield _about(row, "overdue", hold_up(row, live), row.wake_at)
    for row in overview.under_way_outside(tx, now - STUCK_AFTER, now + SET_BACK, MOST_OF_A_KIND):
        began = row.began_at or row.claimed_at or now
        cause = waiting.in_pool(tx, row, now)
        message = f"it began over an hour ago, and {cause}" if cause else "it has been running for over an hour"
        yield _about(row, "stuck", _BEGAN_AHEAD if began > now else message, began)


def _about(it: Instance | Schedule, kind: ConcernKind, message: str, since: Instant | None = None) -> Concern:
    if isinstance(it, Schedule):
        id, is_schedule = f"{it.id}.{it.generation}", it.declared is not None
    else:
        id, is_schedule = it.public_id, bool(it.name) and it.slot is not None
    what: Fields = {"name": it.name, "is_schedule": is_schedule, "process": it.process, "instance": id}
    return Concern(kind=kind, message=message, since=views.moment(since), **what)


def _lacks_its_node(row: Instance, labels: set[str]) -> bool:
    return row.pinned is not None and not any(pin([label]) in row.pinned for label in labels)
