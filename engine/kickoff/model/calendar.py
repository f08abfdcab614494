"""A calendar of working days, as users write it. `timing.calendars` checks what the values mean."""

from datetime import date
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, WrapValidator, model_validator

from kickoff.model.action_values import split_words
from kickoff.model.errors import InvalidInput, within
from kickoff.model.inputs import Input, Line
from kickoff.model.values import loads

MAX_DAYS = 10_000


def _as_days(value: object) -> object:
    days = split_words([value] if isinstance(value, date) else value)
    if isinstance(days, list | tuple | set | frozenset):
        return [day.isoformat() if isinstance(day, date) else day for day in days]
    return days


Days = Annotated[list[Line], Field(max_length=MAX_DAYS), BeforeValidator(_as_days)]


class Calendar(Input):
    country: Line | None = None
    """Take this country's public holidays: an ISO 3166 code such as DE, or its English name."""
    subdivision: Line | None = None
    """The country's state or province, such as BY."""
    market: Line | None = None
    """Take the days on which this exchange is closed, such as NYSE."""
    holidays: Days | None = None
    """Further days off."""
    extra_workdays: Days | None = None
    """Days that are worked, although they are holidays or lie in a weekend."""
    weekend: Annotated[list[Line], BeforeValidator(split_words)] | None = None
    """The weekdays that are off. Without it, the country's or the market's, or else SAT and SUN."""

    @model_validator(mode="after")
    def _check_calendar(self) -> Self:
        if self.country and self.market:
            raise InvalidInput("cannot stand beside country; give one of the two", "market")
        if self.subdivision and not self.country:
            raise InvalidInput("has a meaning only beside country", "subdivision")
        return self


def _read_name_or_fields(value: object, read: Any) -> object:
    """One reading is chosen here, so that an error is about that one."""
    with within("calendar"):
        if isinstance(value, str) and value.lstrip().startswith("{"):
            value = loads(value)
        elif isinstance(value, str) and "=" in value:
            value = dict(word.partition("=")[::2] for word in value.split())
        return value.strip() if isinstance(value, str) else Calendar.parse(value)


NameOrCalendar = Annotated[str | Calendar, WrapValidator(_read_name_or_fields)]
