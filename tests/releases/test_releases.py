"""Each release's database, as `write.py` left it. A released dump is never written again."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from kickoff.testing import Timeline
from tests.support.history import story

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
