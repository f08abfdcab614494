"""Worker processes, as their node starts, is given new code, drains and dies."""

import os
import signal

import psutil
import pytest

from tests.support.activities import is_alive, pids_in
from tests.support.server import Server
from tests.support.web import eventually


def descendants(served):
    return [process.pid for process in psutil.Process(served.server.process.pid).children(recursive=True)]


def test_no_worker_outlives_a_node_that_is_killed(serve, tmp_path):
    with serve() as served:
        served.start("hold_the_lock", {"seconds": 600, "file": tmp_path / "pids"})
        eventually(lambda: pids_in(tmp_path / "pids"))
        served.run("pid")
        processes = descendants(served)
        assert {*pids_in(tmp_path / "pids")} < {*processes}
    eventually(lambda: not any(map(is_alive, processes)))


@pytest.mark.slow
def test_a_drain_lets_runs_end_and_hands_back_the_rest_though_every_process_is_signalled(serve, tmp_path):
    file, gate = tmp_path / "pids", tmp_path / "gate"
    with serve() as served:
        served.run("Counter", {"file": tmp_path / "object"})
        short = served.start("wait_for", {"gate": gate, "file": file})
        long = served.start("nap", {"seconds": 600, "file": file})
        eventually(lambda: len(pids_in(file)) == 2)
        processes = descendants(served)
        for pid in (served.server.process.pid, *processes):
            os.kill(pid, signal.SIGTERM)
        gate.touch()
        assert served.ended(short).outcome == "completed"
        assert served.server.kill(signal.SIGINT) == 0
        assert (served.runs(long), (tmp_path / "object").read_text()) == ([], "destroyed\n")
        assert not any(map(is_alive, processes))


@pytest.mark.slow
def test_runs_go_on_when_the_template_is_killed(serve, tmp_path):
    file, gate = tmp_path / "pids", tmp_path / "gate"
    with serve() as served:
        name = served.start("wait_for", {"gate": gate, "file": file})
        eventually(lambda: pids_in(file))
        psutil.Process(pids_in(file)[0]).parent().kill()
        assert served.run("pid").outcome == "completed"
        gate.touch()
        assert [served.ended(name).output] == pids_in(file)
        eventually(lambda: not is_alive(pids_in(file)[0]))


VERSIONED = """
from served_tasks import wait_for
def version(gate, file):
    wait_for(gate, file)
    import parts
    return parts.VERSION
"""


@pytest.mark.slow
def test_new_code_gets_new_workers_and_broken_code_none(serve, tmp_path):
    file, gate = tmp_path / "pids", tmp_path / "gate"
    with serve(files={"app.py": VERSIONED, "parts.py": "VERSION = 1"}) as served:

        def version(**fields):
            return served.run("app:version", {"gate": tmp_path, "file": os.devnull}, **fields).output

        old = served.start("app:version", {"gate": gate, "file": file})
        eventually(lambda: pids_in(file))
        (served.folder / "parts.py").write_text("VERSION = 2")
        eventually(lambda: "will be imported again" in served.log())
        assert version() == 2
        (served.folder / "parts.py").write_text("VERSION = (")
        eventually(lambda: "is not valid Python" in served.log())
        assert version(isolate=True) == 2
        gate.touch()
        assert served.ended(old).output == 1
        eventually(lambda: not is_alive(pids_in(file)[0]))


@pytest.mark.slow
def test_during_a_rolling_deploy_runs_go_to_the_node_that_has_their_code(serve, tmp_path):
    with serve("--node", "old") as served:
        first = served.start("fresh:run", on_crash="fault")
        concern = eventually(lambda: served.engine.insight.attention())[0]
        assert (concern.kind, concern.name) == ("noCode", first)
        (tmp_path / "new").mkdir()
        (tmp_path / "new" / "fresh.py").write_text("def run(context): return context.attempt")
        with Server(served.db, tmp_path / "new", "--node", "new"):
            runs = map(served.ended, [first, *(served.start("fresh:run") for _ in range(10))])
            assert {(run.outcome, run.node, run.output) for run in runs} == {("completed", "new", 1)}
