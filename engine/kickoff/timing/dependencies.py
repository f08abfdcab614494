"""How one schedule's slots pair with those of the schedules that it runs after."""

from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import islice

from kickoff.model.clock import Instant, to_datetime
from kickoff.model.errors import InvalidInput
from kickoff.model.values import shorten
from kickoff.timing.moments import day_of
from kickoff.timing.rule import Rule
from kickoff.timing.trigger import slots_from

_SLOTS_COMPARED = 3


class Circle(InvalidInput):
    def __init__(self, names: list[str]) -> None:
        super().__init__(f"they would wait for one another: {shorten(' after '.join(names), 500)}", "after")
        self.names = names


def in_order(upstream: Mapping[str, Iterable[str]]) -> list[str]:
    """All the names, each after those that it waits for. A circle is refused."""
    try:
        return [*TopologicalSorter(upstream).static_order()]
    except CycleError as error:
        raise Circle(error.args[1][::-1]) from None


def gives_up_at(rule: Rule, slot: Instant, waiting_since: Instant) -> Instant | None:
    """When a slot that still waits is skipped, so that one failure does not hold up the schedule for ever."""
    if rule.schedule.get("catchUp") == "all":
        return None
    endless = rule.without_limits()
    return endless.next_run(endless.after(max(slot, waiting_since)))


def name_slot(name: str, slot: Instant, seen_from: Rule) -> str:
    """For example: extract's slot of 2027-01-04 01:00 CET."""
    local = to_datetime(slot).astimezone(seen_from.zone)
    return f"{name}'s slot of {local:%Y-%m-%d %H:%M}{f':{local:%S}' if local.second else ''} {local:%Z}"


def pairing_warning(rule: Rule, name: str, upstream: Rule, now: Instant) -> str | None:
    """What its author may not expect about the slots for which `rule`'s will wait."""
    if upstream.start is None:
        return f"{name} runs only by hand, so it has no slot to wait for"
    for slot in islice(slots_from(rule, rule.after(now), 0), _SLOTS_COMPARED):
        awaited, later = upstream.for_the_past().last_run(slot), upstream.next_run(upstream.after(slot))
        day = day_of(slot, rule.zone)
        if awaited is None or later is None:
            continue
        # 02:00 after 23:00 is as it seems. 02:00 after 03:00 is not, since the nearer slot comes too late.
        if day_of(awaited, rule.zone) < day == day_of(later, rule.zone) and later - slot < slot - awaited:
            own, other = (f"{to_datetime(moment).astimezone(rule.zone):%H:%M}" for moment in (slot, later))
            when = "yesterday's" if (day - day_of(awaited, rule.zone)).days == 1 else "an earlier day's"
            return f"its {own} slot waits for {when} slot of {name}, not for that day's {other}, which comes later"
    return None
