"""The page that any error ends in."""

from flask import Response, render_template, request
from flask_wtf.csrf import CSRFError

from kickoff.console.api.problems import problem
from kickoff.console.security import is_page


def error_page(error: Exception) -> Response:
    """It has the status, headers and message that the REST API would give, and needs no database."""
    response = problem(error)
    if is_page():
        told = response.get_json()
        if isinstance(error, CSRFError):
            told["detail"] = "The form is out of date, so nothing was done. Go back, reload the page and try again."
        elif error is request.routing_exception:
            told["detail"] = "There is no such page."
        response.data, response.content_type = render_template("error.html", **told), "text/html; charset=utf-8"
    return response
