"""Pools for Python's jobs and workflows, and for work that goes on elsewhere."""

import asyncio

import pytest
import sqlalchemy as sa

from kickoff import InvalidInput, step, task, workflow
from kickoff.model.context import Poll
from tests.support.tasks import TASK

done = []


@task(pool="vendor")
def note(word: str) -> str:
    done.append(word)
    return word.upper()


@workflow
async def note_all(words: list[str]) -> list[str]:
    return await asyncio.gather(*(step(note, word) for word in words))


@pytest.fixture(autouse=True)
def _forget():
    done.clear()


def test_jobs_stand_in_line_from_the_start(each_timeline):
    engine = each_timeline.engine
    engine.pool("vendor", rate=1, per="PT1M")
    first, *_ = engine.enqueue_many(note, ["a", "b", "c"])
    dropped = engine.enqueue(note, "dropped")
    engine.enqueue(note.using(priority=1), "urgent")
    engine.enqueue(note.using(priority=2, delay="PT90S"), "delayed")
    assert engine.pools.get("vendor").waiting == 5
    dropped.abort()
    each_timeline.advance("PT1H")
    assert (done, first.result(timeout=1)) == (["urgent", "a", "delayed", "b", "c"], "A")


def test_a_job_that_is_stopped_in_line_never_runs(timeline):
    timeline.engine.pool("vendor")
    timeline.engine.pools.pause("vendor")
    handle = timeline.engine.enqueue(note, "a")
    timeline.engine.stop(handle.id)
    timeline.settle()
    assert (done, handle.status, timeline.engine.pools.get("vendor").waiting) == ([], "aborted", 0)


def test_a_job_joins_its_pool_with_the_callers_transaction(each_timeline):
    engine = each_timeline.engine
    engine.pool("vendor")
    host = sa.create_engine(engine.core.database.engine.url.set(query={}))
    for word, end in (("lost", "rollback"), ("kept", "commit")):
        with host.connect() as connection:
            engine.within(connection).enqueue(note, word)
            getattr(connection, end)()
    host.dispose()
    each_timeline.settle()
    assert done == ["kept"]


def test_a_workflows_steps_keep_to_their_pool(timeline):
    timeline.engine.pool("vendor", rate=2, per="PT1M")
    handle = timeline.engine.enqueue(note_all, [*"abcde"])
    timeline.advance("PT1M")
    assert len(done) == 4
    timeline.advance("PT1M")
    assert handle.result(timeout=1) == [*"ABCDE"]


def test_a_job_in_an_unknown_pool_is_refused(timeline):
    with pytest.raises(InvalidInput, match="pool: there is no pool 'vendor'"):
        timeline.engine.enqueue(note, "a")


def test_a_failed_job_takes_its_turn_again_when_it_is_resumed_or_retried(timeline):
    engine = timeline.engine
    engine.pool("vendor")
    handles = engine.enqueue_many(task(divide).using(pool="vendor"), [0, 0])
    timeline.settle()
    engine.pools.pause("vendor")
    engine.resume(handles[0].id)
    engine.retry(handles[1].id)
    timeline.settle()
    assert (len(done), engine.pools.get("vendor").waiting) == (2, 2)


def divide(number: int) -> float:
    done.append(number)
    return 1 / number


@pytest.mark.parametrize("ending", [None, "stop", "abort"])
def test_work_that_is_asked_after_keeps_its_place(timeline, monkeypatch, calls, web, ending):
    def perform(self, request, context):
        return "done" if "sent" in request else Poll({**request, "sent": True}, 60_000_000)

    monkeypatch.setattr("kickoff.activities.http.call.HttpCall.perform", perform)
    engine = timeline.engine
    engine.pool("vendor", concurrency=1)
    engine.schedule("remote", url=web.url, pool="vendor", priority=1)
    engine.schedule("next", task=TASK, pool="vendor")
    timeline.advance("PT59S")
    assert (len(calls), engine.pools.get("vendor").running) == (0, 1)
    if ending:
        getattr(engine, ending)("remote")
    timeline.advance("PT1S")
    assert (len(calls), engine.pools.get("vendor").running) == (1, 0)


def test_a_node_that_lacks_the_code_leaves_the_call_in_line(timeline, calls):
    timeline.engine.pool("vendor", concurrency=1)
    timeline.engine.schedule("missing", task="no_such_module:run", pool="vendor", priority=1)
    timeline.engine.schedule("present", task=TASK, pool="vendor")
    timeline.advance("PT1S")
    assert (len(calls), timeline.engine.pools.get("vendor").waiting) == (1, 1)
