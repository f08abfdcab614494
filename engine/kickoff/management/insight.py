"""An operator's questions: what needs attention, what comes next, and why something did not run."""

from collections.abc import Collection
from functools import partial

from kickoff.management import attention, changes, faulted, manual_runs, obstacles, schedules, views, why
from kickoff.management.core import Core, find_schedule
from kickoff.management.editing import plan_edit
from kickoff.management.pairing import paired
from kickoff.model.clock import DAY, HOUR, SECOND, Instant, to_datetime
from kickoff.model.errors import InvalidInput, NotFound, quoted
from kickoff.model.insight import Concern, Counts, Dependencies, Explanation, Hour, NodeView, Outlook
from kickoff.model.values import Fields, loads
from kickoff.model.views import ScheduleView
from kickoff.runtime.node.claiming import LANES
from kickoff.runtime.node.node import Node
from kickoff.store import activity, dead_nodes, dependencies, groups, history, listings, nodes, overview
from kickoff.store.activity import Sum
from kickoff.store.database import Transaction
from kickoff.store.dead_nodes import DeadNode
from kickoff.timing.catch_up import Position
from kickoff.timing.preview import outlook
from kickoff.timing.rule import Rule

MAX_HOURS = 30 * 24
MAX_SLOTS = 1000
COUNT_CAP = 1000

_SUMMED_AT_ONCE = 5000
_MOST_UNSUMMED = 20_000


class Insight:
    def __init__(self, core: Core) -> None:
        self._core = core

    def attention(self) -> list[Concern]:
        """Most urgent first, and at most 20 of a kind."""
        from kickoff.management.definitions import Definitions

        problems = Definitions(self._core).problems()[: attention.MOST_OF_A_KIND]
        files = [Concern(kind="file", name=problem.file, message=problem.message) for problem in problems]
        return attention.concerns(self._core) + faulted.concerns(self._core) + files

    def upcoming(self, limit: int = 10) -> list[ScheduleView]:
        """The schedules that run next, soonest first."""
        with self._core.database.reading() as tx:
            return [
                *map(views.schedule_view, overview.soonest_schedules(tx, LANES, _within(limit, MAX_SLOTS, "limit")))
            ]

    def preview(self, fields: object, limit: int = 5) -> Outlook:
        """What a schedule with these fields would do. Bad fields get the message that storing them would get."""
        now = self._core.clock.now()
        resolved = schedules.check_for(self._core, "preview", fields, now).resolved
        return self._outlook(resolved, Position(Rule(resolved).first(now), 0), limit, False)

    def check_it_can_run(self, fields: object, changed: Collection[str] | None = None) -> None:
        """Refuse what `schedule` only warns of. An edit is checked only for the fields that it has `changed`."""
        checked = schedules.check_for(self._core, "preview", fields, self._core.clock.now())
        obstacles.check(self._core, checked.declared, checked.resolved["timezone"], changed)

    def preview_edit(self, name: str, fields: Fields, limit: int = 5) -> Outlook:
        """What a schedule would do if these were its fields, which is not what a new one with them would do."""
        now = self._core.clock.now()
        with self._core.database.reading() as tx:
            schedule = find_schedule(tx, name)
            last_run = history.last_slot_run(tx, schedule.id)
        checked = schedules.check_for(self._core, name, fields, now)
        edit = plan_edit(schedule, checked.declared, checked.resolved, now, last_run)
        pending_is_over = edit.effect == "follow the run" or schedule.status == "paused"
        return self._outlook(edit.resolved, edit.position, limit, pending_is_over)

    def outlook(self, name: str, limit: int = 5) -> Outlook:
        """A schedule's rule in words, and its coming slots."""
        with self._core.database.reading() as tx:
            schedule = find_schedule(tx, name)
        if not (fields := schedule.resolved_fields):
            return Outlook(rule="Its stored fields cannot be read", timezone="UTC", slots=[])
        pending_is_over = schedule.has_begun or schedule.status == "paused"
        return self._outlook(fields, Position(schedule.slot, schedule.runs), limit, pending_is_over)

    def _outlook(self, resolved: Fields, pending: Position, limit: int, only_future: bool) -> Outlook:
        now = self._core.clock.now()
        slots = outlook(resolved, pending.slot, pending.runs, now, _within(limit, MAX_SLOTS, "limit"), only_future)
        with self._core.database.reading() as tx:
            return paired(tx, slots, resolved, now)

    def backfill_note(self, name: str, start: str, end: str) -> str | None:
        """The days off whose slots a backfill of this range leaves out or moves, in words."""
        return manual_runs.backfill_note(self._core, name, start, end)

    def dependencies(self, name: str) -> Dependencies:
        """The schedules that this one runs after, and those that run after it."""
        with self._core.database.reading() as tx:
            schedule = find_schedule(tx, name)
            downstream = dependencies.downstream_of(tx, schedule.id)
            awaited_by = sorted(it.name for it in downstream if groups.is_visible(tx, it.id))
        return Dependencies(waits_for=schedule.resolved_fields.get("after", []), awaited_by=awaited_by)

    def why(self, name: str, time: str) -> Explanation:
        """What a schedule did, or will do, at a date and time, or at a time of day such as 02:30."""
        return why.why(self._core, name, str(time))

    def activity(self, hours: int = 24) -> list[Hour]:
        """Runs and lateness in each of the last hours, oldest first."""
        now = self._core.clock.now()
        starts = [now - now % HOUR - back * HOUR for back in reversed(range(_within(hours, MAX_HOURS, "hours")))]
        with self._core.database.reading() as tx:
            sums = activity.since(tx, starts[0], _MOST_UNSUMMED)
        by_hour: dict[int, list[Sum]] = {start: [] for start in starts}
        for it in sums:
            by_hour.get(it.hour, []).append(it)
        return [_hour(start, sums) for start, sums in by_hour.items()]

    def nodes(self) -> list[NodeView]:
        now = self._core.clock.now()
        with self._core.database.reading() as tx:
            members, running = nodes.everyone(tx), overview.count_by_owner(tx)
            dead = [_dead_node(tx, node) for node in dead_nodes.latest(tx)]
        return dead + [
            NodeView(
                id=f"{member.id:013x}",
                name=member.label,
                pid=member.pid,
                live=attention.is_live(member, now),
                running=running.get(member.id, 0),
                started_at=to_datetime(member.started_at),
                seen_at=to_datetime(member.seen_at),
            )
            for member in sorted(members, key=lambda member: (member.label, member.started_at))
        ]

    def dismiss_node(self, node: str) -> None:
        """Forget a dead node, by its id or its name."""

        def write(tx: Transaction, now: Instant) -> None:
            if not (found := [it for it in dead_nodes.latest(tx) if node in (f"{it.id:013x}", it.label)]):
                raise NotFound(f"there is no dead node {quoted(node)}")
            for it in found:
                dead_nodes.remove(tx, it.id)
                changes.record(tx, now, "dismiss node", it.label)

        self._core.write(write)

    def is_searched_whole(self) -> bool:
        """False if there are so many schedules that a search finds the older ones only by how their names begin."""
        with self._core.database.reading() as tx:
            return not listings.searched_from(tx)

    def counts(self) -> Counts:
        now = self._core.clock.now()
        with self._core.database.reading() as tx:
            live = sum(attention.is_live(member, now) for member in nodes.everyone(tx))
            return Counts(
                cap=COUNT_CAP, nodes=live, **overview.counts(tx, LANES, now - attention.OVERDUE_AFTER, COUNT_CAP)
            )


def add_housekeeping(core: Core, node: Node) -> None:
    node.housekeeping.every(10, partial(_sum_up_history, core))


def _sum_up_history(core: Core) -> bool:
    now = core.clock.now()
    with core.database.reading() as tx:
        # Ids are given out before their transactions commit, so the very newest records are left for later.
        stretch = activity.next_stretch(tx, now - 2 * SECOND, _SUMMED_AT_ONCE)
    if stretch:
        core.database.write(lambda tx: activity.sum_up(tx, *stretch, keep_from=now - MAX_HOURS * HOUR - DAY))
    return stretch is not None and stretch[1] - stretch[0] >= _SUMMED_AT_ONCE


def _dead_node(tx: Transaction, node: DeadNode) -> NodeView:
    return NodeView(
        id=f"{node.id:013x}",
        name=node.label,
        pid=node.pid,
        live=False,
        running=0,
        started_at=to_datetime(node.started_at),
        seen_at=to_datetime(node.seen_at),
        dead=True,
        ran={id: name for id, name in loads(node.ran) if groups.is_visible(tx, int(id.partition(".")[0]))},
    )


def _hour(start: int, sums: list[Sum]) -> Hour:
    hour = Hour(start=to_datetime(start))
    for it in sums:
        setattr(hour, it.outcome, getattr(hour, it.outcome) + it.total)
    if timed := sum(it.timed for it in sums):
        hour.mean_lateness = sum(it.lateness for it in sums) / timed / 1000
        hour.max_lateness = max(it.max_lateness for it in sums) / 1000
    return hour


def _within(value: int, most: int, field: str) -> int:
    if not 1 <= value <= most:
        raise InvalidInput(f"should be between 1 and {most:,}", field)
    return value
