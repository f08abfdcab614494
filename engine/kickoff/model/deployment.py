"""What loading definition files did, and what is deployed."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from kickoff.model.definition import DefinitionKind
from kickoff.model.inputs import Model

Kind = Literal["schedule", DefinitionKind]
Change = Literal["created", "updated", "unchanged", "resumed", "paused", "withdrawn"]


class Problem(Model):
    file: str
    line: int | None
    message: str
    """The field, if there is one, and the cause."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}" if self.line else f"{self.file}: {self.message}"


class Defined(Model):
    kind: Kind
    name: str
    file: str
    change: Change | None = None
    """What deploying did to it, or would do. `check` cannot know."""
    on_older_versions: int = 0
    """For a process: how many of its live instances are, or would then be."""


class Unmatched(Model):
    instance: str
    workflow: str
    reason: str


class Report(Model):
    definitions: list[Defined]
    errors: list[Problem]
    """Nothing is taken from a file that has one."""
    warnings: list[Problem]
    """What a file says and Kickoff does not honour, or cannot see from here."""
    unmatched: list[Unmatched] = Field(default_factory=list)
    """After a dry run: the live Python workflows that would not go on with the code as it is on disk."""


class DefinitionView(Model):
    kind: DefinitionKind
    name: str
    version: int
    source: str | None
    """The file that it came from."""
    created_at: datetime


class DefinitionDetail(DefinitionView):
    format: str
    text: str
    """The definition as it is stored."""
    versions: list[DefinitionView]
    """The latest hundred, newest first."""
