"""Reads a BPEL file, and gathers the files that it needs."""

import os
import re
from pathlib import Path
from urllib.parse import quote

from kickoff.languages.bpel.bundle import DEFINITIONS, SCHEMA, STYLESHEETS, Bundle, locate, parse_file, references
from kickoff.languages.bpel.compiler import compile_bundle
from kickoff.languages.bpel.files.descriptors import Deployment
from kickoff.languages.bpel.files.extensions import drop_optional_extensions
from kickoff.languages.bpel.names import (
    BPEL_1,
    BPEL_2,
    BPELX,
    ORA,
    XP20,
    at,
    children,
    namespace_of,
    own_text,
    refusal,
    required,
)
from kickoff.model.contents import read_xml_bytes
from kickoff.model.definition import Document, Reading
from kickoff.model.errors import InvalidInput, quoted
from kickoff.model.inputs import check_name
from kickoff.model.xml import Element
from kickoff.timing.moments import local_zone_name

MAX_FILES = 200
MAX_BUNDLE_BYTES = 4 * 1024 * 1024

_NOT_RELATIVE = re.compile(r"[a-z][a-z0-9+.-]*:|[/\\]", re.IGNORECASE)
_STYLESHEET = re.compile(r"""(?:doXslTransform|processXSLT)\s*\(\s*(['"])(.*?)\1""")


def read_bpel(path: Path) -> Reading:
    try:
        reading = _Gathering(path).read()
    except InvalidInput as error:
        raise _with_real_path(error, path) from None
    reading.warnings = [_with_real_path(warning, path) for warning in reading.warnings]
    return reading


def _with_real_path(error: InvalidInput, process: Path) -> InvalidInput:
    error.file = os.path.normpath(process.parent / (error.file or process.name))
    return error


class _Gathering:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._bytes = 0
        self._process = self._parse(path.name)
        self._bundle = Bundle(self._process, local_zone_name())

    def read(self) -> Reading:
        process, bundle = self._process, self._bundle
        if process.tag not in (f"{{{BPEL_2}}}process", f"{{{BPEL_1}}}process"):
            raise refusal(process, f"expected a <process> in the namespace {BPEL_2} or {BPEL_1}, not {process.tag}")
        with at(process):
            name = check_name(required(process, "name"))
        warnings = drop_optional_extensions(process)
        deployment = self._read_descriptors()
        bundle.partners = deployment.partners
        namespaces = {namespace for each in process.iter() for namespace in each.nsmap.values()}
        bundle.is_oracle = bool(namespaces & {BPEL_1, BPELX, ORA, XP20})

        imports = children(process, "import")
        for each in imports:
            if each.get("location"):
                self._add(each, required(each, "location"), (DEFINITIONS, SCHEMA))
        for each in deployment.wsdl_locations:
            self._add(each, each.text or "", (DEFINITIONS,))
        wanted = {each.get("namespace") for each in imports if not each.get("location")}
        wanted |= {namespace_of(settings.get("service", "")) for settings in bundle.partners.values()}
        self._add_neighbours(wanted | (namespaces if namespace_of(process.tag) == BPEL_1 else set()))
        self._add_stylesheets()

        warnings += deployment.warnings + compile_bundle(name, bundle).project.warnings
        return Reading([Document("process", name, "bpel", bundle.dump(), str(self._path))], warnings=warnings)

    def _read_descriptors(self) -> Deployment:
        deployment = Deployment(self._process)
        if (self._path.parent / "bpel.xml").is_file():
            deployment.read_oracle(self._parse("bpel.xml"), self._path.name)
        if (self._path.parent / "deploy.xml").is_file():
            deployment.read_ode(self._parse("deploy.xml"))
        return deployment

    def _add_neighbours(self, namespaces: set[str | None]) -> None:
        """BPEL 1.1 has no imports, and an import needs no location: then the files beside the process are meant."""
        missing = namespaces - {root.get("targetNamespace") for root in self._bundle.files.values()} - {None, ""}
        for path in sorted(self._path.parent.iterdir()) if missing else ():
            is_candidate = path.suffix.lower() in (".wsdl", ".xsd")
            if is_candidate and parse_file(path.name, read_xml_bytes(path)).get("targetNamespace") in missing:
                self._add(self._process, quote(path.name), (DEFINITIONS, SCHEMA))

    def _add_stylesheets(self) -> None:
        for element in self._process.iter():
            for _, location in _STYLESHEET.findall(" ".join(map(str, (own_text(element), *element.values())))):
                # The standard makes a missing stylesheet a fault of the instance that needs it.
                if _NOT_RELATIVE.match(location) or (self._path.parent / locate(element, location)).exists():
                    self._add(element, location, STYLESHEETS)

    def _add(self, user: Element, location: str, kinds: tuple[str, ...]) -> None:
        if _NOT_RELATIVE.match(location.strip()):
            raise refusal(
                user, f"{quoted(location)} is not a relative path; save the file beside the process, and name it so"
            )
        path, files = locate(user, location), self._bundle.files
        if path not in files:
            if len(files) >= MAX_FILES:
                raise refusal(user, f"the process needs more than {MAX_FILES} files")
            if not (self._path.parent / path).is_file():
                raise refusal(user, f"there is no file {quoted(path)}")
            files[path] = self._parse(path)
            for element, attribute in references(files[path]):
                self._add(
                    element, element.get(attribute, ""), STYLESHEETS if kinds == STYLESHEETS else (DEFINITIONS, SCHEMA)
                )
        if files[path].tag not in kinds:
            raise refusal(user, f"{quoted(path)} should hold {kinds[0]}, not {files[path].tag}")

    def _parse(self, path: str) -> Element:
        content = read_xml_bytes(self._path.parent / path)
        self._bytes += len(content)
        if self._bytes > MAX_BUNDLE_BYTES:
            raise InvalidInput(f"with this the process's files take more than {MAX_BUNDLE_BYTES:,} bytes", file=path)
        return parse_file(path, content)
