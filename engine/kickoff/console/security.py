"""Who is asking, and what they may do."""

import hashlib
import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import NoReturn, ParamSpec, TypeVar, cast
from urllib.parse import quote

from flask import Flask, abort, current_app, flash, g, redirect, request, url_for
from flask.sessions import SecureCookieSessionInterface
from flask_login import LoginManager, UserMixin, current_user
from flask_wtf.csrf import CSRFError, CSRFProtect
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Forbidden, Unauthorized

from kickoff.console import known_browsers
from kickoff.console.origins import is_from_another_site, page_that_sent_the_form
from kickoff.console.throttle import Throttle, source_of
from kickoff.engine import Engine
from kickoff.interpreter.definition import Process
from kickoff.management.changes import acting_as
from kickoff.management.restricted import Restricted
from kickoff.model import tracing
from kickoff.model.access import Actor, Role
from kickoff.model.errors import StoreError

log = logging.getLogger("kickoff")

P = ParamSpec("P")
T = TypeVar("T")

_FOR_PROGRAMS = ("api", "services", "metrics", "healthz", "readyz")
_CHALLENGES = (WWWAuthenticate("bearer", {"realm": "Kickoff"}), WWWAuthenticate("basic", {"realm": "Kickoff"}))


@dataclass
class Visitor(UserMixin):  # type: ignore[misc]
    """Flask-Login's `current_user`."""

    id: str
    """The session's key."""
    name: str
    role: Role
    groups: tuple[str, ...]


class _Cookies(SecureCookieSessionInterface):
    def get_cookie_path(self, app: Flask) -> str:
        return request.script_root or "/"

    def get_cookie_secure(self, app: Flask) -> bool:
        return request.is_secure


def install(app: Flask, engine: Engine) -> None:
    app.extensions["kickoff.engine"], app.extensions["kickoff.throttle"] = engine, Throttle(engine.core.clock)
    app.secret_key = engine.access.signing_key()
    app.session_interface = _Cookies()
    # Browsers share cookies between a host's ports, so each installation has names of its own.
    cookie = f"kickoff_{hashlib.sha256(app.secret_key.encode()).hexdigest()[:8]}"
    app.config.update(
        SESSION_COOKIE_NAME=cookie,
        SESSION_COOKIE_SAMESITE="Lax",
        REMEMBER_COOKIE_NAME=f"{cookie}_remember",
        WTF_CSRF_CHECK_DEFAULT=False,
        WTF_CSRF_TIME_LIMIT=None,
    )
    logins = LoginManager(app)
    logins.session_protection = None
    logins.user_loader(load_visitor)
    csrf = CSRFProtect(app)
    app.before_request(lambda: _check_form(csrf) if request.endpoint and is_page() else None)
    app.jinja_env.globals.update(may=may, may_start=may_start)


def current_engine() -> Engine:
    """The engine as far as whoever asks may use it."""
    engine, actor = whole_engine(), current_actor()
    if actor is None:
        raise Unauthorized(www_authenticate=_CHALLENGES)
    return engine if actor.may("admin") else cast(Engine, Restricted(engine, engine.core, actor))


def whole_engine() -> Engine:
    """For logins and sessions. Pages and routes use `current_engine`."""
    engine: Engine = current_app.extensions["kickoff.engine"]
    return engine


def is_page() -> bool:
    return request.path.split("/")[1] not in _FOR_PROGRAMS


def current_actor() -> Actor | None:
    if "actor" not in g:
        g.actor = None  # an error page must not try again what has just failed
        g.actor = _identify()
    actor: Actor | None = g.actor
    return actor


def may(role: Role) -> bool:
    actor = current_actor()
    return actor is not None and actor.may(role)


def may_start(process: Process | str) -> bool:
    """A process that takes a schedule's fields runs whatever code, command or URL they name, so it is for admins."""
    if may("admin") or not may("operator"):
        return may("admin")
    return not (current_engine().definitions.process(process) if isinstance(process, str) else process).is_schedule


def requires(role: Role) -> Callable[[Callable[P, T]], Callable[P, T]]:
    def decorate(view: Callable[P, T]) -> Callable[P, T]:
        @wraps(view)
        def guarded(*args: P.args, **kwargs: P.kwargs) -> T:
            _demand(role)
            with acting_as(current_actor()), tracing.called_with(request.headers.get("traceparent")):
                return view(*args, **kwargs)

        return guarded

    return decorate


def audit(action: str, target: str) -> None:
    """For logins. A change records itself."""
    actor = current_actor()
    name = actor.name if actor else "nobody"
    try:
        whole_engine().access.record(name, action, target)
    except StoreError as error:
        # An error would tell the caller that the action had failed, and have them do it twice.
        log.error("Missing from the audit log: %s did %s to %r: %s", name, action, target, error)


def _check_form(csrf: CSRFProtect) -> None:
    if request.method in ("GET", "HEAD", "OPTIONS"):
        return
    if is_from_another_site():
        raise Forbidden("a form is not taken from another site's page")
    if request.endpoint != "pages.login" and current_actor() is None:
        _ask_to_log_in()
    try:
        csrf.protect()
    except CSRFError:
        form = request.url if request.endpoint == "pages.login" else page_that_sent_the_form()
        if form is None or "csrf_token" not in request.form:
            raise
        flash("The form was out of date, so nothing was done. Try it again.", "warning unsent")
        abort(redirect(form, 303))


def _ask_to_log_in() -> NoReturn:
    here = f"{quote(request.root_path + request.path)}?{request.query_string.decode('latin-1')}".rstrip("?")
    if request.method == "POST" and "Kickoff-Live" not in request.headers:
        flash("Your session had ended, so nothing was done. Log in, and try it again.", "warning unsent")
    abort(redirect(url_for("pages.login", next=here if request.method == "GET" else page_that_sent_the_form())))


def _demand(role: Role) -> None:
    actor = current_actor()
    if actor is None and is_page():
        _ask_to_log_in()
    # Outside the pages no CSRF token is checked, so there a session is good only for looking.
    if actor is None or not (is_page() or request.authorization or (role, request.method) == ("viewer", "GET")):
        wrong = "the token or password is wrong, or has been revoked"
        missing = "this needs the header `Authorization: Bearer TOKEN`, or basic authentication"
        raise Unauthorized(wrong if request.authorization else missing, www_authenticate=_CHALLENGES)
    if not actor.may(role):
        raise Forbidden(f"this needs the role {role}, and {actor.name} has the role {actor.role}")


def _identify() -> Actor | None:
    access, sent = whole_engine().access, None if is_page() else request.authorization
    if sent is None:
        return (
            Actor(current_user.name, current_user.role, current_user.groups) if current_user.is_authenticated else None
        )
    if sent.type == "bearer":
        return _discreetly(lambda: access.by_token(request.headers["Authorization"].partition(" ")[2].strip()))
    if sent.type != "basic":
        return None
    # A browser that has once been given a password adds it even to the requests that another site makes.
    is_foreign = request.origin not in (None, f"{request.scheme}://{request.host}")
    if is_foreign or is_from_another_site():
        raise Forbidden("basic authentication is not taken from another site's page")
    name, password = sent.username or "", sent.password or ""
    return attempt(name, lambda: access.by_password(name, password))


def load_visitor(key: str) -> Visitor | None:
    if g.get("store_is_away"):  # the page that says so looks at `current_user` too
        return None
    actor = _discreetly(lambda: whole_engine().access.by_session(key))
    return Visitor(key, *actor) if actor else None


def attempt(name: str, check: Callable[[], T | None]) -> T | None:
    throttle: Throttle = current_app.extensions["kickoff.throttle"]
    source = known_browsers.recognise(name) or source_of(request.remote_addr or "")
    proof = _discreetly(lambda: throttle.attempt(source, name, check))
    if proof is None:
        # Any other name is left out, since people type passwords there.
        is_user = any(user.name == name for user in _discreetly(whole_engine().access.users))
        audit("fail to log in", f"{name if is_user else 'an unknown name'} from {request.remote_addr}")
    return proof


def _discreetly(look_up: Callable[[], T]) -> T:
    """The database's address is not for somebody who has yet to prove who they are."""
    try:
        return look_up()
    except StoreError as error:
        g.store_is_away = True
        log.warning("A login could not be checked: %s", error)
        raise StoreError("the database cannot be used at present") from error
