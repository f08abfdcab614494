import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from kickoff.cli import main
from tests.support.needs import ROOT


@pytest.fixture
def kickoff(folder, monkeypatch):
    monkeypatch.chdir(folder.path)
    monkeypatch.delenv("KICKOFF_DB", raising=False)
    return lambda *words: CliRunner().invoke(main, words, catch_exceptions=False)


def test_check(kickoff, folder):
    folder.write("good.yaml", "schedules:\n  a: {process: Away}")
    result = kickoff("check", ".")
    assert (result.exit_code, result.stdout) == (0, "1 definition can be deployed.\n")
    assert result.stderr.startswith("good.yaml:2: warning: schedules.a.process: ")
    folder.write("bad.yaml", "schedules:\n  b: {count: 0}")
    result = kickoff("check", "good.yaml", "bad.yaml", "--json")
    assert (result.exit_code, [it["line"] for it in json.loads(result.stdout)["errors"]]) == (2, [2])
    assert sorted(path.name for path in Path().iterdir()) == ["bad.yaml", "good.yaml"]


@pytest.mark.parametrize(("name", "content"), [("notes.txt", "@daily ls"), ("a.xml", "<taks/>")])
def test_a_file_that_is_named_must_be_a_definition(kickoff, folder, name, content):
    folder.write(name, content)
    assert [kickoff("check", path).exit_code for path in (name, ".", "missing.yaml")] == [2, 0, 2]


def test_deploy_and_list(kickoff, folder):
    folder.write("a.yaml", "schedules:\n  a: {process: P}\nprocesses:\n  P: {empty: }")
    assert kickoff("deploy", "--dry-run", ".").stdout.endswith("Dry run, nothing stored: 2 created.\n")
    assert not Path("kickoff.db").exists()
    folder.write("bad.yaml", "[")
    result = kickoff("deploy", ".")
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (2, "Deployed: 2 created. 1 file cannot be loaded.")
    assert kickoff("deploy", "a.yaml").stdout == "Deployed: 2 unchanged.\n"
    listed = json.loads(kickoff("definitions", "--json").stdout)["items"]
    assert [(it["name"], it["version"]) for it in listed] == [("P", 1), ("TimerKickoff", 1)]


def test_the_examples_run(timeline, folder, web, monkeypatch):
    monkeypatch.setenv("KICKOFF_OWN_URL", web.url)
    report = timeline.engine.definitions.serve(ROOT / "definitions", timeline.node)
    assert (report.errors, report.warnings) == ([], [])
    timeline.engine.run("intranet.Reindex")
    timeline.advance("1m")
    history = timeline.history()
    assert [(item.name, item.reason) for item in history if item.outcome != "completed"] == []
    expected = {"hello", "web-task", "Reminder", "intranet.Linkchecker", "intranet.Reindex", "crontab-greeting"}
    assert expected <= {item.name for item in history}
