"""SOAP 1.1 endpoints for BPEL processes."""

import logging

from flask import Blueprint, Response, request
from werkzeug.exceptions import HTTPException, ServiceUnavailable

from kickoff.activities.soap.envelope import MEDIA_TYPE, WrongVersion, read_envelope, write_envelope, write_fault
from kickoff.console.api.problems import status_of
from kickoff.console.long_requests import LIMITS, place
from kickoff.console.security import current_engine, requires
from kickoff.languages.bpel.compiler import BpelProcess
from kickoff.languages.bpel.declarations import Project
from kickoff.languages.bpel.partners.faults import detail_of
from kickoff.languages.bpel.partners.published import published
from kickoff.languages.bpel.partners.routing import NotUnderstood, route
from kickoff.management.messages import NoReply
from kickoff.model.errors import Fault, InvalidInput, KickoffError, NotFound, quoted

log = logging.getLogger("kickoff")

REPLY_SECONDS = 60.0

_CODES = {WrongVersion: "VersionMismatch", NotUnderstood: "MustUnderstand", InvalidInput: "Client", NotFound: "Client"}

blueprint = Blueprint("soap", __name__, url_prefix="/services")


@blueprint.get("/<process>")
@requires("operator")
def wsdl(process: str) -> Response:
    return _xml(published(_project(process), request.base_url, request.args.get("wsdl", "")))


@blueprint.post("/<process>")
@requires("operator")
def call(process: str) -> Response:
    project, messages = _project(process), current_engine().messages
    action = request.headers.get("SOAPAction", "").strip('" ')
    entrance, message = route(project, read_envelope(_content()), action, request.args.get("partnerLink"))
    if not (output := entrance.operation.output):
        messages.send(process, entrance.name, message)
        return Response(status=202)
    with place("soap") as has_place:
        if not has_place:
            refusal = f"{LIMITS['soap']} callers wait for replies already; nothing was sent"
            raise ServiceUnavailable(refusal, retry_after=1)
        reply = messages.call(process, entrance.name, message, timeout=REPLY_SECONDS)
    return _xml(write_envelope(output.elements(reply).values()))


@blueprint.errorhandler(Exception)
def _as_fault(error: Exception) -> Response:
    if isinstance(error, Fault):
        return _xml(write_fault("Server", str(error), detail_of(error)), 500)
    if isinstance(error, HTTPException):
        response = _xml(write_fault("Server" if status_of(error) >= 500 else "Client", error.description or ""))
        response.status_code = status_of(error)
        response.headers.extend(header for header in error.get_headers() if header[0] != "Content-Type")
        return response
    if not isinstance(error, KickoffError):
        log.error("%s %r failed", request.method, request.path, exc_info=error)
        return _xml(write_fault("Server", "Kickoff has met a fault of its own; the server's log has more"), 500)
    code = next((code for kind, code in _CODES.items() if isinstance(error, kind)), "Server")
    status = 504 if isinstance(error, NoReply) else status_of(error)
    return _xml(write_fault(code, str(error)), status if status in (404, 503, 504) else 500)


def _project(name: str) -> Project:
    process = current_engine().definitions.process(name)
    if not isinstance(process, BpelProcess):
        raise NotFound(f"{quoted(name)} is not a BPEL process, so it has no SOAP endpoint")
    return process.project


def _content() -> bytes | str:
    """A charset in the header overrides what the XML itself declares."""
    charset = request.mimetype_params.get("charset")
    try:
        return request.get_data().decode(charset) if charset else request.get_data()
    except (LookupError, ValueError):
        raise InvalidInput(f"the message is not in the charset {quoted(charset)} that its header names") from None


def _xml(text: str, status: int = 200) -> Response:
    return Response(text, status, content_type=MEDIA_TYPE)
