"""What lies around a process: the files that are deployed with it, and what the YAML files among them say."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path

from kickoff.languages.bpel.bundle import parse_file
from kickoff.languages.bpel.files.declared import Declaration, declarations_in
from kickoff.model.contents import BUILD_FOLDERS, read_xml_bytes
from kickoff.model.errors import InvalidInput
from kickoff.model.values import Fields
from kickoff.model.xml import Element

MAX_PROJECT_FILES = 10_000
TYPE_FILES = (".wsdl", ".xsd")

_FOLDERS_ABOVE = 3
# Each with the folder of a project in which it may lie.
_ORACLE_DESCRIPTORS = {"composite.xml": "SOA", "bpel.xml": "bpel"}


@dataclass
class Surroundings:
    """One for all the processes that are loaded together. It parses each file once, and only when asked about it."""

    deployed: Collection[Path] = ()
    locations: dict[str, Path] = field(default_factory=dict)
    """Files and folders, by the URL, or the beginning of one, that they stand for."""
    partners: dict[str, Fields] = field(default_factory=dict)
    classes: dict[str, str] = field(default_factory=dict)
    partner_names: set[str] = field(default_factory=set)
    """All that `partners` could bind, in the processes that have been read."""
    _roots: dict[Path, Element | None] = field(default_factory=dict)
    _indexes: dict[Path | None, dict[Declaration, list[Path]]] = field(default_factory=dict)
    _candidates: dict[tuple[Path | None, tuple[str, ...]], list[Path]] = field(default_factory=dict)

    def root(self, path: Path) -> Element | None:
        """None if the file cannot be read. That is an error only for a process that names it."""
        if path not in self._roots:
            self._roots[path] = None
            with suppress(InvalidInput, OSError):
                self._roots[path] = parse_file(str(path), read_xml_bytes(path)) if path.is_file() else None
        return self._roots[path]

    def declaring(self, process: Path, declaration: Declaration) -> Path | None:
        """The nearest WSDL or schema that declares a name."""
        found = (path for folder in (process.parent, None) for path in self._index(folder).get(declaration, ()))
        return min(found, key=partial(_rank, process), default=None)

    def near(self, process: Path, endings: tuple[str, ...], fits: Callable[[Path], bool]) -> list[Path]:
        """The files of the process's project, and the deployed ones, that have a name and fit. The nearest is first."""
        found = {*filter(fits, self._named(process.parent, endings)), *filter(fits, self._named(None, endings))}
        return sorted(found, key=partial(_rank, process))

    def _index(self, folder: Path | None) -> dict[Declaration, list[Path]]:
        if folder not in self._indexes:
            index = self._indexes[folder] = {}
            for path in self._named(folder, TYPE_FILES):
                for declaration in () if (root := self.root(path)) is None else declarations_in(root):
                    index.setdefault(declaration, []).append(path)
        return self._indexes[folder]

    def _named(self, folder: Path | None, endings: tuple[str, ...]) -> list[Path]:
        """Those of the project around a folder, or with None the deployed ones."""
        if (folder, endings) not in self._candidates:
            files = islice(_project_files(folder), MAX_PROJECT_FILES) if folder else self.deployed
            self._candidates[folder, endings] = [path for path in files if path.name.lower().endswith(endings)]
        return self._candidates[folder, endings]


def _rank(process: Path, path: Path) -> tuple[int, int, Path]:
    return distance(process, path), len(path.parts), path


def distance(process: Path, other: Path) -> int:
    """How many folders one must go up from the process to have both below."""
    return len(process.parent.parts) - len(Path(os.path.commonpath([process.parent, other])).parts)


def above(process: Path, name: str) -> list[Path]:
    """The files of a name in the process's folder and those just above it."""
    return [folder / name for folder in process.parents[: _FOLDERS_ABOVE + 1] if (folder / name).is_file()]


def _project_files(folder: Path) -> Iterator[Path]:
    with suppress(OSError):
        yield from folder.parent.iterdir()
    for current, folders, names in os.walk(_project_folder(folder)):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in BUILD_FOLDERS)
        yield from (Path(current, name) for name in names)


def _project_folder(folder: Path) -> Path:
    """The one with the descriptor. JDeveloper keeps projects that belong together in an application's folder."""
    for name, inner in _ORACLE_DESCRIPTORS.items():
        for descriptor in above(folder / "process", name):
            project = descriptor.parent.parent if descriptor.parent.name == inner else descriptor.parent
            patterns = ("*.jws", ".adf", f"*/{name}", f"*/{inner}/{name}")
            is_application = any(path != descriptor for each in patterns for path in project.parent.glob(each))
            return project.parent if is_application else project
    return next((descriptor.parent for descriptor in above(folder / "process", "deploy.xml")), folder)
