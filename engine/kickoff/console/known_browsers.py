"""A browser that has logged in under a name has its failures counted apart from the others behind its address."""

import secrets

from flask import Response, current_app, request
from itsdangerous import BadData, URLSafeSerializer

_COOKIE_SECONDS = 365 * 24 * 3600


def remember(response: Response, name: str) -> Response:
    response.set_cookie(
        _cookie(),
        _signer(name).dumps(secrets.token_hex(8)),
        max_age=_COOKIE_SECONDS,
        path=request.script_root or "/",
        secure=request.is_secure,
        httponly=True,
        samesite="Strict",
    )
    return response


def recognise(name: str) -> str | None:
    try:
        return f"browser {_signer(name).loads(request.cookies.get(_cookie(), ''))}"
    except BadData:
        return None


def _cookie() -> str:
    return f"{current_app.config['SESSION_COOKIE_NAME']}_browser"


def _signer(name: str) -> URLSafeSerializer:
    return URLSafeSerializer(current_app.config["SECRET_KEY"], salt=f"browser of {name!a}")
