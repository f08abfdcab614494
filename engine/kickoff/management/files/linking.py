"""What one definition needs from another, which may be in any file or already deployed."""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache, partial
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from pydantic.alias_generators import to_camel

from kickoff.importers.injector import hand_over
from kickoff.interpreter.definition import Process
from kickoff.management.files.python_files import Modules
from kickoff.management.schedules import Checked
from kickoff.model.action import Action
from kickoff.model.action_values import FUNCTION_NAME
from kickoff.model.contents import Contents
from kickoff.model.definition import Document
from kickoff.model.errors import InvalidInput, quoted, suggestion
from kickoff.model.errors import Path as FieldPath
from kickoff.model.values import Fields, Json, parts_of


class Links:
    def __init__(
        self, roots: Iterable[str], deployed: Collection[tuple[str, str]], process: Callable[[str], Process] | None
    ) -> None:
        """`deployed` holds the kind and name of what the database has, and `process` gives one of its processes."""
        self._known = set(deployed)
        self._deployed_process = process
        self._processes: dict[str, Process] = {}
        self._operations: dict[str, Collection[str]] = {}
        self._sources: dict[str, Collection[str]] = {}
        self._classes: dict[str, tuple[str, str]] = {}
        self._designs: set[Path] = set()
        folders = {root if Path(root).is_dir() else str(Path(root).parent) for root in roots}
        self.modules = Modules(sorted(folders))
        self._has_module = cache(partial(_has_module, [*folders, str(Path.cwd())]))

    def add_file(self, file: str, contents: Contents) -> None:
        self._designs |= contents.designs
        for name, task in contents.classes.items():
            first, where = self._classes.setdefault(name, (task, file))
            if first != task:
                raise InvalidInput(f"is mapped to {first} in {where}", "classes", name)

    def add_document(self, document: Document, process: Process | None) -> None:
        self._known.add((document.kind, document.name))
        if process:
            self._processes[document.name] = process
            for path, task in _invoked_tasks(document.body):
                self._check_task(task, *path)
        elif document.kind == "dataService":
            self._operations[document.name] = document.body.get("operations", {})
            self._sources[document.name] = document.body.get("sources", {})

    def complete(self, file: str, contents: Contents) -> set[str]:
        """Fill in what a file's schedules left open. Returns those whose class has no counterpart."""
        if contents.is_design and Path(file) not in self._designs:
            contents.warn("no application uses this design, so it has no jobs; name one under applications:")
        for service in (it for it in contents.documents if ("dataServices", it.name) in contents.lines):
            self._look_for_sources(contents, service)
        for source in (it for it in contents.documents if it.kind == "dataSource"):
            self._look_for_overridden(contents, source.name)
        for name, offered in contents.injections.items():
            hand_over(contents, name, offered, self._process(contents.schedules[name]["process"]))
        unmapped = set()
        for name, java_class in contents.java_classes.items():
            if java_class in self._classes:
                contents.schedules[name]["task"] = self._classes[java_class][0]
            elif ":" in java_class:
                contents.schedules[name]["task"] = java_class
            else:
                reason = f"the class {java_class} has no Python counterpart; name one under classes: in a YAML file"
                contents.make_unrunnable(name, reason)
                unmapped.add(name)
        return unmapped

    def look_for_target(self, contents: Contents, schedule: Checked) -> None:
        checks = {"process": self._lack_of_process, "operation": self._lack_of_operation, "task": self._lack_of_module}
        for field, check in checks.items():
            if field in schedule.declared and (lack := check(schedule.declared)):
                contents.warn(
                    f"its runs will {'wait' if field == 'task' else 'fault'} {lack}", "schedules", schedule.name, field
                )
        options = {*self.modules.options.get(schedule.declared.get("task", ""), ())} & Action.model_fields.keys()
        if unused := sorted({*map(to_camel, options)} - contents.schedules[schedule.name].keys()):
            cause = f"the options of @task do not reach a file's schedule; give it {', '.join(unused)} here"
            contents.warn(cause, "schedules", schedule.name, "task")

    def _lack_of_process(self, given: Fields) -> str | None:
        name = given["process"]
        if (process := self._process(name)) is None and FUNCTION_NAME.fullmatch(name):
            return self._lack_of_module(given, "process")
        if process is None:
            return f"until a process named {quoted(name)} is deployed"
        try:
            process.accept(given.get("input", {}))
        except InvalidInput as error:
            return f"since {name} refuses its input: {error}"
        return None

    def _lack_of_operation(self, given: Fields) -> str | None:
        service, _, name = given["operation"].rpartition(".")
        if ("dataService", service) not in self._known:
            return f"until a data service named {quoted(service)} is deployed"
        known = self._operations.get(service, [name])
        return None if name in known else f"since {service} has no operation {quoted(name)}{suggestion(name, known)}"

    def _lack_of_module(self, given: Fields, field: str = "task") -> str | None:
        self._check_task(given[field], field)
        package = given[field].replace(":", ".").partition(".")[0]
        return None if self._has_module(package) else f"for a node that can import {quoted(package)}, which is not here"

    def _check_task(self, task: str, *path: str | int) -> None:
        try:
            self.modules.check(task)
        except InvalidInput as error:
            if error.file is None:
                error.path = path
            raise

    def _look_for_sources(self, contents: Contents, service: Document) -> None:
        for source in service.body.get("sources", {}).values():
            if "named" in source and ("dataSource", source["named"]) not in self._known:
                contents.warn(f"it needs a data source named {quoted(source['named'])}", "dataServices", service.name)

    def _look_for_overridden(self, contents: Contents, name: str) -> None:
        """A mistyped override would leave the service writing to the database that its own file names."""
        service, _, id = name.rpartition(".")
        if (known := self._sources.get(service)) is not None and id not in known:
            contents.warn(f"it overrides nothing: the sources of {service} are {', '.join(known)}", "dataSources", name)

    def _process(self, name: str) -> Process | None:
        if name not in self._processes and self._deployed_process and ("process", name) in self._known:
            self._processes[name] = self._deployed_process(name)
        return self._processes.get(name)


def _invoked_tasks(body: Json) -> Iterator[tuple[FieldPath, str]]:
    """Those that a YAML process names outright, each with its path."""
    for path, part in parts_of(body):
        if (path == ("workflow",) or path[-2:] == ("invoke", "task")) and isinstance(part, str) and "{" not in part:
            yield path, part


def _has_module(folders: list[str], name: str) -> bool:
    """It imports nothing."""
    return bool(name) and (name in sys.modules or any((PathFinder.find_spec(name, folders), find_spec(name))))
