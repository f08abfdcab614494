"""Someone with groups sees and touches nothing else, through any route."""

import pytest
import sqlalchemy as sa

from kickoff import task
from kickoff.console import create_app
from kickoff.management.repair.bulk import ACTIONS
from kickoff.model.errors import Fault, InvalidInput
from kickoff.store import groups
from tests.support.api import PASSWORD, refusal, with_token
from tests.support.databases import connect
from tests.support.needs import ROOT
from tests.support.routes import FOR_PROGRAMS, Person, every_request
from tests.support.tasks import TASK

HIDDEN = "confidential"
RANGE = {"from": "2027-01-04T08:00Z", "to": "2027-01-04T08:55Z"}
# With these, a request is refused only for whom it is from.
VALID = {
    ("GET", "backfill"): {"query_string": RANGE},
    ("GET", "why"): {"query_string": {"time": "02:00"}},
    ("POST", "backfill"): {"json": RANGE},
}
STEPS = [
    {"invoke": {"task": TASK}},
    {"if": "{{ fails }}", "then": {"throw": "broken"}},
    {"receive": "go", "match": {"to": "me"}},
]


def decline(why="declined"):
    print(why)
    raise Fault(why)


def fill(timeline, calls, prefix, group, mark):
    """Some of everything, with `mark` in all that it holds. Returns its names and its ids."""
    engine, own = timeline.engine, {"group": group} if group else {}

    def fail(context):
        raise Fault(mark)

    process, inputs = f"{prefix}Flow", {"fails": {"default": False}, "note": {"default": mark}}
    engine.define(process, {"description": mark, "inputs": inputs, "sequence": STEPS, **own})
    names = [f"{prefix}-{kind}" for kind in ("good", "bad", "paused", "parent", "named")]
    calls.on(names[0], lambda context: print(mark) or mark)
    calls.on(names[1], fail)
    for name in names[:3]:
        engine.schedule(name, interval="PT1H", task=TASK, description=mark, **own)
    engine.schedule(names[3], interval="PT1H", process=process, **own)
    started = [engine.start(process, name=names[4]), engine.start(process), engine.start(process, {"fails": True})]
    started.append(engine.enqueue(task(decline).using(**own), mark))
    timeline.settle()
    engine.pause(names[2], mark)
    engine.messages.send(process, "go", {"to": mark})
    return names, [it.id for it in started] + [engine.history(name).items[0].instance for name in names[:2]]


def stored(db):
    with connect(db) as connection:
        tables = {*sa.inspect(connection).get_table_names()} - {"kickoff_submissions"}
        return {table: connection.exec_driver_sql(f"SELECT * FROM {table}").all() for table in tables}


@pytest.mark.parametrize("theirs", ["crm", None])
def test_no_route_shows_or_changes_what_is_outside_ones_groups(app, timeline, calls, sqlite_db, tmp_path, theirs):
    engine = timeline.engine
    names, ids = fill(timeline, calls, "their", theirs, HIDDEN)
    engine.data_services.save_source("db", {"url": f"sqlite:///{tmp_path}/{HIDDEN}.db"})
    engine.data_services.save_operation("Staff", "find", {"source": "db", "sql": f"select '{HIDDEN}'"})
    engine.definitions.deploy([ROOT / "definitions/oracle", ROOT / "definitions/data_services/Calendar.dbs"])
    assert engine.data_services.definition("Calendar").namespace
    engine.pool("their-pool", concurrency=1, per_key=True)
    engine.pools.pause("their-pool")
    ids.append(engine.enqueue(task(decline).using(pool="their-pool", pool_key=HIDDEN, group=theirs), HIDDEN).id)
    fill(timeline, calls, "our", "billing", "ours")
    ids.append(engine.backfill(names[0], *RANGE.values())[0])
    person = Person(app, "operator", ["billing"])
    before = stored(sqlite_db)

    values = {"name": [*names, "theirFlow", "find", "Calendar"], "id": [*ids, *names], "backfill": ids[-1:]}
    values |= {"process": ["theirFlow", "BpelKickoff", "Calendar"], "service": ["Staff"], "pool": ["their-pool"]}
    values["message"] = [str(engine.messages.list(process="theirFlow").items[0].id)]
    about = [word for words in values.values() for word in words]
    values |= {"operation": ["go", "find"], "kind": ["process"], "action": ACTIONS}
    unlisted = {variable for rule in app.url_map.iter_rules() for variable in rule.arguments} - values.keys()
    assert unlisted == {"calendar", "filename", "node", "path", "ticket"}, "a new route needs something to ask for"

    extras = [{"query_string": {"name": names[0]}}, {"query_string": {"process": "theirFlow"}}]
    bodies = [{"json": {"process": "theirFlow"}}, {"data": {"name": names, "action": "abort"}}]
    for method, path in every_request(app, values):
        is_about_one = not {*path.split("/")}.isdisjoint(about)
        valid = VALID.get((method, path.rpartition("/")[2]), {})
        for options in [valid] if is_about_one else [{}, *(extras if method == "GET" else bodies)]:
            reply = person.ask(method, path, **options)
            assert "a fault of its own" not in reply.text, (method, path)
            assert HIDDEN not in reply.text, (method, path, options)
            assert is_about_one or options or "their-" not in reply.text, (method, path)
            if is_about_one and (method == "GET" or path.startswith(FOR_PROGRAMS)):
                assert reply.status_code in (403, 404), (method, path)
    assert stored(sqlite_db) == before


@pytest.mark.parametrize("few_chains", [200, 0])
def test_lists_and_counts_hold_exactly_ones_own(each_timeline, calls, monkeypatch, few_chains):
    monkeypatch.setattr(groups, "_FEW_CHAINS", few_chains)
    app = create_app(each_timeline.engine)
    fill(each_timeline, calls, "our", "billing", "ours")
    paths = ["/schedules", "/instances", "/instances?status=faulted", "/history", "/counts", "/attention", "/upcoming"]
    paths += ["/activity", "/schedules/our-good/changes"]
    everyone, person = with_token(app, "viewer"), Person(app, "operator", ["billing", "unused"])
    alone = [everyone.get(f"/api{path}").json for path in paths]
    fill(each_timeline, calls, "their", "crm", HIDDEN)

    assert [person.ask("GET", f"/api{path}").json for path in paths] == alone
    assert [it["process"] for it in person.ask("GET", "/api/messages").json["items"]] == ["ourFlow"]
    assert [it["name"] for it in person.ask("GET", "/api/definitions").json["items"]] == ["ourFlow"]
    assert "kickoff_schedules 4.0" in person.ask("GET", "/metrics").text


def test_one_operates_ones_own_groups(app, timeline, calls):
    names, ids = fill(timeline, calls, "our", "billing", "ours")
    person = Person(app, "operator", ["billing"])
    pages = ["/", "/nodes", "/history", "/definitions/process/ourFlow", *(f"/instances/{id}" for id in (*ids, *names))]
    requests = [("GET", path) for path in (*pages, "/schedules/our-bad", "/start/ourFlow")]
    requests += [
        ("POST", f"/api/schedules/our-bad/{action}") for action in ("run", "retry", "pause", "resume", "abort")
    ]
    assert [request for request in requests if person.ask(*request).status_code != 200] == []
    assert person.ask("POST", "/api/instances", json={"process": "ourFlow"}).status_code == 201
    assert person.ask("POST", "/api/processes/ourFlow/messages/go", json={"to": "me"}).json["outcome"] == "delivered"


def test_a_repair_in_bulk_reaches_only_ones_own(app, timeline, calls):
    _, ours = fill(timeline, calls, "our", "billing", "ours")
    fill(timeline, calls, "their", "crm", HIDDEN)
    found = Person(app, "operator", ["billing"]).ask("POST", "/api/instances/bulk/retry", json={"since": "2027-01-01"})
    assert sorted(found.json["ids"]) == sorted([ours[2], ours[3], ours[5]])


def test_a_job_and_its_retry_are_in_the_group_that_it_was_given(app, timeline):
    person, job = Person(app, "operator", ["billing"]), timeline.engine.enqueue(task(decline).using(group="billing"))
    timeline.engine.enqueue(decline)
    timeline.settle()
    retry = person.ask("POST", f"/api/instances/{job.id}/retry").json["id"]
    timeline.settle()
    assert [it["instance"] for it in person.ask("GET", "/api/history").json["items"]] == [retry, job.id]


def test_a_child_is_in_its_callers_group_and_a_schedule_takes_its_history_along(app, timeline):
    engine, person = timeline.engine, Person(app, "viewer", ["billing"])
    engine.define("Shared", {"empty": None})
    engine.schedule("job", interval="PT1H", process="Shared", group="billing")
    engine.start("Shared")
    timeline.settle()
    assert [it["process"] for it in person.ask("GET", "/api/history").json["items"]] == ["TimerKickoff", "Shared"]
    engine.edit("job", group="crm")
    assert [it["process"] for it in person.ask("GET", "/api/history").json["items"]] == ["Shared"]


def test_the_name_of_another_groups_ended_instance_cannot_be_taken(app, timeline):
    for group in ("billing", "crm"):
        timeline.engine.define(group, {"empty": None, "group": group})
    timeline.engine.start("crm", name="import")
    timeline.settle()
    reply = Person(app, "operator", ["billing"]).ask(
        "POST", "/api/instances", json={"process": "billing", "name": "import"}
    )
    assert refusal(reply) == (409, "name: 'import' is taken; choose another name")


def test_groups_outlive_a_change_of_role_and_never_limit_an_admin(api, engine):
    api.post("/api/users", json={"name": "dana", "password": PASSWORD, "groups": ["billing"]})
    assert api.put("/api/users/dana/role", json={"role": "operator"}).json["groups"] == ["billing"]
    assert api.put("/api/users/dana/role", json={"role": "operator", "groups": []}).json["groups"] == []
    with pytest.raises(InvalidInput, match="cannot limit an admin"):
        engine.access.create_token("ci", "admin", groups=["billing"])
