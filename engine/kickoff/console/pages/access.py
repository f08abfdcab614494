"""Users, tokens and the audit log."""

from dataclasses import replace

from flask import render_template
from flask.typing import ResponseReturnValue

from kickoff.console.pages.blueprint import go_to, pages, paging, tell, typed
from kickoff.console.pages.forms import Field, Form
from kickoff.console.pages.login import NEW_PASSWORD
from kickoff.console.security import current_engine, requires
from kickoff.model.access import ROLES, SSO, PasswordChange
from kickoff.model.errors import NotFound, quoted

_ROLE = Field(
    "role",
    "Role",
    "choice",
    "A viewer looks. An operator also runs, pauses and aborts. Only an admin says what may run.",
    choices=ROLES,
)
_GROUPS = Field(
    "groups",
    "Groups",
    "items",
    "Limits a viewer or operator to these. Without any, they see everything.",
    "billing, crm",
)
_TOKEN = (
    Field("name", "Name", help="What it is for.", example="monitoring"),
    _ROLE,
    _GROUPS,
    Field("days", "Days", help="How long it works. Without this, until it is revoked."),
)


@pages.route("/users", methods=["GET", "POST"])
@requires("admin")
def users() -> ResponseReturnValue:
    access, form = current_engine().access, Form([Field("name", "Name"), NEW_PASSWORD, _ROLE, _GROUPS])
    if form.is_posted:
        with form.catching():
            added = access.add_user(form["name"] or "", form["password"] or "", form["role"], form["groups"] or ())
            tell(f"Added {added.name} as {added.grant}.")
            return go_to("users")
    return form.render("users.html", users=access.users())


@pages.route("/users/<name>", methods=["GET", "POST"])
@requires("admin")
def user(name: str) -> ResponseReturnValue:
    access = current_engine().access
    found = next((user for user in access.users() if user.name == name), None)
    if found is None:
        raise NotFound(f"there is no user {quoted(name)}")
    fields = [_ROLE, _GROUPS, replace(NEW_PASSWORD, help="Leave it empty to keep the present one.")]
    form = Form([] if name.startswith(SSO) else fields, dict(found))
    if form.is_posted:
        with form.catching():
            if form.intent == "remove":
                access.remove_user(name)
                tell(f"Removed {name}.")
                return go_to("users")
            password = form["password"] and PasswordChange.parse({"password": form["password"]}).password
            if {"role", "groups"} & {*(changed := form.changed())}:
                groups = (form["groups"] or []) if "groups" in changed else None
                access.set_role(name, form["role"] if "role" in changed else found.role, groups)
            if password:
                access.set_password(name, password)
            tell(f"Saved {name}.")
            return go_to("users")
    return form.render("user.html", name=name)


@pages.route("/tokens", methods=["GET", "POST"])
@requires("admin")
def tokens() -> ResponseReturnValue:
    access, form, issued = current_engine().access, Form(_TOKEN), None
    if form.is_posted:
        with form.catching():
            issued = access.create_token(form["name"] or "", form["role"], form["days"], form["groups"] or ())
            form.texts = {}
    # No redirect follows, since the token would have to travel in a cookie.
    return form.render("tokens.html", tokens=access.tokens(), issued=issued)


@pages.post("/tokens/<name>/revoke")
@requires("admin")
def revoke_token(name: str) -> ResponseReturnValue:
    current_engine().access.revoke_token(name)
    tell(f"Revoked {name}.")
    return go_to("tokens")


@pages.get("/audit")
@requires("admin")
def audit_log() -> str:
    filters = typed("who", "target", "since", "until")
    return render_template("audit.html", page=current_engine().access.audit_log(**paging(), **filters, counted=True))
