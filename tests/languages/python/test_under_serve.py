"""Workflows under a real `kickoff serve`, whose workers run their code."""

import pytest

from kickoff import Engine
from tests.support.server import Server
from tests.support.shop import ORDER, fulfil
from tests.support.web import eventually


@pytest.mark.slow
def test_no_finished_step_runs_again_after_a_kill(db, tmp_path):
    ledger = tmp_path / "ledger"
    ledger.touch()
    server = Server(db, tmp_path, env={"SHOP_LEDGER": str(ledger)})

    def finished():
        return [it.name for it in engine.steps(handle.id).items if it.status == "completed"]

    def kill_once(condition, hanging=None):
        with server:
            eventually(condition)
        if hanging:
            hanging.unlink()

    with Engine(db) as engine:
        handle = engine.enqueue(fulfil, ORDER, rest=1)
        for name in ("charge", "ship ink"):
            (tmp_path / name).touch()
        kill_once(lambda: "charge" in ledger.read_text(), tmp_path / "charge")
        kill_once(lambda: "ship ink" in ledger.read_text() and finished() == ["charge", "ship"], tmp_path / "ship ink")
        kill_once(lambda: engine.steps(handle.id).items[-1].name == "receive delivered")
        handle.send("delivered", {"order": ORDER.id})
        kill_once(lambda: "receive delivered" in finished())
        with server:
            assert handle.result(timeout=60) == "done"
    # Only the two that were cut off have run twice.
    assert sorted(ledger.read_text().splitlines()) == ["charge", "charge", "ship ink", "ship ink", "ship pen"]


TALKING = """
import asyncio, os
from kickoff import step, workflow

@workflow
async def talk():
    print("before")
    await asyncio.sleep(0.01)
    if not os.path.exists("crashed"):
        os.mkdir("crashed")
        os._exit(1)
    print("after")
    return os.getpid(), await step(os.getpid)
"""


@pytest.mark.slow
def test_the_body_runs_in_a_worker_outlives_its_crash_and_its_log_is_not_repeated_by_a_replay(sqlite_db, tmp_path):
    (tmp_path / "talking.py").write_text(TALKING)
    (tmp_path / "talk.yaml").write_text("processes: {Talk: {workflow: 'talking:talk'}}")
    with Server(sqlite_db, tmp_path, "--definitions", tmp_path) as server, Engine(sqlite_db) as engine:
        id = server.api("POST", "/instances", {"process": "Talk"}).json()["id"]
        assert server.process.pid not in engine.handle(id).result(timeout=60)
        assert [line.text for line in engine.logs(id).items] == ["before", "after"]
        page = server.log_in().get(f"{server.url}/instances/{id}").text
        assert page.partition('id="time-line"')[2].partition("</section>")[0].count("<rect") == 2
