"""Reading the SOAP request at hand, and answering it in its own version."""

import logging
from collections.abc import Iterable

from flask import Response, g, request
from werkzeug.exceptions import HTTPException

from kickoff.activities.soap.envelope import (
    SOAP_11,
    SOAP_12,
    Envelope,
    NotUnderstood,
    Version,
    WrongVersion,
    read_envelope,
    write_envelope,
    write_fault,
)
from kickoff.console.api.problems import status_of
from kickoff.languages.bpel.partners.faults import detail_of
from kickoff.management.messages import NoReply
from kickoff.model.errors import Fault, InvalidInput, KickoffError, NotFound, quoted

log = logging.getLogger("kickoff")

_CODES = {WrongVersion: "VersionMismatch", NotUnderstood: "MustUnderstand", InvalidInput: "Client", NotFound: "Client"}


def request_envelope() -> Envelope:
    """The reply to this request will be in the same version of SOAP."""
    envelope = read_envelope(request_content())
    g.soap_version = envelope.version
    return envelope


def request_action() -> str:
    return request.mimetype_params.get("action") or request.headers.get("SOAPAction", "").strip('" ')


def soap_reply(body: Iterable[str], headers: Iterable[str] = ()) -> Response:
    return Response(write_envelope(body, headers, _version()), content_type=_version().media_type)


def soap_fault(error: Exception, detail: Iterable[str] = ()) -> Response:
    if isinstance(error, Fault):
        return _fault("Server", str(error), 500, detail or detail_of(error))
    if isinstance(error, HTTPException):
        response = _fault("Server" if status_of(error) >= 500 else "Client", error.description or "", status_of(error))
        response.headers.extend(header for header in error.get_headers() if header[0] != "Content-Type")
        return response
    if not isinstance(error, KickoffError):
        log.error("%s %r failed", request.method, request.path, exc_info=error)
        return _fault("Server", "Kickoff has met a fault of its own; the server's log has more", 500)
    code = next((code for kind, code in _CODES.items() if isinstance(error, kind)), "Server")
    status = 504 if isinstance(error, NoReply) else status_of(error)
    if status not in (403, 404, 503, 504):
        status = 400 if code == "Client" and _version() is SOAP_12 else 500
    return _fault(code, str(error), status, detail)


def request_content() -> bytes | str:
    """A charset in the header overrides what the XML itself declares."""
    charset = request.mimetype_params.get("charset")
    try:
        return request.get_data().decode(charset).removeprefix("\N{BOM}") if charset else request.get_data()
    except (LookupError, ValueError):
        raise InvalidInput(f"the message is not in the charset {quoted(charset)} that its header names") from None


def _version() -> Version:
    """Until the envelope has been read, the request's media type tells."""
    version: Version = g.get("soap_version", SOAP_12 if request.mimetype == "application/soap+xml" else SOAP_11)
    return version


def _fault(code: str, reason: str, status: int, detail: Iterable[str] = ()) -> Response:
    return Response(write_fault(code, reason, detail, _version()), status, content_type=_version().media_type)
