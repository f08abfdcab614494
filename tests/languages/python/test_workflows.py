"""Python workflows on a real node."""

import asyncio
import contextlib
import errno
import functools
import threading
from dataclasses import dataclass
from pathlib import Path

import pytest

from kickoff import Context, Fault, InvalidInput, KickoffError, receive, reinstantiate, step, task, workflow
from kickoff.languages.python import execution
from tests.support.shop import ORDER, Order, charge, fulfil, note


def run(timeline, function, *args, wait="PT0S"):
    handle = timeline.engine.enqueue(function, *args)
    timeline.advance(wait)
    return handle.result(timeout=0)


def fault_of(timeline, function, *args):
    with pytest.raises(Fault) as raised:
        run(timeline, function, *args)
    return raised.value


def steps_of(timeline, handle):
    return [(it.name, it.status) for it in timeline.engine.steps(handle.id).items]


def test_an_order_is_charged_shipped_and_delivered(each_timeline, done):
    timeline = each_timeline
    handle = timeline.engine.enqueue(fulfil, ORDER)
    timeline.settle()
    shipped = [("charge", "completed"), ("ship", "completed"), ("ship", "completed")]
    assert steps_of(timeline, handle) == [*shipped, ("receive delivered", "waiting")]
    assert handle.send("delivered", {"order": 7}).outcome == "delivered"
    timeline.advance("PT23H")
    assert handle.status == "waiting"
    timeline.advance("PT1H")
    assert handle.result(timeout=0) == "done"
    assert sorted(done) == ["charge", "ship ink", "ship pen"]
    assert steps_of(timeline, handle)[3:] == [("receive delivered", "completed"), ("sleep PT24H", "completed")]
    assert timeline.engine.instance(handle.id).input == {"order": ORDER.model_dump()}


def test_a_result_keeps_its_type_through_a_restart(timeline, done):
    handle = timeline.engine.enqueue(fulfil, ORDER)
    timeline.settle()
    timeline.outage(until="2027-02-01T00:00:00Z")
    assert handle.result(timeout=0) == "refunded"
    assert (done.count("charge"), done[-1]) == (1, "refund 12.5")


class Declined(Exception):
    def __init__(self, card, *, code):
        super().__init__(f"{card} was declined")
        self.code = code


class OutOfStock(Fault):
    def __init__(self, item):
        super().__init__("outOfStock", f"no {item}", {"item": item})


def fail(how):
    class Local(Exception):
        pass

    note(how)
    if how == "file":
        Path("/no/such/file").read_text()
    raise {
        "key": KeyError("k"),
        "own": Declined("visa", code=51),
        "fault": Fault("lost", "it is gone", [1]),
        "subclass": OutOfStock("ink"),
        "local": Local("x"),
        "stop": StopIteration(),
    }[how]


@workflow
async def catching(how, pause):
    try:
        await step(fail, how)
    except Exception as error:
        await asyncio.sleep(pause)
        known = {name: getattr(error, name) for name in ("code", "errno", "name", "data") if hasattr(error, name)}
        return [type(error).__name__, str(error), known]


@pytest.mark.parametrize("pause", [0, 60], ids=["at first", "on replay"])
@pytest.mark.parametrize(
    ("how", "caught"),
    [
        ("key", ["KeyError", "'k'", {}]),
        ("own", ["Declined", "visa was declined", {"code": 51}]),
        (
            "file",
            ["FileNotFoundError", "[Errno 2] No such file or directory: '/no/such/file'", {"errno": errno.ENOENT}],
        ),
        ("fault", ["Fault", "lost: it is gone", {"name": "lost", "data": [1]}]),
        ("subclass", ["OutOfStock", "outOfStock: no ink", {"name": "outOfStock", "data": {"item": "ink"}}]),
        ("local", ["Fault", "Local: x", {"name": "Local", "data": None}]),
        ("stop", ["Fault", "StopIteration", {"name": "StopIteration", "data": None}]),
    ],
)
def test_a_steps_exception_is_caught_as_its_own_class(timeline, how, caught, pause):
    assert run(timeline, catching, how, pause, wait="PT1M") == caught


@workflow
async def retrying(how):
    await step(task(fail).using(retries=2, retry_delay="PT1S", no_retry=[LookupError]), how)


@pytest.mark.parametrize(("how", "name", "attempts"), [("own", "Declined", 3), ("key", "KeyError", 1)])
def test_a_step_is_retried_unless_that_is_not_worth_it(timeline, done, how, name, attempts):
    with pytest.raises(Fault, match=name) as raised:
        run(timeline, retrying, how, wait="PT1M")
    assert len(done) == attempts
    assert "in fail" in raised.value.trace


began = threading.Event()


def linger(context: Context):
    began.set()
    context.sleep(30)
    note("stopped")


@workflow
async def saga(hangs_in):
    async with contextlib.AsyncExitStack() as undo:
        for thing in ("flight", "hotel"):
            undo.push_async_callback(step, note, f"cancel {thing}")
            await step(note, f"book {thing}")
        try:
            await {"step": lambda: step(linger), "child": lambda: step(saga, "sleep")}.get(
                hangs_in, lambda: asyncio.sleep(3600)
            )()
        finally:
            await step(note, "finally")


@pytest.mark.parametrize(
    ("hangs_in", "first"),
    [("sleep", []), ("step", ["stopped"]), ("child", ["finally", "cancel hotel", "cancel flight"])],
)
def test_a_stop_is_a_cancellation_that_undoes_a_saga(timeline, done, hangs_in, first):
    began.clear()
    handle = timeline.engine.enqueue(saga, hangs_in)
    timeline.settle(began.is_set if hangs_in == "step" else None)
    done.clear()
    handle.stop()
    timeline.settle()
    assert done == [*first, "finally", "cancel hotel", "cancel flight"]
    assert handle.status == "aborted"


def test_an_abort_runs_no_further_step(timeline, done):
    handle = timeline.engine.enqueue(saga, "sleep")
    timeline.settle()
    handle.abort()
    timeline.advance("PT2H")
    assert done == ["book flight", "book hotel"]
    with pytest.raises(Fault, match="aborted"):
        handle.result()


@workflow
async def impatient():
    try:
        async with asyncio.timeout(10):
            await step(linger)
    except TimeoutError:
        return await step(note, "gave up")


def test_a_cancelled_step_raises_only_once_it_has_stopped(timeline, done):
    began.clear()
    handle = timeline.engine.enqueue(impatient)
    timeline.settle(began.is_set)
    timeline.clock.advance("PT10S")
    timeline.settle()
    assert (handle.result(timeout=0), done) == ("gave up", ["stopped", "gave up"])


def double(n: int) -> int:
    return 2 * n


@workflow
async def wide(count: int):
    return sum(await asyncio.gather(*(step(double, n) for n in range(count))))


@workflow
async def first_of(count):
    tasks = [asyncio.create_task(step(note, n)) for n in range(count)]
    await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)


def test_more_steps_than_can_run_at_once_wait_their_turn(timeline, done):
    assert run(timeline, wide, 450) == 450 * 449
    run(timeline, first_of, 2000)
    assert len(done) < 1000


@workflow
async def calling_everything(url):
    child = await step(wide, 3)
    yaml = await step(process="Greeting", input={"who": "${env:HOME}"})
    reply = await step(
        url=url, body={"said": "${env:HOME}"}, headers={"X-Home": "${env:HOME}", "X-Other": "${env:" + "PATH}"}
    )
    return child, yaml, reply["status"], await step(note, "${env:HOME}")


def test_it_calls_workflows_processes_and_activities_and_data_reads_no_secret(timeline, web):
    timeline.engine.define("Greeting", {"inputs": {"who": "string"}, "empty": None, "output": "hello {{ who }}"})
    assert run(timeline, calling_everything, web.url) == [6, "hello ${env:HOME}", 200, "${env:HOME}"]
    [request] = web.requests
    assert (request.headers["X-Home"], request.headers["X-Other"]) == (str(Path.home()), "${env:" + "PATH}")
    assert b"${env:HOME}" in request.body


@workflow
async def nightly(order: Order, context: Context):
    return f"{context.slot:%H:%M} {context.now():%H:%M} {(await step(charge, order, 1)).order}"


def test_a_schedule_and_a_yaml_process_call_it(timeline):
    engine = timeline.engine
    engine.schedule("nightly", cron="0 9 * * *", timezone="UTC", process=nightly, input={"order": ORDER})
    engine.define("Wide", {"workflow": f"{__name__}:wide", "description": "Adds up."})
    steps = [
        {"invoke": {"process": name, "input": {"count": 3}}, "output": it}
        for name, it in (("Wide", "a"), (wide.name, "b"))
    ]
    engine.define("Caller", {"sequence": steps, "output": "{{ a + b }}"})
    caller = engine.start("Caller")
    timeline.advance("PT5M")
    assert [item.output for item in timeline.history("nightly")] == ["09:00 09:00 7"]
    assert engine.handle(caller.id).result(timeout=0) == 12
    with pytest.raises(InvalidInput, match=r"input\.order: is required"):
        engine.schedule("wrong", interval="PT1H", process=nightly)
    with pytest.raises(InvalidInput, match="did you mean 'count'"):
        engine.start("Wide", {"cuont": 1})


@workflow
async def misusing(how):
    with contextlib.suppress(Exception):
        match how:
            case "socket":
                await asyncio.open_connection("127.0.0.1", 1)
            case "thread":
                await asyncio.to_thread(note, "ran")
            case "event":
                await asyncio.Event().wait()
    if how == "forgets":
        step(note, "ran")
    if how == "lambda":
        await step(lambda: note("ran"))
    if how == "call":
        await step(asyncio.sleep(1))
    return object() if how == "result" else None


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("socket", r"notDurable: real I/O .* await step\(\)"),
        ("thread", r"notDurable: real I/O .* await step\(\)"),
        ("event", "notDurable: waiting for what is no step"),
        ("forgets", r"notAwaited: step\(note\) did not run"),
        ("lambda", "top level of a module"),
        ("call", "a call of sleep; give the function itself"),
        ("result", "invalidResult"),
    ],
)
def test_a_mistake_in_the_body_is_named(timeline, done, how, message):
    with pytest.raises(Fault, match=message):
        run(timeline, misusing, how)
    assert done == []


def test_its_words_mean_nothing_outside_a_workflow():
    with pytest.raises(KickoffError, match=r"engine\.enqueue"):
        asyncio.run(fulfil(ORDER))
    with pytest.raises(InvalidInput, match="async def"):
        workflow(double)


@workflow
async def counting(n: int, total: int = 0, note: str = "default"):
    if n > 0:
        reinstantiate(n - 1, total + await receive("add", int))
    return total, note


def test_reinstantiating_keeps_the_handle_and_its_messages(timeline):
    handle = timeline.engine.enqueue(counting, 3, 0, "given")
    for number in (1, "2", 3):
        handle.send("add", number)
    timeline.settle()
    assert handle.result(timeout=0) == [6, "default"]
    assert len(timeline.history(handle.id)) == 4


def test_a_long_history_meets_its_limit(timeline, monkeypatch):
    monkeypatch.setattr(execution, "MAX_CALLS", 5)
    assert "reinstantiate" in fault_of(timeline, wide, 6).message
    assert run(timeline, wide, 5) == 20


@dataclass
class Basket:
    items: list


def basket() -> Basket:
    return Basket(["pen"])


@workflow
async def mutating(given):
    first, second = await step(basket), await step(note, given)
    for value in (given, first.items, second):
        value.append("more")
    await asyncio.sleep(1)
    return given, first.items, second


def test_changing_a_value_does_not_change_its_record(timeline):
    assert run(timeline, mutating, [], wait="PT1S") == [["more"], ["pen", "more"], ["more"]]


def test_a_handle_follows_successors_but_not_a_later_holder_of_the_name(timeline):
    engine = timeline.engine
    engine.define("Counting", {"workflow": counting.name})
    handles = []
    for total in (10, 20):
        handles.append(engine.handle(engine.start("Counting", {"n": 1, "total": total}, name="count").id))
        handles[-1].send("add", 1)
        timeline.settle()
    assert [handle.result(timeout=0)[0] for handle in handles] == [11, 21]


def test_a_handle_outlasts_the_history_of_its_first_instance(timeline):
    handle = timeline.engine.enqueue(counting, 2)
    handle.send("add", 1)
    for _ in range(4):
        timeline.advance("P10D")
        timeline.do_chores()
    assert timeline.history() == []
    handle.send("add", 2)
    timeline.settle()
    assert handle.result(timeout=0)[0] == 3


def logged(function):
    return functools.wraps(function)(lambda *args, **kwargs: function(*args, **kwargs))


@logged
@task(retries=1, retry_delay="PT1S")
def decorated():
    raise ValueError(note("tried"))


def test_another_decorator_does_not_hide_a_tasks_options(timeline, done):
    with pytest.raises(Fault, match="tried"):
        run(timeline, decorated, wait="PT1S")
    assert done == ["tried"] * 2
    with pytest.raises(InvalidInput, match="another decorator above @workflow"):
        timeline.engine.enqueue(logged(wide), 1)


@workflow
async def pooled():
    return await asyncio.gather(*(step(task(double).using(pool="slow"), n) for n in range(3)))


def test_its_steps_keep_to_a_pool(timeline):
    timeline.engine.pool("slow", rate=1, per="PT1M")
    handle = timeline.engine.enqueue(pooled.using(priority=3))
    timeline.advance("PT90S")
    assert [status for _, status in steps_of(timeline, handle)].count("completed") == 2
    timeline.advance("PT1M")
    assert handle.result(timeout=0) == [0, 2, 4]


@workflow(pool="tenants", priority=1)
async def syncing(tenant: str):
    await step(note, f"{tenant} 1")
    await step(task(note).using(pool="open"), f"{tenant} 2")
    await step(note, f"{tenant} 3")


def test_its_pool_and_key_are_the_default_for_its_steps(each_timeline, done):
    timeline, engine = each_timeline, each_timeline.engine
    engine.pool("tenants", concurrency=1, rate=1, per="PT1M", per_key=True)
    engine.pool("open")
    handles = [engine.enqueue(syncing.using(pool_key=tenant, priority=5), tenant) for tenant in "ab"]
    timeline.advance("PT30S")
    assert sorted(done) == ["a 1", "a 2", "b 1", "b 2"]
    assert sorted((it.key, it.priority) for it in engine.pools.get("tenants").waiting_calls) == [("a", 5), ("b", 5)]
    timeline.advance("PT1M")
    assert [it.status for it in handles] == ["completed"] * 2
    assert engine.pools.get("tenants").running == 0


@workflow
async def giving_up_in_line():
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(10):
            await step(task(note).using(pool="held"), "ran")


def test_a_step_that_is_cancelled_while_it_waits_for_a_pool_never_runs(timeline, done):
    timeline.engine.pool("held", concurrency=1)
    timeline.engine.pools.pause("held")
    assert run(timeline, giving_up_in_line, wait="PT10S") is None
    timeline.engine.pools.resume("held")
    timeline.settle()
    assert (done, timeline.engine.pools.get("held").waiting) == ([], 0)
