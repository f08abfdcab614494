"""Answers "Why didn't it run at 02:30?", for any time."""

import re
from datetime import datetime, time, timedelta, tzinfo

from kickoff.model.clock import DAY, MINUTE, SECOND, Instant, from_iso, to_datetime, to_instant
from kickoff.model.errors import Conflict, InvalidInput, quoted, within
from kickoff.model.insight import Explanation, Verdict
from kickoff.model.views import HistoryItem
from kickoff.operations import attention, views
from kickoff.operations.core import Core, find_schedule
from kickoff.store import surveys
from kickoff.store.chains import Chain
from kickoff.timing.moments import find_zone, parse_moment
from kickoff.timing.rule import Rule
from kickoff.timing.words import describe

_CAUSES = {
    "outage": "it came due while no node was able to run it",
    "overlap": "an earlier run was still going",
    "paused": "the schedule was paused",
    "ended": "the schedule ended before a node got to it",
}
_RECORDS_LOOKED_AT = 200
_TIME_OF_DAY = re.compile(r"(\d\d?):(\d\d)(?::(\d\d))?")


def why(core: Core, name: str, typed: str) -> Explanation:
    now = core.clock.now()
    with core.database.reading() as tx:
        head = find_schedule(tx, name)
        if not (schedule := views.readable(head.settled)):
            raise Conflict(f"the stored fields of {quoted(name)} cannot be read")
        with within("time"):
            question = _Question(head, Rule(schedule), typed, now, attention.live_labels(tx, now))
        records = surveys.records_up_to(tx, head.id, question.end, _RECORDS_LOOKED_AT)
    items = [views.history_item(record, head.name) for record in records if record.slots or record.origin]
    matching = [item for item in items if item.last_slot and to_instant(item.last_slot) >= question.start]
    verdict, answer = question.answer([item for item in matching if item.slots], has_older_history=bool(items))
    if by_hand := [item for item in matching if item.origin]:
        answer += f" It was run by hand for that time, as instance {by_hand[0].instance}, which {by_hand[0].outcome}."
    asked = to_datetime(question.start)
    return Explanation(name=str(head.name), time=asked, verdict=verdict, answer=answer, records=matching)


class _Question:
    """A typed time stands for its whole second, its minute or its day, whichever is as exact as it was typed."""

    def __init__(self, head: Chain, rule: Rule, typed: str, now: Instant, labels: set[str]) -> None:
        self.head, self.rule, self.now, self.labels = head, rule, now, labels
        self.zone = find_zone(rule.schedule["timezone"])
        self.typed = _read_time(typed.strip(), self.zone, now)
        self.start = to_instant(self.typed)
        has_seconds = re.search(r"(^|[T ])\d\d?:\d\d:\d\d", typed)
        self.end = self.start + (SECOND if has_seconds else MINUTE if ":" in typed or "now" in typed else DAY) - 1
        slot = rule.without_limits().after(self.start - 1)
        self.slot = slot if slot is not None and slot <= self.end else None

    def answer(self, records: list[HistoryItem], has_older_history: bool) -> tuple[Verdict, str]:
        runs = [item for item in records if item.outcome != "skipped"]
        skips = [item for item in records if self.slot is not None or to_instant(item.slot or self.typed) >= self.start]
        verdict: Verdict
        if found := (runs or skips)[-1:]:
            verdict, answer = found[0].outcome, self._tell(found[0])
        elif self.slot is None:
            verdict, answer = "noSlot", self._no_slot()
        else:
            verdict, answer = self._unrecorded(self.slot, has_older_history)
        if self.typed.utcoffset() != to_datetime(self.start).astimezone(self.zone).utcoffset() and self._is_in_zone():
            answer = f"Clocks went forward, so {self.typed:%H:%M} became {self._at(self.start)}. {answer}"
        return verdict, answer

    def _is_in_zone(self) -> bool:
        return self.typed.tzinfo is self.zone

    def _tell(self, item: HistoryItem) -> str:
        if item.outcome == "skipped":
            count = f"{'at least ' * item.at_least}{item.slots:,} slots"
            stretch = f"{count} from {self._at(item.slot)} to {self._at(item.last_slot)}"
            which = f"It is one of {stretch} that were" if item.slots > 1 else f"The slot {self._at(item.slot)} was"
            return f"{which} skipped, because {_CAUSES.get(str(item.reason), item.reason)}."
        late = (item.began_at - item.slot).total_seconds() if item.began_at and item.slot else 0
        began = f", beginning late at {self._at(item.began_at)}," if late >= 1 else ""
        end = {"completed": "completed", "faulted": f"faulted with {item.reason}"}.get(item.outcome, "was aborted")
        where = f" on {item.node}" if item.node else ""
        return f"The slot {self._at(item.slot)} ran as instance {item.instance}{where}{began} and {end}."

    def _no_slot(self) -> str:
        schedule = self.rule.schedule
        if "manual" in schedule:
            return "It has no slots: it runs only by hand."
        if self.end < (start := from_iso(schedule["startDate"])):
            return f"That is before its start, {self._at(start)}."
        following = self.rule.after(self.end)
        after = f" The first slot after it is {self._at(following)}." if following else ""
        return f"No slot lies at {self._at(self.start)}. The rule is: {describe(schedule)}.{after}"

    def _unrecorded(self, slot: Instant, has_older_history: bool) -> tuple[Verdict, str]:
        head, this = self.head, f"The slot {self._at(slot)}"
        if slot > self.rule.end:
            return "noSlot", f"That is after its end, {self._at(self.rule.end)}."
        if head.slot is not None and slot >= head.slot:
            return self._still_open(slot, this)
        if slot < head.created_at and not has_older_history:
            return "noSlot", f"The schedule was made later, at {self._at(head.created_at)}."
        if not head.is_live and (has_older_history or slot > self.now):
            cause = "was aborted" if head.status == "aborted" else f"had finished, after {head.runs:,} runs"
            return (
                "noSlot",
                f"The schedule {cause}." if head.status == "finished" else f"The schedule {cause} before then.",
            )
        if has_older_history:
            return "unknown", f"{this} has no record yet: its run may still be going, or the rule was another then."
        return "unknown", "The history no longer reaches back that far, or the rule was another then."

    def _still_open(self, slot: Instant, this: str) -> tuple[Verdict, str]:
        head, schedule = self.head, self.rule.schedule
        if head.has_begun and slot == head.slot and head.status != "blocked":
            return "running", f"{this} is running now, as instance {head.id}.{head.generation}."
        if head.status != "active":
            cause = f"the schedule is {head.status}{f' ({head.reason})' if head.reason else ''}"
            return (
                ("overdue", f"{this} has not run: {cause}.")
                if slot <= self.now
                else ("pending", f"{this} will not run while {cause}.")
            )
        if slot > self.now:
            ahead = self.rule.span(max(head.slot or 0, self.rule.after(self.now) or 0), slot)
            if ahead and not self.rule.allows(slot, head.runs + ahead.slots - 1):
                return "noSlot", f"Its count of {self.rule.count:,} runs will be used up before then."
            return "pending", f"{this} is still to come."
        cause = "an earlier run is still going" if head.has_begun else attention.hold_up(head, self.labels)
        will_run = schedule.get("catchUp") == "all" or (slot == head.slot and "catchUp" not in schedule)
        outlook = "It will run" if will_run else "It may be skipped"
        return "overdue", f"{this} has not run, because {cause}. {outlook} when that ends."

    def _at(self, moment: Instant | datetime | None) -> str:
        local = (moment if isinstance(moment, datetime) else to_datetime(moment or 0)).astimezone(self.zone)
        return f"{local:%Y-%m-%d %H:%M:%S %Z}"


def _read_time(typed: str, zone: tzinfo, now: Instant) -> datetime:
    """A time of day alone means the last time that the clock showed it."""
    match = _TIME_OF_DAY.fullmatch(typed)
    if not match:
        return parse_moment(typed, zone, now)
    try:
        of_day = time(*(int(part or 0) for part in match.groups()))  # type: ignore[arg-type]
    except ValueError as error:
        raise InvalidInput(f"{quoted(typed)} is not a time of day; {error}") from None
    today = datetime.combine(to_datetime(now).astimezone(zone), of_day, zone)
    return today if to_instant(today) <= now else today - timedelta(days=1)
