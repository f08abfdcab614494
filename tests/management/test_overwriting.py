"""Nothing is overwritten in silence, and each change is recorded once, whoever asks."""

import pytest
from click.testing import CliRunner

from kickoff import Conflict
from kickoff.cli import main
from kickoff.console import create_app
from tests.support.api import with_token
from tests.support.databases import sql
from tests.support.history import next_slot, story
from tests.support.tasks import TASK, fail

NINE = "2027-01-04T09:00:00Z"


def folder(path, text):
    path.mkdir(exist_ok=True)
    (path / "jobs.yaml").write_text(text)
    return path


@pytest.mark.parametrize(
    "template", ["schedules: {{job: {{interval: {}}}}}", "processes: {{job: {{wait: {{for: {}}}}}}}"]
)
def test_a_second_folder_takes_a_name_only_when_told_to(each_timeline, tmp_path, template):
    deploy = each_timeline.engine.definitions.deploy
    first, second = folder(tmp_path / "a", template.format("PT1H")), folder(tmp_path / "b", template.format("PT2H"))
    deploy(first)
    report = deploy(second)
    [error] = report.errors
    assert (error.file, str(first / "jobs.yaml") in error.message) == (str(second / "jobs.yaml"), True)
    assert [it.change for it in deploy(first).definitions] == ["unchanged"]
    assert [it.change for it in deploy(second, take_over=True).definitions] == ["updated"]
    moved = deploy(second.rename(tmp_path / "c"))
    assert (moved.errors, [it.change for it in moved.definitions]) == ([], ["unchanged"])


def test_an_edit_holds_until_its_file_changes_the_schedule_or_it_is_reverted(each_timeline, tmp_path):
    engine = each_timeline.engine

    def load(interval, other="PT1H"):
        engine.definitions.deploy(
            folder(tmp_path / "a", f"schedules: {{job: {{interval: {interval}}}, other: {{interval: {other}}}}}")
        )
        schedule = engine.get_schedule("job")
        return schedule.fields["interval"], schedule.differs_from_file

    assert load("PT1H") == ("PT1H", False)
    engine.edit("job", interval="PT5M")
    engine.edit("job", description="for now")
    assert load("PT1H") == load("PT1H", other="PT9H") == ("PT5M", True)
    assert load("PT2H") == ("PT2H", False)
    engine.schedule("job", interval="PT5M")
    assert engine.revert("job").fields == {"interval": "PT2H"}
    with pytest.raises(Conflict, match="nothing to revert"):
        engine.revert("job")


@pytest.mark.parametrize("how", ["schedule", "start"])
def test_a_schedule_that_is_created_again_after_an_abort_runs_on_and_repeats_no_slot(each_timeline, calls, how):
    engine, fields = each_timeline.engine, {"startDate": NINE, "interval": "PT1H", "catchUp": "all", "task": TASK}
    engine.schedule("job", **fields)
    each_timeline.advance("PT90M")
    engine.abort("job")
    each_timeline.advance("PT2H")
    if how == "schedule":
        assert engine.put_schedule("job", fields)[0] == "created"
    else:
        engine.start("TimerKickoff", fields, name="job")
    each_timeline.advance("PT1H")
    assert (calls.slots(), next_slot(engine, "job")) == (["09:00:00", "10:00:00", "13:00:00"], "01-04 14:00:00")


def test_a_single_run_that_has_completed_cannot_be_started_anew_for_the_same_slot(timeline, calls):
    timeline.engine.schedule("job", start_date=NINE, task=TASK)
    timeline.advance("PT1H")
    with pytest.raises(Conflict, match="has run all of these slots"):
        timeline.engine.start("TimerKickoff", {"startDate": NINE, "task": TASK}, name="job")


def test_an_abort_outlasts_a_reload_of_the_file(timeline, tmp_path):
    timeline.engine.definitions.deploy(path := folder(tmp_path / "a", "schedules: {job: {interval: PT1H}}"))
    timeline.engine.abort("job")
    timeline.engine.definitions.deploy(path)
    assert timeline.engine.get_schedule("job").status == "aborted"


def test_each_change_is_recorded_once_with_before_and_after(each_timeline, db, tmp_path):
    engine = each_timeline.engine
    api = with_token(create_app(engine), "admin")
    for _ in range(2):
        engine.definitions.deploy(folder(tmp_path / "a", "schedules: {job: {interval: PT1H}}"))
    for _ in range(2):
        api.patch("/api/schedules/job", json={"interval": "PT2H"})
        assert CliRunner().invoke(main, ["pause", "job", "--reason", "month end", "--db", db]).exit_code == 0
    engine.pause("job")
    changes = api.get("/api/schedules/job/changes").json["items"][::-1]
    assert [(it["who"].rpartition(" (")[2], it["action"], it["before"], it["after"]) for it in changes] == [
        ("Python)", "schedule", None, {"interval": "PT1H"}),
        ("token:admin-0", "edit", {"interval": "PT1H"}, {"interval": "PT2H"}),
        ("command line)", "pause", {"status": "waiting"}, {"status": "paused", "reason": "month end"}),
    ]
    assert "interval: PT1H -> PT2H" in CliRunner().invoke(main, ["changes", "job", "--db", db]).output


def test_a_failure_that_mends_itself_at_once_is_still_told_of_and_the_webhook_is_not_stored(
    each_timeline, db, calls, web, monkeypatch
):
    monkeypatch.setenv("KICKOFF_ALERT", f"{web.url}/hooks/s3cr3t-path")
    calls.on("job", lambda context: len(calls) == 1 and fail(context))
    each_timeline.engine.schedule("job", interval="PT0.5S", count=2, task=TASK)
    each_timeline.advance("PT1S")
    assert story(each_timeline.engine, "job") == ["08:55:00 faulted", "08:55:00 completed"]
    assert [(it.path, b"is failing" in it.body) for it in web.requests] == [
        ("/hooks/s3cr3t-path", True),
        ("/hooks/s3cr3t-path", False),
    ]
    assert "s3cr3t" not in str(sql(db, "SELECT detail FROM kickoff_history"))


def test_a_message_that_expires_is_in_the_history_and_raises_an_alert(each_timeline, web, monkeypatch):
    monkeypatch.setenv("KICKOFF_ALERT", web.url)
    each_timeline.engine.define("Approval", {"receive": "approve"})
    each_timeline.engine.messages.send("Approval", "approve", {"order": 7})
    each_timeline.advance("P8D")
    each_timeline.do_chores()
    [lost] = each_timeline.engine.history(outcome="skipped").items
    assert (lost.process, lost.output, lost.reason.startswith("expired: ")) == ("Approval", {"order": 7}, True)
    assert [b"has lost a message" in request.body for request in web.requests] == [True]


def test_a_pools_limits_that_were_set_by_hand_hold_until_its_file_changes_them(each_timeline, tmp_path):
    engine = each_timeline.engine

    def deploy(concurrency, **options):
        (tmp_path / "pools.yaml").write_text(f"pools: {{vendor: {{concurrency: {concurrency}}}}}")
        warnings = engine.definitions.deploy([tmp_path], **options).warnings
        return engine.pools.get("vendor").concurrency, len(warnings)

    assert deploy(8) == (8, 0)
    engine.pool("vendor", concurrency=1)
    assert [deploy(8), deploy(8), deploy(6)] == [(1, 1), (1, 1), (6, 0)]
    engine.pool("vendor", concurrency=1)
    assert deploy(6, take_over=True) == (6, 0)
