"""Enqueueing, handles and keys."""

import asyncio
import itertools
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from kickoff import Conflict, Engine, Fault, InvalidInput, NotFound, task
from kickoff.model.context import Context
from tests.support.shop import ORDER, charge, fulfil, note


def add(a: int, b: int = 1, *, retries: int = 0) -> int:
    return a + b + retries


def divide(a, b):
    return a / b


def unstorable():
    return object()


def key_of_call(context: Context):
    return context.idempotency_key


def test_a_job_is_an_instance_with_no_schedule(each_timeline):
    engine = each_timeline.engine
    handle = engine.enqueue(charge, ORDER, 100)
    assert handle.status == "waiting"
    assert [it.id for it in engine.instances(process=charge.name, status="waiting").items] == [handle.id]
    each_timeline.settle()
    assert (handle.status, handle.result().amount) == ("completed", Decimal(1))
    assert engine.handle(handle.id).result() == handle.result()
    assert [it.id for it in engine.instances(process=charge.name, status="completed").items] == [handle.id]
    assert engine.instances(process=fulfil.name, status="completed").items == engine.schedules().items == []
    shown = engine.instance(handle.id)
    assert (shown.input, shown.output["order"]) == ({"order": ORDER.model_dump(), "cents": 100}, 7)
    assert [(it.name, it.status) for it in engine.steps(handle.id).items] == [("charge", "completed")]
    assert [it.name for it in engine.definitions.list()] == ["TimerKickoff"]


def test_a_task_is_still_a_plain_function_and_options_never_collide_with_its_keywords(timeline):
    assert charge(ORDER, 5).amount == Decimal("0.05")
    handle = timeline.engine.enqueue(task(add).using(retries=2), 1, retries=10)
    timeline.settle()
    assert handle.result() == 12


def test_a_delay_holds_it_back(timeline):
    handle = timeline.engine.enqueue(task(add).using(delay="PT5M"), 1)
    timeline.advance("PT4M59S")
    with pytest.raises(TimeoutError, match="it is waiting"):
        handle.result(timeout=0)
    timeline.advance("PT1S")
    assert handle.result() == 2


def test_a_fault_is_raised_to_whoever_waits(timeline):
    failing, lost = timeline.engine.enqueue(divide, 1, 0), timeline.engine.enqueue(unstorable)
    timeline.settle()
    with pytest.raises(Fault, match="ZeroDivisionError: division by zero"):
        failing.result()
    with pytest.raises(Fault, match="resultNotKept"):
        lost.result()
    with pytest.raises(NotFound):
        timeline.engine.handle("999.1")


def nested():
    def inner():
        pass

    return inner


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda engine: engine.enqueue(lambda: 1), "top level of a module"),
        (lambda engine: engine.enqueue(nested()), "top level of a module"),
        (lambda engine: engine.enqueue("tests:add"), "expected a function"),
        (lambda engine: engine.enqueue(add), "missing a required argument: 'a'"),
        (lambda engine: engine.enqueue(add, 1, c=2), "unexpected keyword argument 'c'"),
        (lambda engine: engine.enqueue(add, "one"), r"add\.a: should be a valid integer"),
        (lambda engine: engine.enqueue(note, object()), r"note\.what: "),
        (lambda engine: engine.enqueue(charge, {"id": 1}, 2), r"order\.total: is required"),
        (lambda engine: engine.enqueue(charge.using(retires=1), ORDER, 1), "did you mean 'retries'"),
        (lambda engine: engine.enqueue(charge.using(delay="soon"), ORDER, 1), "delay: 'soon' is not a duration"),
        (lambda engine: engine.enqueue(charge.using(timeout="5"), ORDER, 1), "timeout: '5' has no unit"),
        (lambda engine: engine.enqueue(fulfil.using(retries=1), ORDER), "retries: is for a workflow that is called"),
        (lambda engine: engine.enqueue_many(add, [1, 2, "three"]), r"valid integer \(in item 2\)"),
        (lambda engine: engine.enqueue_many(add, [1, 2], [3]), "differ in length"),
        (lambda engine: engine.enqueue_many(task(add).using(key="k"), [1, 2]), "key: stands for one job"),
    ],
)
def test_a_mistake_is_the_callers_error_and_nothing_is_stored(timeline, call, message):
    with pytest.raises(InvalidInput, match=message):
        call(timeline.engine)
    assert timeline.engine.instances().items == []


def test_many_are_enqueued_as_map_would_call_them(each_timeline):
    engine = each_timeline.engine
    handles = engine.enqueue_many(add, range(50), itertools.repeat(100))
    keys = [engine.enqueue(key_of_call) for _ in range(2)]
    each_timeline.settle()
    assert [handle.result() for handle in handles] == [*range(100, 150)]
    assert keys[0].result() != keys[1].result()
    assert engine.enqueue_many(add, []) == []


def test_a_key_makes_one_job_until_the_history_forgets_it(each_timeline):
    timeline, once = each_timeline, charge.using(key="order-7")
    with ThreadPoolExecutor(40) as threads:
        [handle] = {*threads.map(lambda _: timeline.engine.enqueue(once, ORDER, 100), range(40))}
    assert len(timeline.engine.instances().items) == 1
    timeline.advance("P29D")
    timeline.do_chores()
    assert timeline.engine.enqueue(once, order=ORDER, cents=100) == handle
    with pytest.raises(Conflict, match=f"'order-7' was used for a different request, which started {handle.id}"):
        timeline.engine.enqueue(once, ORDER, 101)
    for _ in range(3):
        timeline.advance("P1D")
        timeline.do_chores()
    assert timeline.engine.enqueue(once, ORDER, 101) != handle


def test_a_result_is_waited_for_in_a_thread_or_a_loop(sqlite_db):
    async def both(engine):
        return await asyncio.gather(engine.enqueue(add, 1), engine.enqueue(add, 2))

    with Engine(sqlite_db) as engine, Engine(sqlite_db) as other, other.running():
        assert engine.enqueue(add, 5).result(timeout=30) == 6
        assert asyncio.run(both(engine)) == [2, 3]
