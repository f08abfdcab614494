"""A form that is sent again, by a second Enter or a reload, does nothing again, whichever node gets it."""

import secrets
from contextlib import suppress

from flask import Response, g, redirect, request, url_for
from flask.typing import ResponseReturnValue

from kickoff.console.origins import page_that_sent_the_form
from kickoff.console.pages.blueprint import pages, tell
from kickoff.console.security import whole_engine
from kickoff.management import submissions
from kickoff.model.errors import StoreError

_HARMLESS = ("preview", "test")
_PASSWORDS = ("password", "current", "again")


def new_mark() -> str:
    """Tells one showing of a form from another."""
    return secrets.token_urlsafe(12)


@pages.before_request
def _take_once() -> ResponseReturnValue | None:
    if request.method != "POST" or request.endpoint == "pages.login":
        return None
    if "_once" not in request.form or request.form.get("_do") in _HARMLESS:
        return None
    # Someone who goes back and changes the form means it anew.
    content = repr([request.path, *(field for field in request.form.items(multi=True) if field[0] not in _PASSWORDS)])
    if earlier := submissions.begin(whole_engine().core, content):
        tell("That form had been sent already, so it was not done a second time.", "warning")
        return redirect(earlier.location or page_that_sent_the_form() or url_for("pages.home"), 303)
    g.submission = content
    return None


@pages.after_request
def _note_where_it_led(response: Response) -> Response:
    if content := g.pop("submission", None):
        with suppress(StoreError):
            if 400 <= response.status_code < 500:  # a server's error may have come after the work was done
                submissions.forget(whole_engine().core, content)
            else:
                submissions.finish(whole_engine().core, content, response.location or request.url)
    return response
