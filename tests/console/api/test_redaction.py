"""Secrets that an admin has written out reach no viewer or operator, and no log."""

import logging
import re
import sys

import pytest
import sqlalchemy as sa

from kickoff.console.app import create_app
from tests.support.api import with_token
from tests.support.needs import ROOT
from tests.support.routes import Person, every_request
from tests.support.tasks import TASK

HEADERS = {"X-Auth": "s3cr3t-header", "Cookie": "id=s3cr3t-cookie", "Authorization": "ApiKey s3cr3t-key"}


@pytest.fixture
def written_out(timeline, web, calls, tmp_path):
    engine = timeline.engine
    web.respond = lambda request: (500, {}, f"{request.path} {dict(request.headers)} {request.body}".encode())
    request = {
        "url": f"{web.url.replace('//', '//bob:s3cr3t-login@')}/s3cr3t-path?sig=s3cr3t-query",
        "headers": HEADERS,
    }
    code = "import os, sys; sys.exit([os.environ['PGPASSWORD'], sys.argv])"
    command = {
        "command": [sys.executable, "-c", code, "--key=s3cr3t-argument"],
        "env": {"PGPASSWORD": "s3cr3t-variable"},
    }

    def fail(context):
        raise OSError(f"no answer from {request['url']}")

    calls.on("task", fail)
    steps = [{"invoke": {**request, "body": {"key": "s3cr3t-body"}}}, {"invoke": command}]
    steps += [{"invoke": {"url": web.url, "headers": {"X-Key": "{{ key }}"}}}]
    engine.define("Flow", {"inputs": {"token": "string"}, "variables": {"key": "s3cr3t"}, "sequence": steps})
    schedules = {
        "web": {**request, "alert": f"{web.url}/hooks/s3cr3t-hook"},
        "command": command,
        "task": {"task": TASK, "input": {"password": "s3cr3t-input"}},
        "parent": {"process": "Flow", "input": {"token": "s3cr3t-token"}},
    }
    engine.schedule_all({name: {**fields, "interval": "PT1H"} for name, fields in schedules.items()})
    engine.edit("web", body="s3cr3t-edit")
    engine.data_services.save_source("hr", {"url": "postgresql://hr:s3cr3t@db.invalid/hr?options=s3cr3t"})
    (tmp_path / "bad.yaml").write_text("schedules: {bad: {url: 'htp://hooks.invalid/s3cr3t'}}")
    engine.definitions.serve(tmp_path, timeline.node)
    return [*schedules]


def test_no_route_gives_away_what_was_written_out(app, timeline, written_out, caplog):
    caplog.set_level(logging.DEBUG, "kickoff")
    timeline.settle()
    timeline.engine.edit("command", env={"PGPASSWORD": "s3cr3t-of-the-next-run"})
    engine, person = timeline.engine, Person(app, "operator")
    ids = [it.instance for it in engine.history().items] + [it.id for it in engine.instances().items]
    values = {"name": [*written_out, "Flow", "hr"], "id": ids, "kind": ["process", "dataSource"], "process": ["Flow"]}
    requests = [request for request in every_request(app, values) if request[0] == "GET"]
    replies = {
        path: person.ask(method, path).text for method, path in [*requests, ("POST", "/api/schedules/web/pause")]
    }

    assert {path: found for path, text in replies.items() if (found := re.findall("s3cr3t[-\\w]*|gAAAA", text))} == {}
    assert "task: instance" in caplog.text
    assert "s3cr3t-query" not in caplog.text
    assert '"X-Auth":"***"' in replies["/api/schedules/web"]
    assert "@127.0.0.1" in replies["/schedules/web"]
    assert with_token(app, "admin").get("/api/schedules/web").json["fields"]["headers"] == HEADERS


def test_a_runs_own_data_is_shown(app, timeline):
    timeline.engine.define("Greet", {"inputs": {"whom": "string"}, "assign": {"a": 1}, "output": "hello {{ whom }}"})
    id = timeline.engine.start("Greet", {"whom": "the whole world"}).id
    timeline.settle()
    shown = with_token(app, "viewer").get(f"/api/instances/{id}").json
    assert (shown["output"], shown["masked"]) == ("hello the whole world", False)


def test_a_bpel_process_is_shown_without_its_literals(app, engine, tmp_path):
    for file in (ROOT / "definitions/oracle").iterdir():
        copy = '<copy><from expression="\'s3cr3t\'"/><to variable="x"/></copy></assign>'
        target = re.search(r"<to [^>]*/>", text := file.read_text())
        (tmp_path / file.name).write_text(
            text.replace("</assign>", copy.replace('<to variable="x"/>', target[0]), 1) if target else text
        )
    assert engine.definitions.deploy(tmp_path).errors == []
    as_admin, as_viewer = (
        with_token(app, role).get("/api/definitions/process/BpelKickoff") for role in ("admin", "viewer")
    )
    assert (as_admin.text.count("s3cr3t"), as_viewer.text.count("s3cr3t")) == (1, 0)
    assert "<wait" in as_viewer.text


def test_a_list_is_masked_without_a_query_for_each_item(each_timeline, calls):
    engine, statements = each_timeline.engine, []

    def fail(context):
        raise OSError(f"refused {context.input['password']}")

    calls.on("P", fail)
    engine.define("P", {"invoke": {"task": TASK, "input": {"password": "s3cr3t-input"}}})
    for n in range(20):
        calls.on(f"job{n}", fail)
        engine.schedule(f"job{n}", interval="PT1H", task=TASK, input={"password": f"s3cr3t-{n}-old"})
        engine.start("P")
    each_timeline.settle()
    engine.edit("job7", input={"password": "another-one"})
    viewer = with_token(create_app(engine), "viewer")
    sa.event.listen(engine.core.database.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))
    reply = viewer.get("/api/history")
    assert len(statements) < 20
    assert sum("refused" in item["reason"] for item in reply.json["items"]) == 40
    assert "s3cr3t" not in reply.text
