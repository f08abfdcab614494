"""From files and folders to definitions that can be stored. It needs no database."""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from kickoff.interpreter.definition import Process
from kickoff.management import schedules
from kickoff.management.deploying import check_document
from kickoff.management.files.folder import list_folder
from kickoff.management.files.linking import Links
from kickoff.management.files.readers import is_bpel, is_yaml, read_file
from kickoff.management.files.references import References
from kickoff.management.schedules import Checked
from kickoff.model.clock import Instant
from kickoff.model.contents import SECTIONS, Contents, NotADefinition, NotKnownHere, Refused
from kickoff.model.definition import Document
from kickoff.model.deployment import Defined, Kind, Problem, Report
from kickoff.model.errors import InvalidInput
from kickoff.model.values import Fields, clean, shorten

log = logging.getLogger("kickoff")

MAX_PROBLEMS_PER_FILE = 20

Key = tuple[Kind, str]
Paths = Iterable[str | os.PathLike[str]]


@dataclass
class Stored:
    """What the database has already."""

    documents: Collection[Key] = ()
    owners: Mapping[Key, str] = field(default_factory=dict)
    """The file that each definition came from."""
    process: Callable[[str], Process] | None = None
    calendars: Mapping[str, Fields] = field(default_factory=dict)
    schedule: Callable[[str], Fields | None] = lambda name: None
    """Gives the resolved fields of one."""


@dataclass
class File:
    path: str
    contents: Contents = field(default_factory=Contents)
    errors: list[InvalidInput] = field(default_factory=list)
    schedules: list[Checked] = field(default_factory=list)
    documents: list[Document] = field(default_factory=list)

    def names(self) -> list[Key]:
        documents: list[Key] = [(document.kind, document.name) for document in self.documents]
        return [*documents, *(("schedule", schedule.name) for schedule in self.schedules)]

    @property
    def warnings(self) -> list[InvalidInput]:
        """A BPEL project is mended in one go. In other files they may only follow from an error."""
        return self.contents.warnings if not self.errors or is_bpel(self.path) else []

    def refuse(self, key: Key, cause: str) -> None:
        self.errors.append(InvalidInput(cause, SECTIONS[key[0]], key[1]))

    def problems(self, errors: list[InvalidInput]) -> list[Problem]:
        if len(errors) > MAX_PROBLEMS_PER_FILE:
            errors = [
                *errors[:MAX_PROBLEMS_PER_FILE],
                InvalidInput(f"and {len(errors) - MAX_PROBLEMS_PER_FILE:,} more"),
            ]
        return [
            Problem(
                file=clean(error.file or self.path),
                line=error.line or (self.contents.line_of(error.path) if error.path else None),
                message=clean(shorten(str(InvalidInput(error.cause, *error.path)))),
            )
            for error in errors
        ]

    @contextmanager
    def noting_errors(self, *path: str) -> Iterator[None]:
        try:
            yield
        except Refused as refused:
            self.errors += refused.errors
            self.contents.warnings += refused.warnings
        except InvalidInput as error:
            if error.line is None:
                error.path = (*path, *error.path)
            self.errors.append(error)
        except Exception as error:
            # Not even a fault in a reader may keep the other files from loading.
            log.exception("Reading %s failed", self.path)
            self.errors.append(InvalidInput(f"Kickoff failed to read this: {error!r}", *path))


@dataclass
class Loaded:
    roots: list[str]
    files: list[File]
    unsettled: Collection[str]
    """The files that were left out, because they are being written."""
    task_modules: Mapping[str, Path]
    """The folder's modules that definitions name, with their files."""
    unmapped: set[str] = field(default_factory=set)
    """The schedules whose Java class has no counterpart."""

    @property
    def good(self) -> list[File]:
        return [file for file in self.files if not file.errors]

    @property
    def unsure(self) -> set[str]:
        """The files and folders that change nothing."""
        return {*self.unsettled, *(file.path for file in self.files if file.errors)}

    def report(self, definitions: list[Defined]) -> Report:
        errors = (problem for file in self.files for problem in file.problems(file.errors))
        warnings = (problem for file in self.files for problem in file.problems(file.warnings))
        return Report(definitions=definitions, errors=_distinct(errors), warnings=_distinct(warnings))


def check(paths: Paths, now: Instant) -> Report:
    """Whether the files could be deployed to an empty database."""
    loaded = load(paths, now)
    for file in loaded.files:
        if file.errors and isinstance(file.errors[0], NotKnownHere):
            file.contents.warnings.append(file.errors.pop())
    return loaded.report(
        [Defined(kind=it[0], name=it[1], file=file.path) for file in loaded.good for it in file.names()]
    )


def load(paths: Paths, now: Instant, stored: Stored | None = None, unsettled: Collection[str] = ()) -> Loaded:
    roots, stored = [absolute(path) for path in paths], stored or Stored()
    links = Links(roots, stored.documents, stored.process)
    loaded = Loaded(roots, _read_all(roots, unsettled), unsettled, links.modules.of_tasks)
    if any(is_bpel(file.path) or file.contents.partners for file in loaded.good):
        _read_projects(loaded)
    for file in loaded.good:
        with file.noting_errors():
            links.add_file(file.path, file.contents)
        for document in file.contents.documents:
            with file.noting_errors(SECTIONS[document.kind], document.name):
                _take_document(file, document, links)
    calendars = {it.name: it.body for file in loaded.good for it in file.documents if it.kind == "calendar"}
    calendars = {**stored.calendars, **calendars}
    for file in loaded.good:
        with file.noting_errors():
            loaded.unmapped |= links.complete(file.path, file.contents)
        for name, fields in file.contents.schedules.items():
            with file.noting_errors("schedules", name):
                file.schedules.append(schedules.check(name, fields, now, file.path, calendars))
                links.look_for_target(file.contents, file.schedules[-1])
    _refuse_repeated_names(loaded.good, stored.owners)
    _check_references(loaded, stored, now)
    return loaded


def _check_references(loaded: Loaded, stored: Stored, now: Instant) -> None:
    """A file that is refused takes its definitions with it, which others may have named."""
    while True:
        files = loaded.good
        read = {file.path for file in files}
        references = References(
            [schedule for file in files for schedule in file.schedules],
            [document for file in files for document in file.documents],
            [key for key in stored.documents if stored.owners.get(key) not in read],
            lambda name: None if stored.owners.get(("schedule", name)) in read else stored.schedule(name),  # noqa: B023
        )
        for file in files:
            file.errors += references.errors(file.schedules, file.documents)
        if len(loaded.good) == len(files):
            break
    for file in files:
        with file.noting_errors():
            file.contents.warnings += references.warnings(file.schedules, now)


def absolute(path: str | os.PathLike[str]) -> str:
    return os.path.abspath(path)  # noqa: PTH100, since links must stay as they are


def _distinct(problems: Iterable[Problem]) -> list[Problem]:
    """A file repeats the problems of those that it uses."""
    return [*{str(problem): problem for problem in problems}.values()]


def _read_all(roots: list[str], unsettled: Collection[str]) -> list[File]:
    files: dict[str, File] = {}
    for root in roots:
        if Path(root).is_dir():
            listing = list_folder(root)
            files |= {path: File(path, errors=[InvalidInput(cause)]) for path, cause in listing.unreadable.items()}
            files |= {path: _read(path, is_named=False) for path in listing.files if path not in unsettled}
        elif Path(root).exists():
            files[root] = _read(root, is_named=True)
        else:
            files[root] = File(root, errors=[InvalidInput("there is no such file or folder")])
    return [files[path] for path in sorted(files) if path not in unsettled]


def _read(path: str, is_named: bool) -> File:
    file = File(path)
    with file.noting_errors():
        file.contents = Contents() if is_bpel(path) else read_file(Path(path))
    if not is_named and file.errors and isinstance(file.errors[0], NotADefinition):
        file.contents.warnings.append(file.errors.pop())
    return file


def _read_projects(loaded: Loaded) -> None:
    """A process is left as it is while a file that may bind its partners cannot be read."""
    from kickoff.languages.bpel.files.reader import read_bpel
    from kickoff.management.files import projects

    processes = [file for file in loaded.good if is_bpel(file.path)]
    if any(map(is_yaml, loaded.unsettled)):
        loaded.unsettled = {*loaded.unsettled, *(file.path for file in processes)}
        loaded.files = [file for file in loaded.files if file.path not in loaded.unsettled]
        return
    by_path = {file.path: file for file in loaded.good}
    for path, conflict in projects.conflicts({path: file.contents for path, file in by_path.items()}):
        by_path[path].errors.append(conflict)
    surroundings = projects.surroundings_of({file.path: file.contents for file in loaded.good})
    unreadable = [file.path for file in loaded.files if file.errors and is_yaml(file.path)]
    for file in processes:
        with file.noting_errors():
            file.contents = Contents(**vars(read_bpel(Path(file.path), surroundings)))
            for path in (it for it in unreadable if projects.may_bind(it, file.contents.documents[0].name)):
                raise InvalidInput(f"waits for {path}, which may bind its partners and has an error")
    for file in loaded.good:
        projects.warn_of_unused(file.contents, surroundings)


def _take_document(file: File, document: Document, links: Links) -> None:
    process = check_document(document)
    file.documents.append(replace(document, source=file.path))
    links.add_document(document, process)


def _refuse_repeated_names(files: list[File], owners: Mapping[Key, str]) -> None:
    """The file that has a name keeps it, so that a stray copy cannot take a schedule over."""
    claims: dict[Key, list[File]] = defaultdict(list)
    for file in files:
        for key in file.names():
            claims[key].append(file)
    for key, claimants in claims.items():
        keeper, *others = sorted(claimants, key=lambda file: file.path != owners.get(key))
        for file in others:
            line = keeper.contents.line_of((SECTIONS[key[0]], key[1]))
            file.refuse(key, f"is also defined in {keeper.path}{f':{line}' if line else ''}")
