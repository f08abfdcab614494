"""BPEL's invoke."""

from dataclasses import replace

from kickoff.interpreter.activity import Variables
from kickoff.interpreter.correlation import correlate
from kickoff.interpreter.inbound import Correlation
from kickoff.interpreter.invoke import Invoke
from kickoff.interpreter.run import Run
from kickoff.interpreter.signals import Returned
from kickoff.interpreter.state import Frame
from kickoff.languages.bpel.activities import messages
from kickoff.languages.bpel.activities.correlations import read_correlations
from kickoff.languages.bpel.declarations import Declarations
from kickoff.languages.bpel.names import children, look_up, refusal
from kickoff.languages.bpel.partners.faults import remote_fault
from kickoff.languages.bpel.partners.partner import Partner
from kickoff.model.errors import Fault, InvalidInput
from kickoff.model.values import Fields, Json
from kickoff.model.xml import Element

# Whether a correlation applies to the request, and whether to the response. The last three are BPEL 1.1's words.
_PATTERNS = {
    "request": (True, False),
    "response": (False, True),
    "request-response": (True, True),
    "out": (True, False),
    "in": (False, True),
    "out-in": (True, True),
}


class PartnerInvoke(Invoke):
    def __init__(self, element: Element, declared: Declarations) -> None:
        super().__init__(self._request)
        self._partner = partner = Partner(element, declared)
        name, input, output = partner.operation.name, partner.operation.input, partner.operation.output
        self.summary = f"{partner.link.name}.{name}"
        self.reinstantiates = partner.continues_chain
        if output is None and (element.get("outputVariable") or children(element, "fromParts")):
            raise refusal(element, f"the operation {name} is one-way, so there is no reply to take")
        self._message = messages.outgoing(element, "inputVariable", input, declared)
        self._take = output and messages.incoming(element, "outputVariable", output, declared)
        self._outward: list[Correlation] = []
        self._inward: list[Correlation] = []
        for use in children(element, "correlations", "correlation"):
            on_request, on_response = look_up(use, "pattern", use.get("pattern", "request"), _PATTERNS)
            if on_request:
                self._outward += read_correlations([use], input, declared)
            if on_response:
                if output is None:
                    raise refusal(use, f"the operation {name} is one-way, so it has no response")
                [correlation] = read_correlations([use], output, declared)
                self._inward.append(replace(correlation, initiate="no") if on_request else correlation)

    @property
    def uses_result(self) -> bool:
        return self._partner.operation.output is not None

    def _request(self, run: Variables) -> Fields:
        assert isinstance(run, Run)
        message = self._message(run)
        correlate(run, self._outward, message)
        if not (request := self._partner.request(run, message)):
            run.note(run.frame, output="nobody waits for this callback")
        return request

    def returned(self, run: Run, frame: Frame, event: Returned) -> None:
        request = frame.data["request"]
        may_go_on = not (run.is_ending(frame) or run.must_stop(frame))
        if event.fault and may_go_on and (second := self._partner.second_way(request, event.fault)):
            frame.data = {"request": second, "attempt": event.attempt, "occurrence": frame.data.get("occurrence", "")}
            run.state.timers[frame.id] = run.now
            return
        try:
            if event.fault:
                event = replace(event, fault=self._partner.fault(request, event.fault))
            else:
                event = replace(event, output=self._partner.reply(request, event.output))
        except InvalidInput as error:
            event = replace(event, fault=remote_fault("invalidReply", f"the reply does not fit its WSDL: {error}"))
        super().returned(run, frame, event)

    def take(self, run: Run, output: Json) -> None:
        if self._take:
            try:
                correlate(run, self._inward, output)
                for name, value in self._take(run, output).items():
                    run.write(name, value)
            except Fault as fault:
                run.note(run.frame, error=str(fault))
                raise
