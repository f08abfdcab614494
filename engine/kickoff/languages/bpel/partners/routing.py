"""Which of a process's operations a SOAP request is for."""

from kickoff.activities.soap.envelope import SOAP, Envelope
from kickoff.languages.bpel.declarations import Entrance, Project
from kickoff.languages.bpel.names import local
from kickoff.languages.bpel.partners.conversations import RELATES_TO, link_in
from kickoff.model.errors import InvalidInput, quoted
from kickoff.model.values import Fields

_ADDRESSING = ("Action", "To", "From", "MessageID", "RelatesTo", "ReplyTo", "FaultTo")


class NotUnderstood(InvalidInput):
    """A header that must be understood is not."""


def route(project: Project, envelope: Envelope, action: str, link: str | None) -> tuple[Entrance, Fields]:
    """By the body's elements; where those fit several operations, by the partner link and the SOAPAction."""
    relates_to = next(((each.text or "").strip() for each in envelope.headers if local(each.tag) == "RelatesTo"), "")
    fitting = [each for each in project.entrances.values() if _fits(each, envelope) and link in (None, each.link.name)]
    fitting = [each for each in fitting if each.link.name == link_in(relates_to)] or fitting
    fitting = [each for each in fitting if action in (each.operation.action, each.operation.name)] or fitting
    if not fitting:
        raise InvalidInput(f"{project.name} has no operation that takes {_describe(envelope)}")
    if len(fitting) > 1:
        names = ", ".join(each.name for each in fitting)
        raise InvalidInput(f"the message fits {names}; the header SOAPAction or ?partnerLink= must say which is meant")
    type = fitting[0].operation.input
    understood = {local(shape.tag) for shape in type.parts.values()}.union(_ADDRESSING)
    for header in envelope.headers:
        is_ours = header.get(f"{{{SOAP}}}actor", "/next").endswith("/next")
        if is_ours and header.get(f"{{{SOAP}}}mustUnderstand") in ("1", "true") and local(header.tag) not in understood:
            raise NotUnderstood(f"the header {quoted(local(header.tag))} is not supported")
    message = type.from_elements(envelope.body + envelope.headers)
    return fitting[0], {**message, RELATES_TO: relates_to} if relates_to else message


def _fits(entrance: Entrance, envelope: Envelope) -> bool:
    operation = entrance.operation
    shapes = [shape for part, shape in operation.input.parts.items() if part not in operation.header_parts]
    return len(shapes) == len(envelope.body) and all(any(map(shape.names, envelope.body)) for shape in shapes)


def _describe(envelope: Envelope) -> str:
    return ", ".join(f"<{each.tag[:200]}>" for each in envelope.body[:3]) or "an empty body"
