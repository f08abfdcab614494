"""The Flask application."""

import os
from wsgiref.types import WSGIApplication

from flask import Flask, Response, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import BadRequest, HTTPException, RequestEntityTooLarge
from werkzeug.middleware.dispatcher import DispatcherMiddleware

from kickoff.console import api, data_endpoints, health, long_requests, metrics, security, soap
from kickoff.console.api.problems import is_refusal, problem
from kickoff.console.pages import register as register_pages
from kickoff.console.site import HOST_AS_SENT, Site
from kickoff.engine import Engine
from kickoff.model.errors import quoted
from kickoff.model.values import MAX_VALUE_BYTES
from kickoff.runtime.node.node import Node

MAX_BODY_BYTES = 3 * MAX_VALUE_BYTES + 1024 * 1024
"""A client's escapes, such as \\u00e9 or %22, can make a value three times as long as it is stored."""
_MAX_LOGIN_BYTES = 64 * 1024

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class _Console(Flask):
    def handle_user_exception(self, e: Exception) -> HTTPException | ResponseReturnValue:
        # Decided by the path, since a request that matches no route has no blueprint to choose a handler.
        if security.is_page():
            is_ours = "pages.login" not in self.view_functions
        else:
            is_ours = not request.path.startswith("/services/") or request.blueprint is None or is_refusal(e)
        return problem(e) if is_ours else super().handle_user_exception(e)


def create_app(engine: Engine, *, node: Node | None = None, pages: bool = True, host: str = "127.0.0.1") -> Flask:
    """The console as a WSGI application. `node` runs in this process, and `host` is the address that it listens on."""
    site = Site.from_environment(host)
    app = _Console("kickoff.console", static_folder="static" if pages else None)
    app.wsgi_app = site.wrap(app.wsgi_app)  # type: ignore[method-assign, assignment]
    app.config.update(MAX_CONTENT_LENGTH=MAX_BODY_BYTES, MAX_FORM_MEMORY_SIZE=MAX_BODY_BYTES)
    app.before_request(lambda: _check_request(site))
    app.after_request(_add_headers)
    security.install(app, engine)
    long_requests.install(app)
    health.register(app, engine, node)
    metrics.register(app, node)
    api.register(app)
    app.register_blueprint(soap.blueprint)
    app.register_blueprint(data_endpoints.blueprint)
    if pages:
        register_pages(app)
        if issuer := os.environ.get("KICKOFF_OIDC_ISSUER", "").strip():
            from kickoff.console import sso  # it brings an HTTP client

            sso.register(app, issuer)
    return app


def mount(app: Flask, engine: Engine, prefix: str = "/kickoff", *, node: Node | None = None) -> None:
    """Serve the console under `prefix` in another application, with which it shares no login, cookie or setting."""
    mounts: dict[str, WSGIApplication] = {f"/{prefix.strip('/')}": create_app(engine, node=node)}
    app.wsgi_app = DispatcherMiddleware(app.wsgi_app, mounts)  # type: ignore[method-assign]


def _check_request(site: Site) -> None:
    host = request.environ[HOST_AS_SENT]
    if request.endpoint not in health.ENDPOINTS and not site.answers_for(host):
        raise BadRequest(f"this server does not answer for {quoted(host)}; add that name to KICKOFF_ALLOWED_HOSTS")
    limit = _MAX_LOGIN_BYTES if request.endpoint == "pages.login" else MAX_BODY_BYTES
    if (request.content_length or 0) > limit:
        raise RequestEntityTooLarge(f"the request takes {request.content_length:,} bytes; the limit is {limit:,}")


def _add_headers(response: Response) -> Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    if request.is_secure and not request.root_path:  # it binds the whole host, which under a prefix is not ours
        response.headers.setdefault("Strict-Transport-Security", "max-age=31536000")
    return response
