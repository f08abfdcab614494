"""The options that only a job has, beside those of its action."""

from typing import Annotated

from pydantic import Field

from kickoff.model.action_values import DurationText
from kickoff.model.inputs import GroupName, Input

MAX_KEY_LENGTH = 1000

Key = Annotated[str, Field(min_length=1, max_length=MAX_KEY_LENGTH)]


class JobOptions(Input):
    delay: DurationText | None = None
    """Begin only after this long."""
    key: Key | None = None
    """While a job with this key is live or in the history, no second one is made."""
    group: GroupName | None = None
    """The team that it belongs to."""
