"""A definition as it is stored: enough for any node to use it, with no file at hand."""

from dataclasses import dataclass, field
from typing import Literal

from kickoff.model.errors import InvalidInput
from kickoff.model.values import Fields, Json

DefinitionKind = Literal["process", "dataService", "dataSource", "pool", "calendar"]

TIMER_KICKOFF = "TimerKickoff"


@dataclass(frozen=True)
class Document:
    kind: DefinitionKind
    name: str
    format: str
    """Says which reader understands `body`."""
    body: Json
    source: str | None = None
    """The file that it came from."""


@dataclass
class Reading:
    """What a reader found in one file. A file that cannot be taken raises `InvalidInput` with its line instead."""

    documents: list[Document] = field(default_factory=list)
    schedules: dict[str, Fields] = field(default_factory=dict)
    warnings: list[InvalidInput] = field(default_factory=list)
    """What the file says and Kickoff does not honour, or cannot see from here."""
