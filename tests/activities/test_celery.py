"""The activity `celery`, with a real worker on a private Redis."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

from tests.support.databases import sql
from tests.support.needs import lacking, program
from tests.support.web import eventually, free_port

WORKER = """
import os, pathlib, time
from celery import Celery

app = Celery(broker=os.environ["REDIS"], backend=os.environ["REDIS"])

@app.task(name="add", bind=True)
def add(self, a, b):
    return {"sum": a + b, "id": self.request.id, "queue": self.request.delivery_info["routing_key"]}

@app.task(name="flaky")
def flaky(file):
    if not os.path.exists(file):
        pathlib.Path(file).touch()
        raise ValueError("the disk is on fire")
    return "mended"

@app.task(name="gated")
def gated(file, password):
    while not os.path.exists(file):
        time.sleep(0.01)
    with open(file, "a") as calls:
        calls.write("called")
    return len(password)
"""


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    try:
        import redis
    except ImportError:
        lacking("the extra celery is not installed")
    folder, port = tmp_path_factory.mktemp("fleet"), free_port()
    url = f"redis://127.0.0.1:{port}/0"
    (folder / "fleet.py").write_text(WORKER)
    server = [program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    worker = [
        sys.executable,
        "-m",
        "celery",
        "-A",
        "fleet",
        "worker",
        "-P",
        "solo",
        "-Q",
        "celery,fast",
        "--without-mingle",
    ]
    with subprocess.Popen(server, cwd=folder, stdout=subprocess.PIPE) as redis_server:
        try:
            assert any(b"Ready to accept" in line for line in redis_server.stdout)
            with subprocess.Popen(worker, cwd=folder, env={"REDIS": url}, stdout=subprocess.DEVNULL) as process:
                try:
                    yield SimpleNamespace(url=url, redis=redis.Redis.from_url(url))
                finally:
                    process.kill()
        finally:
            redis_server.kill()


@pytest.fixture
def configured(fleet, monkeypatch):
    monkeypatch.setenv("KICKOFF_CELERY_BROKER", fleet.url)
    monkeypatch.setenv("KICKOFF_CELERY_BACKEND", fleet.url)


def ended(timeline):
    return eventually(lambda: timeline.advance("PT1S") or timeline.engine.history("job").items)[0]


@pytest.mark.usefixtures("configured")
class TestWithAWorker:
    def test_the_result_comes_back(self, timeline):
        timeline.engine.schedule("job", celery="add", args=[1], input={"b": 2}, queue="fast", onCrash="fault")
        item = ended(timeline)
        assert (item.output["sum"], item.output["queue"], item.attempts) == (3, "fast", 1)
        assert f"-{item.instance.replace('.', '-')}-" in item.output["id"]

    def test_a_failure_keeps_its_name_and_traceback(self, timeline, tmp_path):
        timeline.engine.schedule("job", celery="flaky", args=[str(tmp_path / "tried")])
        item = ended(timeline)
        assert (item.reason, "in flaky" in item.error) == ("ValueError: the disk is on fire", True)

    def test_a_retry_does_not_see_the_earlier_failure(self, timeline, tmp_path):
        timeline.engine.schedule("job", celery="flaky", args=[str(tmp_path / "tried")], retries=1)
        item = ended(timeline)
        assert (item.output, item.attempts) == ("mended", 2)

    def test_the_wait_holds_no_thread_and_no_secret_and_outlasts_the_node(
        self, timeline, tmp_path, sqlite_db, monkeypatch
    ):
        monkeypatch.setenv("WORD", "hush")
        timeline.engine.schedule("job", celery="gated", args=[str(tmp_path / "gate"), "${env:WORD}"])
        timeline.advance("PT1M")
        assert timeline.node.loop.holds_nothing
        assert "hush" not in str(sql(sqlite_db, "SELECT * FROM kickoff_chains"))

        timeline.outage(until="2027-01-04T10:00:00Z")
        (tmp_path / "gate").touch()
        assert (ended(timeline).output, (tmp_path / "gate").read_text()) == (4, "called")

    def test_the_timeout_covers_the_whole_wait(self, timeline, fleet):
        timeline.engine.schedule("job", celery="add", queue="unserved", timeout="PT2M")
        timeline.advance("PT5M")
        item = timeline.engine.history("job").items[0]
        assert (item.reason, f"{item.ended_at:%T}") == ("timeout: it did not end within PT2M", "08:57:00")
        assert fleet.redis.llen("unserved") == 1

    def test_a_backend_that_fails_meanwhile_is_asked_again(self, timeline, fleet, tmp_path, caplog):
        timeline.engine.schedule("job", celery="add", queue="later")
        timeline.settle()
        fleet.redis.execute_command("ACL SETUSER default -get")
        timeline.advance("PT1S")
        fleet.redis.execute_command("ACL SETUSER default +get")
        fleet.redis.rpoplpush("later", "celery")
        assert ended(timeline).reason.startswith("TypeError")
        assert "cannot ask for the Celery result" in caplog.text

    def test_a_broker_that_is_away_is_a_fault_without_its_password(self, run, monkeypatch):
        monkeypatch.setenv("KICKOFF_CELERY_BROKER", f"redis://:hush@127.0.0.1:{free_port()}/0")
        item = run(celery="add")
        assert item.reason.startswith("celeryUnavailable: cannot send add")
        assert "hush" not in item.model_dump_json()


def test_missing_settings_are_named(run, monkeypatch):
    pytest.importorskip("celery")
    monkeypatch.delenv("KICKOFF_CELERY_BROKER", raising=False)
    assert run(celery="add").reason.startswith("celeryNotConfigured: set KICKOFF_CELERY_BROKER")


def test_the_missing_extra_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "celery", None)
    assert "timer-kickoff[celery]" in run(celery="add").reason
