"""Application jobs: those in an OpenWGA design's csconfig.xml, and their YAML equivalent."""

import os
from pathlib import Path

from pydantic import Field

from kickoff.model.contents import Contents, read_xml_bytes, source_line
from kickoff.model.errors import InvalidInput, quoted, within
from kickoff.model.inputs import Input, Line, check_name
from kickoff.model.schedule import Timing
from kickoff.model.values import Fields, Json
from kickoff.model.xml import Element, local_name, parse_xml
from kickoff.timing.resolve import resolve

CSCONFIG = Path("files", "system", "csconfig.xml")

_TYPES = {"1": "script", "2": "class"}
_PARTS = ("name", "description", "resource", "type", "schedule")


class Application(Input):
    design: Line | None = None
    """The design's folder, from this file's. It holds files/system/csconfig.xml, scripts/, or both."""
    overlay: Line | None = None
    """A second design, whose jobs and scripts are added to the first's."""
    timezone: Line | None = None
    jobs: dict[str, Fields] = Field(default_factory=dict)
    """Further jobs, or further fields for the design's: a script or a class, and any field of a schedule."""


def read_csconfig(path: Path) -> Contents:
    """By itself a design defines nothing, since the names of its jobs begin with an application's."""
    contents = Contents(is_design=True)
    _jobs_in(path, contents)
    return contents


def add_application(contents: Contents, key: str, written: Json, folder: Path) -> None:
    application = Application.parse({"design": written} if isinstance(written, str) else written)
    designs, jobs = [], dict[str, Fields]()
    for field, place in (("design", application.design), ("overlay", application.overlay)):
        if place:
            designs.append(design := Path(os.path.normpath(folder / place)))
            if not design.is_dir():
                raise InvalidInput(f"there is no folder {design}", field)
            if (design / CSCONFIG).exists():
                contents.designs.add(design / CSCONFIG)
                jobs |= _jobs_in(design / CSCONFIG, contents)
            elif not application.jobs:
                raise InvalidInput(f"{design} holds no {CSCONFIG}, and the application lists no jobs", field)
    if not designs and not application.jobs:
        raise InvalidInput("needs a design, or jobs")
    for name in jobs | application.jobs:
        own, full_name = application.jobs.get(name, {}), f"{key}.{name}"
        replaced = {"script", "class"} if own.keys() & {"script", "class"} else set()
        replaced |= {"cron"} if own.keys() & {"interval", "manual"} else set()
        fields = {field: value for field, value in jobs.get(name, {}).items() if field not in replaced} | own
        contents.add_schedule(full_name, fields, contents.line_of(("applications", key, "jobs", name)))
        for field in own:
            contents.lines["schedules", full_name, field] = (
                contents.line_of(("applications", key, "jobs", name, field)) or 0
            )
        if application.timezone:
            fields.setdefault("timezone", application.timezone)
        with within("jobs", name):
            _complete(contents, full_name, key, designs or [folder])


def _complete(contents: Contents, name: str, database: str, designs: list[Path]) -> None:
    fields = contents.schedules[name]
    script, java_class, options = fields.pop("script", None), fields.pop("class", None), fields.get("input") or {}
    if bool(script) == bool(java_class):
        raise InvalidInput("needs either a script or a class")
    if not isinstance(options, dict):
        raise InvalidInput(f"expected a mapping of names to values, not {quoted(options)}", "input")
    fields["input"] = {**options, "database": database}
    if not any(map(fields.get, ("cron", "interval", "startDate"))):
        fields.update(cron=None, manual=True)
    if java_class:
        contents.java_classes[name] = str(java_class)
        return
    # An overlay's module overrides the design's.
    candidates = [design / _script_path(str(script)) for design in reversed(designs)]
    path = next(filter(Path.is_file, candidates), candidates[-1])
    if not path.is_file():
        contents.warn(f"its runs will fault until there is a script {path}", "schedules", name)
    fields["task"], fields["input"]["$script"] = "kickoff.activities.script:run", str(path)


def _script_path(resource: str) -> str:
    parts = resource.strip(":").split(":")
    if not resource.isprintable() or any("/" in part or not part.strip(".") for part in parts):
        raise InvalidInput(
            f"{quoted(resource)} should name a module like jobs:linkchecker, for scripts/jobs/linkchecker.py"
        )
    return f"scripts/{'/'.join(parts)}.py"


def _jobs_in(path: Path, contents: Contents) -> dict[str, Fields]:
    root, jobs = parse_xml(read_xml_bytes(path), file=str(path)), {}
    if not local_name(root).endswith("CSConfig"):
        raise InvalidInput(f"expected a CSConfig, not <{local_name(root)}>", file=str(path), line=source_line(root))
    for element in root.iterfind("{*}jobDefinitions/*"):
        try:
            name, fields, warnings = _job(element)
        except InvalidInput as error:
            raise InvalidInput(str(error), file=str(path), line=source_line(element)) from None
        if name in jobs:
            warnings.append(f"the job {name} is defined twice; the last counts")
        contents.warnings += [InvalidInput(cause, file=str(path), line=source_line(element)) for cause in warnings]
        if fields:
            jobs[name] = fields
    return jobs


def _job(element: Element) -> tuple[str, Fields | None, list[str]]:
    # XStream doubles the underscore with which the Java fields begin.
    parts = {local_name(child).lstrip("_"): (child.text or "").strip() for child in element}
    name, kind = check_name(parts.get("name")), _TYPES.get(parts.get("type", ""))
    warnings = [f"<{part}> of the job {name} is ignored" for part in parts if part not in _PARTS]
    if kind is None:
        return name, None, [f"the job {name} is left out: its type is neither 1 (script) nor 2 (class)"]
    with within(name):
        if not parts.get("resource"):
            raise InvalidInput("needs a __resource")
        if kind == "script":
            _script_path(parts["resource"])
        if cron := parts.get("schedule"):
            resolve(Timing.parse({"cron": cron}).declared(), now=0)
    return (
        name,
        {kind: parts["resource"], "cron": cron or None, "description": parts.get("description") or None},
        warnings,
    )
