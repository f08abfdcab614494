"""What deployment descriptors say about one process."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from kickoff.languages.bpel.declarations import entrance_name, receivers_in
from kickoff.languages.bpel.files.declared import Declaration
from kickoff.languages.bpel.files.gathering import Gathering
from kickoff.languages.bpel.files.surroundings import above
from kickoff.languages.bpel.names import at, local, look_up, required
from kickoff.languages.bpel.partners.endpoints import HERE, PROCESS_PATH
from kickoff.languages.bpel.trees import text_of
from kickoff.model.action import Action
from kickoff.model.errors import InvalidInput
from kickoff.model.secrets import REFERENCE
from kickoff.model.values import Fields
from kickoff.model.xml import Element
from kickoff.timing.durations import parse_positive

TOKEN = re.compile(r"\$\{(?!env:)([\w.-]+)\}")

# By Oracle's name for it. A later address overrides an earlier one.
_ADDRESSES = ("wsdlRuntimeLocation", "location", "endpointURI")
_LOGIN = {
    **dict.fromkeys(("basicUsername", "httpUsername", "oracle.webservices.auth.username"), "user"),
    **dict.fromkeys(("basicPassword", "httpPassword", "oracle.webservices.auth.password"), "password"),
}
_TIMEOUT_UNITS = {"timeout": "s", "oracle.webservices.httpReadTimeout": "ms"}
_HARMLESS = ("wsdlLocation", "basicHeaders", "weblogic.wsee.wsat.transaction.flowOption")


@dataclass
class Deployment:
    gathering: Gathering
    wanted: set[Declaration] = field(default_factory=set)
    """The services that its partners are said to be."""

    def __post_init__(self) -> None:
        self.bundle, self.findings = self.gathering.bundle, self.gathering.findings
        self.links = {each.get("name", ""): each for each in self.bundle.process.iter("{*}partnerLink")}

    def descriptors(self, name: str) -> Iterator[Element]:
        """Nearest first."""
        gathering = self.gathering
        return (gathering.parse(gathering.relative(path)) for path in above(gathering.path, name))

    def settings(self, entry: Element, attribute: str) -> Fields:
        look_up(entry, "partner link", name := required(entry, attribute), self.links)
        return self.bundle.partners.setdefault(name, {})

    def add_property(self, name: str, holder: Element) -> None:
        self.bundle.properties[name] = text_of(holder)

    def want_service(self, settings: Fields, service: str, port: str) -> None:
        settings.update(service=service, port=port)
        self.wanted.add(("service", service))

    def wire(self, settings: Fields, process: str, file: Path | None, link: str) -> None:
        """To the partner link `link` of another process."""
        settings["process"] = process
        root = self.gathering.surroundings.root(file) if file else None
        receivers = [] if root is None else receivers_in(root)
        operations = (each.get("operation", "") for each in receivers if each.get("partnerLink") == link)
        names = {name: entrance_name(receivers, link, name) for name in operations}
        if renamed := {name: entrance for name, entrance in names.items() if entrance != name}:
            settings["operations"] = renamed

    def read_properties(self, settings: Fields, properties: list[Element]) -> None:
        """Those of a partner link in bpel.xml, or of a reference in composite.xml."""
        for each in sorted(properties, key=lambda it: (*_ADDRESSES, it.get("name")).index(it.get("name"))):
            with self.findings.noting_errors(), at(each):
                self._read_property(settings, each, required(each, "name"), (each.text or "").strip())

    def _read_property(self, settings: Fields, holder: Element, name: str, value: str) -> None:
        if name in _ADDRESSES:
            settings["address"] = self.address(holder, value)
        elif name in _TIMEOUT_UNITS:
            if value.isdigit():
                value = f"PT{int(value) / 1000}S" if _TIMEOUT_UNITS[name] == "ms" else f"{value}s"
            settings["timeout"] = str(parse_positive(value))
        elif name == "allowedHosts":
            settings[name] = value.lower().replace(",", " ").split()
        elif name in _LOGIN:
            if _LOGIN[name] == "password" and not REFERENCE.fullmatch(value):
                raise InvalidInput("a password would be stored as it stands; write ${env:NAME} instead")
            settings[_LOGIN[name]] = value
        elif name not in _HARMLESS:
            self.findings.warn(holder, f"the {local(holder.tag)} {name} has no effect")

    def address(self, holder: Element, written: str) -> str:
        """Tokens such as ${http_port} stood for the server itself, or else for what differs between installations."""
        address = re.sub(r"\?wsdl$", "", written, flags=re.IGNORECASE)
        if tokens := TOKEN.findall(address):
            if process := PROCESS_PATH.search(address):
                return HERE + (self.process_at(address) or process["name"])
            names = {token: re.sub(r"\W", "_", token).upper() for token in tokens}
            self.findings.warn(holder, f"the address needs the environment variables {', '.join(names.values())}")
            address = TOKEN.sub(lambda token: f"${{env:{names[token[1]]}}}", address)
        with at(holder):
            return str(Action.parse({"url": address}).url)

    def process_at(self, address: str) -> str | None:
        """The process behind a service of a composite that is at hand. Empty if something else is behind it."""
        if not (found := re.search(r"/soa-infra/services/[^/]+/([^/!*]+)[^/]*/([^/?]+)", address)):
            return None
        surroundings = self.gathering.surroundings

        def is_named(path: Path) -> bool:
            return (root := surroundings.root(path)) is not None and root.get("name") == found[1]

        for path in surroundings.near(self.gathering.path, ("composite.xml",), is_named):
            root = surroundings.root(path)
            assert root is not None
            file = source_of(root, wires_of(root).get(found[2], "").partition("/")[0])
            process = surroundings.root(path.parent / file) if file else None
            return "" if process is None else process.get("name")
        return None


def wires_of(composite: Element) -> dict[str, str]:
    ends = [(each.findtext("{*}source.uri"), each.findtext("{*}target.uri")) for each in composite.iterfind("{*}wire")]
    return {source.strip(): target.strip() for source, target in ends if source and target}


def source_of(composite: Element, component: str) -> str | None:
    """The file of a component, if it is a BPEL process."""
    found = (each for each in composite.iterfind("{*}component") if each.get("name") == component)
    return next((it.get("src") for each in found for it in each.iterfind("{*}implementation.bpel")), None)
