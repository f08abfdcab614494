"""Keeps a password that was written out in a schedule or a definition from those who are not admins."""

from flask import Response, g, request

from kickoff.model.errors import without_logins

# What these give is the caller's own data, or a form that will be sent back, so it must not be changed.
VERBATIM = {
    "api.call_operation",
    *(f"api.call_resource_by_{method}" for method in ("get", "post", "put", "patch", "delete")),
    "api.get_reply",
    "api.send_message",
    "pages.send",
    "pages.start",
    "pages.try_operation",
}


def hide_logins(response: Response) -> Response:
    actor = g.get("actor")
    if actor and not actor.may("admin") and request.blueprint in ("api", "pages") and request.endpoint not in VERBATIM:
        response.set_data(without_logins(response.get_data(as_text=True)))
    return response
