"""Requests to every route of the application, whoever added it."""

import re
from itertools import product

from tests.support.api import PASSWORD, csrf_token, log_in

FOR_PROGRAMS = ("/api/", "/services/", "/metrics")
_VARIABLE = re.compile(r"<(?:any\(([^)]*)\):|\w+:)?(\w+)>")


def every_request(app, values):
    """Each method and path, with each of `values[variable]` in turn. A variable that is not listed gets "x"."""
    for rule in app.url_map.iter_rules():
        variables = _VARIABLE.findall(rule.rule)
        choices = [words.replace(" ", "").split(",") if words else values.get(name, ["x"]) for words, name in variables]
        for chosen in product(*choices):
            path = _VARIABLE.sub("{}", rule.rule).format(*chosen)
            if path not in ("/logout", "/login", "/account"):
                yield from ((method, path) for method in sorted(rule.methods - {"HEAD", "OPTIONS"}))


class Person:
    """Someone with a token for the API, and a session for the pages."""

    def __init__(self, app, role, groups=()):
        access = app.extensions["kickoff.engine"].access
        access.add_user(role, PASSWORD, role, groups)
        self._token = access.create_token(role, role, groups=groups).token
        self._client = app.test_client()
        log_in(self._client, role)
        self._csrf = csrf_token(self._client.get("/account"))

    def ask(self, method, path, **options):
        if path.startswith(FOR_PROGRAMS):
            return self._client.open(path, method=method, headers={"Authorization": f"Bearer {self._token}"}, **options)
        headers = {"X-CSRFToken": self._csrf}
        return self._client.open(path, method=method, headers=headers, follow_redirects=True, **options)
