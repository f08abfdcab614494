"""The activity `celery`, with a real worker on a private Redis."""

import json
import re
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from tests.support.activities import is_alive, pids_in
from tests.support.brokers import rabbitmq_server, redis_server, running
from tests.support.databases import sql
from tests.support.needs import lacking
from tests.support.web import eventually, free_port

WORKER = """
import json, os, pathlib, time
from celery import Celery

app = Celery(broker=os.environ["BROKER"], backend=os.environ["BACKEND"])
app.conf.update(json.loads(os.environ["SETTINGS"]))

@app.task(name="stuck_once")
def stuck_once(file):
    if not os.path.exists(file):
        pathlib.Path(file).write_text(f"{os.getpid()}\\n")
        time.sleep(600)
    return "second time"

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


@contextmanager
def worker(folder, broker, backend, settings=None, queues="celery,fast", more=""):
    (folder / "fleet.py").write_text(WORKER + more)
    command = f"-m celery -A fleet worker -c 1 -Q {queues} --without-mingle --without-gossip"
    env = {"BROKER": broker, "BACKEND": backend, "SETTINGS": json.dumps(settings or {})}
    with running([sys.executable, *command.split()], cwd=folder, env=env):
        yield


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    try:
        import redis
    except ImportError:
        lacking("the extra celery is not installed")
    folder = tmp_path_factory.mktemp("fleet")
    with redis_server(folder) as url, worker(folder, f"{url}/0", f"{url}/0"):
        yield SimpleNamespace(server=url, url=f"{url}/0", redis=redis.Redis.from_url(url))


@pytest.fixture
def configured(fleet, monkeypatch):
    monkeypatch.setenv("KICKOFF_CELERY_BROKER", fleet.url)
    monkeypatch.setenv("KICKOFF_CELERY_BACKEND", fleet.url)


def ended(timeline, name="job"):
    return eventually(lambda: timeline.advance("PT1S") or timeline.engine.history(name).items)[0]


@pytest.mark.usefixtures("configured")
class TestWithAWorker:
    def test_the_result_comes_back(self, timeline):
        timeline.engine.schedule("job", celery="add", args=[1], input={"b": 2}, queue="fast", onCrash="fault")
        item = ended(timeline)
        assert (item.output["sum"], item.output["queue"], item.attempts) == (3, "fast", 1)
        assert re.fullmatch("[0-9a-f]{12}-[0-9a-f]{32}", item.output["id"]), "the idempotency key"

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
        assert "hush" not in str(sql(sqlite_db, "SELECT * FROM kickoff_instances"))

        timeline.outage(until="2027-01-04T10:00:00Z")
        (tmp_path / "gate").touch()
        assert (ended(timeline).output, (tmp_path / "gate").read_text()) == (4, "called")

    def test_the_timeout_covers_the_whole_wait(self, timeline, fleet):
        timeline.engine.schedule("job", celery="add", queue="unserved", timeout="PT2M")
        timeline.advance("PT5M")
        item = timeline.engine.history("job").items[0]
        assert (item.reason, f"{item.ended_at:%T}") == ("timeout: it did not end within PT2M", "08:57:00")
        assert fleet.redis.llen("unserved") == 1

    @pytest.mark.slow
    def test_an_abort_ends_a_task_that_runs(self, timeline, tmp_path):
        timeline.engine.schedule("job", celery="stuck_once", args=[str(tmp_path / "pid")])
        timeline.settle()
        [pid] = eventually(lambda: pids_in(tmp_path / "pid"))
        timeline.engine.abort("job")
        timeline.settle()
        eventually(lambda: not is_alive(pid))

    @pytest.mark.slow
    def test_a_timeout_ends_the_task_and_the_retry_still_runs(self, timeline, tmp_path):
        timeline.engine.schedule("job", celery="stuck_once", args=[str(tmp_path / "pid")], timeout="PT1H", retries=1)
        timeline.settle()
        [pid] = eventually(lambda: pids_in(tmp_path / "pid"))
        timeline.advance("PT1H")
        eventually(lambda: not is_alive(pid))
        item = ended(timeline)
        assert (item.output, item.attempts) == ("second time", 2)

    @pytest.mark.parametrize("ending", ["abort", "stop", "sibling"])
    def test_a_task_that_nothing_waits_for_any_more_is_revoked(self, timeline, fleet, ending):
        engine, failing = timeline.engine, {"sequence": [{"wait": {"for": "PT1M"}}, {"throw": "broken"}]}
        engine.define("both", {"flow": [{"invoke": {"celery": "add", "args": [1, 2], "queue": ending}}, failing]})
        started = engine.start("both")
        timeline.advance("PT1S")
        timeline.advance("PT1M") if ending == "sibling" else getattr(engine, ending)(started.id)
        timeline.settle()

        key = "celery-task-meta-" + json.loads(fleet.redis.lindex(ending, 0))["headers"]["id"]
        assert json.loads(fleet.redis.get(key))["status"] == "REVOKED"
        assert [item.outcome for item in engine.history().items if item.process == "revoking add"] == ["completed"]

    def test_a_result_that_cannot_be_read_is_no_timeout(self, timeline, fleet):
        timeline.engine.schedule("job", celery="add", queue="packed")
        timeline.settle()
        id = json.loads(fleet.redis.lpop("packed"))["headers"]["id"]
        fleet.redis.set(f"celery-task-meta-{id}", b"\x81\xa6status\xa7SUCCESS")  # as msgpack has it
        assert ended(timeline).reason.startswith("celeryNotConfigured: cannot read the task's result")

    def test_a_key_prefix_is_named_and_can_be_given(self, timeline, fleet, tmp_path, monkeypatch):
        settings = {"result_backend_transport_options": {"global_keyprefix": "shop:"}, "result_serializer": "yaml"}
        with worker(tmp_path, fleet.url, fleet.url, settings, queues="shop"):
            timeline.engine.schedule("job", celery="add", args=[1, 2], queue="shop")
            timeline.settle()
            eventually(lambda: fleet.redis.keys("shop:*"))
            assert "under the prefix 'shop:" in ended(timeline).reason

            monkeypatch.setenv("KICKOFF_CELERY_SETTINGS", json.dumps(settings))
            timeline.outage(until="2027-01-04T10:00:00Z")
            timeline.engine.schedule("again", celery="add", args=[1, 2], queue="shop")
            assert ended(timeline, "again").output["sum"] == 3

    @pytest.mark.parametrize("settings", ["{", "[]"])
    def test_settings_that_are_no_json_object_are_refused(self, run, monkeypatch, settings):
        monkeypatch.setenv("KICKOFF_CELERY_SETTINGS", settings)
        assert run(celery="add").reason.startswith("celeryNotConfigured: KICKOFF_CELERY_SETTINGS")

    @pytest.mark.slow
    def test_rabbitmq_takes_tasks_for_priority_and_quorum_queues_and_loses_none(
        self, timeline, fleet, tmp_path, monkeypatch
    ):
        more = """
from kombu import Queue
app.conf.task_queues = [Queue("urgent", max_priority=9), Queue("safe", queue_arguments={"x-queue-type": "quorum"})]
"""
        with rabbitmq_server() as url, worker(tmp_path, url, fleet.url, queues="urgent,safe", more=more):
            monkeypatch.setenv("KICKOFF_CELERY_BROKER", url)
            for queue in ("urgent", "safe"):
                timeline.engine.schedule(queue, celery="add", args=[1, 2], queue=queue, retries=999, retryDelay="PT1S")
                assert ended(timeline, queue).output["queue"] == queue
            timeline.engine.schedule("job", celery="add", queue="mistyped")
            assert "no queue 'mistyped'" in ended(timeline).reason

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
    assert "extra `celery`" in run(celery="add").reason
