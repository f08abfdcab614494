"""One node, on a clock that jumps."""

import threading
from collections import Counter

import pytest

from kickoff import Fault, InvalidInput
from tests.support.tasks import TASK


def start(engine, count, prefix="job", **fields):
    engine.schedule_all({f"{prefix}-{number}": {"task": TASK, **fields} for number in range(count)})


def starts(timeline):
    """How many runs began in each second since the timeline did."""
    first = min(item.began_at for item in timeline.history())
    return Counter((item.ended_at - first).total_seconds() for item in timeline.history())


def test_no_more_run_at_once_than_the_pool_allows(each_timeline, calls):
    timeline, engine = each_timeline, each_timeline.engine
    calls.behaviours.default_factory = lambda: calls.block
    engine.pool("vendor", concurrency=2)
    start(engine, 5, pool="vendor")
    timeline.settle(until=lambda: len(calls) == 2)
    [pool] = engine.pools.list()
    assert (pool.running, pool.waiting) == (2, 3)
    assert engine.instance("job-4").reason == "it waits for the pool 'vendor', which runs its limit of 2 at once"
    assert "waits for the pool 'vendor'" in engine.insight.why("job-4", "08:55").answer
    engine.pool("vendor", concurrency=3)
    timeline.settle(until=lambda: len(calls) == 3)
    assert [call.name for call in engine.pools.get("vendor").waiting_calls] == ["job-3", "job-4"]
    calls.released.set()
    timeline.settle()
    assert [item.outcome for item in timeline.history()] == ["completed"] * 5
    assert (engine.pools.get("vendor").running, engine.pools.get("vendor").waiting) == (0, 0)


def test_a_rate_holds_in_every_window_and_waiting_is_no_part_of_the_timeout(each_timeline):
    timeline, engine = each_timeline, each_timeline.engine
    engine.pool("vendor", rate=3, per="PT10S")
    start(engine, 1, "early", pool="vendor")
    timeline.advance("PT8S")
    start(engine, 7, pool="vendor", timeout="PT1S")
    timeline.advance("PT1M")
    assert starts(timeline) == {0: 1, 8: 2, 10: 1, 18: 2, 20: 1, 28: 1}
    assert {item.outcome for item in timeline.history()} == {"completed"}


def test_retries_count_against_the_rate(timeline, calls):
    seconds = []
    calls.on("job-0", lambda context: seconds.append(timeline.engine.now().second) or 1 / 0)
    timeline.engine.pool("vendor", rate=1, per="PT10S")
    start(timeline.engine, 1, pool="vendor", retries=2, retryDelay="PT1S")
    timeline.advance("PT1M")
    assert seconds == [0, 10, 20]


def test_higher_priority_goes_first_and_then_the_oldest(each_timeline, calls):
    timeline, engine = each_timeline, each_timeline.engine
    engine.pool("vendor", concurrency=1)
    engine.pools.pause("vendor")
    for name, priority in {"low": -1, "old": 0, "new": 0, "high": 5, "higher": 9}.items():
        engine.schedule(name, task=TASK, pool="vendor", priority=priority)
        timeline.advance("PT1S")
    assert (len(calls), engine.get_schedule("old").reason) == (0, "it waits for the pool 'vendor', which is paused")
    engine.pools.resume("vendor")
    timeline.settle()
    assert [context.name for context in calls.contexts] == ["higher", "high", "old", "new", "low"]


def test_priority_works_outside_pools(timeline, calls):
    timeline.node.close()
    timeline.node = timeline.engine.make_node("single", workers=1)
    start(timeline.engine, 1, "low", priority=-1)
    start(timeline.engine, 3, "plain")
    start(timeline.engine, 1, "high", priority=1)
    timeline.settle()
    assert [context.name.partition("-")[0] for context in calls.contexts] == ["high", "plain", "plain", "plain", "low"]


def test_keys_have_their_own_limits_and_take_turns(each_timeline, calls):
    timeline, engine = each_timeline, each_timeline.engine
    engine.pool("tenants", rate=2, per="PT1M", per_key=True)
    start(engine, 20, "big", pool="tenants", poolKey="big")
    timeline.advance("PT1S")
    start(engine, 1, "small", pool="tenants", poolKey="small")
    timeline.advance("PT1S")
    assert [context.name for context in calls.contexts][2:] == ["small-0"]
    assert [(it.key, it.waiting) for it in engine.pools.get("tenants").busiest_keys] == [("big", 18)]
    engine.pool("tenants", concurrency=5)
    timeline.settle()
    assert len(calls) == 21


def test_with_few_workers_no_key_waits_for_anothers_backlog(timeline, calls):
    timeline.node.close()
    timeline.node = timeline.engine.make_node("single", workers=1)
    timeline.engine.pool("tenants", per_key=True)
    timeline.engine.pools.pause("tenants")
    for key, count in {"a": 40, "b": 40, "c": 1}.items():
        start(timeline.engine, count, key, pool="tenants", poolKey=key)
    timeline.settle()
    timeline.engine.pools.resume("tenants")
    timeline.settle()
    assert "c-0" in [context.name for context in calls.contexts][:6]


@pytest.mark.parametrize(("per_key", "other_key_runs_at"), [(False, 30), (True, 1)])
def test_retry_after_delays_the_retry_and_holds_the_pool_or_key(timeline, web, per_key, other_key_runs_at):
    engine, seen = timeline.engine, []

    def respond(request):
        seen.append((request.path, engine.now().second))
        return (429, {"Retry-After": "30"}, b"") if len(seen) == 1 else (200, {}, b"")

    web.respond = respond
    engine.pool("vendor", per_key=per_key)
    engine.schedule("first", url=f"{web.url}/first", pool="vendor", pool_key="a", retries=1, retry_delay="PT1S")
    timeline.advance("PT1S")
    for key in "ab":
        engine.schedule(key, url=f"{web.url}/{key}", pool="vendor", pool_key=key)
    timeline.settle()
    assert "a Retry-After holds until 2027-01-04T08:55:30Z" in engine.instance("a").reason
    timeline.advance("PT1M")
    assert sorted(seen) == [("/a", 30), ("/b", other_key_runs_at), ("/first", 0), ("/first", 30)]


def test_retry_after_delays_a_retry_in_no_pool(timeline, web):
    web.respond = lambda request: (503, {"Retry-After": "45"}, b"")
    timeline.engine.schedule("job", url=web.url, retries=1, retry_delay="PT1S")
    timeline.advance("PT44S")
    assert len(web.requests) == 1
    timeline.advance("PT1S")
    assert len(web.requests) == 2


def test_the_steps_of_one_instance_share_a_pool(each_timeline, calls):
    engine, lock, running = each_timeline.engine, threading.Lock(), [0]

    def count(context):
        with lock:
            running.append(running[-1] + 1)
        context.sleep(0.002)
        with lock:
            running.append(running[-1] - 1)

    calls.on("Sync", count)
    engine.pool("vendor", concurrency=3, rate=10)
    step = {"invoke": {"task": TASK, "pool": "vendor"}}
    engine.define("Sync", {"forEach": "n", "in": "{{ range(30) | list }}", "parallel": 8, "do": [step]})
    id = engine.start("Sync").id
    each_timeline.advance("PT1.5S")
    assert len(calls) == 20
    assert engine.instance(id).reason.startswith("8 of its 8 calls wait for the pool 'vendor'")
    each_timeline.advance("PT1S")
    assert (engine.instance(id).status, len(calls)) == ("completed", 30)
    assert max(running) <= 3


def test_a_caller_holds_no_place_while_it_waits_for_a_child(timeline, calls):
    engine = timeline.engine
    engine.pool("one", concurrency=1)
    engine.define("Child", {"invoke": {"task": TASK, "pool": "one"}})
    engine.pools.pause("one")
    engine.schedule("parent", process="Child", pool="one", interval="PT1H", allow_concurrent=True)
    timeline.settle()
    assert engine.instances(process="Child").items == []
    engine.pools.resume("one")
    timeline.settle()
    assert ([item.outcome for item in timeline.history("parent")], len(calls)) == (["completed"], 1)


@pytest.mark.parametrize("action", ["stop", "abort"])
def test_a_call_that_is_ended_leaves_the_line_but_keeps_its_place_while_it_runs(each_timeline, calls, action):
    timeline, engine = each_timeline, each_timeline.engine
    calls.on("job-0", calls.block)
    engine.pool("one", concurrency=1)
    start(engine, 3, pool="one")
    timeline.settle(until=lambda: len(calls) == 1)
    for name in ("job-0", "job-1"):
        getattr(engine, action)(name)
    timeline.settle(until=lambda: calls.contexts[0].cancelled)
    assert (len(calls), engine.pools.get("one").running, engine.pools.get("one").waiting) == (1, 1, 1)
    calls.released.set()
    timeline.settle()
    assert [context.name for context in calls.contexts] == ["job-0", "job-2"]


def test_an_unknown_pool_is_an_error(timeline, calls):
    engine = timeline.engine
    engine.pool("vendor")
    with pytest.raises(InvalidInput, match="pool: there is no pool 'vendr'; did you mean 'vendor'"):
        engine.schedule("job", task=TASK, pool="vendr")
    with pytest.raises(InvalidInput, match=r"invoke\.pool: there is no pool 'vendr'"):
        engine.define("P", {"invoke": {"task": TASK, "pool": "vendr"}})
    engine.define("P", {"inputs": {"pool": "string"}, "invoke": {"task": TASK, "pool": "{{ pool }}"}})
    id = engine.start("P", {"pool": "vendr"}).id
    timeline.settle()
    assert (engine.instance(id).fault.name, len(calls), engine.schedules().items) == ("unknownPool", 0, [])


def test_a_node_can_keep_to_some_pools(each_timeline, calls):
    timeline, engine = each_timeline, each_timeline.engine
    for name in ("gpu", "other"):
        engine.pool(name)
        engine.schedule(name, task=TASK, pool=name)
    engine.schedule("plain", task=TASK)
    engine.define("Both", {"sequence": [{"invoke": {"task": TASK, "pool": "gpu"}}, {"invoke": {"task": TASK}}]})
    engine.start("Both")
    general, timeline.node = timeline.node, engine.make_node("gpu", pools=["gpu"])
    timeline.settle()
    assert sorted(context.name for context in calls.contexts) == ["Both", "gpu"]
    timeline.node = general
    timeline.settle()
    assert len(calls) == 5


def test_a_task_can_ask_for_the_pool_to_be_held(timeline, calls):
    def refuse(context):
        raise Fault("busy", data={"retryAfter": 60})

    calls.on("job-0", refuse)
    timeline.engine.pool("vendor", concurrency=1)
    start(timeline.engine, 2, pool="vendor")
    timeline.advance("PT59S")
    assert len(calls) == 1
    timeline.engine.pools.resume("vendor")
    timeline.settle()
    assert len(calls) == 2


def test_a_clock_that_leaps_and_is_set_back_does_not_shut_a_pool(timeline, calls):
    timeline.engine.pool("vendor", rate=1, per="PT1M")
    start(timeline.engine, 4, pool="vendor")
    timeline.settle()
    timeline.clock.set("2028-01-04T08:55Z")
    timeline.settle()
    timeline.clock.set("2027-01-04T08:56Z")
    timeline.advance("PT1M")
    assert len(calls) == 3
