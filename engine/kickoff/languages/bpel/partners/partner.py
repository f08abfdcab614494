"""One operation of a partner: which way a message takes to it, and what its answers mean."""

import re
from xml.sax.saxutils import escape

from kickoff.activities.soap.envelope import ADDRESSING, SOAP_11, SOAP_12, write_envelope
from kickoff.interpreter.expression import Variables
from kickoff.interpreter.invoke import send_request
from kickoff.interpreter.signals import CRASHED, OUTCOME_UNKNOWN, STOPPED
from kickoff.languages.bpel.declarations import Declarations
from kickoff.languages.bpel.names import local
from kickoff.languages.bpel.partners import conversations, endpoints
from kickoff.languages.bpel.partners.conversations import RELATES_TO, REPLY_TO
from kickoff.languages.bpel.partners.counterparts import Counterpart
from kickoff.languages.bpel.partners.faults import foreign_name, no_counterpart, remote_fault, typed
from kickoff.languages.bpel.partners.inputs import MessageForm
from kickoff.languages.bpel.partners.stand_in import StandIn
from kickoff.languages.bpel.types.bindings import Layout
from kickoff.languages.bpel.types.schemas import ANY_TYPE
from kickoff.languages.bpel.types.variables import Shape
from kickoff.model.errors import Fault
from kickoff.model.secrets import literal
from kickoff.model.values import Fields, Json
from kickoff.model.xml import Element, parse_xml

_NOT_DEPLOYED = "noReceiver"


class Partner:
    def __init__(self, invoke: Element, declared: Declarations) -> None:
        project = declared.project
        self.link, self.operation = link, operation = declared.operation(invoke, "partnerRole")
        assert link.partners
        self._address = endpoints.deployed_address(link, project)
        settings = project.bundle.partners.get(link.name, {})
        self._project = project
        counterpart = Counterpart.find(project, f"{link.name}.{operation.name}", link.name)
        self.stand_in = StandIn(counterpart, invoke, link, operation, project) if counterpart else None
        self._foreign = None if counterpart else endpoints.foreign_kind(link, project)
        if self._foreign:
            project.lack(invoke, f"{link.name} is {self._foreign}", link.name)
        # An attempt that ends with one of these is not made again.
        self._never_renamed = (STOPPED, CRASHED, OUTCOME_UNKNOWN) if counterpart else (STOPPED,)
        self._namesake = endpoints.namesake(link, project)
        self._entrance = settings.get("operations", {}).get(operation.name, operation.name)
        self._is_outside = settings.get("isOutside", False)
        self._is_callback = conversations.is_called_first(link, project) and not operation.output
        self._reply_to = conversations.reply_to(invoke, link, project)
        self._reply_form = operation.output and MessageForm(operation.output, project)
        self._version = SOAP_12 if settings.get("version") == SOAP_12.number else SOAP_11
        self._version = link.partners.binding.version if link.partners.binding else self._version
        self._login = {key: settings[key] for key in ("user", "password") if key in settings}
        self._timeout = {"timeout": settings["timeout"]} if "timeout" in settings else {}
        starts = [each.get("operation") for each in project.receivers if conversations.is_start(each)]
        is_itself = not counterpart and self._address == endpoints.HERE + project.name
        self.continues_chain = is_itself and operation.name in starts and not operation.output

    def request(self, variables: Variables, message: Fields) -> Fields:
        """Empty for a callback that nobody waits for."""
        chosen, name = variables.read(self.link.variable), self.operation.name
        if isinstance(chosen, dict):
            message, taken_as = {**message, RELATES_TO: chosen["conversation"]}, chosen["operations"].get(name)
            return self._inside(chosen["process"], taken_as, message) if taken_as else {}
        message = self.addressed(variables, message)
        if self.stand_in and not chosen:
            return self._to_counterpart(self.stand_in.request(variables, message), message)
        if self._foreign:
            raise no_counterpart(self.link.name)
        if address := chosen or self._address:
            is_outside = self._is_outside and address == self._address
            if not is_outside and (process := endpoints.process_at(address, self._project)):
                return {**self._inside(process, name if chosen else self._entrance, message), "address": address}
            return self._soap(address, message)
        if self._is_callback:
            return {}
        if self._namesake:
            return self._inside(self._namesake, name, message)
        raise endpoints.no_endpoint(self.link)

    def addressed(self, variables: Variables, message: Fields) -> Fields:
        """With where to call back, if the process will wait for that."""
        return {**message, REPLY_TO: self._reply_to(variables)} if self._reply_to else message

    def second_way(self, request: Fields, fault: Fault) -> Fields | None:
        """An address that looked like that of a process here, where there is none, is called over HTTP."""
        if fault.name != _NOT_DEPLOYED:
            return None
        if request.get("address", endpoints.HERE).startswith(endpoints.HERE):
            return request.get("else")
        return self._soap(request["address"], request["send"]["message"])

    def reply(self, request: Fields, output: Json) -> Fields | None:
        if not (self.operation.output and self._reply_form):
            return None
        if "soap" in request:
            elements = [parse_xml(text.encode()) for text in output]
            layouts = [style.response for style in self.operation.styles if style.response]
            return next((each for each in layouts if each.fits(elements)), layouts[0]).read(elements)
        return self._reply_form.accept(output)

    def fault(self, request: Fields, fault: Fault) -> Fault:
        """What a catch sees. Whatever the partner has not named in a namespace is a remoteFault."""
        if "soap" in request and fault.name == "soapFault" and fault.data:
            elements = [parse_xml(text.encode()) for text in fault.data]
            tags = [element.tag for element in elements]
            declared = [(name, type) for name, type in self.operation.faults.items() if Layout(type).fits(elements)]
            # Where several faults have one message, only the fault's code or text can tell them apart.
            named = [each for each in declared if local(each[0]) in re.findall(r"[\w.-]+", fault.message)]
            for name, type in named or declared:
                return Fault(foreign_name(name), fault.message, typed(type, type.from_elements(elements)))
            return Fault(foreign_name(tags[0]), fault.message, typed(Shape(tags[0], ANY_TYPE), fault.data[0]))
        if self.stand_in and (own := self.stand_in.declared(fault)):
            return own
        if fault.name.startswith("{") or ("send" not in request and fault.name in self._never_renamed):
            return fault
        if fault.name == _NOT_DEPLOYED and "address" not in request:
            return endpoints.no_endpoint(self.link)
        return remote_fault(fault.name, fault.message)

    def _to_counterpart(self, request: Fields, message: Fields) -> Fields:
        """A process that takes this operation is a partner like any other. If it does not, it is started."""
        if "process" not in request:
            return request
        limits = {name: value for name, value in request.items() if name in ("timeout", "retries", "retryDelay")}
        return {**self._inside(request["process"], self.operation.name, message), **limits, "else": request}

    def _inside(self, process: str, operation: str, message: Fields) -> Fields:
        return send_request(process, operation, message, self.operation.output is not None) | self._timeout

    def _soap(self, address: str, message: Fields) -> Fields:
        request, response = self.operation.styles[0]
        body, headers = request.write(message)
        if REPLY_TO in message:
            headers.append(f'<MessageID xmlns="{ADDRESSING}">{escape(message[REPLY_TO]["conversation"])}</MessageID>')
        envelope = literal(write_envelope(body, headers, self._version))
        call = {"soap": address, "action": self.operation.action, "envelope": envelope, "oneWay": not response}
        if self._version is not SOAP_11:
            call["version"] = self._version.number
        if response and response.header_parts:
            call["replyHeaders"] = True
        return call | self._timeout | (self._login if address == self._address else {})
