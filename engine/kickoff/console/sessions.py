"""Logging a browser in and out."""

from flask import after_this_request, g, session
from flask_login import current_user, login_user, logout_user

from kickoff.console import known_browsers
from kickoff.console.security import attempt, audit, load_visitor, whole_engine
from kickoff.model.access import Actor
from kickoff.model.errors import InvalidInput


def log_in(name: str, password: str) -> None:
    access, name = whole_engine().access, name.strip()
    begin_session(attempt(name, lambda: access.open_session(name, password)))
    after_this_request(lambda response: known_browsers.remember(response, name))


def begin_session(key: str | None) -> None:
    visitor = load_visitor(key) if key else None
    if visitor is None:
        raise InvalidInput("the name or the password is wrong")
    if current_user.is_authenticated:
        whole_engine().access.close_session(current_user.id)
    _empty_the_session()
    login_user(visitor)
    g.actor = Actor(visitor.name, visitor.role, visitor.groups)
    audit("log in", visitor.name)


def log_out() -> None:
    if current_user.is_authenticated:
        whole_engine().access.close_session(current_user.id)
        audit("log out", current_user.name)
    logout_user()
    _empty_the_session()
    g.actor = None


def _empty_the_session() -> None:
    """The CSRF token stays, so that the forms in the browser's other tabs still work."""
    for key in session.keys() - {"csrf_token"}:
        del session[key]
