"""Answers "Why didn't it run at 02:30?", for any time."""

from dataclasses import dataclass
from datetime import datetime

from kickoff.management import attention, views, waiting
from kickoff.management.core import Core, find_schedule
from kickoff.management.period import Period, read_period
from kickoff.management.repair.resuming import standing_retry
from kickoff.model.clock import Instant, from_iso, to_datetime, to_instant
from kickoff.model.errors import Conflict, quoted, within
from kickoff.model.insight import Explanation, Verdict
from kickoff.model.values import readable
from kickoff.model.views import HistoryItem
from kickoff.store import changes, failures, history, listings
from kickoff.store.database import Transaction
from kickoff.store.instances import Instance
from kickoff.store.schedules import Schedule
from kickoff.timing.moments import day_of, find_zone
from kickoff.timing.preview import moved_from
from kickoff.timing.rule import Rule
from kickoff.timing.words import describe, name_day

Answer = tuple[Verdict, str]

_CAUSES = {
    "outage": "it came due while no node was able to run it",
    "overlap": "an earlier run was still going",
    "paused": "the schedule was paused",
    "ended": "the schedule ended before a node got to it",
    "holiday": "it lies on a day off",
    "dependency": "its next slot came due",
}
_LOOKED_AT = 200
_TOLD = 5


def why(core: Core, name: str, typed: str) -> Explanation:
    now = core.clock.now()
    with core.database.reading() as tx:
        schedule = find_schedule(tx, name)
        if not (fields := schedule.resolved_fields):
            raise Conflict(f"the stored fields of {quoted(name)} cannot be read")
        with within("time"):
            period = read_period(typed, find_zone(fields["timezone"]), now)
        nodes = attention.live_nodes(tx, now)
        live = [
            *filter(None, [schedule.current]),
            *listings.runs_between(tx, schedule.id, period.start, period.end, _LOOKED_AT),
        ]
        in_pools = {row.id: cause for row in live if row.has_begun and (cause := waiting.in_pool(tx, row, now))}
        records = history.accounting_up_to(tx, schedule.id, period.end, _LOOKED_AT)
        records += history.manual_runs_between(tx, schedule.id, period.start, period.end, _LOOKED_AT)
        repairs = _repairs(tx, schedule, period)
    items = [views.history_item(record, schedule.name, schedule.process) for record in records]
    matching = [item for item in items if item.last_slot and to_instant(item.last_slot) >= period.start]
    question = _Question(
        schedule, Rule(fields), period, now, nodes, in_pools, has_history=any(item.slots for item in items)
    )
    verdict, answer = question.answer([item for item in matching if item.slots], live)
    if period.lies_in_a_gap:
        answer = f"Clocks went forward, so {period.typed:%H:%M} became {question.at(period.start)}. {answer}"
    for again in [item for item in matching if item.origin][:_TOLD][::-1]:
        answer += f" It was run by hand for that time, as instance {again.instance}, which {_ending(again)}."
    by_hand = [row for row in live if row.origin not in (None, "retry") and period.holds(row.slot)]
    present = question.present() if verdict == "noSlot" and period.holds(now) else []
    answer = " ".join([answer, *present, *map(question.by_hand, by_hand[:_TOLD]), *repairs])
    asked = to_datetime(period.start)
    return Explanation(name=schedule.name, time=asked, verdict=verdict, answer=answer, records=matching)


def _repairs(tx: Transaction, schedule: Schedule, period: Period) -> list[str]:
    """What has been done about the period's failures. A resumed run's record tells only of its end."""
    told = []
    for made in changes.of_action(tx, schedule.id, "resume", _LOOKED_AT)[::-1]:
        before = readable(made.old)
        if "slot" in before and period.holds(from_iso(before["slot"])):
            told.append(f"It had failed with {before['reason']}, and was resumed by {made.actor}.")
    for failure in failures.where(
        tx, "chain = ? AND slot BETWEEN ? AND ? LIMIT 1", schedule.id, period.start, period.end
    ):
        if retry := standing_retry(tx, failure):
            told.append(f"It is being retried as instance {retry}.")
        elif failure.is_dismissed:
            told.append("The failure was dismissed.")
    return told[-_TOLD:]


@dataclass
class _Question:
    schedule: Schedule
    rule: Rule
    period: Period
    now: Instant
    nodes: attention.LiveNodes
    in_pools: dict[int, str]
    """What instances wait for there, by row."""
    has_history: bool
    """Whether the history reaches back to the period."""

    def answer(self, records: list[HistoryItem], live: list[Instance]) -> Answer:
        """What was recorded or is under way comes first, since the rule may have been another then."""
        slot = self.rule.without_limits().after(self.period.start - 1)
        slot = slot if self.period.holds(slot) else None
        if slot is None and self.period.end >= self._rule_began():
            # The period may lie within a stretch of skipped slots, and still between two of them.
            records = [item for item in records if self._holds(item.slot) or self._holds(item.last_slot)]
        if records:
            return self._recorded(records)
        for row in live:
            if self.period.holds(row.slot) and not row.origin and row.has_begun:
                return self._under_way(row)
        return ("noSlot", self._no_slot()) if slot is None else self._unrecorded(slot)

    def by_hand(self, row: Instance) -> str:
        cause = self.in_pools.get(row.id) or views.instance_reason(row)
        state = ("has begun" if row.has_begun else "has not begun") + (f": {cause}" if cause else "")
        return f"A run by hand for that time, instance {row.public_id}, {state}."

    def present(self) -> list[str]:
        """Whoever asks about now wants to know what holds the schedule up, even between two slots."""
        schedule, current = self.schedule, self.schedule.current
        if current is None or current.slot is None or (current.slot > self.now and schedule.status == "active"):
            return []
        this = f"The slot {self.at(current.slot)}"
        return [(self._under_way(current) if current.has_begun else self._still_open(current.slot, this))[1]]

    def at(self, moment: Instant | datetime | None) -> str:
        exact = moment if isinstance(moment, datetime) else to_datetime(moment or 0)
        return f"{exact.astimezone(self.period.zone):%Y-%m-%d %H:%M:%S %Z}"

    def _holds(self, moment: datetime | None) -> bool:
        return moment is not None and self.period.holds(to_instant(moment))

    def _rule_began(self) -> Instant:
        return self.now if self.rule.start is None else self.rule.start

    def _recorded(self, records: list[HistoryItem]) -> Answer:
        """Of several, which come newest first, the earliest that went wrong is the one that is asked about."""
        item = ([item for item in records if item.outcome != "completed"] or records)[-1]
        told = self._skipped(item) if item.outcome == "skipped" else self._ran(item)
        if len(records) > 1:
            completed = sum(item.outcome == "completed" for item in records)
            told += f" Of the {len(records)} records listed for that time, {completed} completed."
        return item.outcome, told

    def _skipped(self, item: HistoryItem) -> str:
        because = f"because {_CAUSES.get(str(item.reason), item.reason)}"
        if item.note:
            because += f" ({item.note})" if item.reason == "holiday" else f" while {item.note}"
        if item.slots == 1:
            return f"The slot {self.at(item.slot)} was skipped, {because}."
        count = f"at least {item.slots:,}" if item.at_least else f"{item.slots:,}"
        stretch = f"from {self.at(item.slot)} to {self.at(item.last_slot)}"
        return f"It is one of {count} slots {stretch} that were skipped, {because}."

    def _ran(self, item: HistoryItem) -> str:
        is_late = item.began_at and item.slot and (item.began_at - item.slot).total_seconds() >= 1
        began = f", beginning late at {self.at(item.began_at)}," if is_late else ""
        where = f" on {item.node}" if item.node else ""
        return f"The slot {self.at(item.slot)} ran as instance {item.instance}{where}{began} and {_ending(item)}."

    def _under_way(self, row: Instance) -> Answer:
        this, instance = f"The slot {self.at(row.slot)}", f"instance {row.public_id}"
        if row.status == "blocked":
            return "overdue", f"{this} has not run to its end: {instance} is blocked ({row.reason})."
        if cause := self.in_pools.get(row.id):
            return "running", f"{this} has begun as {instance}, and {cause}."
        if attention.waits_for_a_worker(row):
            return "overdue", f"{this} has not run, because {attention.hold_up(row, self.nodes)}."
        return "running", f"{this} is running now, as {instance}."

    def _no_slot(self) -> str:
        if "manual" in self.rule.schedule:
            return "It has no slots: it runs only by hand."
        if self.period.end < (start := self._rule_began()):
            what = "the start of its present rule" if self.has_history else "its start"
            return f"That is before {what}, {self.at(start)}."
        if moved := self._moved():
            return moved
        following = self.rule.next_run(self.rule.after(self.period.end))
        after = f" The first slot after it is {self.at(following)}." if following else ""
        return f"No slot lies at {self.at(self.period.start)}. The rule is: {describe(self.rule.schedule)}.{after}"

    def _moved(self) -> str | None:
        """Where the calendar has put the slot that the rule alone would have at that time."""
        rule = self.rule
        if rule.days is None or "onHoliday" not in rule.schedule:
            return None
        plain = rule.unmoved()
        slot = plain.after(self.period.start - 1)
        if slot is None or not self.period.holds(slot) or (holiday := plain.holiday(slot)) is None:
            return None
        moved = rule.slot_for(day_of(slot, rule.zone))
        where = "past its end" if moved is None else f"to {name_day(day_of(moved, rule.zone), None)}"
        return f"The slot {self.at(slot)} lies on a day off ({holiday}), so it is moved {where}."

    def _unrecorded(self, slot: Instant) -> Answer:
        schedule = self.schedule
        if slot > self.rule.end:
            return "noSlot", f"That is after its end, {self.at(self.rule.end)}."
        if schedule.slot is not None and slot >= schedule.slot:
            if holiday := self.rule.holiday(slot):
                return "skipped", f"The slot {self.at(slot)} is left out, because {_CAUSES['holiday']} ({holiday})."
            return self._still_open(slot, f"The slot {self.at(slot)}")
        if slot < schedule.created_at and schedule.generation > 1 and self.has_history:
            return "noSlot", f"The schedule had ended by then, and was begun again at {self.at(schedule.created_at)}."
        if slot < schedule.created_at and schedule.generation == 1:
            return "noSlot", f"The schedule was made later, at {self.at(schedule.created_at)}."
        if schedule.status == "aborted" and (self.has_history or slot > self.now or not schedule.runs):
            return "noSlot", "The schedule was aborted before then."
        if schedule.status == "finished" and (self.has_history or slot > self.now):
            return "noSlot", f"The schedule had finished, after {schedule.runs:,} runs."
        if self.has_history:
            return "noSlot", "Its present rule has a slot there, but was not in force then: it has been edited since."
        return "unknown", "The history does not reach back that far, or the rule was another then."

    def _still_open(self, slot: Instant, this: str) -> Answer:
        schedule = self.schedule
        current = schedule.current
        if current is None or schedule.is_blocked or schedule.status != "active":
            reason = views.schedule_reason(schedule)
            cause = f"the schedule is {views.schedule_status(schedule)}" + (f" ({reason})" if reason else "")
            if slot > self.now:
                return "pending", f"{this} will not run while {cause}."
            return "overdue", f"{this} has not run: {cause}."
        if slot > self.now:
            return self._to_come(slot, this)
        if current.reason and not schedule.has_begun:
            limit = f" It is skipped if it still does at {self.at(current.wake_at)}." if current.wake_at else ""
            whose = "" if slot == current.slot else f"the slot {self.at(current.slot)} comes first, and "
            return "overdue", f"{this} has not run, because {whose}{current.reason}.{limit}"
        if not schedule.has_begun and current.wake_at and current.wake_at > self.now:
            return "pending", f"{this} is put off by its jitter; the next run begins at {self.at(current.wake_at)}."
        is_going = schedule.has_begun and not attention.waits_for_a_worker(current)
        cause = "an earlier run is still going" if is_going else attention.hold_up(current, self.nodes)
        policy = self.rule.schedule.get("catchUp", "once")
        will_run = policy == "all" or (
            policy == "once" and slot == schedule.slot and "endDate" not in self.rule.schedule
        )
        outlook = "It will run" if will_run else "It may be skipped"
        return "overdue", f"{this} has not run, because {cause}. {outlook} when that ends."

    def _to_come(self, slot: Instant, this: str) -> Answer:
        schedule, rule = self.schedule, self.rule
        stretches = rule.stretches(max(schedule.slot or 0, rule.after(self.now) or 0), slot)
        ahead = sum(span.slots for holiday, span in stretches if not holiday)
        if ahead and not rule.allows(slot, schedule.runs + schedule.has_begun + ahead - 1):
            return "noSlot", f"Its count of {rule.count:,} runs will be used up before then."
        moved = moved_from(rule, slot)
        return "pending", f"{this} is still to come{moved and f', {moved}'}."


def _ending(item: HistoryItem) -> str:
    return {"completed": "completed", "faulted": f"faulted with {item.reason}"}.get(item.outcome, "was aborted")
