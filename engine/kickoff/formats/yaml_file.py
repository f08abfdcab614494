"""The YAML definitions file."""

from collections.abc import Callable
from pathlib import Path

from kickoff.formats.contents import Contents, read_bytes
from kickoff.formats.yaml_text import YamlDocument, load_documents
from kickoff.model.action import Action
from kickoff.model.definition import Document
from kickoff.model.errors import InvalidInput, quoted, suggestion, within
from kickoff.model.values import Fields, Json

_SERVICES = ("dataServices", "dataSources")
_SECTIONS = ("schedules", "processes", *_SERVICES, "classes", "applications")
_FOR_ANCHORS = "x-"


def read_yaml(path: Path) -> Contents:
    contents, sections = Contents(), dict[str, Fields]()
    try:
        for document in load_documents(read_bytes(path)):
            _gather(document, sections, contents)
        contents.schedules = sections.get("schedules", {})
        contents.documents = [
            Document("process", name, "yaml", body, str(path)) for name, body in sections.get("processes", {}).items()
        ]
        _each(sections, "classes", lambda name, task: contents.classes.update({name: _python_class(task)}))
        if "applications" in sections:
            from kickoff.formats.openwga import add_application

            _each(sections, "applications", lambda name, it: add_application(contents, name, it, path.parent))
        if services := {section: sections[section] for section in _SERVICES if section in sections}:
            from kickoff.formats.yaml_services import read_services

            reading = read_services(services, str(path))
            contents.documents += reading.documents
            contents.warnings += reading.warnings
    except InvalidInput as error:
        error.line = error.line or contents.line_of(error.path)
        raise
    return contents


def _gather(document: YamlDocument, sections: dict[str, Fields], contents: Contents) -> None:
    """Several documents in one file add up."""
    earlier = {path: contents.lines[path] for path in document.lines if len(path) == 2 and path in contents.lines}
    contents.lines.update(document.lines)
    for section, entries in _mapping(document.value).items():
        if section.startswith(_FOR_ANCHORS):
            continue
        with within(section):
            if section not in _SECTIONS:
                hint = suggestion(section, _SECTIONS) or f"; a file may hold {', '.join(_SECTIONS)}"
                raise InvalidInput(f"unknown section{hint}")
            for name, written in _mapping(entries).items():
                if first := earlier.get((section, name)):
                    raise InvalidInput(f"is defined twice; the first is on line {first}", name)
                sections.setdefault(section, {})[name] = written


def _mapping(written: Json) -> Fields:
    if written is not None and not isinstance(written, dict):
        found = "a list" if isinstance(written, list) else quoted(written)
        raise InvalidInput(f"expected names, each with a colon and a space or new line after it, not {found}")
    return written or {}


def _each(sections: dict[str, Fields], section: str, read: Callable[[str, Json], None]) -> None:
    for name, written in sections.get(section, {}).items():
        with within(section, name):
            read(name, written)


def _python_class(written: Json) -> str:
    try:
        return str(Action.parse({"task": written or ""}).task)
    except InvalidInput as error:
        raise InvalidInput(error.cause) from None
