"""`kickoff user`, `token` and `audit`."""

import sys
from typing import TYPE_CHECKING, Any

import click

from kickoff.cli.common import emit, json_option, period_options, table, with_engine
from kickoff.model.access import ROLES

if TYPE_CHECKING:
    from kickoff.engine import Engine

_name = click.argument("name")
_role_option = click.option("--role", type=click.Choice(ROLES), default="viewer", show_default=True)


_group_option = click.option(
    "--group",
    "groups",
    multiple=True,
    metavar="NAME",
    help="Limit a viewer or operator to this group. May be repeated.",
)


def _read_password() -> str:
    """Never an argument, which other users' `ps` and the shell's history would show."""
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    return str(click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))


@click.group()
def user() -> None:
    """Manage the console's users. A password is asked for, or read from standard input."""


@user.command("list")
@json_option
@with_engine()
def list_users(engine: "Engine", as_json: bool) -> None:
    """List users."""
    users = engine.access.users()
    text = table(("NAME", "ROLE", "CREATED"), [(it.name, it.grant, it.created_at) for it in users])
    emit(as_json, {"items": users, "next": None}, text if users else "There are none.")


@user.command("add")
@_name
@_role_option
@_group_option
@json_option
@with_engine(create=True)
def add_user(engine: "Engine", name: str, role: str, groups: tuple[str, ...], as_json: bool) -> None:
    """Add a user."""
    added = engine.access.add_user(name, _read_password(), role, groups)
    emit(as_json, added, f"Added {added.name} as {added.grant}.")


@user.command("password")
@_name
@json_option
@with_engine()
def set_password(engine: "Engine", name: str, as_json: bool) -> None:
    """Set a user's password, and end their sessions."""
    changed = engine.access.set_password(name, _read_password())
    emit(as_json, changed, f"{changed.name} has a new password.")


@user.command("role")
@_name
@click.argument("role", type=click.Choice(ROLES))
@_group_option
@click.option("--all-groups", is_flag=True, help="Lift the limit to groups.")
@json_option
@with_engine()
def set_role(engine: "Engine", name: str, role: str, groups: tuple[str, ...], all_groups: bool, as_json: bool) -> None:
    """Set a user's role, and end their sessions. Without --group or --all-groups, their groups stay."""
    if groups and all_groups:
        raise click.UsageError("--all-groups cannot stand beside --group")
    changed = engine.access.set_role(name, role, groups if groups or all_groups else None)
    emit(as_json, changed, f"{changed.name} has the role {changed.grant}.")


@user.command("remove")
@_name
@with_engine()
def remove_user(engine: "Engine", name: str) -> None:
    """Remove a user."""
    engine.access.remove_user(name)
    click.echo(f"Removed {name}.")


@click.group()
def token() -> None:
    """Manage API tokens."""


@token.command("list")
@json_option
@with_engine()
def list_tokens(engine: "Engine", as_json: bool) -> None:
    """List tokens, without their secrets."""
    tokens = engine.access.tokens()
    text = table(
        ("NAME", "ROLE", "CREATED", "EXPIRES"), [(t.name, t.grant, t.created_at, t.expires_at) for t in tokens]
    )
    emit(as_json, {"items": tokens, "next": None}, text if tokens else "There are none.")


@token.command("create")
@_name
@_role_option
@_group_option
@click.option("--days", type=int, help="How long it works. Without this, until it is revoked.")
@json_option
@with_engine(create=True)
def create_token(
    engine: "Engine", name: str, role: str, groups: tuple[str, ...], days: int | None, as_json: bool
) -> None:
    """Create a token and print it. It cannot be shown again."""
    issued = engine.access.create_token(name, role, days, groups)
    emit(as_json, issued, issued.token)


@token.command("revoke")
@_name
@with_engine()
def revoke_token(engine: "Engine", name: str) -> None:
    """Revoke a token. It stops working at once, on every node."""
    engine.access.revoke_token(name)
    click.echo(f"Revoked {name}.")


@click.command("audit")
@click.option("--limit", type=int, default=50, show_default=True)
@click.option("--cursor", help="Go on from an earlier page.")
@click.option("--who", metavar="TEXT", help="Only by those whose name holds this.")
@click.option("--target", metavar="TEXT", help="Only to things whose name holds this.")
@period_options
@json_option
@with_engine()
def audit_log(engine: "Engine", as_json: bool, **filters: Any) -> None:
    """List who did what, newest first."""
    page = engine.access.audit_log(**filters)
    text = table(("TIME", "WHO", "DID", "TO"), [(it.at, it.actor, it.action, it.target) for it in page.items])
    more = f"\nThere are more: --cursor {page.next}" if page.next else ""
    emit(as_json, page, text + more if page.items else "Nothing has been recorded.")
