"""The public face of the timing rules."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from kickoff.model.clock import DAY, Instant, from_iso, to_datetime, to_instant
from kickoff.model.errors import InvalidInput, quoted
from kickoff.model.schedule import Timing
from kickoff.timing.resolve import resolve
from kickoff.timing.rule import Rule
from kickoff.timing.series import BEGINNING_OF_TIME
from kickoff.timing.words import describe

# For checking and describing the fields. Every calendar covers it.
_ANY_TIME = from_iso("2027-01-01T00:00:00Z")


class Trigger:
    """The slots that a schedule's timing fields give. It reads no clock."""

    def __init__(self, **fields: Any) -> None:
        self._declared = Timing.parse(fields).declared()
        self._resolved = resolve(self._declared, _ANY_TIME)

    def slots_after(self, moment: datetime) -> Iterator[datetime]:
        """The slots strictly later than `moment`, in the trigger's zone. With no start date, `moment` is the start."""
        if not isinstance(moment, datetime):
            raise InvalidInput(f"{quoted(moment)} should be a datetime", "moment")
        if moment.tzinfo is None:
            raise InvalidInput("needs a time zone or an offset", "moment")
        return self._slots_after(to_instant(moment))

    def describe(self) -> str:
        """The rule in plain English."""
        return describe(self._resolved)

    def _slots_after(self, moment: Instant) -> Iterator[datetime]:
        rule = Rule(resolve(self._declared, moment))
        for slot in slots_from(rule, rule.after(moment), _used_of_count(rule, moment)):
            yield to_datetime(slot).astimezone(rule.zone)


def _used_of_count(rule: Rule, moment: Instant) -> int:
    """The slots up to `moment`, counted a year at a time, since a longer span of a cron is not exact."""
    slot, used = rule.first(BEGINNING_OF_TIME), 0
    while slot is not None and used < (rule.count or 0) and (year := rule.span(slot, min(slot + 365 * DAY, moment))):
        used += sum(span.slots for holiday, span in rule.stretches(slot, year.last) if not holiday)
        slot = rule.after(year.last)
    return used


def slots_from(rule: Rule, slot: Instant | None, runs: int) -> Iterator[Instant]:
    """`slot` and the ones after it, less those on days off, as far as the count and the end allow."""
    while (slot := rule.next_run(slot)) is not None and rule.allows(slot, runs):
        yield slot
        slot, runs = rule.after(slot), runs + 1
