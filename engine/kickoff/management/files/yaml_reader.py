"""The YAML definitions file."""

import os
from collections.abc import Callable
from pathlib import Path

from kickoff.languages.yaml.expressions.jinja import check_amount
from kickoff.languages.yaml.text import load_sections
from kickoff.management.calendars import calendar_document
from kickoff.management.pools import pool_document
from kickoff.model.action import Action
from kickoff.model.contents import Contents, read_bytes
from kickoff.model.definition import Document
from kickoff.model.errors import InvalidInput, quoted, suggestion, within
from kickoff.model.values import Fields, Json

_SERVICES = ("dataServices", "dataSources")
_SECTIONS = (
    "schedules",
    "processes",
    "pools",
    "calendars",
    *_SERVICES,
    "classes",
    "applications",
    "locations",
    "partners",
)


def read_yaml(path: Path) -> Contents:
    sections, lines, warnings = load_sections(read_bytes(path))
    contents = Contents(lines=lines, warnings=warnings)
    try:
        if (section := next((it for it in sections if it not in _SECTIONS), None)) is not None:
            hint = suggestion(section, _SECTIONS) or f"; a file may hold {', '.join(_SECTIONS)}"
            raise InvalidInput(f"unknown section{hint}", section)
        with within("processes"):
            check_amount(sections.get("processes"))
        contents.schedules = sections.get("schedules", {})
        contents.documents = [
            Document("process", name, "yaml", body, str(path)) for name, body in sections.get("processes", {}).items()
        ]
        for section, read in (("pools", pool_document), ("calendars", calendar_document)):
            for name, fields in sections.get(section, {}).items():
                with within(section, name):
                    contents.documents.append(read(name, {} if fields is None else fields, str(path)))
        _each(sections, "classes", lambda name, task: contents.classes.update({name: _python_class(task)}))
        _each(sections, "locations", lambda url, it: contents.locations.update({url: _location(it, path.parent)}))
        _each(sections, "partners", lambda name, it: contents.partners.update({name: _partner(it)}))
        if "applications" in sections:
            from kickoff.importers.openwga import add_application

            _each(sections, "applications", lambda name, it: add_application(contents, name, it, path.parent))
        if services := {section: sections[section] for section in _SERVICES if section in sections}:
            from kickoff.dataservices.yaml_reader import read_services

            reading = read_services(services, str(path))
            contents.documents += reading.documents
            contents.warnings += reading.warnings
    except InvalidInput as error:
        if error.file not in (None, str(path)):  # the fault lies in a design's own file
            error.path = ()
        error.line = error.line or contents.line_of(error.path)
        raise
    return contents


def _each(sections: dict[str, Fields], section: str, read: Callable[[str, Json], None]) -> None:
    for name, written in sections.get(section, {}).items():
        with within(section, name):
            read(name, written)


def _location(written: Json, folder: Path) -> Path:
    if not isinstance(written, str) or not (place := Path(os.path.normpath(folder / written))).exists():
        raise InvalidInput(f"there is no file or folder {quoted(written)}")
    return place


def _partner(written: Json) -> Fields:
    from kickoff.languages.bpel.partners.counterparts import Counterpart

    if not isinstance(written, dict):
        raise InvalidInput(f'expected an activity, such as {{task: "module:function"}}, not {quoted(written)}')
    Counterpart(written)
    return written


def _python_class(written: Json) -> str:
    try:
        return str(Action.parse({"task": written or ""}).task)
    except InvalidInput as error:
        raise InvalidInput(error.cause) from None
