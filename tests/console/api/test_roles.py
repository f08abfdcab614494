"""Every route of the whole application, with no login and with each role."""

import re

import pytest

from kickoff.model.access import ROLES
from tests.support.api import PASSWORD, csrf_token, log_in, refusal, with_token

# The policy, written apart from the routes' own declarations. The first rule that matches decides.
POLICY = [
    (r"GET /(static/.*|healthz|readyz)|\w+ /login", None),
    (r"\w+ (/api)?/(users|tokens|audit|pool$|data/source|data/operation).*", "admin"),
    (r"\w+ (/api/data-services/x/resources/x|/api/replies/x|/services/x.*|/api/messages/x)", "operator"),
    (
        r"\w+ (/start/x|/send/x|/schedules/x/backfill|/data/.*/try|/instances/x/(mend|send)|/bulk|/migrate/x)",
        "operator",
    ),
    (
        r"(PUT|PATCH|DELETE) .*|POST /api/(schedules|data-sources.*)|\w+ (/api)?/schedules/x/(edit|revert|delete)",
        "admin",
    ),
    (r"GET .*|POST /(logout|account|api/preview)", "viewer"),
    (r"POST .*", "operator"),
]
FOR_PROGRAMS = ("/api/", "/services/", "/metrics")


def every_request(app):
    for rule in app.url_map.iter_rules():
        path = re.sub(r"<[^>]+>", "x", re.sub(r"<any\((\w+)[^>]+>", r"\1", rule.rule))
        yield from ((method, path) for method in sorted(rule.methods - {"HEAD", "OPTIONS"}))


@pytest.mark.parametrize("role", [None, *ROLES])
def test_each_route_admits_exactly_the_roles_that_it_should(app, engine, role):
    program, browser = with_token(app, role) if role else app.test_client(), app.test_client()
    if role:
        engine.access.add_user("someone", PASSWORD, role)
        log_in(browser, "someone")
    headers = {"X-CSRFToken": csrf_token(browser.get("/", follow_redirects=True))}
    requests = sorted(every_request(app), key=lambda request: request[1] == "/logout")
    assert {"/", "/api/schedules", "/services/x", "/metrics"} <= {path for _, path in requests}

    found, expected = {}, {}
    for method, path in requests:
        needed = next(needed for pattern, needed in POLICY if re.fullmatch(pattern, f"{method} {path}"))
        has_enough = needed is None or (role and ROLES.index(role) >= ROLES.index(needed))
        expected[method, path] = "admitted" if has_enough else "forbidden" if role else "asked to log in"

        reply = (program if path.startswith(FOR_PROGRAMS) else browser).open(path, method=method, headers=headers)
        is_asked = reply.status_code == 401 or (reply.status_code == 302 and reply.location.startswith("/login"))
        found[method, path] = "asked to log in" if is_asked else "forbidden" if reply.status_code == 403 else "admitted"
    assert found == expected


@pytest.mark.parametrize("process", ["TimerKickoff", "MyTimer"])
def test_only_an_admin_starts_a_process_that_takes_a_schedule(app, engine, process):
    engine.define("MyTimer", {"inputs": "schedule", "sequence": [{"invoke": "schedule"}]})
    engine.access.add_user("ops", PASSWORD, "operator")
    start = {"process": process, "input": {"command": "true"}}
    browser = app.test_client()
    log_in(browser, "ops")

    message = f"{process} runs whatever its input names, so only an admin may start it"
    assert refusal(with_token(app, "operator").post("/api/instances", json=start)) == (403, message)
    form = {"name": "job", "command": "true", "csrf_token": csrf_token(browser.get("/"))}
    assert browser.post(f"/start/{process}", data=form).status_code == 403
    assert engine.instances().items == []
    assert with_token(app, "admin").post("/api/instances", json=start).status_code == 201


def test_an_operator_starts_an_ordinary_process(app, engine):
    engine.define("Nap", {"wait": {"for": "PT1H"}})
    started = with_token(app, "operator").post("/api/instances", json={"process": "Nap"})
    assert started.status_code == 201
    assert engine.access.audit_log().items[0].target == started.json["id"]
