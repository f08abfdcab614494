"""Users, tokens and the audit log."""

from kickoff.console.api.routes import Created, Paging, Times, route
from kickoff.engine import Engine
from kickoff.model.access import (
    AuditItem,
    IssuedToken,
    NewToken,
    NewUser,
    PasswordChange,
    RoleChange,
    TokenView,
    UserView,
)
from kickoff.model.views import Page


class AuditFilter(Paging, Times):
    who: str | None = None
    """A part of the name of whoever did it."""
    target: str | None = None
    """A part of the name of what it was done to."""


@route("GET /users", "admin")
def list_users(engine: Engine, query: Paging) -> Page[UserView]:
    """List users."""
    return query.of(engine.access.users())


@route("POST /users", "admin")
def add_user(engine: Engine, body: NewUser) -> Created[UserView]:
    """Add a user."""
    return Created(engine.access.add_user(body.name, body.password, body.role, body.groups))


@route("PUT /users/<name>/password", "admin")
def set_password(engine: Engine, name: str, body: PasswordChange) -> UserView:
    """Set a user's password. This ends the user's sessions."""
    return engine.access.set_password(name, body.password)


@route("PUT /users/<name>/role", "admin")
def set_role(engine: Engine, name: str, body: RoleChange) -> UserView:
    """Set a user's role and groups. A change ends the user's sessions."""
    return engine.access.set_role(name, body.role, body.groups)


@route("DELETE /users/<name>", "admin")
def remove_user(engine: Engine, name: str) -> None:
    """Remove a user. The last admin cannot be removed."""
    engine.access.remove_user(name)


@route("GET /tokens", "admin")
def list_tokens(engine: Engine, query: Paging) -> Page[TokenView]:
    """List tokens, without their secrets."""
    return query.of(engine.access.tokens())


@route("POST /tokens", "admin")
def create_token(engine: Engine, body: NewToken) -> Created[IssuedToken]:
    """Create a token. Its secret is shown only in this reply."""
    return Created(engine.access.create_token(body.name, body.role, body.days, body.groups))


@route("DELETE /tokens/<name>", "admin")
def revoke_token(engine: Engine, name: str) -> None:
    """Revoke a token. It stops working at once, on every node."""
    engine.access.revoke_token(name)


@route("GET /audit", "admin")
def audit_log(engine: Engine, query: AuditFilter) -> Page[AuditItem]:
    """List who did what."""
    return engine.access.audit_log(**dict(query))
