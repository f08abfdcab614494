import pytest

from kickoff import KickoffError
from tests.support.api import refusal
from tests.support.tasks import TASK

HOURLY = {"startDate": "2027-01-04T09:00:00Z", "interval": "PT1H", "timezone": "UTC"}


def test_put_creates_and_then_updates(api):
    created = api.put("/api/schedules/nightly transfer", json=HOURLY)
    assert (created.status_code, created.location) == (201, "/api/schedules/nightly%20transfer")
    shown = api.get(created.location).json
    assert (shown["status"], shown["nextSlot"], shown["runs"]) == ("waiting", "2027-01-04T09:00:00Z", 0)

    updated = api.put(created.location, json={**HOURLY, "group": "bank"})
    assert (updated.status_code, updated.json["group"]) == (200, "bank")


def test_patch_keeps_other_fields_and_null_removes_one(api):
    api.put("/api/schedules/job", json={**HOURLY, "group": "bank"})
    edited = api.patch("/api/schedules/job", json={"interval": "PT5M", "group": None})
    assert edited.json["fields"] == {**HOURLY, "interval": "PT5M"}


@pytest.mark.parametrize(
    "fields",
    [
        *({"interval": interval} for interval in ("PT0S", "-P1D", "PT", "P0.5M", "30", 30)),
        {"startDate": "2027-02-30T09:00:00Z"},
        {"timezone": "Europe/Berlim"},
        {"intervall": "PT5M"},
        {"name": "other"},
        {"self": 1},
    ],
    ids=str,
)
def test_bad_fields_get_the_message_of_python_and_store_nothing(api, engine, fields):
    with pytest.raises(KickoffError) as raised:
        engine.schedule("job", **fields)
    expected = (400, str(raised.value))
    engine.schedule("kept", manual=False)

    assert refusal(api.put("/api/schedules/job", json=fields)) == expected
    assert refusal(api.patch("/api/schedules/kept", json=fields)) == expected
    assert refusal(api.post("/api/preview", json=fields)) == expected
    assert refusal(api.post("/api/instances", json={"process": "TimerKickoff", "input": fields})) == expected
    assert [(it.name, it.fields) for it in engine.schedules().items] == [("kept", {})]


def test_pause_resume_and_abort(api, timeline):
    api.put("/api/schedules/job", json=HOURLY)
    paused = api.post("/api/schedules/job/pause", json={"reason": "migration"}).json
    assert (paused["status"], paused["reason"]) == ("paused", "migration")
    timeline.advance("PT2H")
    assert api.post("/api/schedules/job/resume").json["nextSlot"] == "2027-01-04T11:00:00Z"
    [skipped] = api.get("/api/schedules/job/history").json["items"]
    assert (skipped["outcome"], skipped["slots"], skipped["reason"]) == ("skipped", 2, "paused")

    assert api.post("/api/schedules/job/abort").json["status"] == "aborted"
    assert refusal(api.post("/api/schedules/job/pause")) == (409, "'job' is aborted, so there is nothing to pause")


def test_run_retry_and_backfill(api, timeline, calls):
    api.put("/api/schedules/job", json={**HOURLY, "task": TASK})
    calls.on("job", lambda context: 1 / (len(calls) - 1))
    timeline.advance("PT2H")
    [faulted] = api.get("/api/history?outcome=faulted").json["items"]
    span = {"from": "2027-01-04 09:00", "to": "2027-01-04"}

    assert api.post("/api/schedules/job/run").json["origin"] == "run"
    timeline.settle()
    assert api.post("/api/schedules/job/retry").json["slot"] == "2027-01-04T09:00:00Z"
    assert api.post(f"/api/instances/{faulted['instance']}/retry").json["origin"] == "retry"
    timeline.settle()
    assert api.get("/api/schedules/job/backfill", query_string=span).json["count"] == 2
    assert len(api.post("/api/schedules/job/backfill", json=span).json["instances"]) == 2
    timeline.settle()
    assert [slot[:5] for slot in calls.slots()] == ["09:00", "10:00", "10:55", "09:00", "09:00", "09:00", "10:00"]


@pytest.mark.parametrize("path", ["/api/schedules/job/stop", "/api/instances/{id}/stop"])
def test_stop_ends_the_run_and_keeps_the_schedule(api, timeline, calls, path):
    id = api.put("/api/schedules/job", json={**HOURLY, "startDate": "now", "task": TASK}).json["instance"]
    calls.on("job", calls.block)
    timeline.settle(until=lambda: len(calls))
    assert api.post(path.format(id=id)).status_code == 200
    calls.released.set()
    timeline.settle()
    assert api.get("/api/schedules/job").json["nextSlot"] == "2027-01-04T09:55:00Z"
    assert refusal(api.post("/api/schedules/job/stop")) == (409, "'job' is not running")


def test_an_instance_is_started_shown_and_aborted_through_its_predecessor(api, timeline):
    start = {"process": "TimerKickoff", "name": "x", "input": HOURLY}
    started = api.post("/api/instances", json=start)
    assert (started.status_code, started.location) == (201, f"/api/instances/{started.json['id']}")
    assert refusal(api.post("/api/instances", json=start))[0] == 409
    assert [it["name"] for it in api.get("/api/instances?status=waiting").json["items"]] == ["x"]

    timeline.advance("PT10M")
    assert api.get(started.location).json["status"] == "completed"
    assert api.post(f"{started.location}/abort").status_code == 200
    assert [it["outcome"] for it in api.get(f"{started.location}/history").json["items"]] == ["aborted", "completed"]


def test_an_instance_is_resumed_by_its_id(api, engine):
    id = engine.schedule("job", **HOURLY).instance
    engine.pause("job")
    assert api.post(f"/api/instances/{id}/resume").json["status"] == "waiting"


def test_the_routes_of_schedules_leave_other_instances_alone(api, engine):
    engine.define("Nap", {"wait": {"for": "PT1H"}})
    engine.start("Nap", name="nap")
    assert refusal(api.post("/api/schedules/nap/abort")) == (404, "'nap' is an instance of Nap, not a schedule")
    assert engine.instance("nap").status != "aborted"


def test_insight(api, timeline):
    api.put("/api/schedules/job", json={**HOURLY, "task": "tests.support.tasks:fail"})
    timeline.advance("PT10M")

    assert api.get("/api/schedules/job/why?time=09:00").json["verdict"] == "faulted"
    assert [it["at"] for it in api.get("/api/schedules/job/next?limit=1").json["slots"]] == ["2027-01-04T10:00:00Z"]
    preview = api.post("/api/preview?limit=2", json={"cron": "0 2 * * 0", "timezone": "UTC"}).json
    assert [it["at"] for it in preview["slots"]] == ["2027-01-10T02:00:00Z", "2027-01-17T02:00:00Z"]
    assert [it["name"] for it in api.get("/api/upcoming").json["items"]] == ["job"]
    assert [it["faulted"] for it in api.get("/api/activity?hours=2").json["items"]] == [1, 0]
    assert api.get("/api/counts").json["failing"] == 1
    assert [it["name"] for it in api.get("/api/nodes").json["items"]] == ["test"]
    assert [(it["kind"], it["name"]) for it in api.get("/api/attention").json["items"]] == [("failing", "job")]


def test_many_schedules_are_stored_together_or_not_at_all(api):
    status, detail = refusal(api.post("/api/schedules", json={"a": HOURLY, "b": {"interval": "PT"}}))
    assert (status, detail.partition(":")[0]) == (400, "b.interval")
    assert api.post("/api/schedules", json={"a": HOURLY, "b": HOURLY}).json == {"a": "created", "b": "created"}
