"""Definitions, data services and messages."""

import threading

import pytest

from kickoff import KickoffError
from tests.support.api import refusal
from tests.support.databases import sql

OPERATIONS = "/api/data-services/Staff/operations"


def test_a_process_is_defined_and_its_versions_are_shown(api):
    for length in ("PT1H", "PT2H"):
        defined = api.put("/api/processes/Nap", json={"wait": {"for": length}}).json
    assert [it["version"] for it in defined["versions"]] == [2, 1]
    assert "PT1H" in api.get("/api/definitions/process/Nap?version=1").json["text"]
    assert [it["name"] for it in api.get("/api/definitions?kind=process").json["items"]] == ["Nap", "TimerKickoff"]
    assert refusal(api.get("/api/definitions/process/nap")) == (404, "there is no process 'nap'; did you mean 'Nap'?")


def test_a_bad_process_gets_the_message_of_python(api, engine):
    with pytest.raises(KickoffError) as raised:
        engine.define("Nap", {"wiat": "PT1H"})
    assert refusal(api.put("/api/processes/Nap", json={"wiat": "PT1H"})) == (400, str(raised.value))


def test_a_file_that_fails_to_load_is_listed(api, timeline, tmp_path):
    (tmp_path / "jobs.yaml").write_text("schedules:\n  job:\n    interval: PT\n")
    timeline.engine.definitions.serve(tmp_path, timeline.node)
    assert [(it["file"], it["line"]) for it in api.get("/api/problems").json["items"]] == [(f"{tmp_path}/jobs.yaml", 3)]


@pytest.fixture
def staff(api, tmp_path):
    """The URL of the database behind the data service Staff."""
    url = f"sqlite:///{tmp_path}/staff.db"
    sql(url, "create table staff (id integer primary key, name text)")
    api.put("/api/data-sources/hr", json={"url": url})
    for name, statement, resource in [
        ("hire", "insert into staff values (:id, :name)", "POST people/{id}"),
        ("find", "select name from staff where id = :id", "GET people/{id}"),
    ]:
        saved = api.put(f"{OPERATIONS}/{name}", json={"source": "hr", "sql": statement, "resource": resource})
        assert saved.status_code == 200, saved.text
    return url


def test_operations_and_resources_are_called(api, engine, staff):
    api.post(f"{OPERATIONS}/hire", json=[{"id": 1, "name": "one"}, {"id": 2, "name": "two"}])
    api.post("/api/data-services/Staff/resources/people/3", json={"name": "three"})
    api.post("/api/data-services/Staff/resources/people/4?name=four")
    assert sql(staff, "select name from staff") == [("one",), ("two",), ("three",), ("four",)]

    assert api.post(f"{OPERATIONS}/find", json={"id": 2}).json == {"rows": [{"name": "two"}]}
    assert api.get("/api/data-services/Staff/resources/people/3").json == {"rows": [{"name": "three"}]}
    assert refusal(api.post(f"{OPERATIONS}/hire", json={"id": 1, "name": "again"}))[0] == 409
    assert refusal(api.post(f"{OPERATIONS}/hire", json={"id": 5}))[0] == 400
    assert refusal(api.delete("/api/data-services/Staff/resources/people/3"))[0] == 404


def test_services_and_sources_are_listed_tested_and_removed(api, staff):
    assert [it["name"] for it in api.get("/api/data-services").json["items"]] == ["Staff"]
    assert api.post("/api/data-sources/hr/test").json["ok"] is True
    assert api.post("/api/data-sources/new/test", json={"url": f"{staff}/missing"}).json["ok"] is False
    assert [it["name"] for it in api.get("/api/data-sources").json["items"]] == ["hr"]

    assert api.delete(f"{OPERATIONS}/hire").status_code == 204
    assert [it["name"] for it in api.get("/api/data-services/Staff").json["operations"]] == ["find"]
    removals = ["/api/data-sources/hr", "/api/data-services/Staff", "/api/data-sources/hr"]
    assert [api.delete(path).status_code for path in removals] == [409, 204, 204]


def test_calls_past_the_limit_are_refused_at_once(api, staff):
    places = api.application.extensions["kickoff.semaphores"]["data"] = threading.BoundedSemaphore(1)
    assert api.post(f"{OPERATIONS}/find", json={}).status_code == 400
    assert places.acquire(blocking=False)
    assert api.post(f"{OPERATIONS}/find", json={"id": 1}).status_code == 429


@pytest.fixture
def doubler(engine):
    steps = [
        {"receive": "double", "output": "number", "start": True},
        {"if": "{{ number < 0 }}", "then": [{"throw": "negative", "data": "{{ number }}"}]},
        {"reply": "double", "data": "{{ 2 * number }}"},
    ]
    engine.define("Doubler", {"sequence": steps})
    return "/api/processes/Doubler/messages/double"


def test_a_message_is_sent_and_its_reply_fetched(api, timeline, doubler):
    receipt = api.post(doubler, json=21).json
    assert receipt["outcome"] == "started"
    assert api.get(f"/api/replies/{receipt['ticket']}").json == {"answered": False, "message": None}
    timeline.settle()
    assert api.get(f"/api/replies/{receipt['ticket']}?wait=5").json == {"answered": True, "message": 42}
    assert refusal(api.post(f"{doubler}d", json=21))[0] == 404


def test_a_fault_in_place_of_a_reply_is_named(api, timeline, doubler):
    ticket = api.post(doubler, json=-1).json["ticket"]
    timeline.settle()
    problem = api.get(f"/api/replies/{ticket}").json
    assert (problem["status"], problem["fault"], problem["data"]) == (422, "negative", -1)


def test_with_no_place_left_a_caller_does_not_wait(api, engine, monkeypatch):
    api.application.extensions["kickoff.semaphores"]["replies"] = threading.BoundedSemaphore(0)
    monkeypatch.setattr(engine.messages, "reply", lambda ticket, timeout: timeout)
    assert api.get("/api/replies/any?wait=30").json["message"] == 0
