"""Generated workflows give the same run however often their coroutine is rebuilt."""

import asyncio
from collections import Counter
from random import Random
from typing import ClassVar

import pytest

from kickoff import Conflict, Context, patched, receive, step, task, workflow
from kickoff.interpreter.signals import Stop
from tests.support.workflow_stage import WorkflowStage

LEAVES = ["step", "step", "step", "fail", "sleep", "receive", "draw"]
BRANCHES = ["sequence", "gather", "group", "race", "timeout", "cancel", "catch", "finally", "limit", "if", "completed"]


class Refused(Exception):
    pass


class World:
    is_mended = False
    finished: ClassVar = []


@task(retries=1, retry_delay="PT1S")
def work(label, takes, fails=False, context: Context | None = None):
    if fails and not World.is_mended:
        raise Refused(label)
    World.finished.append(context.key)
    return label * 7


@workflow
async def interpret(program, context: Context, is_guarded=True):
    trace = []

    async def run(node):
        word, number, *parts = node
        try:
            value = await WORDS[word](number, [lambda part=part: run(part) for part in parts], context)
        except BaseException as error:
            trace.append([word, type(error).__name__, context.now().timestamp()])
            raise
        trace.append([word, value, context.now().timestamp()])
        return value

    if not is_guarded:
        return await run(program)
    try:
        await run(program)
    except Exception:
        await step(work, 0, 1)
    finally:
        await step(work, len(trace), 0)
    return trace


async def _sequence(number, parts, context):
    return [await part() for part in parts]


async def _group(number, parts, context):
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(part()) for part in parts]
    return [it.result() for it in tasks]


async def _race(number, parts, context):
    done, pending = await asyncio.wait([asyncio.create_task(it()) for it in parts], return_when="FIRST_COMPLETED")
    for loser in pending:
        loser.cancel()
    await asyncio.gather(*pending, *done, return_exceptions=True)
    return [it.result() for it in done]


async def _timeout(number, parts, context):
    try:
        async with asyncio.timeout(number):
            return await parts[0]()
    except TimeoutError:
        return await asyncio.wait_for(parts[1](), number + 1)


async def _cancel(number, parts, context):
    other = asyncio.create_task(parts[0]())
    await parts[1]()
    other.cancel()
    return repr((await asyncio.gather(other, return_exceptions=True))[0])


async def _catch(number, parts, context):
    try:
        return await parts[0]()
    except Refused as error:
        return [error.args, await parts[1]()]


async def _finally(number, parts, context):
    try:
        return await parts[0]()
    finally:
        await parts[1]()


async def _limit(number, parts, context):
    places = asyncio.Semaphore(1 + number % 2)

    async def limited(part):
        async with places:
            return await part()

    return repr(await asyncio.gather(*map(limited, parts), return_exceptions=True))


async def _if(number, parts, context):
    return await parts[(await step(work, number, 1) + (context.random() < 0.5) + patched(str(number))) % 2]()


async def _completed(number, parts, context):
    return [await it for it in asyncio.as_completed([asyncio.create_task(part()) for part in parts])]


async def _draw(number, parts, context):
    return str(context.uuid())


WORDS = {
    "step": lambda number, parts, context: step(work, number % 3, number),
    "fail": lambda number, parts, context: step(work, number, number, fails=True),
    "sleep": lambda number, parts, context: asyncio.sleep(number),
    "receive": lambda number, parts, context: receive("note", timeout=number * 2),
    "gather": lambda number, parts, context: asyncio.gather(*(part() for part in parts)),
} | {word: globals()[f"_{word}"] for word in ["draw", *BRANCHES] if word != "gather"}


def generate(random, depth):
    if depth == 0 or random.random() < 0.1:
        return [random.choice(LEAVES), random.randrange(5)]
    parts = [generate(random, depth - 1) for _ in range(random.randint(2, 3))]
    return [random.choice(BRANCHES), random.randrange(5), *parts]


def play(seed, breaks):
    random = Random(seed)
    stage = WorkflowStage(interpret, generate(random, 3), breaks=breaks, turn_takes=random.choice([0, 0.5]), seed=seed)
    for number in range(6):
        stage.send(random.randrange(12) + number / 10, "note", f"message {number}")
    if random.random() < 0.2:
        stage.at(random.randrange(2, 9), lambda: stage.apply(Stop()))
    return stage.play()


@pytest.mark.parametrize("seeds", [range(120), pytest.param(range(120, 3000), marks=pytest.mark.slow)])
def test_rebuilding_changes_nothing(seeds):
    rebuilds = 0
    for seed in seeds:
        unbroken, broken = play(seed, 0), play(seed, 0.5)
        assert unbroken.state.outcome in ("completed", "aborted"), (seed, unbroken.state.fault)
        assert (broken.ending, broken.steps, broken.now) == (unbroken.ending, unbroken.steps, unbroken.now), seed
        rebuilds += broken.rebuilds - unbroken.rebuilds
    assert rebuilds > 2 * len(seeds)


def test_each_message_is_received_once_or_still_waits():
    for seed in range(120):
        stage = play(seed, 0)
        if stage.state.outcome == "completed":
            received = [value for word, value, _ in stage.ending if word == "receive" and "message" in value]
            taken = sorted([*received, *(envelope["message"] for envelope in stage.mailbox)])
            assert taken == sorted(stage.sent), seed


@pytest.mark.parametrize("seeds", [range(25), pytest.param(range(25, 400), marks=pytest.mark.slow)])
def test_one_that_has_failed_is_resumed_to_its_end_or_refused(timeline, monkeypatch, seeds):
    engine, resumed = timeline.engine, []
    monkeypatch.setattr(World, "finished", [])
    handles = engine.enqueue_many(interpret, [generate(Random(seed), 3) for seed in seeds], [False] * len(seeds))
    timeline.advance("PT5M")
    monkeypatch.setattr(World, "is_mended", True)
    for handle in [it for it in handles if it.status == "faulted"]:
        try:
            engine.resume(handle.id)
            resumed.append(handle)
        except Conflict as refusal:
            assert "may have undone" in str(refusal)  # noqa: PT017
    timeline.advance("PT5M")
    # No message is sent, so receives time out again. And another branch may have been holding an earlier exception.
    causes = Counter((engine.instance(it.id).reason or "").partition(":")[0] for it in resumed)
    assert causes.keys() <= {"", "TimeoutError", "Refused"}
    assert causes["Refused"] < len(resumed) / 10
    assert {it.status for it in resumed} == {"completed", "faulted"}
    assert len(World.finished) == len({*World.finished})
