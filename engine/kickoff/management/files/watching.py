"""Serving a definitions folder: loading it now, and again whenever it changes."""

import logging
import sys
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from kickoff.activities.task.folder_code import FolderCode
from kickoff.activities.task.trials import try_apart
from kickoff.management.changes import acting_as
from kickoff.management.core import Core
from kickoff.management.files.applying import Plan
from kickoff.management.files.first_start import FirstStart
from kickoff.management.files.folder import list_folder
from kickoff.management.files.loading import File
from kickoff.management.files.python_files import BrokenCode
from kickoff.model.access import Actor
from kickoff.model.clock import HOUR, Instant
from kickoff.model.contents import read_bytes
from kickoff.model.deployment import Problem, Report
from kickoff.model.errors import InvalidInput
from kickoff.runtime.node.node import Node
from kickoff.store import definitions, files
from kickoff.store.database import Transaction

log = logging.getLogger("kickoff")

# All in seconds. A file is read once it has been still for SETTLE, and what it lacks is paused after GRACE.
LOOK = 1.0
SETTLE = 0.9
GRACE = 4.0
_FILES_PER_SECOND = 1000
_RENEW_PROBLEMS = 600.0
PROBLEM_LIFETIME = HOUR
"""A problem that no node has seen for this long belongs to a folder that is no longer served."""


class Watcher:
    def __init__(self, core: Core, folder: str) -> None:
        if not Path(folder).is_dir():
            raise InvalidInput("there is no such folder", file=folder)
        self._core = core
        self._folder = folder
        self._foreign_modules = set(sys.modules)
        self._seen = self._list()
        self._code = self._read_code()
        self._next_look = 0.0
        self._changed_at: dict[str, float] = {}
        self._unread: set[str] = set()
        self._spared: set[str] = set()
        self._errors: list[Problem] = []
        self._logged: set[str] = set()

    def start(self, node: Node) -> Report:
        self._code.install()
        plan = Plan(self._core, [self._folder])
        at_start = {name for file in plan.loaded.good for name in file.contents.at_start}
        first_start = FirstStart(self._core, node, [plan.stored[name] for name in at_start & plan.stored.keys()])
        report = self._apply(plan)
        first_start.decide()
        node.housekeeping.every(LOOK, first_start.decide)
        node.housekeeping.every(LOOK, self._look)
        node.housekeeping.every(_RENEW_PROBLEMS, lambda: self._core.write(self._store_errors) if self._errors else None)
        return report

    def _list(self) -> dict[str, object]:
        listing = list_folder(self._folder)
        return {**listing.files, **listing.unreadable}

    def _look(self) -> None:
        now = self._core.clock.monotonic()
        if now < self._next_look and not self._changed_at:
            return
        self._next_look = now + len(self._seen) // _FILES_PER_SECOND
        self._notice(now)
        unsettled = {path for path, at in self._changed_at.items() if now - at < SETTLE}
        if not (self._unread - unsettled or self._spared - self._changed_at.keys()):
            return
        code = self._read_code()
        plan = Plan(self._core, [self._folder], unsettled, set(self._changed_at))
        if self._notice(now) - unsettled:
            return  # a file changed while it was being read
        is_broken = any(isinstance(error, BrokenCode) for file in plan.loaded.files for error in file.errors)
        if code.sources != self._code.sources and not (is_broken or any(map(_is_python, unsettled))):
            if errors := self._new_import_errors(code, plan.loaded.task_modules):
                plan.loaded.files += [File(str(error.file), errors=[error]) for error in errors]
            else:
                self._replace_code(code)
        self._apply(plan)
        self._unread &= unsettled

    def _notice(self, now: float) -> set[str]:
        seen = self._list()
        changed = set() if seen == self._seen else {path for path, _ in seen.items() ^ self._seen.items()}
        self._seen = seen
        self._unread |= changed
        self._changed_at = {path: at for path, at in self._changed_at.items() if now - at < GRACE}
        self._changed_at |= dict.fromkeys(changed, now)
        return changed

    def _read_code(self) -> FolderCode:
        sources = {}
        for path in filter(_is_python, self._seen):
            with suppress(OSError, InvalidInput):  # loading the folder reports it
                sources[path] = read_bytes(Path(path))
        return FolderCode(self._folder, sources)

    def _new_import_errors(self, code: FolderCode, modules: Mapping[str, Path]) -> list[BrokenCode]:
        """A module that this node could not import before either must not hold up the others."""
        failed = _import_errors(code, [name for name, file in modules.items() if str(file) in self._code.sources])
        return [
            BrokenCode(f"cannot be imported: {failed[name]}", file=str(modules[name]))
            for name in sorted(failed.keys() - _import_errors(self._code, [*failed]))
        ]

    def _replace_code(self, code: FolderCode) -> None:
        """Have the next runs import the folder's Python afresh. All of it, since its modules hold on to one another."""
        paths, self._code = {*self._code.sources, *code.sources}, code
        packages = {str(parent) for file in paths for parent in Path(file).parents}
        code.install()
        for name, module in sys.modules.copy().items():
            file = getattr(module, "__dict__", {}).get("__file__")
            is_bare_package = file is None and str(Path(self._folder, *name.split("."))) in packages
            is_ours = name in self._foreign_modules or name.partition(".")[0] == "kickoff"
            if not is_ours and (file in paths or is_bare_package):
                del sys.modules[name]
                _detach_from_package(name)
        log.info("Python files in %s have changed, and will be imported again", self._folder)

    def _apply(self, plan: Plan) -> Report:
        report = plan.report()
        with acting_as(Actor(f"the folder {self._folder}", "admin")):
            plan.apply()
        self._spared, self._errors = plan.spared, report.errors
        self._core.write(self._store_errors)
        self._log(report)
        return report

    def _store_errors(self, tx: Transaction, now: Instant) -> None:
        definitions.lock(tx)
        files.replace_problems(tx, self._folder, self._errors, now, now - PROBLEM_LIFETIME)

    def _log(self, report: Report) -> None:
        messages = {f"Not loaded: {problem}": logging.ERROR for problem in report.errors}
        messages |= {str(problem): logging.WARNING for problem in report.warnings}
        messages |= {
            f"Paused {it.name}: it is gone from {it.file}": logging.WARNING
            for it in report.definitions
            if it.change == "paused"
        }
        for message, level in messages.items():
            if message not in self._logged:
                log.log(level, "%s", message)
        self._logged = set(messages)
        if changes := Counter(it.change for it in report.definitions if it.change != "unchanged"):
            log.info("Loaded %s: %s", self._folder, ", ".join(f"{count:,} {it}" for it, count in changes.items()))


def _import_errors(code: FolderCode, modules: list[str]) -> dict[str, str]:
    causes = try_apart([partial(code.import_module, name) for name in modules], [])
    return {name: cause for name, cause in zip(modules, causes, strict=True) if cause}


def _is_python(path: str) -> bool:
    return path.endswith(".py")


def _detach_from_package(name: str) -> None:
    """`from package import module` looks at the package's attributes first."""
    package, _, module = name.rpartition(".")
    getattr(sys.modules.get(package), "__dict__", {}).pop(module, None)
