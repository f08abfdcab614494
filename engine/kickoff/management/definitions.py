"""Deploying definition files, and looking at what is deployed."""

import builtins
import os
from typing import get_args

from kickoff.interpreter.definition import Process
from kickoff.languages.yaml.text import dump_yaml
from kickoff.management.core import Core
from kickoff.management.files.applying import Plan
from kickoff.management.files.loading import Paths, absolute
from kickoff.management.files.rehearsing import unmatched_workflows
from kickoff.management.files.watching import PROBLEM_LIFETIME, Watcher
from kickoff.management.repair.older_versions import report_older_versions
from kickoff.model.clock import to_datetime
from kickoff.model.definition import TIMER_KICKOFF, DefinitionKind, Document
from kickoff.model.deployment import DefinitionDetail, DefinitionView, Problem, Report
from kickoff.model.errors import InvalidInput, NotFound, quoted
from kickoff.runtime.node.node import Node
from kickoff.store import definitions, files, groups
from kickoff.store.definitions import Version

MAX_PROBLEMS = 1000
_MAX_VERSION = 2**31 - 1


class Definitions:
    def __init__(self, core: Core) -> None:
        self._core = core

    def deploy(
        self, paths: Paths | str | os.PathLike[str], *, dry_run: bool = False, take_over: bool = False
    ) -> Report:
        """Load files and folders once. A file with an error changes nothing, and stops no other.

        A name that a file elsewhere defines otherwise is an error, unless these files `take_over`.
        """
        plan = Plan(self._core, [paths] if isinstance(paths, str | os.PathLike) else paths, take_over=take_over)
        report = plan.report()
        documents = [document for file in plan.loaded.good for document in file.documents]
        report_older_versions(self._core, report, documents)
        if dry_run:
            report.unmatched = unmatched_workflows(self._core, plan.loaded.roots)
        else:
            plan.apply()
        return report

    def serve(self, folder: str | os.PathLike[str], node: Node) -> Report:
        """Load a folder now, make its modules importable, and have `node` load it again whenever it changes."""
        return Watcher(self._core, absolute(folder)).start(node)

    def list(self, kind: DefinitionKind | None = None) -> builtins.list[DefinitionView]:
        """The newest version of each process, data service and data source, by name."""
        with self._core.database.reading() as tx:
            current = definitions.current(tx, kind and _checked(kind))
        return [_view(it) for it in current if not groups.limit() or self._group_of(it) in groups.limit()]

    def get(self, kind: DefinitionKind, name: str, version: int | None = None) -> DefinitionDetail:
        found = self._find(kind, name, version)
        document = self._core.catalog.document(found.id)
        with self._core.database.reading() as tx:
            versions = [_view(it) for it in definitions.versions(tx, kind, name) if it.digest]
        return DefinitionDetail(**dict(_view(found)), format=document.format, text=_text(document), versions=versions)

    def process(self, name: str, version: int | None = None) -> Process:
        catalog = self._core.catalog
        if version is not None:
            return catalog.deployed(self._find("process", name, version).id).process
        catalog.refresh()
        return catalog.newest(name).process

    def problems(self) -> builtins.list[Problem]:
        """Why files in the folders that nodes serve have failed to load. A file is in no group."""
        if groups.limit():
            return []
        with self._core.database.reading() as tx:
            return files.problems(tx, self._core.clock.now() - PROBLEM_LIFETIME, MAX_PROBLEMS)

    def _group_of(self, version: Version) -> object:
        return self._core.catalog.document(version.id).body.get("group") if version.kind == "process" else None

    def _find(self, kind: DefinitionKind, name: str, version: int | None) -> Version:
        catalog = self._core.catalog
        catalog.refresh()
        if version is None:
            is_built_in = (_checked(kind), name) == ("process", TIMER_KICKOFF)
            id = catalog.timer_kickoff.id if is_built_in else catalog.newest_id(kind, name)
            with self._core.database.reading() as tx:
                return definitions.by_id(tx, [id])[id]
        with self._core.database.reading() as tx:
            is_possible = name.isprintable() and 0 < version <= _MAX_VERSION
            found = definitions.numbered(tx, _checked(kind), name, version) if is_possible else None
        if found is None or found.digest is None:
            raise NotFound(f"there is no version {version} of {quoted(name)}")
        return found


def _checked(kind: DefinitionKind) -> DefinitionKind:
    if kind not in get_args(DefinitionKind):
        raise InvalidInput(f"{quoted(kind)} should be one of {', '.join(get_args(DefinitionKind))}", "kind")
    return kind


def _text(document: Document) -> str:
    """From what is stored, never from the file, which may hold a password."""
    if document.format == "bpel":
        return str(document.body["process"])
    return dump_yaml({"processes": {document.name: document.body}} if document.kind == "process" else document.body)


def _view(it: Version) -> DefinitionView:
    created_at = to_datetime(it.created_at)
    return DefinitionView(kind=it.kind, name=it.name, version=it.version, source=it.source, created_at=created_at)
