"""A pool: a limit that all nodes keep together."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from kickoff.model.action_values import DurationText
from kickoff.model.errors import InvalidInput
from kickoff.model.inputs import Input, Model, not_boolean
from kickoff.model.values import Fields

HOLDS_A_PLACE = "holdsAPlace"
"""Marks the request that asks after work which has a place in a pool, such as a Celery task."""

Limit = Annotated[int, Field(ge=1, le=1_000_000)]


def takes_a_turn(request: Fields) -> bool:
    """Whether a call stands in line before it starts."""
    return "pool" in request or "priority" in request


def without_pool(request: Fields) -> Fields:
    return {field: value for field, value in request.items() if field not in ("pool", "poolKey", "priority")}


class Pool(Input):
    concurrency: Limit | None = None
    """How many calls may run at once."""
    rate: Limit | None = None
    """How many calls may start within any stretch of `per`."""
    per: DurationText | None = None
    """The period of the rate, PT1S by default."""
    per_key: bool = False
    """Give each poolKey these limits for itself. Keys take turns."""

    _read_limits = field_validator("concurrency", "rate", mode="before")(not_boolean)

    @model_validator(mode="after")
    def _check_pool(self) -> Self:
        if self.per is not None and self.rate is None:
            raise InvalidInput("has a meaning only beside rate", "per")
        return self


class KeyView(Model):
    key: str
    running: int
    waiting: int
    held_until: datetime | None
    """Set while a reply's Retry-After holds it."""


class PoolView(Model):
    name: str
    concurrency: int | None
    rate: int | None
    per: str | None
    per_key: bool
    paused: bool
    running: int
    waiting: int
    held_until: datetime | None
    """Set while a reply's Retry-After holds the whole pool."""
    source: str | None

    @property
    def limits(self) -> str:
        """For example: 4 at once and 10 per PT1S, for each key."""
        parts = [self.concurrency and f"{self.concurrency:,} at once", self.rate and f"{self.rate:,} per {self.per}"]
        return (" and ".join(map(str, filter(None, parts))) or "No limit") + ", for each key" * self.per_key


class PoolCallView(Model):
    instance: str
    name: str
    """Of its schedule, or else of its process."""
    key: str
    priority: int
    since: datetime
    """When it began to wait."""
    node: str | None


class PoolDetail(PoolView):
    busiest_keys: list[KeyView]
    """If the limits are for each key."""
    running_calls: list[PoolCallView]
    waiting_calls: list[PoolCallView]
    """The first in line."""
