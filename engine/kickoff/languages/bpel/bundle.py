"""A process with every file that it needs."""

import posixpath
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

    def dump(self) -> Fields:
        return {
            "file": file_of(self.process),
            "process": text_of(self.process),
            "timezone": self.timezone,
            "files": [[path, text_of(root)] for path, root in self.files.items()],
            "partners": self.partners,
            "isOracle": self.is_oracle,
        }

    @classmethod
    def load(cls, body: Fields) -> Self:
        files = {path: parse_file(path, text.encode()) for path, text in body["files"]}
        process = parse_file(body["file"], body["process"].encode())
        return cls(process, body["timezone"], files, body["partners"], body["isOracle"])

    def reachable_from(self, *paths: str) -> list[str]:
        """`paths`, and all that they import at any depth."""
        found = [*dict.fromkeys(paths)]
        for path in found:
            for element, attribute in references(self.files[path]):
                if (target := locate(element, element.get(attribute, ""))) not in found:
                    found.append(target)
        return found


def parse_file(path: str, content: bytes) -> Element:
    root = parse_xml(content, file=path)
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
    return posixpath.normpath(posixpath.join(posixpath.dirname(file_of(element)), relative))
