import pytest

from tests.support.api import refusal, with_token
from tests.support.orders import TASK, Shop, call, order


@pytest.fixture
def shop(timeline):
    with Shop(timeline) as shop:
        yield shop


def test_resume_takes_mends_and_refuses_a_second_time(api, shop):
    id = shop.start()
    failure = api.get(f"/api/instances/{id}/failure").json
    assert (failure["step"], failure["request"]["input"]["to"], failure["obstacle"]) == ("ship", "Rom", None)
    assert refusal(api.post(f"/api/instances/{id}/resume", json={"set": {"town": 1}}))[0] == 400
    assert api.post(f"/api/instances/{id}/resume", json={"skip": True, "result": 7}).json["status"] == "waiting"
    assert refusal(api.post(f"/api/instances/{id}/resume"))[0] == 409
    shop.timeline.settle()
    assert api.get(f"/api/instances/{id}").json["output"] == "mail 7"


def test_an_operator_may_not_set_a_url_or_read_a_requests_secrets(app, shop):
    request = "{url: '{{ host }}', headers: {X-Auth: hunter2hunter2}}"
    id = shop.start(f"{{inputs: {{host: {{default: 'http://127.0.0.1:9/'}}}}, invoke: {request}}}")
    operator = with_token(app, "operator")
    assert refusal(operator.post(f"/api/instances/{id}/resume", json={"set": {"host": "http://127.0.0.1/"}}))[0] == 403
    assert "hunter2" not in operator.get(f"/api/instances/{id}/failure").text


def test_bulk_counts_and_then_acts(api, shop):
    ids = [shop.start(), shop.start()]
    counted = api.post("/api/instances/bulk/resume", json={"process": "Order", "fault": "away", "dryRun": True}).json
    assert (counted["count"], counted["ids"], counted["done"]) == (2, ids, 0)
    assert api.post("/api/instances/bulk/resume", json={"since": "PT1H"}).json["done"] == 2
    assert api.post("/api/instances/bulk/abort", json={"process": "Order"}).json["done"] == 2
    assert refusal(api.post("/api/instances/bulk/abort", json={}))[0] == 400


def test_migrate_gives_moved_and_left(api, shop):
    id = shop.start("{name: rest, wait: {for: P1D}}")
    shop.define(f"sequence: [{{name: rest, wait: {{for: P1D}}}}, {call('mail')}]")
    expected = {"version": 2, "moved": [id], "left": []}
    assert api.post("/api/processes/Order/migrate?dryRun=true").json == expected
    assert api.post("/api/processes/Order/migrate").json == expected
    assert api.post("/api/processes/Order/migrate").json["moved"] == []


def test_a_schedules_failures_backfills_and_end(api, shop):
    api.put(
        "/api/schedules/job", json={"cron": "0 * * * *", "timezone": "UTC", "task": TASK, "input": {"step": "ship"}}
    )
    shop.timeline.advance("PT2H")
    [newer, _] = api.get("/api/schedules/job/unrepaired").json["items"]
    assert api.post(f"/api/instances/{newer['instance']}/dismiss").json == {"count": 1}
    assert api.post("/api/schedules/job/dismiss").json == {"count": 1}
    id = api.post("/api/schedules/job/backfill", json={"from": "2027-01-03", "to": "2027-01-03"}).json["id"]
    assert api.get("/api/schedules/job/backfills").json["items"][0]["pending"] == 24
    assert api.post(f"/api/schedules/job/backfills/{id}/cancel").json["status"] == "cancelled"
    assert [api.delete("/api/schedules/job").status_code for _ in range(2)] == [204, 404]


def test_a_dropped_message_reaches_no_instance_and_its_sender_is_told(api, shop):
    shop.define(order().replace("sequence: [", "sequence: [{receive: ask}, {reply: ask}, "))
    ticket = api.post("/api/processes/Order/messages/ask", json={"n": 7}).json["ticket"]
    [kept] = api.get("/api/messages?process=Order").json["items"]
    assert (kept["operation"], kept["message"]) == ("ask", {"n": 7})
    assert [api.delete(f"/api/messages/{id}").status_code for id in (kept["id"], kept["id"], "x")] == [204, 404, 404]
    assert api.get(f"/api/replies/{ticket}").status_code == 422
    shop.engine.start("Order")
    shop.timeline.settle()
    assert shop.calls == []
