"""A schedule as users write it. `timing` checks what the values mean."""

from datetime import date, datetime, time, tzinfo
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from kickoff.model.action import Action, DurationText, split_words
from kickoff.model.action_values import Name
from kickoff.model.calendar import NameOrCalendar
from kickoff.model.clock import zone_name
from kickoff.model.errors import InvalidInput, quoted
from kickoff.model.inputs import GroupName, Input, Line, not_boolean
from kickoff.model.secrets import NOT_FOR_A_PROCESS, REFERENCE
from kickoff.model.values import Fields, storable, texts_in

DEFAULT_MAX_CONCURRENT = 10
MAX_UPSTREAM = 100
MAX_COUNT = 10**15
MAX_SCHEDULE_BYTES = 1024 * 1024

MomentText = Annotated[str, BeforeValidator(lambda value: value.isoformat() if isinstance(value, date) else value)]
ZoneText = Annotated[str, BeforeValidator(lambda value: zone_name(value) if isinstance(value, tzinfo) else value)]


def _check_targets(targets: list[str]) -> list[str]:
    for target in targets:
        if not target.startswith(("mailto:", "http://", "https://", "${env:")):
            raise ValueError(f"{quoted(target)} should begin with mailto:, http:// or https://")
    return targets


AlertTargets = Annotated[list[Line], BeforeValidator(split_words), AfterValidator(_check_targets)]


class Owners(Input):
    """Who answers for a process."""

    group: GroupName | None = None
    alert: AlertTargets | None = None


def _split_names(value: object) -> object:
    """At commas only, since a name may hold spaces."""
    return [name for name in value.split(",") if name.strip()] if isinstance(value, str) else value


def _time_text(value: object) -> object:
    return value.isoformat() if isinstance(value, time) else value


class Timing(Input):
    start_date: MomentText | None = None
    """The first slot, in ISO 8601. Without it, now."""
    interval: DurationText | None = None
    """The time between slots: an ISO 8601 duration such as PT30M, or 30m."""
    cron: str | None = None
    """A Unix or Quartz cron expression, instead of an interval."""
    timezone: ZoneText | None = None
    """An IANA zone such as Europe/Berlin. Without it, the local one."""
    end_date: MomentText | None = None
    """No slot lies after this. A date alone means that day's end."""
    count: int | None = Field(None, ge=1, le=MAX_COUNT)
    """How many runs in all."""
    repeat_count: int | None = Field(None, ge=-1, le=MAX_COUNT)
    """How many runs after the first; -1 means for ever."""
    catch_up: Literal["once", "all", "none"] = "once"
    """What follows downtime: one run, a run for every missed slot, or none."""
    jitter: DurationText | None = None
    """Delay each run by a stable share of this duration."""
    calendar: NameOrCalendar | None = None
    """Which days are worked: a calendar's name, or its fields, such as market=NYSE."""
    on_holiday: Literal["skip", "before", "after"] = "skip"
    """What becomes of a slot on a day off: it is left out, or moves to the working day before or after."""
    business_day: int | None = Field(None, ge=-31, le=31)
    """Run only on this working day of each month: 3 is the third, and -1 the last."""
    manual: bool = False
    """Run only by hand."""

    _read_counts = field_validator("count", "repeat_count", "business_day", mode="before")(not_boolean)

    @model_validator(mode="before")
    @classmethod
    def _take_zone_from_start(cls, fields: Any) -> Any:
        if isinstance(fields, dict):
            start = fields.get("start_date") or fields.get("startDate")
            if isinstance(start, datetime) and isinstance(start.tzinfo, ZoneInfo) and not fields.get("timezone"):
                return {**fields, "timezone": start.tzinfo}
        return fields

    @model_validator(mode="after")
    def _check_timing(self) -> Self:
        repeats = self.interval is not None or self.cron is not None
        if self.interval is not None and self.cron is not None:
            raise InvalidInput("cannot stand beside interval; give one of the two", "cron")
        if self.count is not None and self.repeat_count is not None:
            raise InvalidInput("cannot stand beside count; give one of the two", "repeatCount")
        if self.manual and (repeats or self.start_date or self.end_date):
            raise InvalidInput("a manual job has no startDate, endDate, interval or cron", "manual")
        if not repeats and (self.count not in (None, 1) or self.repeat_count not in (None, 0)):
            raise InvalidInput("needs an interval or a cron to repeat by", "count" if self.count else "repeatCount")
        self._check_business_time(repeats)
        return self

    def _check_business_time(self, repeats: bool) -> None:
        if self.calendar is not None and not repeats:
            raise InvalidInput("needs an interval or a cron, whose slots it leaves out or moves", "calendar")
        if self.business_day == 0:
            raise InvalidInput("counts from 1, the month's first working day, or back from -1, its last", "businessDay")
        if self.business_day and self.on_holiday != "skip":
            raise InvalidInput("cannot stand beside businessDay, which is never a holiday", "onHoliday")
        if self.calendar is None and (self.business_day or self.on_holiday != "skip"):
            cause = "needs a calendar; {weekend: [SAT, SUN]} is one with no holidays"
            raise InvalidInput(cause, "businessDay" if self.business_day else "onHoliday")

    def declared(self) -> Fields:
        """The fields that differ from their defaults, as JSON."""
        fields: Fields = storable(self.model_dump(exclude_defaults=True), MAX_SCHEDULE_BYTES)
        return fields


class Schedule(Action, Timing):
    allow_concurrent: bool = False
    """Let a run begin while earlier ones go on."""
    max_concurrent: int | None = Field(None, ge=1, le=1000)
    """How many runs may overlap, 10 by default."""
    pinned_servers: Annotated[list[Line], BeforeValidator(split_words)] | None = None
    """Run only on nodes with one of these names."""
    group: GroupName | None = None
    """The team that it belongs to, and a label to filter by."""
    description: str | None = Field(None, max_length=4000)
    """What the schedule is for."""
    alert: AlertTargets | None = None
    """The mailto: addresses and URLs to tell when it starts failing, misses its deadline or recovers."""
    after: Annotated[list[Name], Field(max_length=MAX_UPSTREAM), BeforeValidator(_split_names)] | None = None
    """Run each slot once these schedules have completed their latest slots up to it."""
    due_by: Annotated[DurationText, BeforeValidator(_time_text)] | None = None
    """Alert when a slot has not succeeded by this time of day, such as 06:00, or within this duration."""
    deadline: DurationText | None = None
    """Alert when it has had no success for this long."""

    _read_limit = field_validator("max_concurrent", mode="before")(not_boolean)

    @model_validator(mode="after")
    def _check_schedule(self) -> Self:
        if self.max_concurrent not in (None, 1) and not self.allow_concurrent:
            raise InvalidInput("has a meaning only beside allowConcurrent", "maxConcurrent")
        if self.manual and (self.after or self.due_by):
            raise InvalidInput("needs slots, and a manual job has none", "after" if self.after else "dueBy")
        if self.process and any(map(REFERENCE.search, texts_in(self.input))):
            raise InvalidInput(NOT_FOR_A_PROCESS, "input")
        return self


def concurrency(schedule: Fields) -> int:
    """How many runs of a schedule may be under way at once."""
    return schedule.get("maxConcurrent", DEFAULT_MAX_CONCURRENT) if schedule.get("allowConcurrent") else 1
