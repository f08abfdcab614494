"""Which of a process's operations a SOAP request is for."""

from dataclasses import dataclass, replace

from kickoff.activities.soap.envelope import Envelope
from kickoff.languages.bpel.declarations import Entrance, Project
from kickoff.languages.bpel.names import local
from kickoff.languages.bpel.partners.conversations import RELATES_TO, is_called_first, link_in
from kickoff.languages.bpel.partners.endpoints import deployed_address
from kickoff.languages.bpel.types.bindings import Layout
from kickoff.model.errors import InvalidInput
from kickoff.model.values import Fields

_NO_ADDRESS = ("/anonymous", "/none")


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
    _refuse_a_lost_callback(project, fitting[0], envelope)
    message = request.read(envelope.body + envelope.headers)
    if response and request.lacks_accessors(envelope.body):
        response = replace(response, has_accessors=False)
    return Routed(fitting[0], {**message, RELATES_TO: relates_to} if relates_to else message, response)


def _refuse_a_lost_callback(project: Project, entrance: Entrance, envelope: Envelope) -> None:
    """A `ReplyTo` is not followed, since any caller could then make the node post anywhere."""
    link = entrance.link
    asked = [(it.findtext("{*}Address") or "").strip() for it in envelope.headers if local(it.tag) == "ReplyTo"]
    if not (link.partners and asked and asked[0] and not asked[0].endswith(_NO_ADDRESS)):
        return
    is_bound = any(name.partition(".")[0] == link.name for name in project.bundle.counterparts)
    is_chosen = any(it.get("partnerLink") == link.name for it in project.bundle.process.iter("{*}to"))
    if is_called_first(link, project) and not (is_bound or is_chosen or deployed_address(link, project)):
        remedy = f'in a YAML file, write partners: {{{project.name}.{link.name}: {{url: "ADDRESS"}}}}'
        raise InvalidInput(f"ReplyTo is not followed, so the callback would be lost; {remedy}")


def _describe(envelope: Envelope) -> str:
    return ", ".join(f"<{each.tag[:200]}>" for each in envelope.body[:3]) or "an empty body"
