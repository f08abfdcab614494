"""Who may do what, and who did."""

from datetime import datetime
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from kickoff.model.errors import InvalidInput
from kickoff.model.inputs import GroupName, Input, Model

Role = Literal["viewer", "operator", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)
_TypedRole = Annotated[Role, BeforeValidator(lambda it: it.strip().lower() if isinstance(it, str) else it)]

SSO = "sso:"
"""Begins the name of a user of single sign-on. No other user's name holds a colon."""
MIN_PASSWORD_LENGTH = 8
MAX_PASSWORD_LENGTH = 1000


class Actor(NamedTuple):
    """Whoever has proved who they are: a user, or the holder of a token."""

    name: str
    role: Role
    groups: tuple[str, ...] = ()
    """With any, they see and touch only what belongs to these."""

    def may(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)


def _check_password(password: object) -> object:
    # Pydantic's own rules would quote the password in their messages.
    if not isinstance(password, str) or not password.isprintable():
        raise ValueError("must be text, with no line break or control character")
    if not MIN_PASSWORD_LENGTH <= len(password) <= MAX_PASSWORD_LENGTH:
        raise ValueError(f"should have between {MIN_PASSWORD_LENGTH} and {MAX_PASSWORD_LENGTH:,} characters")
    return password


Password = Annotated[str, BeforeValidator(_check_password), Field(json_schema_extra={"format": "password"})]


class PasswordChange(Input):
    password: Password


def _check_groups(names: list[str]) -> list[str]:
    if "" in names:
        raise ValueError("may not hold an empty name")
    return sorted({*names})


Groups = Annotated[list[GroupName], Field(max_length=100), AfterValidator(_check_groups)]


class RoleChange(Input):
    role: _TypedRole
    groups: Groups | None = None
    """Without this, a viewer or operator keeps the present ones. An empty list lifts the limit."""


class Grant(Input):
    role: _TypedRole = "viewer"
    groups: Groups = Field(default_factory=list)
    """Limits a viewer or operator to what belongs to these groups."""

    @model_validator(mode="after")
    def _check_grant(self) -> Self:
        if self.groups and self.role == "admin":
            raise InvalidInput("cannot limit an admin, who may run any code; give the role operator", "groups")
        return self


class NewUser(Grant):
    name: str
    password: Password


class NewToken(Grant):
    name: str
    """What it is for. The audit log shows it as token:NAME."""
    days: int | None = Field(None, ge=1, le=36_500)
    """How long it works. Without this, until it is revoked."""


class UserView(Model):
    name: str
    role: Role
    groups: list[str]
    created_at: datetime

    @property
    def grant(self) -> str:
        return f"{self.role} of {', '.join(self.groups)}" if self.groups else self.role


class TokenView(UserView):
    expires_at: datetime | None


class IssuedToken(TokenView):
    token: str
    """Shown only this once."""


class AuditItem(Model):
    at: datetime
    actor: str
    action: str
    target: str
    before: Any = None
    after: Any = None


class ChangeView(Model):
    time: datetime
    who: str
    action: str
    target: str
    before: Any
    after: Any

    @property
    def summary(self) -> str:
        """What differs, such as `interval: PT1H -> PT2H`."""
        before, after = self.before or {}, self.after or {}
        differing = [field for field in {**before, **after} if before.get(field) != after.get(field)]
        was = {field: f"{before[field]} -> " if field in before else "" for field in differing}
        return ", ".join(f"{field}: {was[field]}{after.get(field, 'none')}" for field in differing)
