"""ODE's extension activities GET, POST, PUT and DELETE."""

import re
from contextlib import suppress
from dataclasses import replace

from kickoff.interpreter.activity import Frame
from kickoff.interpreter.expression import Overlay, Variables
from kickoff.interpreter.invoke import Invoke
from kickoff.interpreter.run import Run
from kickoff.interpreter.signals import STOPPED, Returned
from kickoff.languages.bpel.activities.assign import put
from kickoff.languages.bpel.activities.copy_ends import Target
from kickoff.languages.bpel.declarations import Declarations, place_in
from kickoff.languages.bpel.names import ODE_REST, local, look_up, namespace_of, required
from kickoff.languages.bpel.partners.endpoints import is_on, written_urls
from kickoff.languages.bpel.partners.faults import remote_fault
from kickoff.languages.bpel.trees import copy_of, text_of
from kickoff.languages.bpel.types.variables import Evaluation, Place
from kickoff.languages.bpel.xpath.evaluation import Node, string_of
from kickoff.model.errors import Fault, InvalidInput, quoted
from kickoff.model.secrets import literal
from kickoff.model.values import Fields, Json
from kickoff.model.xml import Element, parse_text

_VARIABLE = re.compile(r"\$bpelvar\[([^]]*)\]")


class RestCall(Invoke):
    def __init__(self, element: Element, declared: Declarations) -> None:
        super().__init__(self._request)

        def place(name: str) -> Place:
            return place_in(element, look_up(element, "variable", name, declared.variables), None)

        self.summary, self._uri, self._project = local(element.tag), required(element, "uri"), declared.project
        self._inserted = {name: place(name) for name in _VARIABLE.findall(self._uri)}
        self._places = {it: place(name) for it in ("request", "response", "statusCode") if (name := element.get(it))}
        content = (each for each in element if namespace_of(each.tag) != ODE_REST and "documentation" not in each.tag)
        self._body = next((text_of(copy_of(each)) for each in content), None)
        self._headers = {
            "Accept": element.get("accept", "application/xml"),
            "Content-Type": element.get("contentType", "application/xml"),
        }
        self._hosts = [url.split("/")[2].lower() for url in (*written_urls(self._project), self._uri) if "//" in url]

    @property
    def uses_result(self) -> bool:
        return bool(self._places.keys() - {"request"})

    def _request(self, variables: Variables) -> Fields:
        """Only whoever deploys may name a host, so data can choose no more than a path."""
        url = _VARIABLE.sub(lambda it: string_of(Evaluation(variables).tree(self._inserted[it[1]])).strip(), self._uri)
        if not is_on(url, self._hosts):
            raise Fault("unsupportedReference", f"{quoted(url)} is on no host that the process's files name")
        request = {"url": url, "method": self.summary, "headers": self._headers}
        if self.summary in ("POST", "PUT"):
            request["body"] = literal(
                self._body or ("request" in self._places and self._places["request"].text(variables)) or ""
            )
        return request

    def returned(self, run: Run, frame: Frame, event: Returned) -> None:
        if (fault := event.fault) and fault.name == "httpError" and fault.data and "statusCode" in self._places:
            event = replace(event, output=fault.data, fault=None)
        elif fault and fault.name != STOPPED:
            event = replace(event, fault=remote_fault(fault.name, fault.message))
        super().returned(run, frame, event)

    def check_result(self, given: Json) -> Json:
        if self.uses_result and not (
            isinstance(given, dict) and "status" in given and isinstance(given.get("body"), str)
        ):
            raise InvalidInput('should be a reply, such as {"status": 200, "body": "<done/>"}')
        return given

    def take(self, run: Run, output: Json) -> None:
        if not self.uses_result:
            return
        if "response" in self._places and "body" not in output:
            raise remote_fault("invalidReply", "the reply is not text")
        body: Node = output.get("body", "")
        if "response" in self._places and not self._places["response"].shape.built_in:
            with suppress(InvalidInput):
                body = parse_text(output["body"])
        draft = Overlay(run)
        for name, value in (("response", body), ("statusCode", str(output["status"]))):
            if name in self._places:
                put(draft, value, Target(self._project, self._places[name]))
        for name, stored in draft.values.items():
            run.write(name, stored)
