"""Which of a process's operations a SOAP request is for."""

from dataclasses import dataclass, replace

from kickoff.activities.soap.envelope import Envelope
from kickoff.languages.bpel.declarations import Entrance, Project
from kickoff.languages.bpel.names import local
from kickoff.languages.bpel.partners.conversations import RELATES_TO, link_in
from kickoff.languages.bpel.types.bindings import Layout
from kickoff.model.errors import InvalidInput
from kickoff.model.values import Fields


@dataclass(frozen=True)
class Routed:
    entrance: Entrance
    message: Fields
    response: Layout | None
    """How the caller expects the reply, if there is one."""


def route(project: Project, envelope: Envelope, action: str, link: str | None) -> Routed:
    """By the body's elements; where those fit several operations, by the partner link and the SOAPAction."""
    relates_to = next(((each.text or "").strip() for each in envelope.headers if local(each.tag) == "RelatesTo"), "")
    styles = {
        each.name: style
        for each in project.entrances.values()
        for style in reversed(each.operation.styles)
        if link in (None, each.link.name) and style.request.fits(envelope.body)
    }
    fitting = [project.entrances[name] for name in styles]
    fitting = [each for each in fitting if each.link.name == link_in(relates_to)] or fitting
    fitting = [each for each in fitting if action in (each.operation.action, each.operation.name)] or fitting
    if not fitting:
        raise InvalidInput(f"{project.name} has no operation that takes {_describe(envelope)}")
    if len(fitting) > 1:
        names = ", ".join(each.name for each in fitting)
        raise InvalidInput(f"the message fits {names}; the header SOAPAction or ?partnerLink= must say which is meant")
    request, response = styles[fitting[0].name]
    envelope.check_headers([local(shape.tag) for shape in request.type.parts.values()])
    message = request.read(envelope.body + envelope.headers)
    if response and request.lacks_accessors(envelope.body):
        response = replace(response, has_accessors=False)
    return Routed(fitting[0], {**message, RELATES_TO: relates_to} if relates_to else message, response)


def _describe(envelope: Envelope) -> str:
    return ", ".join(f"<{each.tag[:200]}>" for each in envelope.body[:3]) or "an empty body"
