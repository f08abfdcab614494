"""`isolate: true`."""

import os
from types import SimpleNamespace

import pytest

from kickoff import NotFound
from kickoff.runtime.host import ActivityHost
from kickoff.runtime.workers.attempt import Attempt
from kickoff.runtime.workers.processes import fleet
from tests.support.activities import is_alive, pids_in
from tests.support.web import eventually

JOBS = """
import os, pathlib, signal, subprocess, sys, time
from decimal import Decimal
from kickoff import NotFound

class Report:
    size: int
    def init(self): self.doubled = 2 * self.size
    async def execute(self, context):
        print("noise on standard output")
        return [self.doubled, context.name, context.slot, context.attempt, context.idempotency_key, os.getpid()]

def operate(context):
    try:
        context.invoke_operation("Shop", "Absent")
    except NotFound as error:
        return [str(error), context.invoke_operation("Shop", "Price", {"net": Decimal("1.10")})]

def fail(): raise ValueError("the disk is on fire")
def crash(): os.kill(os.getpid(), signal.SIGKILL)
def vanish(): os._exit(3)
def leave(): sys.exit(4)

def hang(context):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    child = subprocess.Popen(["sleep", "600"], start_new_session=True)
    pathlib.Path(context.input["file"]).write_text(f"{os.getpid()} {child.pid}\\n")
    time.sleep(600)

def listen(context):
    file = pathlib.Path(context.input["file"])
    file.write_text(f"{os.getpid()}\\n")
    file.write_text(f"cancelled: {context.sleep(600)}")
"""


@pytest.fixture(autouse=True)
def jobs(module):
    module(JOBS)


def test_it_has_the_same_context_in_another_process(run):
    *told, key, pid = run(task="jobs:Report", isolate=True, input={"size": "4"}).output
    assert told == [8, "job-1", "2027-01-04T08:55:00Z", 1]
    assert key
    assert pid != os.getpid()


def test_operations_run_on_the_node(run, monkeypatch):
    def invoke(service, operation, parameters, context):
        if operation == "Absent":
            raise NotFound("no such operation")
        return {"gross": parameters["net"] * 2}

    monkeypatch.setattr(ActivityHost, "activity", lambda host, kind: SimpleNamespace(invoke=invoke))
    assert run(task="jobs:operate", isolate=True).output == ["no such operation", {"gross": "2.20"}]


@pytest.mark.parametrize(
    ("task", "reason"),
    [
        ("jobs:crash", "taskCrashed: its process was killed by signal 9"),
        ("jobs:vanish", "taskCrashed: its process exited with 3"),
        ("jobs:leave", "SystemExit: the task exited with 4"),
    ],
)
def test_its_end_faults_only_that_run(run, task, reason):
    assert run(task=task, isolate=True).reason.startswith(reason)


def test_a_fault_keeps_its_traceback(run):
    item = run(task="jobs:fail", isolate=True)
    assert (item.reason, "in fail" in item.error) == ("ValueError: the disk is on fire", True)


@pytest.mark.parametrize(("ending", "outcome"), [("abort", "aborted"), ("time", "faulted")])
def test_a_task_that_hangs_is_killed_with_its_children(timeline, tmp_path, monkeypatch, ending, outcome):
    monkeypatch.setattr(fleet, "KILL_GRACE", 0.1)
    monkeypatch.setattr(Attempt.cancel, "__defaults__", (0.1,))
    file = tmp_path / "pids"
    timeline.engine.schedule("job", task="jobs:hang", isolate=True, timeout="PT1M", input={"file": str(file)})
    timeline.settle(until=lambda: pids_in(file))
    timeline.engine.abort("job") if ending == "abort" else timeline.clock.advance("PT3M")
    timeline.settle()
    eventually(lambda: not any(map(is_alive, pids_in(file))))
    assert timeline.engine.history("job").items[0].outcome == outcome


def test_it_is_told_of_an_abort_first(timeline, tmp_path):
    file = tmp_path / "pids"
    timeline.engine.schedule("job", task="jobs:listen", isolate=True, input={"file": str(file)})
    timeline.settle(until=lambda: pids_in(file))
    timeline.engine.abort("job")
    timeline.settle()
    assert file.read_text() == "cancelled: True"
