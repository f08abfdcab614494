"""Calls the console's application in this process, as a program or a browser would."""

import re

PASSWORD = "correct horse battery"


def with_token(app, role):
    """A client that sends a new token of that role."""
    access = app.extensions["kickoff.engine"].access
    client = app.test_client()
    token = access.create_token(f"{role}-{len(access.tokens())}", role).token
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {token}"
    return client


def csrf_token(page):
    return re.search(r'name="csrf_token" value="([^"]+)"', page.text)[1]


def log_in(client, name, password=PASSWORD, *, prefix="", **options):
    """Submit the login form, and return the reply."""
    token = csrf_token(client.get(f"{prefix}/login", **options))
    return client.post(f"{prefix}/login", data={"username": name, "password": password, "csrf_token": token}, **options)


def refusal(reply):
    """The status and the message of a problem document."""
    assert reply.content_type == "application/problem+json"
    assert reply.json["status"] == reply.status_code
    return reply.status_code, reply.json["detail"]
