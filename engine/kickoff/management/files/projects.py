"""BPEL files are read last, since each may need any of the others, and what the YAML files say of its project."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from kickoff.languages.bpel.files.surroundings import Surroundings
from kickoff.model.contents import Contents, read_bytes
from kickoff.model.errors import InvalidInput, suggestion


def surroundings_of(files: Mapping[str, Contents]) -> Surroundings:
    surroundings = Surroundings({*map(Path, files)})
    for contents in files.values():
        surroundings.locations |= contents.locations
        surroundings.partners |= contents.partners
        surroundings.classes |= contents.classes
    return surroundings


def conflicts(files: Mapping[str, Contents]) -> Iterator[tuple[str, InvalidInput]]:
    """Each file that binds a partner or a location otherwise than an earlier one."""
    first: dict[tuple[str, str], tuple[object, str]] = {}
    for path, contents in files.items():
        for section, entries in (("partners", contents.partners), ("locations", contents.locations)):
            for name, value in entries.items():
                known, where = first.setdefault((section, name), (value, path))
                if known != value:
                    yield path, InvalidInput(f"is given otherwise in {where}", section, name)


def warn_of_unused(contents: Contents, surroundings: Surroundings) -> None:
    """With a mistyped name, the process would go on calling the address in its own files."""
    for name in contents.partners.keys() - surroundings.partner_names:
        cause = "no process that is deployed with this file invokes such a partner"
        contents.warn(cause + suggestion(name, surroundings.partner_names), "partners", name)


def may_bind(unreadable: str, process: str) -> bool:
    """Whether a YAML file that has an error seems to say something of a process."""
    try:
        content = read_bytes(Path(unreadable))
    except (OSError, InvalidInput):
        return True
    return b"locations" in content or f"{process}.".encode() in content
