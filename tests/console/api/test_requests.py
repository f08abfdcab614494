"""What all routes share: bodies, queries, paging and errors."""

import re
import threading

import pytest
from prometheus_client.parser import text_string_to_metric_families

from kickoff import StoreError
from kickoff.console import create_app, health
from kickoff.console.app import MAX_BODY_BYTES
from tests.support.api import PASSWORD, refusal, with_token
from tests.support.databases import sql


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b'{\n  "interval": PT5M\n}', "malformed JSON at line 2, column 15"),
        (b"", "the request has no body"),
        (b"[1]", "expected a mapping of names to values, not '[1]'"),
        (b'{"description": "caf\xe9"}', "malformed JSON"),
        (b"[" * 100_000, "is nested more than 200 deep"),
    ],
    ids=["syntax", "empty", "list", "latin-1", "deep"],
)
def test_a_bad_body_is_named_and_changes_nothing(api, engine, body, message):
    engine.schedule("job", interval="PT1H")
    status, detail = refusal(api.put("/api/schedules/job", data=body))
    assert (status, detail[: len(message)]) == (400, message)
    assert engine.get_schedule("job").fields == {"interval": "PT1H"}


def test_json_is_taken_with_a_byte_order_mark_and_under_any_content_type(api):
    body = '\N{BYTE ORDER MARK}{"interval": "PT5M"}\r\n'
    reply = api.put("/api/schedules/job", data=body, content_type="application/x-www-form-urlencoded")
    assert reply.json["fields"] == {"interval": "PT5M"}


def test_a_large_body_is_refused(api):
    status, detail = refusal(api.put("/api/schedules/job", data=b" " * (MAX_BODY_BYTES + 1)))
    assert (status, detail) == (413, "the request takes 26,214,401 bytes; the limit is 26,214,400")


def test_what_a_route_does_not_take_is_refused_rather_than_ignored(api, engine):
    engine.schedule("job", manual=True)
    assert refusal(api.get("/api/schedules?staus=paused")) == (400, "staus: unknown field; did you mean 'status'?")
    assert refusal(api.post("/api/schedules/job/run?dryRun")) == (400, "dryRun: unknown field")
    assert refusal(api.post("/api/schedules/job/run", json={"input": {}})) == (400, "input: unknown field")
    assert refusal(api.get("/api/schedules?status=paused&status=waiting")) == (400, "status: is given more than once")
    assert api.post("/api/schedules/job/run", json={}).status_code == 200
    assert len(api.get("/api/schedules?status=&cursor=").json["items"]) == 1


@pytest.mark.parametrize("path", ["/api/schedules", "/api/users"])
def test_lists_come_in_pages_newest_first(api, engine, path):
    for name in "abcde":
        engine.schedule(name, manual=True)
        engine.access.add_user(name, PASSWORD)
    pages, cursor = [], ""
    while cursor is not None:
        page = api.get(f"{path}?limit=2&cursor={cursor}").json
        pages.append("".join(item["name"] for item in page["items"]))
        cursor = page["next"]
    assert pages == ["ed", "cb", "a"]
    assert refusal(api.get(f"{path}?limit=1001")) == (400, "limit: should be between 1 and 1,000")
    assert refusal(api.get(f"{path}?cursor=-1"))[0] == 400


def test_a_name_that_no_database_can_hold_is_no_server_error(each_timeline):
    app = create_app(each_timeline.engine, pages=False)
    api = with_token(app, "admin")
    statuses = {
        (method, rule.rule): api.open(re.sub("<[^>]+>", "a%00b", rule.rule), method=method).status_code
        for rule in app.url_map.iter_rules()
        for method in rule.methods
        if rule.arguments and rule.rule.startswith("/api/")
    }
    assert [request for request, status in statuses.items() if status >= 500] == []


def test_errors_under_api_are_problem_documents_even_beside_pages(app):
    client = app.test_client()
    assert refusal(client.get("/api/schedule"))[0] == 404
    wrong_method = client.delete("/api/schedules")
    assert refusal(wrong_method)[0] == 405
    assert "GET" in wrong_method.allow
    assert client.get("/api/schedules").headers.getlist("WWW-Authenticate") == [
        "Bearer realm=Kickoff",
        "Basic realm=Kickoff",
    ]


def test_a_fault_of_our_own_is_logged_and_not_shown(api, engine, monkeypatch, caplog):
    monkeypatch.setattr(engine, "schedules", lambda **_: {}["inner detail"])
    status, detail = refusal(api.get("/api/schedules"))
    assert status == 500
    assert "inner detail" not in detail
    assert "inner detail" in caplog.text


def test_a_change_that_cannot_be_recorded_is_not_made(api, engine, monkeypatch):
    def refuse(*_):
        raise StoreError("the disk is full")

    monkeypatch.setattr("kickoff.store.changes.append", refuse)
    assert api.put("/api/schedules/job", json={"manual": True}).status_code == 503
    assert engine.schedules().items == []


@pytest.fixture
def without_table(sqlite_db):
    """Makes statements on one table fail, as they would with the database away."""
    hidden = []

    def hide(table):
        sql(sqlite_db, f"ALTER TABLE {table} RENAME TO hidden_{table}")
        hidden.append(table)

    yield hide
    for table in hidden:
        sql(sqlite_db, f"ALTER TABLE hidden_{table} RENAME TO {table}")


def test_a_database_that_fails_gives_503_and_strangers_do_not_learn_its_address(api, engine, without_table):
    without_table("kickoff_schedules")
    status, detail = refusal(api.get("/api/schedules"))
    assert (status, engine.core.database.address in detail) == (503, True)
    assert _metrics(api)["kickoff_database_up"] == 0

    without_table("kickoff_credentials")
    without_table("kickoff_settings")
    assert refusal(api.get("/api/schedules")) == (503, "the database cannot be used at present")
    assert refusal(api.get("/readyz")) == (503, "the database does not answer")
    assert api.get("/healthz").status_code == 200


def test_ready_means_that_the_loop_turns(api, timeline):
    assert refusal(api.get("/readyz")) == (503, "the node is not scheduling")
    timeline.settle()
    assert api.get("/readyz").status_code == 200
    timeline.node.begin_draining()
    assert refusal(api.get("/readyz")) == (503, "the node is stopping")


def test_a_database_that_hangs_is_not_ready_and_is_asked_only_once(api, monkeypatch):
    asked, released = [], threading.Event()
    monkeypatch.setattr(health, "PATIENCE_SECONDS", 0.1)
    monkeypatch.setattr(health.settings, "get", lambda *_: (asked.append(1), released.wait(60)))
    replies = [refusal(api.get("/readyz")) for _ in range(3)]
    released.set()
    assert replies == [(503, "the database does not answer")] * 3
    assert len(asked) == 1


def _metrics(api):
    families = text_string_to_metric_families(api.get("/metrics").text)
    return {":".join([it.name, *it.labels.values()]): it.value for family in families for it in family.samples}


def test_metrics_count_runs_and_lateness_with_a_fixed_number_of_series(api, timeline):
    before = _metrics(api)
    for name, task in {"good": None, "bad": "tests.support.tasks:fail"}.items():
        timeline.engine.schedule(name, start_date="2027-01-04T08:54:30Z", interval="PT1H", task=task)
    timeline.settle()

    after = _metrics(api)
    assert after.keys() == before.keys()
    expected = {
        "kickoff_runs_total:completed": 1,
        "kickoff_runs_total:faulted": 1,
        "kickoff_lateness_seconds_bucket:15.0": 0,
        "kickoff_lateness_seconds_bucket:60.0": 2,
        "kickoff_lateness_seconds_sum": 60,
        "kickoff_schedules": 2,
        "kickoff_failing": 1,
        "kickoff_node_ready": 1,
        "kickoff_database_up": 1,
    }
    assert {name: after[name] for name in expected} == expected
