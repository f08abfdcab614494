"""Logging in and out, and changing one's own password."""

from flask import redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_login import current_user

from kickoff.console.origins import is_local
from kickoff.console.pages.blueprint import go_to, pages, tell
from kickoff.console.pages.forms import Field, Form
from kickoff.console.security import requires, whole_engine
from kickoff.console.sessions import log_in, log_out
from kickoff.model.access import MIN_PASSWORD_LENGTH, SSO
from kickoff.model.errors import InvalidInput, within

NEW_PASSWORD = Field(
    "password", "New password", "password", f"At least {MIN_PASSWORD_LENGTH} characters.", autocomplete="new-password"
)

_LOGIN = (
    Field("username", "Username", autocomplete="username"),
    Field("password", "Password", "password", autocomplete="current-password"),
)
_CHANGE = (
    Field("current", "Current password", "password", autocomplete="current-password"),
    NEW_PASSWORD,
    Field("again", "New password again", "password", autocomplete="new-password"),
)


@pages.route("/login", methods=["GET", "POST"])
def login() -> ResponseReturnValue:
    form = Form(_LOGIN)
    if form.is_posted:
        with form.catching():
            log_in(form["username"] or "", form["password"] or "")
            return go_on(request.args.get("next", ""))
    return form.render("login.html")


def go_on(wanted: str) -> ResponseReturnValue:
    """To the page that someone asked for before they had logged in."""
    return redirect(wanted if is_local(wanted) else url_for("pages.home"), 303)


@pages.post("/logout")
@requires("viewer")
def logout() -> ResponseReturnValue:
    log_out()
    return go_to("login")


@pages.route("/account", methods=["GET", "POST"])
@requires("viewer")
def account() -> ResponseReturnValue:
    name = current_user.name
    form = Form(() if name.startswith(SSO) else _CHANGE)
    if form.is_posted and form.fields:
        with form.catching():
            if form["password"] != form["again"]:
                raise InvalidInput("differs from the new password", "again")
            with within("current"):
                log_in(name, form["current"] or "")
            whole_engine().access.set_password(name, form["password"] or "")
            log_in(name, form["password"])
            tell("Your password is changed, and your other sessions have ended.")
            return go_to("account")
    return form.render("account.html")
