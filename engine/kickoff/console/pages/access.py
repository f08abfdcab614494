"""Users, tokens and the audit log."""

from dataclasses import replace

from flask import render_template
from flask.typing import ResponseReturnValue

from kickoff.console.pages.blueprint import go_to, pages, paging, tell
from kickoff.console.pages.forms import Field, Form
from kickoff.console.pages.login import NEW_PASSWORD
from kickoff.console.security import current_engine, requires
from kickoff.model.access import ROLES, PasswordChange
from kickoff.model.errors import NotFound, quoted

_ROLE = Field(
    "role",
    "Role",
    "choice",
    "A viewer looks. An operator also runs, pauses and aborts. Only an admin says what may run.",
    choices=ROLES,
)
_TOKEN = (
    Field("name", "Name", help="What it is for.", example="monitoring"),
    _ROLE,
    Field("days", "Days", help="How long it works. Without this, until it is revoked."),
)


@pages.route("/users", methods=["GET", "POST"])
@requires("admin")
def users() -> ResponseReturnValue:
    access, form = current_engine().access, Form([Field("name", "Name"), NEW_PASSWORD, _ROLE])
    if form.is_posted:
        with form.catching():
            added = access.add_user(form["name"] or "", form["password"] or "", form["role"])
            tell(f"Added {added.name} as {added.role}.")
            return go_to("users")
    return form.render("users.html", users=access.users())


@pages.route("/users/<name>", methods=["GET", "POST"])
@requires("admin")
def user(name: str) -> ResponseReturnValue:
    access = current_engine().access
    role = next((user.role for user in access.users() if user.name == name), None)
    if role is None:
        raise NotFound(f"there is no user {quoted(name)}")
    form = Form([_ROLE, replace(NEW_PASSWORD, help="Leave it empty to keep the present one.")], {"role": role})
    if form.is_posted:
        with form.catching():
            if form.intent == "remove":
                access.remove_user(name)
                tell(f"Removed {name}.")
                return go_to("users")
            password = form["password"] and PasswordChange.parse({"password": form["password"]}).password
            if "role" in form.changed():
                access.set_role(name, form["role"])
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
            issued = access.create_token(form["name"] or "", form["role"], form["days"])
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
    return render_template("audit.html", page=current_engine().access.audit_log(**paging()))
