"""From a schedule as it was declared to one with nothing left open: checked once, at the edge."""

from collections.abc import Mapping
from datetime import UTC, tzinfo
from functools import lru_cache
from types import MappingProxyType

from kickoff.model.clock import MINUTE, Instant, to_instant, zone_name
from kickoff.model.errors import InvalidInput, quoted, suggestion, within
from kickoff.model.values import Fields
from kickoff.timing.calendars.working_days import has_working_week, resolve_calendar
from kickoff.timing.due_by import resolve_due_by
from kickoff.timing.durations import parse_duration, parse_positive
from kickoff.timing.moments import find_zone, is_now, local_zone_name, parse_moment, read_moment
from kickoff.timing.rule import Rule
from kickoff.timing.series import BEGINNING_OF_TIME

DURATION_FIELDS = ("interval", "jitter", "timeout", "retryDelay", "deadline")
NO_CALENDARS: Mapping[str, Fields] = MappingProxyType({})
_MAY_BE_ZERO = ("jitter", "retryDelay")


def resolve(declared: Fields, now: Instant, calendars: Mapping[str, Fields] = NO_CALENDARS) -> Fields:
    """Check `Schedule.declared()`, and fill in the zone, the start, the count and the calendar, all in one spelling."""
    schedule = resolve_durations(declared)
    zone = _zone(declared)
    schedule["timezone"] = zone_name(zone)
    if not declared.get("manual"):
        _resolve_dates(schedule, zone, now)
    if (repeats := schedule.pop("repeatCount", -1)) >= 0:
        schedule["count"] = repeats + 1
    calendar = schedule.pop("calendar", None)
    if "cron" in schedule:
        schedule["cron"] = " ".join(schedule["cron"].split())
        with within("cron"):
            _check_cron(schedule, has_start=not is_now(declared.get("startDate")))
    if calendar is not None:
        with within("calendar"):
            schedule["calendar"] = _calendar(calendar, calendars)
        check_working_slots(schedule)
    if "dueBy" in schedule:
        with within("dueBy"):
            schedule["dueBy"] = resolve_due_by(schedule["dueBy"])
    if after := schedule.pop("after", None):
        schedule["after"] = [*dict.fromkeys(after)]
    if {"jitter", "interval"} <= schedule.keys():
        jitter, interval = (parse_duration(schedule[field]).length for field in ("jitter", "interval"))
        if jitter > interval:
            raise InvalidInput(f"{quoted(declared['jitter'])} is longer than the interval", "jitter")
    return schedule


def resolve_durations(declared: Fields) -> Fields:
    resolved = dict(declared)
    for field in DURATION_FIELDS:
        if field in declared:
            with within(field):
                resolved[field] = _spelling(declared[field], field in _MAY_BE_ZERO)
    return resolved


@lru_cache(maxsize=4096)
def _spelling(duration: str, may_be_zero: bool) -> str:
    return str(parse_duration(duration) if may_be_zero else parse_positive(duration))


def _check_cron(schedule: Fields, *, has_start: bool) -> None:
    rule = Rule(schedule)
    if has_start and rule.first(BEGINNING_OF_TIME) is None:
        limits = "between the startDate and the endDate" if "endDate" in schedule else "after the startDate"
        raise InvalidInput(f"{quoted(schedule['cron'])} never fires {limits}")


def calendars_in(schedule: Fields) -> Mapping[str, Fields]:
    """The named calendar that a resolved schedule has copied, if any."""
    calendar = schedule.get("calendar", {})
    return {calendar["name"]: calendar} if "name" in calendar else NO_CALENDARS


def _calendar(declared: str | Fields, calendars: Mapping[str, Fields]) -> Fields:
    """A named calendar's fields are copied in, so that nothing has to look them up later."""
    if not isinstance(declared, str):
        return resolve_calendar(declared)
    if declared not in calendars:
        hint = suggestion(declared, calendars) or "; define it under calendars, or give its fields, like market=NYSE"
        raise InvalidInput(f"there is no calendar {quoted(declared)}{hint}")
    return {"name": declared, **calendars[declared]}


def check_working_slots(schedule: Fields) -> None:
    rule = Rule(schedule)
    if "onHoliday" in schedule and not has_working_week(schedule["calendar"]):
        raise InvalidInput("cannot move slots in a calendar whose weekend is the whole week", "onHoliday")
    if rule.interval and rule.interval.length < MINUTE and "onHoliday" in schedule:
        raise InvalidInput("cannot move the slots of an interval shorter than a minute; leave it out", "onHoliday")
    with within("calendar"):
        endless = rule.without_limits()
        first = endless.next_run(endless.first(BEGINNING_OF_TIME))
    if first is None:
        if "businessDay" in schedule:
            raise InvalidInput("the rule never fires, since no month has that many working days", "businessDay")
        raise InvalidInput("the rule never fires, since all its slots lie on days off", "calendar")


def _zone(declared: Fields) -> tzinfo:
    if "timezone" not in declared and "cron" not in declared and not is_now(declared.get("startDate")):
        with within("startDate"):
            if offset := read_moment(declared["startDate"]).tzinfo:
                return offset
    with within("timezone"):
        return find_zone(declared["timezone"] if "timezone" in declared else local_zone_name())


def _resolve_dates(schedule: Fields, zone: tzinfo, now: Instant) -> None:
    has_start = not is_now(schedule.get("startDate"))
    with within("startDate"):
        start = parse_moment(schedule.get("startDate", "now"), zone, now)
    schedule["startDate"] = start.isoformat().replace("+00:00", "Z")
    if "endDate" in schedule:
        with within("endDate"):
            end = parse_moment(schedule["endDate"], zone, now, end_of_day=True)
            # With no startDate, an end in the past only means that the schedule is over.
            if has_start and to_instant(end) < to_instant(start):
                raise InvalidInput(f"{quoted(schedule['endDate'])} lies before the startDate")
        schedule["endDate"] = end.astimezone(UTC).isoformat().replace("+00:00", "Z")
