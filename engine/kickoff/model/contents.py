"""All that one file says, including what only makes sense beside other files."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from kickoff.model.definition import Reading
from kickoff.model.errors import InvalidInput
from kickoff.model.errors import Path as FieldPath
from kickoff.model.values import Fields
from kickoff.model.xml import MAX_XML_BYTES, Element

MAX_FILE_BYTES = 16 * 1024 * 1024
# Where JDeveloper puts copies of a project's files.
BUILD_FOLDERS = ("SCA-INF",)

# The section of a YAML file for each kind of definition. Paths in errors begin with it, whatever the format.
SECTIONS = {
    "schedule": "schedules",
    "process": "processes",
    "dataService": "dataServices",
    "dataSource": "dataSources",
    "pool": "pools",
    "calendar": "calendars",
}


class NotADefinition(InvalidInput):
    """A file that is something else. In a folder this is only a warning."""


class NotKnownHere(InvalidInput):
    """A file that needs a value from the node's environment. For `check` this is only a warning."""


class Refused(InvalidInput):
    """A file with any number of errors, which reads as the first of them."""

    def __init__(self, errors: list[InvalidInput], warnings: list[InvalidInput]) -> None:
        super().__init__(errors[0].cause, *errors[0].path, file=errors[0].file, line=errors[0].line)
        self.errors = errors
        self.warnings = warnings


@dataclass
class Contents(Reading):
    lines: dict[FieldPath, int] = field(default_factory=dict)
    classes: dict[str, str] = field(default_factory=dict)
    """From Java classes to their Python counterparts."""
    locations: dict[str, Path] = field(default_factory=dict)
    """Where on disk the files are that BPEL projects import by URL."""
    partners: dict[str, Fields] = field(default_factory=dict)
    """The activities that stand for partners of BPEL processes, by PROCESS.LINK."""
    java_classes: dict[str, str] = field(default_factory=dict)
    """The schedules that lack their `task` as yet, and the class that each names."""
    injections: dict[str, Fields] = field(default_factory=dict)
    """The schedules that start a process with a message, and what each can offer as its input."""
    at_start: set[str] = field(default_factory=set)
    """The schedules that run once each time a first node starts."""
    designs: set[Path] = field(default_factory=set)
    """The csconfig.xml of each design that its applications use."""
    is_design: bool = False

    def line_of(self, path: FieldPath) -> int | None:
        """The line of a field, or else of the nearest thing that holds it."""
        return next((self.lines[path[:end]] for end in range(len(path), -1, -1) if path[:end] in self.lines), None)

    def add_schedule(self, name: str, fields: Fields, line: int | None) -> None:
        if name in self.schedules:
            first = self.line_of(("schedules", name))
            raise InvalidInput(f"is defined twice; the first is on line {first}", "schedules", name, line=line)
        self.schedules[name] = fields
        if line:
            self.lines["schedules", name] = line

    def warn(self, cause: str, *path: str | int, line: int | None = None) -> None:
        self.warnings.append(InvalidInput(cause, *path, line=line))

    def make_unrunnable(self, name: str, reason: str) -> None:
        """The job is still scheduled, so that it shows, but its runs can only say what is lacking."""
        self.warn(f"its runs will fault: {reason}", "schedules", name)
        self.schedules[name] |= {
            "process": None,
            "task": "kickoff.activities.unrunnable:fault",
            "input": {"reason": reason},
        }


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    with path.open("rb") as file:
        content = file.read(limit + 1)
    if len(content) > limit:
        raise InvalidInput(f"the file is larger than the limit of {limit:,} bytes; split it", file=str(path))
    return content


def read_xml_bytes(path: Path) -> bytes:
    return read_bytes(path, MAX_XML_BYTES)


def source_line(element: Element) -> int:
    return cast(int, element.sourceline)
