"""Finds the WSDL, schemas and stylesheets that a process needs. Nothing is ever fetched.

An import that is found somewhere else than it says is rewritten to a slash and that file's path in the bundle.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, unquote

from kickoff.languages.bpel.bundle import DEFINITIONS, SCHEMA, STYLESHEETS, Bundle, locate, parse_file, references
from kickoff.languages.bpel.expressions import transforms
from kickoff.languages.bpel.files.declared import Declaration, declarations_in, used_by
from kickoff.languages.bpel.files.surroundings import TYPE_FILES, Surroundings, distance
from kickoff.languages.bpel.findings import Findings
from kickoff.languages.bpel.names import BPEL_1, BPELX, XSD, children, file_of, local, namespace_of, refusal
from kickoff.languages.bpel.partners import human_tasks
from kickoff.languages.bpel.types.variables import RUNTIME_FAULT
from kickoff.model.contents import read_xml_bytes
from kickoff.model.errors import InvalidInput, quoted
from kickoff.model.xml import Element

MAX_FILES = 200
MAX_BUNDLE_BYTES = 4 * 1024 * 1024
TYPES = (DEFINITIONS, SCHEMA)

NOT_RELATIVE = re.compile(r"[a-z][a-z0-9+.-]*:|[/\\]|\$\{", re.IGNORECASE)
_STYLESHEET = re.compile(rf"""((?:{"|".join(transforms.NAMES)})\s*\(\s*(['"]))(.*?)(?=\2)""")
_JAVA_IMPORT = "http://schemas.oracle.com/bpel/extension/java"


class Gathering:
    def __init__(self, path: Path, surroundings: Surroundings, findings: Findings) -> None:
        self.path = path
        self.surroundings = surroundings
        self.findings = findings
        self.urls: dict[str, str] = {}
        """By namespace, the first URL from which it is imported."""
        self.missing: list[tuple[str, InvalidInput]] = []
        """The imports that were not found, each with its namespace."""
        self._bytes = 0
        self._declared: set[Declaration] = set()
        self._unfound: list[tuple[Element, str]] = []
        self.bundle = Bundle(self.parse(path.name), "UTC")

    def parse(self, path: str) -> Element:
        content = read_xml_bytes(self.path.parent / path)
        self._bytes += len(content)
        if self._bytes > MAX_BUNDLE_BYTES:
            raise InvalidInput(f"with this the process's files take more than {MAX_BUNDLE_BYTES:,} bytes", file=path)
        return parse_file(path, content)

    def relative(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.path.parent)).as_posix()

    def add_imports(self) -> None:
        for each in children(self.bundle.process, "import"):
            if each.get("location") and each.get("importType") != _JAVA_IMPORT:
                self._follow(each, "location", TYPES)

    def add_if_found(self, user: Element, location: str, namespace: str | None = None) -> bool:
        """A WSDL that a descriptor names."""
        with self.findings.noting_errors():
            if path := self._find(user, location, namespace, TYPES):
                self._add(user, path, TYPES)
            return bool(path)
        return True

    def note_missing(self, user: Element, location: str) -> None:
        if not NOT_RELATIVE.match(location):
            self.missing.append(("", self._not_found(user, location)))

    def add_the_rest(self, wanted: set[Declaration]) -> None:
        """`wanted` is what a descriptor refers to."""
        self._add_neighbours()
        self._add_stylesheets()
        tried: set[Declaration] = {("message", RUNTIME_FAULT.name)}
        while lacking := sorted((wanted | {*self._used()}) - self._declared - tried):
            for declaration in lacking:
                tried.add(declaration)
                if declaration not in self._declared:
                    self._add_declaring(declaration)
        for element, attribute in self._unfound:
            self._settle(element, attribute)

    def _follow(self, element: Element, attribute: str, kinds: tuple[str, ...]) -> None:
        location = element.get(attribute, "").strip()
        with self.findings.noting_errors():
            if path := self._find(element, location, _imported_namespace(element), kinds):
                if NOT_RELATIVE.match(location) or path != locate(element, location):
                    element.set(attribute, _location_of(path))
                self._add(element, path, kinds)
            elif kinds == STYLESHEETS:
                raise self._not_found(element, location)
            else:
                self._unfound.append((element, attribute))

    def _find(self, user: Element, location: str, namespace: str | None, kinds: tuple[str, ...]) -> str | None:
        location, is_url = location.strip(), NOT_RELATIVE.match(location.strip())
        if not is_url and (self.path.parent / locate(user, location)).is_file():
            return locate(user, location)
        if mapped := self._mapped(user, location):
            return self.relative(mapped)
        if is_url and namespace:
            self.urls.setdefault(namespace, location)
        if namespace is None and not (kinds == STYLESHEETS and self.bundle.is_oracle):
            return None
        *folders, name = re.split(r"[/\\]", unquote(location.partition("?")[0]))
        own = Path(os.path.normpath(self.path.parent / file_of(user)))

        def fits(path: Path) -> bool:
            root = self.surroundings.root(path) if path.name.lower() == name.lower() and path != own else None
            return root is not None and root.tag in kinds and root.get("targetNamespace", "") in (namespace or "", "")

        found = self.surroundings.near(self.path, (*TYPE_FILES, ".xsl", ".xslt"), fits)
        best = min(found, key=lambda it: (distance(self.path, it), -len({*it.parts} & {*folders})), default=None)
        if best and not is_url:
            self.findings.warn(user, f"there is no file {quoted(location)}, so {self.relative(best)} is taken for it")
        return self.relative(best) if best else None

    def _mapped(self, user: Element, location: str) -> Path | None:
        def plain(url: str) -> str:
            return re.sub("^oramds:/+", "oramds:/", url)

        for start, place in sorted(self.surroundings.locations.items(), key=lambda each: -len(each[0])):
            if plain(location).startswith(plain(start)):
                rest = unquote(plain(location).removeprefix(plain(start)).partition("?")[0])
                if not (path := place / rest.lstrip("/")).is_file():
                    raise refusal(user, f"locations leads from {quoted(location)} to {path}, which is no file")
                return path
        return None

    def _add(self, user: Element, path: str, kinds: tuple[str, ...]) -> None:
        files = self.bundle.files
        if path not in files and len(files) >= MAX_FILES:
            raise refusal(user, f"the process needs more than {MAX_FILES} files")
        root = self.parse(path) if path not in files else files[path]
        if root.tag not in kinds:
            raise refusal(user, f"{quoted(path)} should hold {kinds[0]}, not {root.tag}")
        if path not in files:
            files[path] = root
            self._declared.update(declarations_in(root))
            for element, attribute in [*references(root)]:
                self._follow(element, attribute, kinds)

    def _add_neighbours(self) -> None:
        """BPEL 1.1 has no imports, and an import needs no location: then the files beside the process are meant."""
        process = self.bundle.process
        wanted = {each.get("namespace") for each in children(process, "import") if not each.get("location")}
        if namespace_of(process.tag) == BPEL_1:
            wanted |= {namespace for each in process.iter() for namespace in each.nsmap.values()}
        wanted -= {None, "", *(root.get("targetNamespace") for root in self.bundle.files.values())}
        for path in sorted(self.path.parent.iterdir()) if wanted else ():
            with self.findings.noting_errors():
                is_candidate = path.suffix.lower() in TYPE_FILES
                if is_candidate and parse_file(path.name, read_xml_bytes(path)).get("targetNamespace") in wanted:
                    self._add(process, path.name, TYPES)

    def _add_stylesheets(self) -> None:
        for element in self.bundle.process.iter():
            if element.text and _STYLESHEET.search(element.text):
                element.text = self._with_stylesheets(element, element.text)
            for last in (each for each in element if each.tail and _STYLESHEET.search(each.tail)):
                last.tail = self._with_stylesheets(element, last.tail or "")
            for name, value in element.items():
                if _STYLESHEET.search(str(value)):
                    element.set(name, self._with_stylesheets(element, str(value)))

    def _with_stylesheets(self, element: Element, expression: str) -> str:
        def follow(call: re.Match[str]) -> str:
            with self.findings.noting_errors():
                if path := self._find(element, call[3], None, STYLESHEETS):
                    self._add(element, path, STYLESHEETS)
                    return call[0] if path == locate(element, call[3]) else call[1] + _location_of(path)
                # The standard makes a stylesheet that is merely missing a fault of the instance that needs it.
                if NOT_RELATIVE.match(call[3]):
                    raise self._not_found(element, call[3])
            return call[0]

        return _STYLESHEET.sub(follow, expression)

    def _used(self) -> Iterator[Declaration]:
        own = namespace_of(self.bundle.process.tag)
        types = (root for root in self.bundle.files.values() if root.tag in TYPES)
        return used_by((*self.bundle.process.iter(f"{{{own}}}*"), *(each for root in types for each in root.iter())))

    def _add_declaring(self, declaration: Declaration) -> None:
        if found := self.surroundings.declaring(self.path, declaration):
            with self.findings.noting_errors():
                self._add(self.bundle.process, self.relative(found), TYPES)
        elif namespace_of(declaration[1]) == human_tasks.SERVICE and declaration[0] not in ("element", "type"):
            self.bundle.files[human_tasks.FILE] = parse_file(human_tasks.FILE, human_tasks.WSDL.encode())
            self._declared.update(declarations_in(self.bundle.files[human_tasks.FILE]))

    def _settle(self, element: Element, attribute: str) -> None:
        """An import that was not found by its name leads to a file of its namespace, or else to nothing."""
        location, namespace = element.get(attribute, "").strip(), _imported_namespace(element)
        is_schema, parent = namespace_of(element.tag) == XSD, element.getparent()
        assert parent is not None
        found = [
            path
            for path, root in self.bundle.files.items()
            if root.get("targetNamespace") == namespace and path != file_of(element)
            if root.tag == SCHEMA or not is_schema
        ]
        if parent is self.bundle.process and not NOT_RELATIVE.match(location):
            self.findings.errors.append(error := self._not_found(element, location))
            self.missing.append((namespace or "", error))
        elif (not found or local(element.tag) != "import") and namespace != BPELX:
            self.missing.append((namespace or "", self._not_found(element, location)))
        if found and local(element.tag) == "import":
            element.set(attribute, _location_of(found[-1]))
        elif local(element.tag) == "import" and (is_schema or parent is self.bundle.process):
            del element.attrib[attribute]
        else:
            parent.remove(element)

    def _not_found(self, user: Element, location: str) -> InvalidInput:
        if not NOT_RELATIVE.match(location):
            return refusal(user, f"there is no file {quoted(locate(user, location))}")
        advice = "save it beside the process, or say where it is under locations: in a YAML file"
        return refusal(user, f"{quoted(location)} is not among the deployed files, and nothing is fetched; {advice}")


def _imported_namespace(element: Element) -> str | None:
    parent = element.getparent()
    is_include = namespace_of(element.tag) == XSD and local(element.tag) != "import"
    return parent.get("targetNamespace") if is_include and parent is not None else element.get("namespace")


def _location_of(path: str) -> str:
    return f"/{quote(path)}"
