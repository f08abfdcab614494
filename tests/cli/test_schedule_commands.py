import re
import subprocess
import sys

import pytest

from kickoff.cli import _MODULES
from tests.support.needs import ROOT
from tests.support.tasks import TASK, fail

FUTURE = ("--start-date", "2099-01-04T09:00:00Z", "--interval", "PT30M")


@pytest.mark.parametrize("command", _MODULES)
def test_every_command_has_help(kickoff, command):
    assert f"{command} [OPTIONS]" in kickoff(command, "--help")


def test_help_imports_nothing_heavy():
    program = "import sys; from kickoff.cli import main; main(['--help'], standalone_mode=False); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert not {"sqlalchemy", "pydantic", "flask"} & set(modules)


def test_a_server_imports_no_library_for_a_feature_that_is_off():
    program = "import sys, kickoff.cli.serve; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert not {"requests", "cryptography", "holidays", "elementpath", "opentelemetry"} & set(modules)


def test_a_schedule_from_creation_to_abort(kickoff):
    assert kickoff("schedule", "job", *FUTURE) == (
        "job: created. Every 30 minutes (UTC). Next slot: 2099-01-04 09:00:00Z.\n"
    )
    assert kickoff("schedule", "job", *FUTURE).startswith("job: unchanged")
    assert kickoff("list").splitlines()[1].split() == ["job", "waiting", "2099-01-04", "09:00:00Z", "0", "PT30M"]
    assert kickoff("pause", "job", "--reason", "migration") == "job: paused\n"
    assert "migration" in kickoff("show", "job")
    assert kickoff("resume", "job", "--json")["status"] == "waiting"
    assert kickoff("abort", "job") == "job: aborted\n"
    assert [item["outcome"] for item in kickoff("history", "job", "--json")["items"]] == ["aborted"]


def test_options_become_fields(kickoff):
    options = ("--url", "http://127.0.0.1:9/x", "--headers", "A=1", "--headers", '{"B": "2"}', "--allow-concurrent")
    kickoff("schedule", "job", *FUTURE, *options, "--retries", "2")
    fields = kickoff("edit", "job", "--no-allow-concurrent", "--unset", "start-date", "--json")["fields"]
    assert fields == {"interval": "PT30M", "url": "http://127.0.0.1:9/x", "headers": {"A": "1", "B": "2"}, "retries": 2}


def test_start_and_show_an_instance(kickoff):
    started = kickoff("start", "TimerKickoff", "--name", "job", "startDate=2099-01-04", "interval=P1D", "--json")
    assert "wait for the slot  waiting" in kickoff("show", started["id"])
    assert started["id"] in kickoff("list", "--instances")


def test_one_unknown_name_stops_a_command_before_it_acts(kickoff):
    kickoff("schedule", "job", *FUTURE)
    assert kickoff("abort", "job", "other", fails=2) == "Error: nothing is named 'other'\n"
    assert kickoff("show", "job", "--json")["status"] == "waiting"


@pytest.mark.parametrize("words", [("list",), ("abort", "job"), ("schedule", "job", "--interval", "PT0S")])
def test_only_commands_that_store_something_create_the_database(kickoff, tmp_path, words):
    kickoff(*words, "--db", "sqlite:///new.db", fails=2)
    assert not [*tmp_path.glob("*.db")]


def test_run_retry_and_backfill(kickoff, timeline, calls):
    calls.on("job", fail)
    timeline.clock.set("2020-01-04T09:00Z")
    timeline.engine.schedule("job", interval="PT1H", count=1, task=TASK)
    timeline.settle()
    span = ("--from", "2020-01-04 10:00", "--to", "2020-01-04 11:00")
    assert "2 slots" in kickoff("backfill", "job", *span, "--dry-run")
    for words in (("retry", "job"), ("backfill", "job", *span), ("run", "job")):
        kickoff(*words)
    timeline.clock.set("now")
    timeline.settle()
    assert [item.origin for item in timeline.history("job")] == [None, "retry", "backfill", "backfill", "run"]


def test_output_cannot_steer_the_terminal(kickoff, timeline, calls):
    def shout(context):
        raise RuntimeError("\x1b]0;title\x07")

    calls.on("job", shout)
    timeline.engine.schedule("job", task=TASK)
    timeline.settle()
    assert r"RuntimeError: \x1b]0;title\x07" in kickoff("history")


def test_next_marks_clock_changes(kickoff):
    rule = ("--cron", "30 2 * * *", "--timezone", "America/New_York", "--after", "2027-03-13", "-n", "3")
    assert kickoff("next", *rule).splitlines()[2:] == [
        "Sat  2027-03-13 02:30:00-05:00",
        "Sun  2027-03-14 03:30:00-04:00  clocks have gone forward 1 hour",
        "Mon  2027-03-15 02:30:00-04:00",
    ]


def test_show_lists_queued_runs_and_no_next_slot_during_a_pause(kickoff):
    kickoff("schedule", "job", "--start-date", "2099-01-01", "--interval", "P1D")
    id = kickoff("run", "job", "--json")["id"]
    kickoff("pause", "job")
    shown = kickoff("show", "job")
    assert (shown.splitlines()[-1].split()[0], "Next slot" in shown) == (id, False)


def test_a_filter_that_does_not_apply_is_refused_rather_than_ignored(kickoff):
    assert "--group" in kickoff("list", "--instances", "--group", "billing", fails=2)


def test_next_takes_a_schedule_by_name(kickoff):
    kickoff("schedule", "job", "--start-date", "2099-01-31 09:00Z", "--interval", "P1M", "--count", "2")
    assert kickoff("next", "job").splitlines()[2:] == ["Sat  2099-01-31 09:00:00Z", "Sat  2099-02-28 09:00:00Z"]
    assert "if 'hours' is part of a value, quote that" in kickoff("next", "--interval", "2", "hours", fails=2)
    assert "put --cron or --interval before it" in kickoff("next", "*/5 * * * *", fails=2)


def test_the_documented_simulation_plays_the_examples(kickoff):
    [words] = re.findall(r"^kickoff simulate definitions (.*)", (ROOT / "docs/testing.md").read_text(), re.MULTILINE)
    assert "skipped, outage" in kickoff("simulate", str(ROOT / "definitions"), *words.split())


def test_simulate_plays_an_outage_and_touches_nothing(kickoff, tmp_path, web):
    (tmp_path / "jobs.yaml").write_text(
        f"schedules:\n  job: {{startDate: 2027-01-04T09:00:00Z, interval: PT15M, url: '{web.url}'}}\n"
    )
    span = ("--from", "2027-01-04", "--to", "2027-01-04T11:15", "--outage", "2027-01-04T09:00..2027-01-04T11:00")
    assert kickoff("simulate", "jobs.yaml", *span).splitlines()[1:4] == [
        "2027-01-04 09:00:00Z  job   runs late, at 2027-01-04 11:00:00Z",
        "2027-01-04 09:15:00Z  job   skipped, outage: 8 slots, to 2027-01-04 11:00:00Z",
        "2027-01-04 11:15:00Z  job   runs",
    ]
    assert (web.requests, kickoff("list")) == ([], "There are none.\n")
    assert "choose a shorter one, or leave out 'job'" in kickoff(
        "simulate", "jobs.yaml", "--from", "2027-01-04", "--to", "2099-01-01", fails=2
    )


def test_simulate_shows_slots_in_their_schedules_zone(kickoff, tmp_path):
    (tmp_path / "jobs.yaml").write_text("schedules:\n  job: {cron: 0 9 * * *, timezone: Asia/Tokyo}\n")
    printed = kickoff("simulate", "jobs.yaml", "--from", "2027-01-04T12:00", "--to", "2027-01-05T12:00")
    assert "2027-01-05 09:00:00+09:00  job" in printed


def test_a_schedule_that_cannot_run_yet_is_stored_with_a_warning(kickoff):
    printed = kickoff("schedule", "job", *FUTURE, "--operation", "Parts.find")
    assert printed.endswith("Warning: operation: there is no operation 'Parts.find'\n")
