"""Single sign-on by OpenID Connect: the authorization code flow with PKCE, on Authlib."""

import logging
import os
from typing import Any
from urllib.parse import urlsplit

from flask import Blueprint, Flask, request, session, url_for
from flask.typing import ResponseReturnValue
from requests import RequestException
from werkzeug.exceptions import BadGateway, Forbidden

from kickoff.console.pages.blueprint import go_to, tell
from kickoff.console.pages.login import go_on
from kickoff.console.security import current_actor, whole_engine
from kickoff.console.sessions import begin_session
from kickoff.console.site import is_loopback
from kickoff.management.sign_on import open_session
from kickoff.model.errors import InvalidInput, quoted, within
from kickoff.model.role_rules import RoleRules
from kickoff.model.values import Fields, Json

log = logging.getLogger("kickoff")

_TIMEOUT_SECONDS = 10


def register(app: Flask, issuer: str) -> None:
    sign_on, blueprint = _SignOn(app, issuer), Blueprint("sso", __name__, url_prefix="/login/sso")
    blueprint.get("")(sign_on.begin)
    blueprint.get("/callback")(sign_on.finish)
    app.register_blueprint(blueprint)
    app.jinja_env.globals["has_sso"] = True


class _SignOn:
    def __init__(self, app: Flask, issuer: str) -> None:
        address = urlsplit(issuer)
        if not (address.scheme == "https" or (address.scheme == "http" and is_loopback(address.hostname or ""))):
            raise InvalidInput(f"{quoted(issuer)} should begin with https://", "KICKOFF_OIDC_ISSUER")
        try:
            from authlib.integrations.flask_client import OAuth
        except ImportError:
            raise InvalidInput("needs Authlib; install Kickoff with the extra sso", "KICKOFF_OIDC_ISSUER") from None
        self._issuer = issuer.rstrip("/")
        self._claim = _setting("CLAIM") or "groups"
        rules = _required("ROLES")
        with within("KICKOFF_OIDC_ROLES"):
            self._rules = RoleRules(rules)
        self._client: Any = OAuth(app).register(
            "provider",
            client_id=_required("CLIENT_ID"),
            client_secret=_setting("CLIENT_SECRET") or None,
            server_metadata_url=f"{self._issuer}/.well-known/openid-configuration",
            client_kwargs={"code_challenge_method": "S256", "default_timeout": _TIMEOUT_SECONDS},
        )

    def begin(self) -> ResponseReturnValue:
        offered = self._metadata().get("scopes_supported", ())
        scopes = _setting("SCOPES").replace(",", " ").split() or ["profile", "email", *{self._claim} & {*offered}]
        session["after_sign_on"] = request.args.get("next", "")[:500]
        scope = " ".join(dict.fromkeys(["openid", *scopes]))
        answer: ResponseReturnValue = self._client.authorize_redirect(url_for(".finish", _external=True), scope=scope)
        return answer

    def finish(self) -> ResponseReturnValue:
        from authlib.common.errors import AuthlibBaseError

        wanted = session.pop("after_sign_on", "")
        try:
            claims = self._claims()
        except AuthlibBaseError as error:
            if current_actor():  # another tab has signed on meanwhile
                return go_on(wanted)
            log.warning("Signing on failed: %s", quoted(error))
            tell(f"Signing on failed: {quoted(error.error)}. Try it again.", "error")
            return go_to("login", next=wanted or None)
        except RequestException as error:
            raise _no_answer(error) from None
        name = str(claims.get("preferred_username") or claims.get("email") or claims["sub"])
        grant = self._rules.grant(_values_of(self._claim, claims))
        key = open_session(whole_engine().core, f"{self._issuer} {claims['sub']}", name, grant)
        if key is None:
            raise Forbidden(f"no rule gives {quoted(name)} a role here; ask an admin for access")
        begin_session(key)
        return go_on(wanted)

    def _metadata(self) -> Fields:
        try:
            metadata: Fields = self._client.load_server_metadata()
        except RequestException as error:
            raise _no_answer(error) from None
        if str(metadata.get("issuer")).rstrip("/") != self._issuer:
            raise BadGateway(f"the provider calls itself {quoted(metadata.get('issuer'))}, unlike KICKOFF_OIDC_ISSUER")
        return metadata

    def _claims(self) -> Fields:
        """Those of the checked ID token. Some providers give groups only at their userinfo endpoint."""
        metadata = self._metadata()
        token = self._client.authorize_access_token()
        if not (claims := token.get("userinfo")):
            raise BadGateway("the provider sent no ID token")
        if _values_of(self._claim, claims) or "userinfo_endpoint" not in metadata:
            return dict(claims)
        return {**claims, **self._client.userinfo(token=token)}


def _values_of(claim: str, claims: Fields) -> list[str]:
    """A dot reaches into a claim, as in Keycloak's `realm_access.roles`, unless it is part of the claim's own name."""
    value: Json = claims
    for name in [claim] if claim in claims else claim.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    if claim == "email" and claims.get("email_verified") not in (True, "true"):
        return []  # anyone may have typed it
    return [item for item in (value if isinstance(value, list | dict) else [value]) if isinstance(item, str)]


def _no_answer(error: Exception) -> BadGateway:
    log.warning("The sign-on provider does not answer: %s", error)
    return BadGateway("the sign-on provider does not answer; the server's log has more")


def _setting(name: str) -> str:
    return os.environ.get(f"KICKOFF_OIDC_{name}", "").strip()


def _required(name: str) -> str:
    if not (value := _setting(name)):
        raise InvalidInput("is required beside KICKOFF_OIDC_ISSUER", f"KICKOFF_OIDC_{name}")
    return value
