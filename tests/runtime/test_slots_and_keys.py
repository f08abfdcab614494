"""What an instance inherits from whatever starts it: a slot, and the root of its idempotency keys."""

import shutil
import sys

import pytest

from kickoff.testing import Timeline
from tests.store.test_maintenance import back_up_and_restore
from tests.support.needs import ROOT
from tests.support.tasks import TASK, fail


def test_a_scheduled_process_and_its_children_know_the_slot_and_its_date(each_timeline, calls, web):
    engine = each_timeline.engine
    echo = [sys.executable, "-c", "import os; print(os.environ['RUN_SLOT'])"]
    steps = [
        {"invoke": {"task": TASK, "input": {"slot": "{{ instance.slot }}", "date": "{{ instance.date }}"}}},
        {"invoke": {"url": web.url}},
        {"invoke": {"command": echo}, "output": "echoed"},
    ]
    engine.define("Child", {"sequence": steps, "output": "{{ echoed.stdout | trim }}"})
    engine.define("Parent", {"invoke": {"process": "Child"}, "output": "slot"})
    engine.schedule("job", start_date="2027-01-05T00:30", timezone="Pacific/Auckland", process="Parent")
    each_timeline.advance("P2D")
    [context], slot = calls.contexts, "2027-01-04T11:30:00Z"
    assert context.input == {"slot": slot, "date": "2027-01-05"}
    assert (f"{context.slot:%FT%TZ}", str(context.date)) == (slot, "2027-01-05")
    assert (web.requests[0].headers["Kickoff-Slot"], engine.instance("job").output) == (slot, slot)
    assert sum(item.slots for item in engine.history().items) == 1


def test_the_end_of_day_example_closes_the_right_day_when_retried_a_day_late(timeline, tmp_path, monkeypatch):
    shutil.copy(ROOT / "definitions" / "end_of_day.yaml", tmp_path)
    monkeypatch.syspath_prepend(ROOT / "definitions")
    timeline.engine.definitions.deploy(tmp_path)
    timeline.advance_to("2027-01-05T08:00Z")
    [run] = timeline.engine.history("end-of-day").items
    timeline.engine.retry(run.instance)
    timeline.settle()
    child = timeline.engine.instances(status="completed", process="EndOfDayTransfer").items[0]
    assert (f"{child.began_at:%F}", timeline.engine.instance(child.id).variables["files"][0]) == (
        "2027-01-05",
        "orders-2027-01-04.csv",
    )


def test_a_parent_waits_for_the_whole_chain_of_a_child_that_re_instantiates_itself(each_timeline):
    engine = each_timeline.engine
    again = {"if": "{{ n < 3 }}", "then": {"reinstantiate": {"n": "{{ n + 1 }}"}}}
    engine.define(
        "Count", {"inputs": {"n": "integer"}, "sequence": [{"wait": {"for": "PT1H"}}, again], "output": "{{ n }}"}
    )
    engine.define("Parent", {"invoke": {"process": "Count", "input": {"n": 1}}, "output": "last"})
    patient, stopped = engine.start("Parent").id, engine.start("Parent").id
    each_timeline.advance("PT150M")
    assert engine.instance(patient).status == "waiting"
    engine.stop(stopped)
    each_timeline.advance("PT1H")
    assert (engine.instance(patient).output, engine.instance(stopped).status) == (3, "aborted")
    assert engine.instances().items == []


def test_a_parent_hears_of_what_a_child_does_after_it_has_re_instantiated_itself(each_timeline, calls):
    engine = each_timeline.engine
    calls.on("Page", lambda context: len(calls) == 2 and fail(context))
    steps = [
        {"if": "{{ n < 3 }}", "then": {"reinstantiate": {"n": "{{ n + 1 }}"}}},
        {"wait": {"for": "PT{{ 4 - n }}M"}},
        {"invoke": {"task": TASK, "input": {"n": "{{ n }}"}}},
    ]
    engine.define("Page", {"inputs": {"n": "integer"}, "sequence": steps, "output": "{{ n }}"})
    engine.define("Parent", {"invoke": {"process": "Page", "input": {"n": 1}}, "output": "last"})
    id = engine.start("Parent").id
    each_timeline.advance("PT1H")
    assert (engine.instance(id).status, engine.instances().items) == ("faulted", [])
    engine.resume(id)
    each_timeline.advance("PT1H")
    assert (engine.instance(id).output, [context.input["n"] for context in calls.contexts]) == (3, [1, 2, 2, 3])


def test_every_call_has_a_key_of_its_own_and_a_retry_keeps_it(timeline, calls):
    engine, same = timeline.engine, {"invoke": {"task": TASK, "retries": 1}}
    calls.on("Child", lambda context: context.attempt == 1 and fail(context))
    engine.define("Child", {"forEach": "n", "in": [1, 1], "parallel": True, "do": [same, same]})
    engine.define("Parent", {"sequence": [{"invoke": {"process": "Child"}}] * 2})
    engine.schedule("job", interval="PT1H", count=2, process="Parent")
    engine.run("job")
    timeline.advance("PT3H")
    attempts = {}
    for context in calls.contexts:
        attempts.setdefault(context.idempotency_key, []).append(context.attempt)
    assert [*attempts.values()] == [[1, 2]] * 24


@pytest.mark.parametrize("later_payee", ["A", "B"])
def test_after_a_restore_only_the_same_work_has_the_same_key(each_timeline, backend, db, blank_db, calls, later_payee):
    def pay(timeline, payee):
        timeline.engine.messages.send("Pay", "pay", {"to": payee})
        timeline.settle()
        return calls.contexts[-1].idempotency_key

    steps = [{"receive": "pay", "output": "order"}, {"invoke": {"task": TASK, "input": {"to": "{{ order.to }}"}}}]
    each_timeline.engine.define("Pay", {"sequence": steps})
    each_timeline.engine.start("Pay")
    each_timeline.settle()
    back_up_and_restore(backend, db, blank_db)
    forgotten = pay(each_timeline, "A")
    with Timeline("2027-01-04T12:00Z", db=blank_db) as restored:
        assert (pay(restored, later_payee) == forgotten) == (later_payee == "A")
    assert len(calls) == 2
