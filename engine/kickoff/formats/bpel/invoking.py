"""BPEL's invoke: a message to a process deployed here, or else a SOAP call."""

from dataclasses import replace
from xml.sax.saxutils import escape

from kickoff.formats.bpel import conversations, endpoints, messages
from kickoff.formats.bpel.conversations import RELATES_TO, REPLY_TO
from kickoff.formats.bpel.correlations import read_correlations
from kickoff.formats.bpel.declarations import Declarations
from kickoff.formats.bpel.faults import REMOTE_FAULT, foreign_name, typed
from kickoff.formats.bpel.names import children, look_up, refusal
from kickoff.formats.bpel.schemas import ANY_TYPE
from kickoff.formats.bpel.variables import Shape
from kickoff.model.envelope import ADDRESSING, write_envelope
from kickoff.model.errors import Fault, InvalidInput
from kickoff.model.secrets import literal
from kickoff.model.values import Fields, Json
from kickoff.model.xml import Element, parse_xml
from kickoff.process.activity import Variables
from kickoff.process.correlation import correlate
from kickoff.process.invoke import Invoke, send_request
from kickoff.process.run import Run
from kickoff.process.signals import STOPPED, Returned
from kickoff.process.state import Frame

# Whether a correlation applies to the request, and whether to the response. The last three are BPEL 1.1's words.
_PATTERNS = {
    "request": (True, False),
    "response": (False, True),
    "request-response": (True, True),
    "out": (True, False),
    "in": (False, True),
    "out-in": (True, True),
}
_NOT_DEPLOYED = "noReceiver"


class PartnerInvoke(Invoke):
    def __init__(self, element: Element, declared: Declarations) -> None:
        super().__init__(self._request)
        project = declared.project
        self._link, self._operation = link, operation = declared.operation(element, "partnerRole")
        self.summary = f"{link.name}.{operation.name}"
        self._message = messages.outgoing(element, "inputVariable", operation.input, declared)
        if operation.output is None and (element.get("outputVariable") or children(element, "fromParts")):
            raise refusal(element, f"the operation {operation.name} is one-way, so there is no reply to take")
        self._take = operation.output and messages.incoming(element, "outputVariable", operation.output, declared)
        self._read_correlations(element, declared)

        self._is_callback = conversations.is_called_first(link, declared)
        expects_callbacks = conversations.expects_callbacks(link, declared)
        self._reply_to = conversations.reply_to(element, link, declared) if expects_callbacks else None
        self._address = endpoints.deployed_address(link, project)
        self._namesake = endpoints.namesake(link)
        settings = project.bundle.partners.get(link.name, {})
        self._login = {key: settings[key] for key in ("user", "password") if key in settings}
        self._timeout = {"timeout": settings["timeout"]} if "timeout" in settings else {}
        self.reinstantiates = self._address == endpoints.address_of_process(project.name) and any(
            conversations.is_start(each) and each.get("operation") == operation.name and not operation.output
            for each in project.receivers
        )

    def _read_correlations(self, element: Element, declared: Declarations) -> None:
        uses = children(element, "correlations", "correlation")
        patterns = {use: look_up(use, "pattern", use.get("pattern", "request"), _PATTERNS) for use in uses}
        request, response = self._operation.input, self._operation.output
        self._outward = read_correlations([use for use in uses if patterns[use][0]], request, declared)
        self._inward = []
        for use in (use for use in uses if patterns[use][1]):
            if response is None:
                raise refusal(use, f"the operation {self._operation.name} is one-way, so it has no response")
            [correlation] = read_correlations([use], response, declared)
            self._inward.append(replace(correlation, initiate="no") if patterns[use][0] else correlation)

    def _request(self, run: Variables) -> Fields:
        assert isinstance(run, Run)
        message, chosen = self._message(run), run.read(self._link.variable)
        correlate(run, self._outward, message)
        if isinstance(chosen, dict):
            operation = chosen["operations"].get(self._operation.name, self._operation.name)
            return self._inside(chosen["process"], operation, {**message, RELATES_TO: chosen["conversation"]})
        if self._reply_to:
            message = {**message, REPLY_TO: self._reply_to(run)}
        if address := chosen or self._address:
            process = endpoints.process_at(address)
            return (
                self._inside(process, self._operation.name, message, address)
                if process
                else self._soap(address, message)
            )
        if self._is_callback and not self._operation.output:
            run.note(run.frame, output="nobody waits for this callback")
            return {}
        if self._namesake:
            return self._inside(self._namesake, self._operation.name, message)
        raise endpoints.no_endpoint(self._link)

    def _inside(self, process: str, operation: str, message: Fields, address: str = endpoints.HERE) -> Fields:
        request = send_request(process, operation, message, self._operation.output is not None) | self._timeout
        return request if address.startswith(endpoints.HERE) else {**request, "otherwise": address}

    def _soap(self, address: str, message: Fields) -> Fields:
        operation, elements = self._operation, self._operation.input.elements(message)
        headers = [elements.pop(part) for part in sorted(operation.header_parts)]
        if REPLY_TO in message:
            headers.append(f'<MessageID xmlns="{ADDRESSING}">{escape(message[REPLY_TO]["conversation"])}</MessageID>')
        envelope = literal(write_envelope(elements.values(), headers))
        call = {"soap": address, "action": operation.action, "envelope": envelope, "oneWay": not operation.output}
        return call | self._timeout | (self._login if address == self._address else {})

    def returned(self, run: Run, frame: Frame, event: Returned) -> None:
        request, fault = frame.data["request"], event.fault
        if fault and fault.name == _NOT_DEPLOYED and "otherwise" in request:
            del frame.data["child"]
            frame.data["request"] = self._soap(request["otherwise"], request["send"]["message"])
            run.state.timers[frame.id] = run.now
            return
        try:
            if fault:
                event = replace(event, fault=self._translate(fault, "soap" in request))
            elif output := self._operation.output:
                reply: Json = event.output
                elements = reply if "soap" in request else output.elements(reply).values()
                event = replace(event, output=output.from_elements([parse_xml(each.encode()) for each in elements]))
        except InvalidInput as error:
            event = replace(event, fault=Fault(REMOTE_FAULT, f"the reply does not fit its WSDL: {error}"))
        super().returned(run, frame, event)

    def _translate(self, fault: Fault, is_remote: bool) -> Fault:
        if is_remote and fault.name == "soapFault" and fault.data:
            elements = [parse_xml(text.encode()) for text in fault.data]
            tags = [element.tag for element in elements]
            for name, type in self._operation.faults.items():
                if tags == [shape.tag for shape in type.parts.values()]:
                    return Fault(foreign_name(name), fault.message, typed(type, type.from_elements(elements)))
            return Fault(foreign_name(tags[0]), fault.message, typed(Shape(tags[0], ANY_TYPE), fault.data[0]))
        if fault.name.startswith("{") or (is_remote and fault.name == STOPPED):
            return fault
        if fault.name == _NOT_DEPLOYED and not self._address:
            return endpoints.no_endpoint(self._link)
        return Fault(REMOTE_FAULT, str(fault))

    def take(self, run: Run, output: Json) -> None:
        if self._take:
            try:
                correlate(run, self._inward, output)
                for name, value in self._take(run, output).items():
                    run.write(name, value)
            except Fault as fault:
                run.note(run.frame, error=str(fault))
                raise
