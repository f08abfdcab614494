"""Users, tokens, sessions and the audit log."""

import hmac
import os
import secrets
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from kickoff.management import changes, credentials, passwords, queries
from kickoff.management.core import Core
from kickoff.model.access import (
    SSO,
    Actor,
    AuditItem,
    Grant,
    IssuedToken,
    NewToken,
    NewUser,
    PasswordChange,
    RoleChange,
    TokenView,
    UserView,
)
from kickoff.model.clock import DAY, Instant, to_datetime
from kickoff.model.errors import Conflict, InvalidInput, NotFound, quoted, suggestion
from kickoff.model.inputs import check_name
from kickoff.model.values import clean
from kickoff.model.views import Page
from kickoff.store import access, groups, settings, submissions
from kickoff.store import changes as stored_changes
from kickoff.store.access import Credential, Kind
from kickoff.store.database import Transaction

if TYPE_CHECKING:
    from kickoff.runtime.node.node import Node

ADMIN = "admin"
SESSION_LIFETIME = 7 * DAY
AUDIT_RETENTION = 365 * DAY
MAX_AUDIT_ITEMS = 1_000_000
_PRUNING_BATCH = 1000
_PRUNING_SECONDS = 3600
_GROUP_PRUNING_SECONDS = 60


class Access:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._database = core.database
        self._clock = core.clock

    # Users

    def ensure_admin(self) -> str | None:
        """Give `admin` the password in KICKOFF_ADMIN_PASSWORD. With neither that nor an admin, return a new one."""
        given = os.environ.get("KICKOFF_ADMIN_PASSWORD", "").strip("\r\n")
        password = given or secrets.token_urlsafe(15)

        def is_needed(tx: Transaction) -> bool:
            if not given:
                return not _admins(tx)
            admin = access.named(tx, "user", ADMIN)
            return not (admin and admin.role == "admin" and passwords.matches(admin.digest, given))

        def write(tx: Transaction) -> bool:
            admin = access.named(tx, "user", ADMIN, lock=True)
            if not is_needed(tx):  # a node that started at the same time has done it
                return False
            if admin:
                access.change(tx, admin._replace(role="admin", group_names=None, digest=digest))
            else:
                access.add(tx, Credential(0, "user", ADMIN, "admin", digest, self._clock.now(), None))
            return True

        with self._database.reading() as tx:
            if not is_needed(tx):
                return None
        digest = passwords.digest(password)
        return password if self._database.write(write) and not given else None

    def users(self) -> list[UserView]:
        with self._database.reading() as tx:
            return [*map(_user_view, access.every(tx, "user"))]

    def add_user(self, name: str, password: str, role: str = "viewer", groups: Sequence[str] = ()) -> UserView:
        new = NewUser.parse({"name": name, "password": password, "role": role, "groups": groups})
        if ":" in new.name:
            raise InvalidInput("may not hold a colon, which basic authentication cannot carry", "name")
        return _user_view(self._add("user", new.name, new, passwords.digest(new.password), None))

    def set_password(self, name: str, password: str) -> UserView:
        """This ends the user's sessions."""
        digest = passwords.digest(PasswordChange.parse({"password": password}).password)
        return self._change_user("set password", name, lambda user: user._replace(digest=digest))

    def set_role(self, name: str, role: str, groups: Sequence[str] | None = None) -> UserView:
        """Without `groups`, a viewer or operator keeps theirs. A change ends the user's sessions."""
        new = RoleChange.parse({"role": role, "groups": groups})

        def change(user: Credential) -> Credential:
            kept = () if new.role == "admin" else user.groups
            return credentials.granted(
                user, Grant.parse({"role": new.role, "groups": kept if groups is None else new.groups})
            )

        return self._change_user("set role", name, change)

    def remove_user(self, name: str) -> None:
        def write(tx: Transaction) -> None:
            user = _find(tx, "user", name)
            _keep_an_admin(tx, user)
            access.remove(tx, user)
            credentials.record(tx, self._clock.now(), "remove user", user, None)

        self._database.write(write)

    def _change_user(self, action: str, name: str, change: Callable[[Credential], Credential]) -> UserView:
        def write(tx: Transaction) -> UserView:
            old = _find(tx, "user", name)
            if old.name.startswith(SSO):
                raise Conflict(
                    f"{quoted(old.name)} signs on through the provider, whose claims decide; change it there"
                )
            new = change(old)
            if new.role != old.role:
                _keep_an_admin(tx, old)
            if new != old:
                access.change(tx, new)
                credentials.record(tx, self._clock.now(), action, old, new)
            return _user_view(new)

        return self._database.write(write)

    # Tokens

    def tokens(self) -> list[TokenView]:
        with self._database.reading() as tx:
            return [*map(_token_view, access.every(tx, "token"))]

    def create_token(
        self, name: str, role: str = "viewer", days: int | None = None, groups: Sequence[str] = ()
    ) -> IssuedToken:
        new = NewToken.parse({"name": name, "role": role, "days": days, "groups": groups})
        secret = f"kickoff_{secrets.token_hex(24)}"
        token = self._add("token", new.name, new, credentials.digest(secret), new.days and new.days * DAY)
        return IssuedToken(**dict(_token_view(token)), token=secret)

    def revoke_token(self, name: str) -> None:
        def write(tx: Transaction) -> None:
            access.remove(tx, token := _find(tx, "token", name))
            credentials.record(tx, self._clock.now(), "revoke token", token, None)

        self._database.write(write)

    def _add(self, kind: Kind, name: str, grant: Grant, digest: str, lifetime: Instant | None) -> Credential:
        now = self._clock.now()
        credential = credentials.granted(
            Credential(0, kind, check_name(name), "viewer", digest, now, lifetime and now + lifetime), grant
        )

        def write(tx: Transaction) -> None:
            if access.named(tx, kind, credential.name):
                raise Conflict(f"name: there is a {kind} {quoted(credential.name)} already")
            access.add(tx, credential)
            credentials.record(
                tx, self._clock.now(), "add user" if kind == "user" else "create token", None, credential
            )

        self._database.write(write)
        return credential

    # Proving who one is

    def by_password(self, name: str, password: str) -> Actor | None:
        user = self._authenticate(name, password)
        return Actor(user.name, user.role, user.groups) if user else None

    def by_token(self, secret: str) -> Actor | None:
        master = os.environ.get("KICKOFF_API_TOKEN", "").strip()
        if master and hmac.compare_digest(credentials.digest(master), credentials.digest(secret)):
            return Actor("env:KICKOFF_API_TOKEN", "admin")
        with self._database.reading() as tx:
            token = access.of_token(tx, credentials.digest(secret), self._clock.now())
        return Actor(f"token:{token.name}", token.role, token.groups) if token else None

    def by_session(self, key: str) -> Actor | None:
        with self._database.reading() as tx:
            user = access.of_session(tx, credentials.digest(key), self._clock.now())
        return Actor(user.name, user.role, user.groups) if user else None

    def open_session(self, name: str, password: str) -> str | None:
        """The new session's key, if the password is right."""
        if (user := self._authenticate(name, password)) is None:
            return None

        def write(tx: Transaction) -> str | None:
            if access.named(tx, "user", user.name, lock=True) != user:  # changed while the password was checked
                return None
            return credentials.open_session(tx, user, self._clock.now() + SESSION_LIFETIME)

        return self._database.write(write)

    def close_session(self, key: str) -> None:
        self._database.write(lambda tx: access.close_session(tx, credentials.digest(key)))

    def signing_key(self) -> str:
        """What signs the console's cookies: the same on every node, and after a restart."""
        return settings.get_or_create(self._database, "sessionKey", secrets.token_hex)

    def _authenticate(self, name: str, password: str) -> Credential | None:
        with self._database.reading() as tx:
            user = access.named(tx, "user", clean(name).strip())
        digest = user.digest if user and not user.name.startswith(SSO) else None
        return user if passwords.matches(digest, password) else None

    # The audit log

    def record(self, actor: str, action: str, target: str) -> None:
        """For logins, which the console judges. A change records itself."""
        with changes.acting_as(Actor(actor, "viewer")):
            self._database.write(lambda tx: changes.record(tx, self._clock.now(), action, target))

    def audit_log(
        self,
        limit: int = queries.DEFAULT_LIMIT,
        cursor: str | None = None,
        *,
        who: str | None = None,
        target: str | None = None,
        since: queries.Moment = None,
        until: queries.Moment = None,
        counted: bool = False,
    ) -> Page[AuditItem]:
        """`who` and `target` find entries that hold that text."""
        window, period = queries.Window(limit, cursor, counted=counted), queries.read_period(self._core, since, until)
        page = queries.changes(self._core, None, window, period, who, target)
        items = [AuditItem(at=it.time, actor=it.who, **it.model_dump(exclude={"time", "who"})) for it in page.items]
        return Page(items=items, next=page.next, total=page.total)


def add_housekeeping(core: Core, node: "Node") -> None:
    def prune(tx: Transaction) -> bool:
        now = core.clock.certain()
        access.close_expired_sessions(tx, now)
        submissions.prune(tx, now - SESSION_LIFETIME)
        return stored_changes.prune(tx, now - AUDIT_RETENTION, MAX_AUDIT_ITEMS, _PRUNING_BATCH) == _PRUNING_BATCH

    node.housekeeping.every(_PRUNING_SECONDS, lambda: core.database.write(prune))
    last_chain = 0

    def prune_groups() -> bool:
        """It hurries only while it finds something, so a million live chains cost no more than a few."""
        nonlocal last_chain
        last_chain, has_found = core.database.write(lambda tx: groups.prune(tx, last_chain, _PRUNING_BATCH))
        return has_found and bool(last_chain)

    node.housekeeping.every(_GROUP_PRUNING_SECONDS, prune_groups)


def _find(tx: Transaction, kind: Kind, name: str) -> Credential:
    # All are locked, so that two admins who remove each other at once cannot both succeed.
    by_name = {credential.name: credential for credential in access.every(tx, kind, lock=True)}
    if name.strip() not in by_name:
        raise NotFound(f"there is no {kind} {quoted(name)}{suggestion(name, by_name)}")
    return by_name[name.strip()]


def _admins(tx: Transaction) -> list[Credential]:
    """Those who can log in even while the sign-on provider is away."""
    return [user for user in access.every(tx, "user") if user.role == "admin" and not user.name.startswith(SSO)]


def _keep_an_admin(tx: Transaction, leaving: Credential) -> None:
    if _admins(tx) == [leaving]:
        raise Conflict(f"{quoted(leaving.name)} is the only admin; make another one first")


def _user_view(user: Credential) -> UserView:
    return UserView(name=user.name, role=user.role, groups=[*user.groups], created_at=to_datetime(user.created_at))


def _token_view(token: Credential) -> TokenView:
    expires_at = None if token.expires_at is None else to_datetime(token.expires_at)
    return TokenView(**dict(_user_view(token)), expires_at=expires_at)
