"""SOAP endpoints for BPEL processes."""

from flask import Blueprint, Response, request
from werkzeug.exceptions import ServiceUnavailable

from kickoff.activities.soap.envelope import SOAP_11
from kickoff.console import data_endpoints
from kickoff.console.envelopes import request_action, request_envelope, soap_fault, soap_reply
from kickoff.console.long_requests import LIMITS, place
from kickoff.console.security import current_engine, requires
from kickoff.languages.bpel.compiler import BpelProcess
from kickoff.languages.bpel.declarations import Project
from kickoff.languages.bpel.partners.published import published
from kickoff.languages.bpel.partners.routing import route
from kickoff.model.errors import NotFound, quoted

REPLY_SECONDS = 60.0

blueprint = Blueprint("soap", __name__, url_prefix="/services")
blueprint.register_error_handler(Exception, soap_fault)


@blueprint.get("/<process>")
@requires("operator")
def wsdl(process: str) -> Response:
    if (project := _project(process)) is None:
        return data_endpoints.serve(process)
    text = published(project, request.base_url, request.args.get("wsdl", ""))
    return Response(text, content_type=SOAP_11.media_type)


@blueprint.post("/<process>")
@requires("operator")
def call(process: str) -> Response:
    if (project := _project(process)) is None:
        return data_endpoints.serve(process)
    messages = current_engine().messages
    routed = route(project, request_envelope(), request_action(), request.args.get("partnerLink"))
    if not routed.response:
        messages.send(process, routed.entrance.name, routed.message)
        return Response(status=202)
    with place("soap") as has_place:
        if not has_place:
            refusal = f"{LIMITS['soap']} callers wait for replies already; nothing was sent"
            raise ServiceUnavailable(refusal, retry_after=1)
        reply = messages.call(process, routed.entrance.name, routed.message, timeout=REPLY_SECONDS)
    return soap_reply(*routed.response.write(reply))


def _project(name: str) -> Project | None:
    """None if the name is only that of a data service."""
    try:
        process = current_engine().definitions.process(name)
        if not isinstance(process, BpelProcess):
            raise NotFound(f"{quoted(name)} is not a BPEL process, so it has no SOAP endpoint")
    except NotFound:
        if data_endpoints.find_service(name):
            return None
        raise
    return process.project
