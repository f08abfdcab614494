import pytest

from kickoff import KickoffError
from kickoff.model.schedule import Schedule
from tests.support.history import next_slot
from tests.support.needs import ROOT
from tests.support.tasks import TASK

START = "/start/TimerKickoff"
GOOD = {"name": "job", "startDate": "2027-01-04T09:00:00Z", "interval": "PT30M"}


def test_it_has_every_field_of_a_schedule_with_the_common_ones_first(admin):
    names = [name for name in admin.open(START).form("Start").inputs.keys() if not name.startswith(("_", "csrf"))]  # noqa: SIM118
    assert names[:6] == ["name", "startDate", "interval", "cron", "timezone", "url"]
    assert sorted({name.partition(".")[0] for name in names[1:]}) == sorted(Schedule.model_json_schema()["properties"])
    assert len(names) == len({*names})


def test_only_what_was_typed_is_stored(admin, engine):
    page = admin.open(START).press("Start", GOOD, interval=" PT30M ")
    assert page.text("//h1") == "job waiting"
    assert engine.get_schedule("job").fields == {"startDate": "2027-01-04T09:00:00Z", "interval": "PT30M"}
    assert [(it.actor, it.action, it.target) for it in engine.access.audit_log(1).items] == [("admin", "start", "job")]


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        (
            {"url": "http://127.0.0.1:9/a", "headers": "X-A: b: c\r\n\r\nX-B=d\r\n", "body": '{"n": 1}'},
            {"url": "http://127.0.0.1:9/a", "headers": {"X-A": "b: c", "X-B": "d"}, "body": {"n": 1}},
        ),
        ({"command": "[ -f x ]\r\necho", "shell": "true"}, {"command": "[ -f x ]\necho", "shell": True}),
        ({"command": '["a b", "c"]', "env": '{"A": " b"}'}, {"command": ["a b", "c"], "env": {"A": " b"}}),
        ({"task": TASK, "input": '{"n": 1}', "retries": "2"}, {"task": TASK, "input": {"n": 1}, "retries": 2}),
        ({"operation": "A.b", "pinnedServers": "x, y"}, {"operation": "A.b", "pinnedServers": ["x", "y"]}),
        ({"mail.to": "a@example.com", "mail.subject": "Hi"}, {"mail": {"to": ["a@example.com"], "subject": "Hi"}}),
        ({"celery": "add", "args": "[1, 2]"}, {"celery": "add", "args": [1, 2]}),
    ],
)
def test_each_kind_of_task_can_be_made(admin, engine, typed, stored):
    engine.data_services.save_source("db", {"url": "sqlite:///unused.db"})
    engine.data_services.save_operation("A", "b", {"source": "db", "sql": "select 1"})
    admin.open(START).press("Start", typed, name="job", manual="true")
    assert engine.get_schedule("job").fields == {**stored, "manual": True}


def test_bad_input_gets_the_engines_message_at_its_field_and_is_kept(admin, engine):
    engine.schedule("live", manual=True)
    mistakes = [
        *(("interval", text) for text in ("PT0S", "-P1D", "PT", "P0.5M", "30")),
        ("startDate", "2027-02-30T09:00:00Z"),
        ("timezone", "Europe/Atlantis"),
        ("count", "many"),
        ("name", "live"),
        ("name", "a/b"),
    ]
    blank = admin.open(START)
    for field, text in mistakes:
        typed = {**GOOD, field: text}
        with pytest.raises(KickoffError) as refusal:
            engine.start("TimerKickoff", {it: typed[it] for it in typed if it != "name"}, name=typed["name"])
        page = blank.press("Start", typed)
        assert page.status == (409 if text == "live" else 400)
        assert page.text(f"//*[@id='about-{field}']/*[@role='alert']") == str(refusal.value)
        assert {it: page.form("Start").fields[it] for it in typed} == typed
        assert not page.tree.xpath("//details[not(@open)]//*[@aria-invalid]")
    assert [it.name for it in engine.schedules().items] == ["live"]


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ({"intervall": "PT1M"}, "intervall: unknown field; did you mean 'interval'?"),
        ({"input": '{"a": '}, "input: malformed JSON at line 1, column 7"),
        ({"url": "http://127.0.0.1:9/", "body": '{"a": }'}, "body: malformed JSON at line 1, column 7"),
        ({"url": "http://127.0.0.1:9/", "headers": "A: 1\nA: 2"}, "headers: 'A' is given twice"),
        ({"url": "http://127.0.0.1:9/", "task": TASK}, "task: cannot stand beside url"),
    ],
)
def test_other_mistakes_store_nothing(admin, engine, typed, message):
    page = admin.open(START).press("Start", GOOD | typed)
    assert page.text("//*[@role='alert']").startswith(message)
    assert engine.instances().items == []


def test_the_preview_marks_clock_changes_and_stores_nothing(admin, engine):
    page = admin.open(START).press("Preview", startDate="2027-03-27 09:00", interval="P1D", timezone="Europe/Berlin")
    assert "Every day (Europe/Berlin)" in page.text("//*[@id='preview']")
    assert "2027-03-28 09:00:00 CEST" in page.text("//*[@id='preview']//li[contains(., 'clocks have gone forward')]")
    assert engine.instances().items == []


def test_another_process_gets_a_form_from_its_inputs(admin, engine):
    inputs = {"name": "string", "times": {"type": "integer", "default": 2}, "tags": {"type": "list", "default": []}}
    engine.define("Greet", {"inputs": inputs, "sequence": [{"wait": {"for": "PT1H"}}]})
    refused = admin.open("/start/Greet").press("Start", name="Ada", times="twice")
    assert refused.text("//*[@id='about-times']/p") == "times: 'twice' is not of the type integer"
    refused.press("Start", times="", tags='["a"]', _name="greeting")
    assert engine.instance("greeting").input == {"name": "Ada", "times": 2, "tags": ["a"]}


AWKWARD = [
    {"url": "http://127.0.0.1:9/", "body": '{"looks": "like JSON"}', "headers": {"X-A": "${env:A}"}, "retries": 3},
    {"url": "http://127.0.0.1:9/", "body": 0, "description": "one\r\ntwo ", "pinnedServers": ["a,b", "c d"]},
    {"command": ["sh", "-c", "a\nb"], "env": {"A": " x\n", "B": ""}, "stdin": " ", "onCrash": "fault"},
    {"mail": {"to": ["a@example.com"], "subject": "a\nb", "body": "x"}, "catchUp": "none", "allowConcurrent": True},
    {"task": TASK, "input": {}, "repeatCount": 0, "timeout": "5 minutes"},
]


@pytest.mark.parametrize("fields", AWKWARD)
def test_an_edit_changes_only_what_was_touched(admin, engine, timeline, fields):
    before = engine.schedule("job", start_date="2027-01-04 09:00", interval="30m", timezone="UTC", **fields).fields
    form = admin.open("/schedules/job/edit")
    assert "Nothing was changed." in form.press("Save").text()
    engine.edit("job", jitter="PT1S")
    assert "Changed group." in form.press("Save", group="reports").text()
    assert engine.get_schedule("job").fields == {**before, "jitter": "PT1S", "group": "reports"}
    assert next_slot(engine, "job") == "01-04 09:00:00"


def test_an_edit_can_empty_fields_and_change_the_kind(admin, engine):
    engine.schedule("job", interval="PT1H", allow_concurrent=True, mail={"to": "a@example.com", "subject": "Hi"})
    admin.open("/schedules/job/edit").press("Save", {"mail.subject": "Bye"})
    assert engine.get_schedule("job").fields["mail"] == {"to": ["a@example.com"], "subject": "Bye"}
    refused = admin.open("/schedules/job/edit").press("Save", cron="@daily", allowConcurrent=None)
    assert refused.text("//*[@role='alert']").startswith("cron: cannot stand beside interval")
    refused.press("Save", {"interval": "", "mail.to": "", "mail.subject": "", "task": TASK})
    assert engine.get_schedule("job").fields == {"cron": "@daily", "task": TASK}


@pytest.mark.parametrize(
    "change", [{"group": "g"}, {"interval": "PT7M"}, {"count": "3"}, {"interval": "", "cron": "*/5 * * * *"}]
)
def test_an_edits_preview_shows_the_slots_that_follow_it(admin, engine, timeline, change):
    engine.schedule("job", interval="PT10M", timezone="Asia/Tokyo")
    timeline.advance("PT13M")
    form = admin.open("/schedules/job/edit")
    previewed = form.press("Preview", change).tree.xpath("//*[@id='preview']//li/time/@datetime")
    form.press("Save", change)
    assert previewed == [slot.at.isoformat() for slot in engine.insight.outlook("job").slots] != []


def test_a_schedule_says_which_file_it_comes_from(admin, engine, tmp_path):
    (tmp_path / "jobs.yaml").write_text("schedules: {job: {interval: PT1H}}")
    engine.definitions.deploy(tmp_path / "jobs.yaml")
    assert "jobs.yaml" in admin.open("/schedules/job").text()
    assert "jobs.yaml" in admin.open("/schedules/job/edit").text("//*[contains(@class, 'warning')]")


def test_an_aborted_schedule_can_be_started_anew(admin, engine):
    engine.schedule("job", interval="PT1H", group="g")
    page = admin.open("/schedules/job").press("Abort this schedule")
    [link] = page.tree.xpath("//a[. = 'Start anew']/@href")
    assert admin.open(link).press("Start").text("//h1") == "job waiting"
    assert engine.get_schedule("job").fields == {"interval": "PT1H", "group": "g"}


def test_a_bpel_process_is_started_from_its_schema_and_drawn(admin, engine, timeline):
    engine.definitions.deploy(ROOT / "definitions" / "oracle")
    page = admin.open("/start/BpelKickoff").press("Start", startDate="2030-01-01T09:00:00Z", interval="PT30M")
    timeline.settle()
    page = admin.open(page.url)
    assert page.text("//*[@aria-current='step']") == "WaitForStartDate wait · waiting"
    assert "PT30M" in page.text("//*[@id='variables']")
    assert page.press("Abort").text("//h1").endswith("aborted")
