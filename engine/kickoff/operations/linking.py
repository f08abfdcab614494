"""What one definition needs from another, which may be in any file or already deployed."""

from collections.abc import Callable, Collection
from pathlib import Path

from kickoff.formats.contents import Contents, unrunnable
from kickoff.model.definition import Document
from kickoff.model.errors import InvalidInput, quoted, suggestion
from kickoff.model.values import Fields
from kickoff.operations.schedules import Checked
from kickoff.process.definition import Process

_MESSAGE = "message"


class Links:
    def __init__(
        self, deployed: Collection[tuple[str, str]] = (), deployed_process: Callable[[str], Process] | None = None
    ) -> None:
        """`deployed` holds the kind and name of what the database has."""
        self._known = set(deployed)
        self._deployed_process = deployed_process
        self._processes: dict[str, Process] = {}
        self._classes: dict[str, tuple[str, str]] = {}
        self._designs: set[Path] = set()

    def add_classes(self, file: str, contents: Contents) -> None:
        self._designs |= contents.designs
        for name, task in contents.classes.items():
            first, where = self._classes.setdefault(name, (task, file))
            if first != task:
                raise InvalidInput(f"is mapped to {first} in {where}", "classes", name)

    def add_document(self, document: Document, process: Process | None) -> None:
        self._known.add((document.kind, document.name))
        if process:
            self._processes[document.name] = process

    def complete(self, file: str, contents: Contents) -> set[str]:
        """Fill in what a file's schedules left open. Returns those whose class has no counterpart."""
        if contents.is_design and Path(file) not in self._designs:
            contents.warn("no application uses this design, so it has no jobs; name one under applications:")
        for name, offered in contents.injections.items():
            contents.schedules[name]["input"] = self._taken(contents, name, offered)
        unmapped = set()
        for name, java_class in contents.java_classes.items():
            if java_class in self._classes:
                contents.schedules[name]["task"] = self._classes[java_class][0]
            elif ":" in java_class:
                contents.schedules[name]["task"] = java_class
            else:
                reason = f"the class {java_class} has no Python counterpart; name one under classes: in a YAML file"
                contents.schedules[name] |= unrunnable(reason)
                contents.warn(
                    f"its runs will fault: {reason}{suggestion(java_class, self._classes)}", "schedules", name
                )
                unmapped.add(name)
        return unmapped

    def look_for_target(self, contents: Contents, schedule: Checked) -> None:
        given = schedule.given
        for field, kind, noun in (("process", "process", "process"), ("operation", "dataService", "data service")):
            if field in given:
                name = given[field] if field == "process" else given[field].rpartition(".")[0]
                if (kind, name) not in self._known:
                    cause = f"its runs will fault until a {noun} named {quoted(name)} is deployed"
                    contents.warn(cause, "schedules", schedule.name, field)

    def _taken(self, contents: Contents, schedule: str, offered: Fields) -> Fields:
        """Those of a MessageInjector's values that its process has inputs for."""
        name = contents.schedules[schedule]["process"]
        process = self._processes.get(name)
        if process is None and self._deployed_process and ("process", name) in self._known:
            process = self._deployed_process(name)
        inputs = [parameter.name for parameter in process.parameters] if process else [_MESSAGE]
        if unused := [field for field in offered if field not in inputs] if process else []:
            contents.warn(f"the process {name} has no input for: {', '.join(unused)}", "schedules", schedule)
        return {field: value for field, value in offered.items() if field in inputs}
