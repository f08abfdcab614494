"""A process with every file that it needs."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote

from kickoff.languages.bpel.names import WSDL, XSD, XSLT, file_of
from kickoff.languages.bpel.trees import text_of
from kickoff.model.values import Fields
from kickoff.model.xml import Element, parse_xml

DEFINITIONS = f"{{{WSDL}}}definitions"
SCHEMA = f"{{{XSD}}}schema"
STYLESHEETS = (f"{{{XSLT}}}stylesheet", f"{{{XSLT}}}transform")

# The attribute by which an element names another file.
_REFERENCES = {
    f"{{{WSDL}}}import": "location",
    f"{{{XSD}}}import": "schemaLocation",
    f"{{{XSD}}}include": "schemaLocation",
    f"{{{XSD}}}redefine": "schemaLocation",
    f"{{{XSLT}}}import": "href",
    f"{{{XSLT}}}include": "href",
}
# By the key under which each is stored, if it is set.
_OPTIONAL = {"isOde": "is_ode", **{name: name for name in ("properties", "composite", "services", "counterparts")}}
# Other parsers overlook white space in the name of a namespace.
_SPACED_NAMESPACE = re.compile(rb"""(\sxmlns(?::[\w.-]+)?\s*=\s*)("[^"<]*"|'[^'<]*')""")


@dataclass
class Bundle:
    process: Element
    timezone: str
    """The zone of a date and time that has no offset."""
    files: dict[str, Element] = field(default_factory=dict)
    """WSDL, schemas and stylesheets, by their path from the process's folder, such as `../types/order.xsd`."""
    partners: dict[str, Fields] = field(default_factory=dict)
    """What the deployment descriptor says, by partner link."""
    is_oracle: bool = False
    is_ode: bool = False
    """True if a deploy.xml names it."""
    properties: dict[str, str] = field(default_factory=dict)
    """ODE's process properties and Oracle's preferences, each as an element that holds its value."""
    composite: str = ""
    services: dict[str, str] = field(default_factory=dict)
    """The processes that are deployed with this one, by the addresses that they had on their old server."""
    counterparts: dict[str, Fields] = field(default_factory=dict)
    """The activities that stand for partners and Java, by `LINK`, `LINK.OPERATION` or the name of a bpelx:exec."""

    def dump(self) -> Fields:
        return {
            "file": file_of(self.process),
            "process": text_of(self.process),
            "timezone": self.timezone,
            "files": [[path, text_of(root)] for path, root in self.files.items()],
            "partners": self.partners,
            "isOracle": self.is_oracle,
            **{key: value for key, name in _OPTIONAL.items() if (value := getattr(self, name))},
        }

    @classmethod
    def load(cls, body: Fields) -> Self:
        files = {path: parse_file(path, text.encode()) for path, text in body["files"]}
        process = parse_file(body["file"], body["process"].encode())
        optional = {name: body[key] for key, name in _OPTIONAL.items() if key in body}
        return cls(process, body["timezone"], files, body["partners"], body["isOracle"], **optional)

    def reachable_from(self, *paths: str) -> list[str]:
        """`paths`, and all that they import at any depth."""
        found = [*dict.fromkeys(paths)]
        for path in found:
            for element, attribute in references(self.files[path]):
                if (target := locate(element, element.get(attribute, ""))) not in found:
                    found.append(target)
        return found


def parse_file(path: str, content: bytes) -> Element:
    root = parse_xml(_SPACED_NAMESPACE.sub(lambda found: found[1] + found[2].replace(b" ", b""), content), file=path)
    root.getroottree().docinfo.URL = path
    return root


def references(root: Element) -> Iterator[tuple[Element, str]]:
    """Each element of a WSDL, schema or stylesheet that names another file, with the attribute that does."""
    for element in root.iter(*_REFERENCES):
        if element.get(_REFERENCES[element.tag]):
            yield element, _REFERENCES[element.tag]


def locate(element: Element, location: str) -> str:
    """The path that `location` means in the file of `element`."""
    relative = unquote(location.strip()).replace("\\", "/")
    if relative.startswith("/"):  # as the reader writes an import that it has found elsewhere
        return relative[1:]
    return posixpath.normpath(posixpath.join(posixpath.dirname(file_of(element)), relative))
