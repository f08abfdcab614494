"""What a person can ask for when a run has failed."""

from typing import Self

from pydantic import model_validator

from kickoff.model.errors import InvalidInput
from kickoff.model.inputs import Input
from kickoff.model.values import Fields, Json


class Repair(Input):
    newest: bool = False
    """First move the instance to the newest version of its process."""
    set: Fields = {}  # noqa: RUF012 - pydantic copies it
    """Variables to change, as the failed step sees them."""
    skip: bool = False
    """Go on after the failed step, without running it."""
    result: Json = None
    """What the skipped step is to have returned."""
    step: str | None = None
    """The step to skip, where several have failed or were cut off."""
    force: bool = False
    """Run an at-most-once step again although it may have gone through."""

    @model_validator(mode="after")
    def _check_skip(self) -> Self:
        for name in ("result", "step"):
            if getattr(self, name) is not None and not self.skip:
                raise InvalidInput("has a meaning only beside skip", name)
        return self
