"""Workflows and jobs that fail, or whose code changes under them."""

import asyncio
import importlib
import os
import subprocess
import sys
from textwrap import dedent

import pytest
from click.testing import CliRunner

from kickoff import Conflict, Context, Fault, InvalidInput, receive, step, task, workflow
from kickoff.cli import main
from tests.support.needs import ROOT
from tests.support.shop import note

broken = set()
keys = []


@pytest.fixture(autouse=True)
def all_is_well():
    broken.clear()
    keys.clear()


def service(name: str, context: Context | None = None) -> str:
    keys.append((name, context.idempotency_key))
    if name in broken:
        raise ConnectionError(f"{name} is away")
    return note(name)


@workflow
async def ordering(how: str):
    first = await step(service, "reserve")
    match how:
        case "plain":
            second = await step(service, "charge")
        case "once":
            second = await step(task(service).using(on_crash="fault"), "charge")
        case "blocking":
            try:
                second = await step(task(service).using(on_fault="block"), "charge")
            except ConnectionError:
                second = "caught"
        case "child":
            second = (await step(ordering, "plain"))[1]
        case "gather":
            second, *_ = await asyncio.gather(step(service, "charge"), asyncio.sleep(60), receive("go"))
        case "group":
            async with asyncio.TaskGroup() as group:
                group.create_task(receive("go"))
                charging = group.create_task(step(service, "charge"))
            second = charging.result()
        case "undoing":
            try:
                second = await step(service, "charge")
            finally:
                await step(service, "release")
    return [first, second, await step(service, "ship")]


def fail(timeline, function, *args):
    broken.add("charge")
    handle = timeline.engine.enqueue(function, *args)
    timeline.settle()
    broken.clear()
    return handle


@pytest.mark.parametrize("how", ["plain", "once", "child", "gather", "group"])
def test_it_is_resumed_at_the_step_that_failed(timeline, done, how):
    handle = fail(timeline, ordering, how)
    with pytest.raises(Fault, match="ConnectionError: charge is away"):
        handle.result()
    assert timeline.engine.repairs.diagnose(handle.id).step == "service"
    timeline.engine.resume(handle.id)
    handle.send("go")
    timeline.advance("PT1M")
    assert handle.result(timeout=0) == ["reserve", "charge", "ship"]
    assert done == (
        ["reserve", "reserve", "charge", "ship", "ship"] if how == "child" else ["reserve", "charge", "ship"]
    )
    assert len({key for name, key in keys if name == "charge"}) == 1


def test_a_step_can_be_skipped_with_a_result(each_timeline, done):
    handle = fail(each_timeline, ordering, "plain")
    each_timeline.engine.resume(handle.id, skip=True, result="by hand")
    each_timeline.settle()
    assert (handle.result(timeout=0), done) == (["reserve", "by hand", "ship"], ["reserve", "ship"])


@pytest.mark.parametrize("how", ["plain", "blocking", "gather"])
def test_the_failed_steps_arguments_can_be_corrected(timeline, done, how):
    handle = fail(timeline, ordering, how)
    with pytest.raises(InvalidInput, match="no such argument of the failed step"):
        timeline.engine.resume(handle.id, set={"how": "once"})
    broken.add("${env:CARD}")
    timeline.engine.resume(handle.id, set={"name": "${env:CARD}"})
    timeline.settle()
    broken.clear()
    timeline.engine.resume(handle.id)
    handle.send("go")
    timeline.advance("PT1M")
    assert handle.result(timeout=0) == done == ["reserve", "${env:CARD}", "ship"]
    assert len(dict(keys)) == len({key for _, key in keys}) == 4


def test_once_a_handler_has_run_steps_it_can_only_be_retried(timeline):
    handle = fail(timeline, ordering, "undoing")
    with pytest.raises(Conflict, match="may have undone earlier steps: service"):
        timeline.engine.resume(handle.id)
    again = timeline.engine.retry(handle.id)
    timeline.settle()
    assert timeline.engine.handle(again.id).result(timeout=0) == ["reserve", "charge", "ship"]


@pytest.mark.parametrize(
    ("function", "how"),
    [(ordering, "blocking"), (ordering.using(on_fault="block"), "undoing")],
    ids=["step", "workflow"],
)
def test_on_fault_blocks_before_the_exception_is_raised(timeline, done, function, how):
    handle = fail(timeline, function, how)
    assert (handle.status, done) == ("blocked", ["reserve"])
    assert timeline.engine.instance(handle.id).reason.endswith("(at the step 'service')")
    timeline.engine.resume(handle.id)
    timeline.settle()
    assert handle.result(timeout=0) == ["reserve", "charge", "ship"]


def test_stopping_a_blocked_workflow_runs_its_finally(timeline, done):
    handle = fail(timeline, ordering.using(on_fault="block"), "undoing")
    handle.stop()
    timeline.settle()
    assert (handle.status, done) == ("aborted", ["reserve", "release"])


def test_a_workflow_that_runs_out_of_time_is_cancelled_and_can_go_on(timeline):
    handle = timeline.engine.enqueue(ordering.using(timeout="PT30S"), "group")
    timeline.advance("PT30S")
    with pytest.raises(Fault, match="timeout: it did not end within PT30S"):
        handle.result()
    timeline.engine.resume(handle.id)
    handle.send("go")
    timeline.settle()
    assert handle.result(timeout=0) == ["reserve", "charge", "ship"]


def test_jobs_are_repaired_like_any_instance(timeline):
    engine = timeline.engine
    resumed, mended, retried = (fail(timeline, service, "charge") for _ in range(3))
    blocked = fail(timeline, task(service).using(on_fault="block"), "charge")
    assert blocked.status == "blocked"
    engine.resume(blocked.id)
    engine.resume(mended.id, set={"name": "other"})
    retried = engine.handle(engine.retry(retried.id).id)
    engine.repairs.in_bulk("resume", process=task(service).name)
    timeline.settle()
    assert [it.result(timeout=0) for it in (resumed, mended, retried, blocked)] == [
        "charge",
        "other",
        "charge",
        "charge",
    ]


def test_a_named_workflow_moves_only_to_a_version_with_the_same_function(timeline):
    engine = timeline.engine
    engine.define("Order", {"workflow": ordering.name})
    handle = engine.handle(engine.start("Order", {"how": "group"}).id)
    timeline.settle()
    engine.define("Order", {"workflow": "tests.support.shop:fulfil"})
    assert len(engine.migrate("Order").left) == 1
    engine.define("Order", {"workflow": ordering.name, "description": "Takes an order."})
    assert engine.migrate("Order").left == []
    timeline.settle()
    handle.send("go")
    timeline.settle()
    assert handle.result(timeout=0) == ["reserve", "charge", "ship"]


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Gives the workflow `edited:flow` a new body."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def edit(*lines):
        head = (
            "import asyncio\nfrom kickoff import *\nfrom tests.support.shop import note\n@workflow\nasync def flow():"
        )
        (tmp_path / "edited.py").write_text("\n    ".join([head, *lines]))
        sys.modules.pop("edited", None)
        importlib.invalidate_caches()
        return importlib.import_module("edited").flow

    yield edit
    sys.modules.pop("edited", None)


FIRST, WAIT, LAST = "a = await step(note, 'a')", "await receive('go')", "return a, await step(note, 'z')"


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (["a = await step(note, 'b')", WAIT], 'now calls note(what="b"), where this instance called note(what="a")'),
        ([FIRST, "await asyncio.sleep(5)", WAIT], "now calls sleep PT5S, where this instance called receive(go)"),
        ([FIRST], "now returns, where this instance called receive(go)"),
        (["mistyped"], "now raises NameError"),
    ],
)
def test_code_that_no_longer_matches_blocks_until_it_is_mended(timeline, edit, done, body, reason):
    handle = timeline.engine.enqueue(edit(FIRST, WAIT, LAST))
    timeline.settle()
    edit(*body)
    handle.send("go")
    timeline.settle()
    assert handle.status == "blocked"
    assert reason in timeline.engine.instance(handle.id).reason
    edit("a = await step(task(note).using(retries=2), what='a')", WAIT, "await step(note, 'new')", LAST)
    timeline.engine.resume(handle.id)
    timeline.settle()
    assert (handle.result(timeout=0), done) == (["a", "z"], ["a", "new", "z"])


def test_an_exception_from_the_body_is_resumed_once_the_code_is_mended(timeline, edit, done):
    handle = timeline.engine.enqueue(edit(FIRST, "a += (await receive('go')).mistyped", LAST))
    handle.send("go", "!")
    timeline.settle()
    with pytest.raises(Fault, match="AttributeError") as raised:
        handle.result()
    assert "edited.py" in raised.value.trace
    with pytest.raises(Conflict, match="none to skip"):
        timeline.engine.resume(handle.id, skip=True)
    edit(FIRST, "a += await receive('go')", LAST)
    timeline.engine.resume(handle.id)
    timeline.settle()
    assert (handle.result(timeout=0), done) == (["a!", "z"], ["a", "z"])


def test_a_dry_run_names_the_instances_that_would_not_match_and_patched_keeps_them(timeline, sqlite_db, edit, tmp_path):
    def dry_run():
        result = CliRunner().invoke(main, ["deploy", "--dry-run", "--db", sqlite_db, str(tmp_path)])
        return result.exit_code, result.output

    old = timeline.engine.enqueue(edit(FIRST, WAIT, LAST))
    timeline.settle()
    edit(FIRST, "a += await step(note, 'b')", WAIT, LAST)
    code, output = dry_run()
    assert (code, output.split()[:2]) == (2, [old.id, "edited:flow"])
    assert 'now calls note(what="b")' in output
    new = timeline.engine.enqueue(edit(FIRST, "if patched('b'): a += await step(note, 'b')", WAIT, LAST))
    timeline.settle()
    assert dry_run()[0] == 0
    for handle in (old, new):
        handle.send("go")
    timeline.settle()
    assert [old.result(timeout=0), new.result(timeout=0)] == [["a", "z"], ["ab", "z"]]


LOOP_OVER_A_SET = """
    import asyncio, sys
    from kickoff import step, workflow
    from kickoff.testing import Timeline

    @workflow
    async def loop(side_by_side: bool):
        async def shout(word):
            loud = await step(str_upper, word)
            await asyncio.sleep(60)
            return word, loud
        words = {"ant", "bee", "cat", "dog", "eel"}
        return dict(await asyncio.gather(*map(shout, words)) if side_by_side else [await shout(it) for it in words])

    def str_upper(word):
        return word.upper()

    with Timeline(sys.argv[2], db=sys.argv[1]) as timeline:
        handles = [timeline.engine.enqueue(loop.using(key=str(it)), it) for it in (False, True)]
        timeline.advance(sys.argv[3])
        print([sorted(it.result().items()) if it.status == "completed" else it.status for it in handles])
"""


def test_another_hash_seed_gives_the_right_result_or_blocks(sqlite_db, tmp_path):
    (tmp_path / "loop.py").write_text(dedent(LOOP_OVER_A_SET))

    def run(seed, *times):
        env = {**os.environ, "PYTHONHASHSEED": seed, "PYTHONPATH": str(ROOT)}
        return subprocess.check_output([sys.executable, tmp_path / "loop.py", sqlite_db, *times], env=env, text=True)

    assert run("1", "2027-01-01", "PT30S").strip() == "['waiting', 'waiting']"
    right = [(word, word.upper()) for word in ("ant", "bee", "cat", "dog", "eel")]
    assert run("2", "2027-01-02", "PT1H").strip() == str(["blocked", right])
