"""Reads a BPEL file with its project, and tells all that keeps it from running."""

import os
from pathlib import Path

from kickoff.languages.bpel.analysis.rules import judge
from kickoff.languages.bpel.compiler import compile_project
from kickoff.languages.bpel.declarations import Project
from kickoff.languages.bpel.files import ode, oracle
from kickoff.languages.bpel.files.deployment import Deployment
from kickoff.languages.bpel.files.extensions import settle_extensions
from kickoff.languages.bpel.files.gathering import Gathering
from kickoff.languages.bpel.files.surroundings import Surroundings
from kickoff.languages.bpel.files.wiring import wire
from kickoff.languages.bpel.findings import Findings
from kickoff.languages.bpel.names import (
    BPEL_1,
    BPEL_2,
    BPELS,
    BPELX,
    ORA,
    XP20,
    UnknownName,
    at,
    namespace_of,
    qualified,
    refusal,
    required,
)
from kickoff.model.contents import Refused
from kickoff.model.definition import Document, Reading
from kickoff.model.errors import InvalidInput
from kickoff.model.inputs import check_name
from kickoff.timing.moments import local_zone_name


def read_bpel(path: Path, surroundings: Surroundings | None = None) -> Reading:
    findings, gathering, name = Findings(), None, ""
    with findings.noting_errors():
        gathering = Gathering(Path(os.path.abspath(path)), surroundings or Surroundings(), findings)  # noqa: PTH100
        name = _read(gathering)
    if gathering:
        _report_missing_imports(gathering)
        findings.errors, findings.warnings = judge(gathering.bundle, findings.errors, findings.warnings)
    errors, warnings = (_in_order(found, path) for found in (findings.errors, findings.warnings))
    if errors or not gathering:
        raise Refused(errors, warnings)
    return Reading([Document("process", name, "bpel", gathering.bundle.dump(), str(path))], warnings=warnings)


def _read(gathering: Gathering) -> str:
    bundle, findings = gathering.bundle, gathering.findings
    process = bundle.process
    if process.tag not in (qualified(namespace, "process") for namespace in BPELS):
        raise refusal(process, f"expected a <process> in the namespace {BPEL_2} or {BPEL_1}, not {process.tag}")
    with at(process):
        name = check_name(required(process, "name"))
    namespaces = {namespace for each in process.iter() for namespace in each.nsmap.values()}
    bundle.timezone, bundle.is_oracle = local_zone_name(), bool(namespaces & {BPEL_1, BPELX, ORA, XP20})

    gathering.add_imports()
    deployment, unit = Deployment(gathering), None
    with findings.noting_errors():
        oracle.read_suitcase(deployment)
    with findings.noting_errors():
        oracle.read_composite(deployment)
    with findings.noting_errors():
        unit = ode.read_deploy(deployment)
    gathering.add_the_rest(deployment.wanted)
    if unit is not None:
        ode.add_services(deployment, unit)
        ode.widen_string_parts(deployment)
    settle_extensions(bundle, findings)

    project = Project(name, bundle, findings)
    wire(deployment, project)
    compile_project(project)
    return name


def _report_missing_imports(gathering: Gathering) -> None:
    """One that the process needs is the error, in place of every name that it would have declared."""
    findings = gathering.findings
    for namespace, missing in gathering.missing:
        unknown = [each for each in findings.errors if isinstance(each, UnknownName) and namespace_of(each.name)]
        following = [each for each in unknown if namespace in ("", namespace_of(each.name))]
        if namespace or missing in findings.errors:
            findings.errors = [each for each in findings.errors if each not in following]
        if missing not in findings.errors:
            (findings.errors if following else findings.warnings).append(missing)


def _in_order(problems: list[InvalidInput], process: Path) -> list[InvalidInput]:
    """Each once, and with the real path of its file."""
    distinct = {str(problem): problem for problem in problems}.values()
    for problem in distinct:
        problem.file = os.path.normpath(process.parent / (problem.file or process.name))
    return sorted(
        distinct, key=lambda problem: (problem.file == os.path.normpath(process), problem.file, problem.line or 0)
    )
