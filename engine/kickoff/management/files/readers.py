"""Which reader takes which file. A new format is one module, and one line here."""

import re
from fnmatch import translate
from pathlib import Path
from pkgutil import resolve_name

from kickoff.model.contents import Contents, NotADefinition, read_xml_bytes, source_line
from kickoff.model.definition import Reading
from kickoff.model.errors import InvalidInput
from kickoff.model.xml import local_name, parse_xml

# The first pattern that fits the end of a file's path, in any letter case, names a function from that path to a
# `Reading`. None is for files that definitions use: they define nothing, but a change to them reloads the folder.
READERS: dict[str, str | None] = {
    "*.yaml": "management.files.yaml_reader:read_yaml",
    "*.yml": "management.files.yaml_reader:read_yaml",
    "*.dbs": "dataservices.dbs.reader:read_dbs",
    "*.bpel": "languages.bpel.files.reader:read_bpel",
    "*.py": "management.files.python_files:read_python",
    **dict.fromkeys(("*.wsdl", "*.xsd", "*.xsl", "*.xslt", "*.componentType")),
    **dict.fromkeys(("bpel.xml", "deploy.xml", "composite.xml", "fault-policies.xml", "fault-bindings.xml")),
    "*.xml": "management.files.readers:read_xml",
    "*.cron": "importers.crontab:read_crontab",
    "*crontab": "importers.crontab:read_crontab",
    "*crontab.txt": "importers.crontab:read_crontab",
}
# For `*.xml`, by the end of the root element's name.
XML_READERS: dict[str, str | None] = {
    "task": "importers.synapse:read_synapse",
    "definitions": "importers.synapse:read_synapse",
    "CSConfig": "importers.openwga:read_csconfig",
    **dict.fromkeys(("schema", "stylesheet")),
}

_PATTERNS = re.compile("|".join(f"({translate(pattern)})" for pattern in READERS), re.IGNORECASE)
_WSDL = "{http://schemas.xmlsoap.org/wsdl/}definitions"


def is_known(folder: str, name: str) -> bool:
    """Whether a file in a folder of this name is a definition, or may be used by one."""
    return _PATTERNS.match(name) is not None or (folder == "cron.d" and "." not in name)


def is_bpel(path: str) -> bool:
    return path.lower().endswith(".bpel")


def is_yaml(path: str) -> bool:
    return path.lower().endswith((".yaml", ".yml"))


def read_file(path: Path) -> Contents:
    try:
        if match := _PATTERNS.match(path.name):
            reading = _read([*READERS.values()][(match.lastindex or 0) - 1], path)
        elif path.parent.name == "cron.d":
            reading = _read(READERS["*crontab"], path)
        else:
            known = ", ".join(pattern for pattern, reader in READERS.items() if reader)
            raise NotADefinition(f"its name does not say what kind of file it is; these are read: {known}")
    except OSError as error:
        raise InvalidInput(f"cannot be read: {error.strerror}", file=error.filename) from None
    return reading if isinstance(reading, Contents) else Contents(**vars(reading))


def read_xml(path: Path) -> Reading:
    root = parse_xml(read_xml_bytes(path))
    name = local_name(root).rpartition(".")[2]
    if name not in XML_READERS:
        if any((folder / "composite.xml").is_file() for folder in path.parents[:5]):
            return Reading()  # an Oracle project is full of its designer's files
        raise NotADefinition(f"<{local_name(root)}> is not something that Kickoff runs", line=source_line(root))
    return _read(None if root.tag == _WSDL else XML_READERS[name], path)


def _read(reader: str | None, path: Path) -> Reading:
    reading: Reading = resolve_name(f"kickoff.{reader}")(path) if reader else Reading()
    return reading
