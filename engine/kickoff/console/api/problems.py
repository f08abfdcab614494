"""Errors as RFC 9457 problem documents."""

import logging
from http import HTTPStatus

from flask import Response, request
from werkzeug.exceptions import HTTPException

from kickoff.console.throttle import Throttled
from kickoff.model.errors import Conflict, Fault, Forbidden, InvalidInput, KickoffError, NotFound, StoreError
from kickoff.model.inputs import Model
from kickoff.model.values import Json, clean

log = logging.getLogger("kickoff")

MEDIA_TYPE = "application/problem+json"

_STATUSES = {
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    Fault: 422,
    Throttled: 429,
    StoreError: 503,
    KickoffError: 400,
}


class ProblemDocument(Model):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    """The same message as in Python and on the command line."""
    field: str | None = None
    """The path of the input at fault."""
    fault: str | None = None
    """The name of the fault that a process answered with."""
    data: Json = None
    """That fault's data."""


def status_of(error: Exception) -> int:
    if isinstance(error, HTTPException):
        return error.code or 500
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)


def is_refusal(error: Exception) -> bool:
    """Whether it is about who is asking, rather than about what they ask."""
    return status_of(error) in (401, 403, 429)


def problem(error: Exception) -> Response:
    status, detail = status_of(error), str(error)
    response = Response(status=status)
    if isinstance(error, HTTPException):
        response.headers.extend(error.get_headers(request.environ))
        detail = _describe(error)
    elif isinstance(error, Throttled):
        response.retry_after = error.seconds
    elif status == 500:
        log.error("%s %r failed", request.method, request.path, exc_info=error)
        detail = "Kickoff has met a fault of its own; the server's log has more"
    document = ProblemDocument(title=HTTPStatus(status).phrase, status=status, detail=clean(detail))
    if isinstance(error, InvalidInput):
        document.field = clean(error.field) or None
    elif isinstance(error, Fault):
        document.fault, document.data = error.name, error.data
    response.data, response.content_type = document.model_dump_json(exclude_none=True), MEDIA_TYPE
    return response


def _describe(error: HTTPException) -> str:
    if error is request.routing_exception:
        return f"there is no route {request.method} {request.path[:200]}; /api/openapi.json lists them"
    return error.description or error.name
