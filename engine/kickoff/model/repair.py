"""What a person can ask for when a run has failed, and what they are told."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from kickoff.model.errors import InvalidInput
from kickoff.model.inputs import Input, Line, Model
from kickoff.model.values import Fields, Json
from kickoff.model.views import FaultView


class Repair(Input):
    newest: bool = False
    """First move the instance to the newest version of its process."""
    set: Fields = {}  # noqa: RUF012 - pydantic copies it
    """Variables to change, as the failed step sees them."""
    skip: bool = False
    """Go on after the failed step, without running it."""
    result: Json = None
    """What the skipped step is to have returned."""
    step: Line | None = None
    """The step to skip, where several have failed or were cut off."""
    force: bool = False
    """Run an at-most-once step again although it may have gone through."""

    @model_validator(mode="after")
    def _check_skip(self) -> Self:
        for name in ("result", "step"):
            if getattr(self, name) is not None and not self.skip:
                raise InvalidInput("has a meaning only beside skip", name)
        return self


class Diagnosis(Model):
    """Where a faulted or blocked instance failed, and what can be done about it."""

    instance: str
    """The one whose step failed: that which was asked about, or a child of it."""
    step: str | None
    request: Fields | None
    """What the step was given, if it is a call."""
    fault: FaultView | None
    obstacle: str | None
    """Why it cannot be resumed as it is."""
    can_be_mended: bool
    """False if no option of `resume` can help."""
    newest_version: int | None
    """If that is not its own."""
    retried_as: str | None
    is_unrepaired: bool
    is_dismissed: bool
    masked: bool = False


class FailedSlot(Model):
    instance: str
    slot: datetime | None
    ended_at: datetime
    reason: str | None
    retry: str | None
    """The id of a retry that is under way."""


class Left(Model):
    id: str
    reason: str


class Migration(Model):
    version: int
    moved: list[str]
    left: list[Left]


class Bulk(Repair):
    """Which instances a repair in bulk is for, and for `resume` what to change in each."""

    process: Line | None = None
    schedule: Line | None = None
    fault: Line | None = None
    """The fault's name."""
    since: str | None = None
    """A moment, or a duration before now, such as PT2H."""
    until: str | None = None
    dry_run: bool = False
    """Only count."""
    limit: Annotated[int, Field(ge=1)] | None = None
    """Do at most so many, and give the cursor to go on from."""
    cursor: str | None = None


class BulkResult(Model):
    count: int
    """How many match, from the cursor on."""
    ids: list[str]
    """The first hundred of those."""
    done: int
    left: list[Left]
    next: str | None


class BackfillView(Model):
    id: str
    """That of its first run."""
    first_slot: datetime
    last_slot: datetime
    created_at: datetime
    who: str
    status: Literal["running", "finished", "cancelled"]
    runs: int
    pending: int
    completed: int
    faulted: int
    aborted: int


class KeptMessage(Model):
    id: int
    process: str
    operation: str
    message: Json
    sent_at: datetime
    expires_at: datetime | None
    """None for one that is addressed to an instance, and is kept for as long as that lives."""
    masked: bool = False
