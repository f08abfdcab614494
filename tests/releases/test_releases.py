"""What a release has stored goes on. A released dump is never written again."""

import io
import json
import os
import sqlite3
import subprocess
import sys
import tarfile
import time
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest
import sqlalchemy as sa

from kickoff import Engine, StoreError
from kickoff.testing import ManualClock, Timeline
from tests.releases.fill import shown
from tests.support.databases import sql
from tests.support.history import story
from tests.support.needs import ROOT, lacking

RELEASED = "45ce94c"
DUMPS = sorted(Path(__file__).parent.glob("*.sql"))


def test_there_is_a_dump():
    assert DUMPS


@pytest.mark.parametrize("dump", DUMPS, ids=lambda dump: dump.stem)
def test_every_instance_of_an_earlier_release_goes_on(dump, tmp_path, calls):
    with closing(sqlite3.connect(tmp_path / "old.db")) as connection:
        connection.executescript(dump.read_text())
        [(installation,)] = connection.execute("SELECT value FROM kickoff_settings WHERE name = 'installation'")

    with Timeline("2027-01-04T09:05Z", db=f"sqlite:///{tmp_path}/old.db") as timeline:
        engine = timeline.engine
        assert engine.messages.send("Approval", "approve", {"order": 7, "by": "sales"}).outcome == "delivered"
        timeline.advance("PT25M")
        engine.resume("paused")
        timeline.advance("PT30M")

        assert story(engine, "retrying") == ["09:00:00 completed", "10:00:00 completed"]
        assert (calls.contexts[0].attempt, calls.contexts[0].idempotency_key) == (2, f"{installation}-1-1-6")
        assert story(engine, "paused")[1:3] == ["09:20:00-09:20:00 skipped 1 paused", "09:40:00 completed"]
        assert [f"{item.ended_at:%R} {item.outcome}" for item in timeline.history("bpel")] == [
            "09:00 completed",
            "09:45 completed",
        ]
        ended = {name: engine.instance(name) for name in ("parent", "branches", "approval")}
        assert {name: (it.status, it.output, f"{it.ended_at:%R}") for name, it in ended.items()} == {
            "parent": ("completed", "done", "09:20"),
            "branches": ("completed", 42, "09:30"),
            "approval": ("completed", "sales", "09:05"),
        }


@pytest.fixture(scope="session")
def released_code(tmp_path_factory):
    archive = subprocess.run(
        ["git", "archive", RELEASED, "engine", "workflows", "migrations"], cwd=ROOT, capture_output=True
    )
    if archive.returncode:
        lacking(f"the commit {RELEASED} is not in this copy's history")
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    for name in ("workflows", "migrations"):
        (folder / name).rename(folder / "engine" / "kickoff" / name)
    return folder / "engine"


def open_and_die_at(url, statement):
    """False if the upgrade had fewer statements."""
    statements = count()

    def die(*_):
        if next(statements) >= statement:
            raise KeyboardInterrupt

    sa.event.listen(sa.Engine, "before_cursor_execute", die)
    try:
        Engine(url, clock=ManualClock("2027-01-04T09:05Z")).close()
    except KeyboardInterrupt:
        return True
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", die)
    return False


@pytest.mark.slow
def test_a_database_that_the_released_code_wrote_is_upgraded_whole(released_code, blank_db, calls):
    command, environment = [sys.executable, "-m", "tests.releases.fill", blank_db], {"PYTHONPATH": str(released_code)}
    before = json.loads(subprocess.check_output(command, cwd=ROOT, env={**os.environ, **environment}))
    assert sql(blank_db, "SELECT version_num FROM kickoff_schema") == [("0005",)]
    [(last_chain,)] = sql(blank_db, "SELECT max(id) FROM kickoff_chains")

    sql(blank_db, "UPDATE kickoff_nodes SET seen_at = :now", now=time.time_ns() // 1000)
    with pytest.raises(StoreError, match=r"nodes of an older Kickoff are running on it \(test\)"):
        Engine(blank_db)
    sql(blank_db, "UPDATE kickoff_nodes SET seen_at = 0")
    assert next(statement for statement in count(5, 9) if not open_and_die_at(blank_db, statement)) > 30

    with Timeline("2027-01-04T09:05Z", db=blank_db) as timeline:
        engine = timeline.engine
        assert shown(engine) == before["shown"]
        assert engine.access.by_password("ops", "correct horse").role == "operator"
        assert engine.instance("blocked").status == "blocked"
        [failed] = engine.repairs.unrepaired("failing").items
        assert "was not kept; retry starts it anew" in engine.repairs.diagnose(failed.instance).obstacle
        assert engine.start("Approval", {"order": 8}, name="late").id == f"{last_chain + 1}.1"
        timeline.advance("PT1M")
        first_keys = {context.name: context.idempotency_key for context in reversed(calls.contexts)}
        assert first_keys == before["keys"]
        assert [(it.name, it.attempts) for it in engine.steps("midway").items] == [
            ("first", 1),
            ("second", 2),
            ("third", 1),
        ]
        assert story(engine, "manual") == ["09:05:00 completed (run)"] * 2
        assert engine.instance("late").output == "early"

        engine.messages.send("Approval", "approve", {"order": 7, "by": "sales"})
        timeline.advance("PT1H")
        assert story(engine, "running") == ["09:05:00 completed", "10:05:00 completed"]
        assert [(it.status, it.attempts) for it in engine.steps("1.1").items] == [("completed", 1), ("completed", 2)]
        assert [engine.instance(name).output for name in ("parent", "branches", "approval")] == ["done", 42, "sales"]
        assert engine.get_schedule("failing").failing_since is None
        assert len({context.idempotency_key for context in calls.contexts}) == len(calls)
