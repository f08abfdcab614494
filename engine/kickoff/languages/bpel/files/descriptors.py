"""Deployment descriptors: Oracle's `bpel.xml` and Apache ODE's `deploy.xml`."""

import re
from dataclasses import dataclass, field

from kickoff.languages.bpel.names import at, child, children, local, look_up, qname, refusal, required
from kickoff.model.action import Action
from kickoff.model.errors import InvalidInput
from kickoff.model.secrets import REFERENCE
from kickoff.model.values import Fields
from kickoff.model.xml import Element
from kickoff.timing.durations import parse_positive

_ADDRESSES = ("wsdlRuntimeLocation", "location")
_LOGIN = {"basicUsername": "user", "httpUsername": "user", "basicPassword": "password", "httpPassword": "password"}


@dataclass
class Deployment:
    """What descriptors say about one process."""

    process: Element
    partners: dict[str, Fields] = field(default_factory=dict)
    wsdl_locations: list[Element] = field(default_factory=list)
    warnings: list[InvalidInput] = field(default_factory=list)

    def read_oracle(self, root: Element, file_name: str) -> None:
        for entry in root.iter("BPELProcess"):
            if entry.get("src") == file_name or entry.get("id") == self.process.get("name"):
                for binding in children(entry, "partnerLinkBindings", "partnerLinkBinding"):
                    self._read_binding(binding)
                for agent in children(entry, "activationAgents", "activationAgent"):
                    self.warnings.append(refusal(agent, "activation agents do not run; use a schedule instead"))

    def _read_binding(self, binding: Element) -> None:
        properties = {required(each, "name"): each for each in children(binding, "property")}
        values = {name: (each.text or "").strip() for name, each in properties.items()}
        settings = self._settings(binding, "name")
        for name, each in properties.items():
            with at(each):
                if name == "wsdlLocation":
                    self.wsdl_locations.append(each)
                elif name in _ADDRESSES:
                    address = values.get("location") or re.sub(r"\?wsdl$", "", values[name], flags=re.IGNORECASE)
                    settings["address"] = Action.parse({"url": address}).url
                elif name == "timeout":
                    settings[name] = str(parse_positive(values[name] + ("s" if values[name].isdigit() else "")))
                elif name == "allowedHosts":
                    settings[name] = values[name].lower().replace(",", " ").split()
                elif name in _LOGIN:
                    if _LOGIN[name] == "password" and not REFERENCE.fullmatch(values[name]):
                        raise InvalidInput("a password would be stored as it stands; write ${env:NAME} instead")
                    settings[_LOGIN[name]] = values[name]
                elif name != "basicHeaders":
                    self.warnings.append(refusal(each, f"the property {name} has no effect"))

    def read_ode(self, root: Element) -> None:
        providers = {
            (qname(service, "name"), service.get("port")): local(qname(entry, "name"))
            for entry in children(root, "process")
            for service in children(entry, "provide", "service")
        }
        for entry in children(root, "process"):
            if local(qname(entry, "name")) != self.process.get("name"):
                continue
            if (active := child(entry, "active")) is not None and (active.text or "").strip() == "false":
                self.warnings.append(refusal(active, "<active> has no effect; a deployed process takes messages"))
            for invoke in children(entry, "invoke"):
                for service in children(invoke, "service"):
                    port = (qname(service, "name"), required(service, "port"))
                    found = {"process": providers[port]} if port in providers else {"service": port[0], "port": port[1]}
                    self._settings(invoke, "partnerLink").update(found)

    def _settings(self, entry: Element, attribute: str) -> Fields:
        name = required(entry, attribute)
        look_up(
            entry, "partner link", name, {each.get("name", ""): each for each in self.process.iter("{*}partnerLink")}
        )
        return self.partners.setdefault(name, {})
