"""The activity `command`."""

import os
import shlex
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from kickoff.activities import command
from kickoff.activities.command import Command
from tests.support.activities import is_alive, new_context, pids_in
from tests.support.web import eventually


@pytest.mark.parametrize(
    ("fields", "stdout"),
    [
        ({"command": ["printf", "[%s]", "a b", "$HOME", 5]}, "[a b][$HOME][5]"),
        ({"command": "printf [%s] 'a b' '$HOME' ';' *"}, "[a b][$HOME][;][*]"),
        ({"command": "echo $WORD | tr a-z A-Z", "shell": True, "env": {"WORD": "hi"}}, "HI\n"),
        ({"command": "cat", "stdin": "grüß\n"}, "grüß\n"),
        ({"command": "cat"}, ""),
        ({"command": "pwd", "cwd": "/"}, "/\n"),
        ({"command": "true", "stdin": "never read" * 50_000}, ""),
        ({"command": r"printf 'a\0b'"}, "a\0b"),
        ({"command": "printenv RUN_NAME RUN_SLOT RUN_ATTEMPT"}, "job-1\n2027-01-04T08:55:00Z\n1\n"),
    ],
    ids=range(9),
)
def test_what_it_prints(run, fields, stdout):
    assert run(**fields).output == {"exitCode": 0, "stdout": stdout, "stderr": ""}


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"command": "sh -c 'echo one >&2; echo two >&2; exit 3'"}, "commandFailed: it exited with 3: two"),
        (
            {"command": "echo no entry for $PASSWORD >&2; exit 1", "shell": True, "env": {"PASSWORD": "open sesame"}},
            "commandFailed: it exited with 1: no entry for ***",
        ),
        ({"command": "false"}, "commandFailed: it exited with 1"),
        ({"command": "sh -c 'kill -9 $$'"}, f"commandFailed: it was killed by signal 9 ({signal.strsignal(9)})"),
        (
            {"command": "no-such-program x"},
            "commandNotStarted: cannot run 'no-such-program': No such file or directory",
        ),
        (
            {"command": "pwd", "cwd": "/absent"},
            "commandNotStarted: cannot enter the folder '/absent': No such file or directory",
        ),
    ],
)
def test_faults(run, fields, reason):
    assert run(**fields).reason == reason


def test_kickoffs_own_variables_are_not_inherited(monkeypatch):
    monkeypatch.setenv("KICKOFF_API_TOKEN", "hush")
    monkeypatch.setenv("OTHER", "kept")
    lines = Command(None).perform({"command": "env"}, new_context())["stdout"].splitlines()
    assert "OTHER=kept" in lines
    assert not [line for line in lines if line.startswith("KICKOFF_")]


def test_a_long_stdout_is_whole_and_a_long_stderr_keeps_its_start_and_its_end():
    result = Command(None).perform({"command": "seq 100000; seq 100000 >&2", "shell": True}, new_context())
    assert result["stdout"] == "".join(f"{n}\n" for n in range(1, 100_001))
    assert (result["stderr"][:4], result["stderr"][-13:]) == ("1\n2\n", "99999\n100000\n")
    assert f"[{588_895 - 65_536:,} bytes left out]" in result["stderr"]


def test_output_that_is_not_text_comes_as_base64(run):
    assert run(command=r"printf '\377ab'").output == {"exitCode": 0, "base64": "/2Fi", "stderr": ""}


@pytest.mark.parametrize("size", [2_000_000, 9_000_000])  # JSON takes six bytes for each
def test_output_that_is_too_large_is_not_kept(run, size):
    item = run(command=f"head -c {size} /dev/zero")
    assert (item.outcome, item.output, "8,388,608 bytes" in item.output_not_kept) == ("completed", None, True)
    failed = run(command=f"head -c {size} /dev/zero; echo why >&2; exit 1", shell=True)
    assert failed.output == {"exitCode": 1, "stderr": "why\n"}


@pytest.mark.parametrize("background", ["sleep 600", "yes"])
def test_a_background_process_that_holds_the_pipes_does_not_hold_the_run(run, tmp_path, background):
    try:  # `timeout` ends it even if the test is killed
        item = run(command=f"timeout 60 {background} & echo $! > pid", shell=True, cwd=str(tmp_path))
        assert (item.outcome, is_alive(*pids_in(tmp_path / "pid"))) == ("completed", True)
    finally:
        with suppress(OSError):
            os.kill(int((tmp_path / "pid").read_text()), signal.SIGTERM)


@pytest.mark.parametrize(("ending", "outcome"), [("abort", "aborted"), ("time", "faulted")])
def test_the_whole_group_ends_and_the_output_is_kept(timeline, tmp_path, monkeypatch, ending, outcome):
    monkeypatch.setattr(command, "GRACE_SECONDS", 0.5)
    script = """trap 'echo told; exit' TERM; echo begun; sh -c 'trap "" TERM; echo $PPID $$ > pids; sleep 600' & wait"""
    timeline.engine.schedule("job", command=script, shell=True, cwd=str(tmp_path), timeout="PT1M")
    timeline.settle(until=lambda: pids_in(tmp_path / "pids"))
    timeline.engine.abort("job") if ending == "abort" else timeline.clock.advance("PT1M")
    timeline.settle()

    eventually(lambda: not any(map(is_alive, pids_in(tmp_path / "pids"))), seconds=10)
    item = timeline.engine.history("job").items[0]
    assert (item.outcome, item.output["stdout"]) == (outcome, "begun\ntold\n")


NODE = """
import os, subprocess, time
from kickoff import Engine

def hang():
    with open("task", "w") as file:
        print(os.getpid(), subprocess.Popen(["sleep", "600"]).pid, file=file)
    time.sleep(600)

if __name__ == "__main__":
    engine = Engine("sqlite:///node.db")
    engine.schedule("command", command="trap '' TERM; sleep 600 & echo $$ $! > command; wait", shell=True)
    engine.schedule("task", task="node:hang", isolate=True)
    engine.start_node()
    time.sleep(600)
"""


def test_commands_and_isolated_tasks_die_with_their_node(tmp_path):
    (tmp_path / "node.py").write_text(NODE)
    with subprocess.Popen([sys.executable, "node.py"], cwd=tmp_path) as node:
        try:
            pids = [
                pid for name in ("command", "task") for pid in eventually(lambda name=name: pids_in(tmp_path / name))
            ]
            assert all(map(is_alive, pids))
        finally:
            node.kill()
    eventually(lambda: not any(map(is_alive, pids)), seconds=10)


SECRET = """a b' "$(echo run)" `echo run` \\ ; * ${env:HOME}"""


@pytest.mark.parametrize("shell", [False, True])
@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("${env:WORD}", "{}"),
        ("--key=${env:WORD}", "--key={}"),
        ('"it\'s ${env:WORD}"', "it's {}"),
        ("'say \"${env:WORD}'", 'say "{}'),
    ],
)
def test_a_secret_is_neither_split_nor_run(run, monkeypatch, tmp_path, shell, written, expected):
    monkeypatch.setenv("WORD", SECRET)
    arrived = tmp_path / "arrived"
    script = shlex.quote(f"printf '<%s>' \"$@\" > {arrived}")
    run(command=f"sh -c {script} sh {written}", shell=shell)
    assert arrived.read_text() == f"<{expected.format(SECRET)}>"


def test_a_secret_is_masked_in_what_is_kept(run, monkeypatch):
    monkeypatch.setenv("WORD", "hush-" * 100)
    item = run(command=["sh", "-c", 'echo "$0"; echo "$0" >&2; exit 1', "${env:WORD}"])
    assert (item.reason, item.output["stdout"]) == ("commandFailed: it exited with 1: ***", "***\n")


def test_it_runs_as_its_user_or_not_at_all(run, monkeypatch):
    if os.geteuid() == 0:
        assert run(command="id -un; echo $USER", shell=True, user="nobody").output["stdout"] == "nobody\nnobody\n"
    monkeypatch.setattr(os, "geteuid", lambda: 54321)
    assert "only a node that is root can switch users" in run(command="true", user="nobody").reason


def test_what_it_leaves_in_the_background_may_go_on_printing(run, tmp_path):
    script = "(until [ -e gate ]; do sleep 0.02; done; echo more; touch finished) &"
    assert run(command=script, shell=True, cwd=tmp_path).outcome == "completed"
    (tmp_path / "gate").touch()
    eventually((tmp_path / "finished").exists)
