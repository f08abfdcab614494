"""What a deployment means for the live instances that stay on their versions."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from kickoff.interpreter.activity import Activity
from kickoff.interpreter.definition import Process
from kickoff.languages.compilers import compile_document
from kickoff.management.core import Core
from kickoff.model.definition import Document
from kickoff.model.deployment import Problem, Report
from kickoff.model.errors import InvalidInput, quoted
from kickoff.store import definitions, selections


def report_older_versions(core: Core, report: Report, documents: Sequence[Document]) -> None:
    """Adds to the `report` of `documents`, which are yet to be stored."""
    processes = {document.name: document for document in documents if document.kind == "process"}
    if not processes:
        return
    with core.database.reading() as tx:
        live = selections.count_by_version(tx)
        versions = definitions.by_id(tx, [*live]) if live else {}
    for defined in report.definitions:
        if defined.kind != "process" or not (document := processes.get(defined.name)):
            continue
        newest = core.catalog.newest_id("process", defined.name) if defined.change == "unchanged" else None
        defined.on_older_versions = sum(
            live[id] for id, it in versions.items() if it.name == defined.name and id != newest
        )
        if defined.change == "updated":
            warnings = _outdated_calls(core, live, compile_document(document))
            report.warnings += [Problem(file=defined.file, line=None, message=warning) for warning in warnings]


def _outdated_calls(core: Core, live: Mapping[int, int], child: Process) -> Iterator[str]:
    """Warnings of the steps that would give `child` inputs that it does not take. `live` counts by definition."""
    for definition, count in live.items():
        with suppress(InvalidInput):
            caller = core.catalog.deployed(definition).process
            whose = f"{caller.name} version {core.catalog.version(definition).version}"
            for cause in sorted({cause for step in caller.activities if (cause := _mismatch(step, child))}):
                yield f"live instances of {whose} ({count:,}) may still call {child.name} {cause}"


def _mismatch(step: Activity, child: Process) -> str | None:
    request = step.definition.get("invoke") if isinstance(step.definition, dict) else None
    if not isinstance(request, dict) or request.get("process") != child.name or child.function:
        return None
    if not isinstance(given := request.get("input", {}), dict):
        return None
    if unknown := given.keys() - {parameter.name for parameter in child.parameters}:
        return f"with the input {quoted(min(unknown))}, which it no longer takes"
    missing = [it.name for it in child.parameters if it.required and it.name not in given]
    return f"without the input {quoted(missing[0])}, which it now requires" if missing else None
