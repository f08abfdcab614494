"""Real processes on the real clock: killed, stopped, forked and embedded."""

import os
import signal
import subprocess
import sys
import threading
from collections import Counter

import pytest
import requests

from kickoff import Engine
from kickoff.model.clock import SECOND, from_iso, to_instant
from tests.support import ledger
from tests.support.databases import connect, sql
from tests.support.needs import ROOT
from tests.support.server import Server
from tests.support.tasks import TASK
from tests.support.web import eventually, free_port

EMBEDDING = """
import os
from kickoff import Engine

engine = Engine(os.environ["KICKOFF_DB"])
engine.start_node()

def app(environ, start_response):
    engine.pause("idle")
    start_response("200 OK", [])
    return [b"paused"]
"""
FATAL = """
import multiprocessing, os, signal, sys, time
from kickoff import Engine

def kill(context):
    with open("attempts", "a") as file:
        print(context.attempt, context.idempotency_key, file=file)
    os.kill(os.getpid(), signal.SIGKILL)

def serve():
    with Engine(sys.argv[1]) as engine, engine.running():
        while engine.get_schedule("fatal").runs < 1 or engine.get_schedule("other").runs < 3:
            time.sleep(0.05)

if __name__ == "__main__":
    for _ in range(4):
        (node := multiprocessing.get_context("fork").Process(target=serve)).start()
        node.join()
        print(node.exitcode)
"""
SPAWNING = """
import multiprocessing, os, signal, sys, time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

def terminates():
    (child := multiprocessing.get_context("fork").Process(target=time.sleep, args=[20])).start()
    child.terminate()
    child.join()
    return child.exitcode

def forks():
    if (child := os.fork()) == 0:
        signal.alarm(20)
        sys.exit(3)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

def never_ends():
    work = ThreadPoolExecutor().submit(time.sleep, 600)
    Path("begun").touch()
    work.result()
"""


@pytest.fixture
def engine(sqlite_db):
    with Engine(sqlite_db) as engine:
        yield engine


def slots_called(web):
    return [from_iso(request.headers["Kickoff-Slot"]) for request in web.requests]


def test_a_killed_server_catches_up_and_keeps_its_grid(db, web, tmp_path):
    in_third_call, killed = threading.Event(), threading.Event()

    def respond(request):
        if len(web.requests) == 3:
            in_third_call.set()
            killed.wait(60)
        return 200, {}, b""

    web.respond = respond
    with Server(db, tmp_path, "--no-console") as server, Engine(db) as engine:
        start = to_instant(engine.schedule("job", interval="PT1S", url=web.url).next_slot)
        assert in_third_call.wait(60)
        server.kill()
        killed.set()
        overdue = slots_called(web)[2]
        eventually(lambda: to_instant(engine.now()) > overdue + SECOND)
        server.start()
        eventually(lambda: len(web.requests) > 4)
        assert server.api("POST", "/schedules/job/abort").ok
        assert server.kill(signal.SIGTERM) == 0
        job = engine.get_schedule("job")

    with connect(db) as connection:
        stretches = ledger.stretches(connection, job.instance.split(".")[0])
    assert ledger.gaps_and_overlaps(stretches, start, SECOND) == []
    run, missed, *later = (stretch for stretch in stretches if stretch.first >= overdue)
    assert (run.outcome, missed.outcome) == ("completed", "skipped")
    # On a busy machine the rerun itself may last past a slot.
    assert slots_called(web)[4] in [stretch.first for stretch in later[:2]]
    assert [slot for slot, calls in Counter(slots_called(web)).items() if calls > 1] == [overdue]
    assert web.requests[2].headers["Idempotency-Key"] == web.requests[3].headers["Idempotency-Key"]
    assert (job.status, sql(db, "SELECT id FROM kickoff_instances")) == ("aborted", [])


def test_sigterm_lets_a_short_run_end_and_hands_a_long_one_back(engine, sqlite_db, web, tmp_path):
    may_end = {"/short": threading.Event(), "/long": threading.Event()}
    web.respond = lambda request: (may_end[request.path].wait(60), (200, {}, b""))[1]
    engine.schedule_all({name: {"url": f"{web.url}/{name}"} for name in ("short", "long")})
    with Server(sqlite_db, tmp_path, "--no-console", "--drain", 2) as server:
        eventually(lambda: len(web.requests) == 2)
        server.process.send_signal(signal.SIGTERM)
        eventually(lambda: "Stopping" in server.log.read_text())
        engine.schedule("new", url=f"{web.url}/short")
        may_end["/short"].set()
        assert server.process.wait(60) == 0
    may_end["/long"].set()

    assert [(run.name, run.outcome) for run in engine.history().items] == [("short", "completed")]
    assert sql(sqlite_db, "SELECT DISTINCT owner, crashes FROM kickoff_instances") == [(0, 0)]
    assert (len(web.requests), sql(sqlite_db, "SELECT id FROM kickoff_nodes")) == (2, [])


@pytest.mark.parametrize(("options", "nodes"), [([], 4), (["--preload"], 1)])
def test_gunicorns_workers_share_one_sqlite_file(engine, sqlite_db, web, tmp_path, options, nodes):
    (tmp_path / "embedding.py").write_text(EMBEDDING)
    engine.schedule("idle", start_date="2100-01-01")
    address = f"127.0.0.1:{free_port()}"
    command = [sys.executable, "-m", "gunicorn", "-w", "4", "-b", address, *options, "embedding:app"]
    environment = {**os.environ, "KICKOFF_DB": sqlite_db, "HOME": str(tmp_path)}
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as gunicorn:
        try:
            eventually(lambda: len(sql(sqlite_db, "SELECT id FROM kickoff_nodes")) == nodes)
            engine.schedule("job", interval="100ms", count=10, catch_up="all", url=web.url)
            eventually(lambda: engine.get_schedule("job").status == "finished")
            assert requests.get(f"http://{address}", timeout=60).text == "paused"
        finally:
            gunicorn.terminate()

    assert len(web.requests) == len({*slots_called(web)}) == len(engine.history("job").items) == 10
    assert sql(sqlite_db, "SELECT id FROM kickoff_nodes") == [], "each node has left as its process ended"


def test_a_task_that_kills_its_process_is_faulted_after_three_crashes(engine, sqlite_db, tmp_path):
    (tmp_path / "fatal.py").write_text(FATAL)
    engine.schedule("fatal", interval="PT1H", task="fatal:kill")
    engine.schedule("other", interval="100ms", task=TASK)
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    ended = subprocess.run([sys.executable, "fatal.py", sqlite_db], cwd=tmp_path, env=environment, capture_output=True)

    assert ended.stdout.split() == [b"-9", b"-9", b"-9", b"0"]
    attempts, keys = zip(*map(str.split, (tmp_path / "attempts").read_text().splitlines()), strict=True)
    assert (attempts, len({*keys})) == (("1", "2", "3"), 1)
    assert engine.history("fatal").items[0].reason.startswith("crashed")
    assert engine.get_schedule("fatal").status == "waiting"
    assert engine.history("other", outcome="faulted").items == []


def test_a_forked_child_drops_what_it_inherited(db, calls):
    """The parent is always writing, so most forks would otherwise come in the middle of a transaction."""
    calls.on("long", calls.block)
    with Engine(db) as engine, engine.running() as node:
        engine.schedule_all({"long": {"task": TASK}, "busy": {"interval": "1ms", "catchUp": "all"}})
        eventually(lambda: len(calls))
        for n in range(5):
            if (child := os.fork()) == 0:
                try:
                    signal.alarm(20)
                    engine.schedule(f"child{n}", manual=True)
                    engine.close()
                    os._exit(node.is_running)
                finally:
                    os._exit(2)
            assert os.waitpid(child, 0)[1] == 0
        calls.released.set()
        [run] = eventually(lambda: engine.history("long").items)
        assert (run.outcome, len(calls), len(engine.schedules(search="child").items)) == ("completed", 1, 5)


def test_what_tasks_spawn_hangs_neither_their_runs_nor_the_shutdown(engine, sqlite_db, tmp_path):
    (tmp_path / "spawning.py").write_text(SPAWNING)
    engine.schedule_all({name: {"task": f"spawning:{name}"} for name in ("terminates", "forks", "never_ends")})
    with Server(sqlite_db, tmp_path, "--no-console", "--drain", 0) as server:
        eventually(lambda: len(engine.history().items) == 2 and (tmp_path / "begun").exists())
        assert server.kill(signal.SIGTERM) == 0
    assert {run.name: run.output for run in engine.history().items} == {"terminates": -signal.SIGTERM, "forks": 3}


def test_a_start_takes_a_version_that_another_process_has_just_deployed(each_timeline, db):
    engine = each_timeline.engine
    engine.define("P", {"empty": {}})
    assert [engine.start("P").version for _ in range(2)] == [1, 1]
    with Engine(db) as other:
        other.define("P", {"wait": {"for": "PT1H"}})
    ids = [(started := engine.start("P")).id, engine.start("P").id]
    assert (started.version, len(engine.instances().items)) == (2, 4)
    assert [change.target for id in ids for change in engine.changes(id).items] == ids
