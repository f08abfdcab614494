"""BPEL's invoke."""

from dataclasses import replace

from kickoff.interpreter.activity import Frame
from kickoff.interpreter.correlation import correlate
from kickoff.interpreter.expression import Variables
from kickoff.interpreter.inbound import Correlation
from kickoff.interpreter.invoke import Invoke
from kickoff.interpreter.run import Run
from kickoff.interpreter.signals import Returned, Send
from kickoff.interpreter.state import HIDDEN
from kickoff.languages.bpel.activities import messages
from kickoff.languages.bpel.activities.correlations import read_correlations
from kickoff.languages.bpel.declarations import Declarations
from kickoff.languages.bpel.names import children, look_up, refusal
from kickoff.languages.bpel.partners.faults import remote_fault
from kickoff.languages.bpel.partners.partner import Partner
from kickoff.languages.bpel.partners.stand_in import StandIn
from kickoff.model.context import Poll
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
_SENT = f"{HIDDEN}sent"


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
            if output and "pattern" not in use.attrib and declared.project.bundle.is_ode:
                declared.project.findings.warn(use, "this has no pattern, so as in ODE it has no effect")
                continue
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
        stand_in = self._partner.stand_in
        return stand_in.uses_result if stand_in else self._partner.operation.output is not None

    def _request(self, run: Variables) -> Fields:
        assert isinstance(run, Run)
        message = self._message(run)
        correlate(run, self._outward, message)
        if not (request := self._request_with(run, message)):
            run.note(run.frame, output="nobody waits for this callback")
        return request

    def request_again(self, run: Run) -> Fields:
        return self._request_with(run, self._message(run))

    def _request_with(self, run: Run, message: Fields) -> Fields:
        request = self._partner.request(run, message)
        if self._partner.stand_in:
            run.frame.variables = {**(run.frame.variables or {}), _SENT: self._partner.addressed(run, message)}
        return request

    def returned(self, run: Run, frame: Frame, event: Returned) -> None:
        request = frame.data["request"]
        may_go_on = not (run.is_ending(frame) or run.must_stop(frame))
        if event.fault and may_go_on and (second := self._partner.second_way(request, event.fault)):
            frame.data = {"request": second, "attempt": event.attempt, "occurrence": frame.data.get("occurrence", "")}
            run.state.timers[frame.id] = run.now
            return
        try:
            event = self._in_wsdl_terms(run, frame, event)
        except (InvalidInput, Fault) as error:
            # The call itself has ended, so it is not tried again.
            frame.data["request"] = {name: value for name, value in request.items() if name != "retries"}
            unfit = remote_fault("invalidReply", f"the reply does not fit its WSDL: {error}")
            event = replace(event, fault=error if isinstance(error, Fault) else unfit)
        super().returned(run, frame, event)

    def _in_wsdl_terms(self, run: Run, frame: Frame, event: Returned) -> Returned:
        partner, request = self._partner, frame.data["request"]
        if event.fault:
            return replace(event, fault=partner.fault(request, event.fault))
        is_lost = event.unkept and self.uses_result
        if is_lost or isinstance(event.output, Poll) or event.attempt != frame.data["attempt"]:
            return event
        if not partner.stand_in or "soap" in request or "send" in request:
            return replace(event, output=partner.reply(request, event.output))
        return replace(event, output=_answer(partner.stand_in, run, frame, event.output))

    def check_result(self, given: Json) -> Json:
        return self._partner.reply({}, given)

    def take(self, run: Run, output: Json) -> None:
        if self._take:
            try:
                correlate(run, self._inward, output)
                for name, value in self._take(run, output).items():
                    run.write(name, value)
            except Fault as fault:
                run.note(run.frame, error=str(fault))
                raise


def _answer(stand_in: StandIn, run: Run, frame: Frame, result: Json) -> Fields | None:
    """The reply that a counterpart's result makes. A callback is sent, and kept until the process waits for it."""
    message = run.read(_SENT)
    reply = stand_in.reply(run, message, result)
    if callback := stand_in.callback(run, message, result):
        run.effects.append(Send(frame.id, 0, run.process.name, *callback, waits=False))
    return reply
