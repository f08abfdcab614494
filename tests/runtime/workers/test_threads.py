"""An embedded node runs tasks on threads, and async ones on one lasting event loop."""

import asyncio
import decimal
from contextvars import ContextVar

from tests.support.history import story
from tests.support.tasks import TASK
from tests.support.web import eventually

tenant = ContextVar("tenant", default=None)
loops = []


async def gather_on_the_loop(count: int):
    loops.append(asyncio.get_running_loop())
    while len(loops) < count:
        await asyncio.sleep(0.01)


async def sleep_for_ever():
    loops.append(None)
    await asyncio.Event().wait()


def test_async_tasks_hold_no_thread_and_share_a_loop(timeline):
    loops.clear()
    timeline.engine.schedule_all({f"job{n}": {"task": gather_on_the_loop, "input": {"count": 100}} for n in range(100)})
    timeline.settle(until=lambda: timeline.clock.advance("PT0.1S") or len(loops) == 100)
    timeline.settle()
    assert (len(loops), len(set(loops))) == (100, 1)


def test_an_async_task_times_out(timeline):
    loops.clear()
    timeline.engine.schedule("job", task=sleep_for_ever, timeout="PT1M")
    timeline.settle(until=lambda: loops)
    timeline.clock.advance("PT1M")
    timeline.settle()
    assert timeline.history("job")[0].reason == "timeout: it did not end within PT1M"


def test_a_run_that_is_out_of_time_counts_as_running_until_its_thread_has_ended(timeline, calls):
    calls.on("job", calls.block)
    timeline.engine.schedule("job", task=TASK, interval="PT1M", timeout="PT1S", count=2)
    timeline.settle(until=lambda: calls)
    timeline.clock.advance("PT5S")
    timeline.settle(until=lambda: calls.contexts[0].cancellation)
    timeline.clock.advance("PT60S")
    timeline.settle(until=lambda: True)
    assert (len(calls), story(timeline.engine, "job")) == (1, [])
    calls.released.set()
    timeline.settle()
    assert timeline.history("job")[0].reason == "timeout: it did not end within PT1S"


def test_long_runs_leave_room_for_other_schedules_up_to_a_ceiling(timeline, calls):
    for number in range(70):
        calls.on(f"hung{number}", calls.block)
    timeline.engine.schedule_all({name: {"task": TASK} for name in calls.behaviours})
    for expected in (16, 32, 48, 64, 64):
        timeline.settle(until=lambda expected=expected: len(calls) >= expected)
        assert len(calls) == expected
        timeline.clock.advance("PT2S")


def test_context_variables_reach_no_other_run(timeline, calls):
    def meddle(context):
        seen = [tenant.get(), decimal.getcontext().prec]
        tenant.set("acme")
        decimal.getcontext().prec = 2
        return seen

    calls.on("job", meddle)
    timeline.engine.schedule("job", task=TASK, interval="PT1M")
    timeline.advance("PT2M")
    assert [item.output for item in timeline.history("job")] == [[None, 28]] * 3


def test_a_backlog_of_long_runs_keeps_no_other_schedule_waiting_and_is_reported(each_timeline, calls, caplog):
    timeline, engine = each_timeline, each_timeline.engine

    def wait(seconds):
        for _ in range(seconds):
            timeline.clock.advance("PT1S")
            timeline.settle(until=lambda: True)

    calls.on("slow", calls.block)
    engine.schedule(
        "slow",
        task=TASK,
        interval="PT1S",
        start_date="2027-01-04T08:53:00Z",
        catch_up="all",
        allow_concurrent=True,
        max_concurrent=100,
    )
    eventually(lambda: wait(1) or len(calls) == 16)
    wait(5)
    engine.schedule("quick", task=TASK)
    eventually(lambda: wait(1) or story(engine, "quick"), 10)
    assert len(calls) == 17
    cause = "16 runs take every worker for `task`"
    assert (
        eventually(lambda: wait(1) or engine.insight.attention())[0].message == f"work waits for room: on test, {cause}"
    )
    assert f"{cause}, among them slow" in caplog.text
    assert cause in engine.insight.why("slow", "2027-01-04T08:53:20Z").answer
