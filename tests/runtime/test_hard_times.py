"""Crashes, slow interpreters, short memory and distant databases harm only what they must."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from kickoff import Engine, StoreError
from kickoff.interpreter.state import State
from kickoff.model.clock import MILLISECOND
from kickoff.runtime.node import claimed
from kickoff.store import nodes, schedules
from tests.support.cluster import NINE, Cluster
from tests.support.databases import sql
from tests.support.history import story
from tests.support.tasks import TASK
from tests.support.web import eventually


@pytest.fixture
def cluster(db):
    with Cluster(db) as cluster:
        yield cluster


def call(name):
    return {"name": name, "invoke": {"task": TASK, "input": {"step": name}}}


def test_a_stop_outlives_the_node_that_has_read_it(cluster, calls):
    calls.on("P", calls.block)
    cluster.engine.define("P", {"sequence": [call("first"), call("second")]})
    id, node = cluster.engine.start("P").id, cluster.join("a")
    eventually(lambda: (node.node.turn(), len(calls))[1])
    cluster.engine.stop(id)
    node.node.nudge()
    while node.node.turn():
        pass
    cluster.kill(node)
    calls.released.set()
    cluster.join("b")
    cluster.live(15)
    assert (cluster.engine.instance(id).status, len(calls)) == ("aborted", 1)


def test_a_step_that_kills_its_node_faults_at_the_third_crash_whatever_its_sibling_does(cluster, calls):
    calls.on("P", cluster.hold)
    cluster.engine.define("P", {"flow": [call("killer"), {"while": True, "do": call("sibling")}]})
    id, kills = cluster.engine.start("P").id, 0
    while kills < 12:
        node = cluster.join("node")
        cluster.live(20, until=node.jobs)
        if not node.jobs():
            break
        [sibling] = [it for it in node.jobs() if it.call.request["input"]["step"] == "sibling"]
        cluster.release(sibling.context)
        cluster.finish(node, 0)
        cluster.settle()
        cluster.kill(node)
        kills += 1
    assert (kills, cluster.engine.instance(id).fault.name) == (3, "crashed")


def test_other_kinds_of_work_go_on_while_suspects_take_their_turns(cluster, db, calls, web):
    for n in range(5):
        calls.on(f"suspect{n}", cluster.hold)
        cluster.engine.schedule(f"suspect{n}", start_date=NINE, task=TASK)
    sql(db, "UPDATE kickoff_instances SET crashes = 2, lane = 'suspect'")
    cluster.engine.schedule("ping", start_date=NINE, interval="PT1.5S", url=web.url)
    node = cluster.join("node")
    cluster.settle()
    assert len(node.jobs()) == 1
    cluster.live(15)
    assert len(node.jobs()) == 5
    assert [item.outcome for item in cluster.engine.history("ping").items] == ["completed"] * 11


def test_heartbeats_do_not_wait_for_the_interpreter(cluster, db, monkeypatch):
    cluster.engine.define("Busy", {"forEach": "n", "in": [1, 2, 3], "do": {"assign": {"x": "{{ n }}"}}})
    for _ in range(100):
        cluster.engine.start("Busy")
    node, advance, beat, beats = cluster.join("node"), claimed.advance, nodes.beat, []

    def advance_slowly(*arguments):
        node.clock.advance_to(node.clock.now() + 200 * MILLISECOND)
        return advance(*arguments)

    def note_beat(*arguments):
        beats.append(node.clock.monotonic())
        return beat(*arguments)

    monkeypatch.setattr(claimed, "advance", advance_slowly)
    monkeypatch.setattr(nodes, "beat", note_beat)
    cluster.settle()
    assert len(cluster.engine.instances(status="completed").items) == 100
    assert beats[-1] >= 20
    assert max(later - earlier for earlier, later in itertools.pairwise(beats)) < 3


@pytest.mark.parametrize("where", ["load", "dump"])
def test_a_node_that_is_short_of_memory_blocks_nothing(each_timeline, calls, monkeypatch, where):
    def run_out(*_):
        raise MemoryError

    each_timeline.engine.schedule("job", interval="PT1H", task=TASK)
    with monkeypatch.context() as patches:
        patches.setattr(State, where, run_out)
        if where == "dump":
            with pytest.raises(MemoryError):  # the node's thread logs it, and turns again
                each_timeline.settle()
        else:
            each_timeline.settle()
    each_timeline.advance("PT1M")
    assert (story(each_timeline.engine, "job"), len(calls)) == (["08:55:00 completed"], 1)


def test_many_schedules_are_stored_all_or_none(each_timeline, monkeypatch):
    create = schedules.create

    def fail_at_the_last(tx, new):
        if new[-1].name == "job1500":
            raise StoreError("the disk is full")
        create(tx, new)

    monkeypatch.setattr(schedules, "create", fail_at_the_last)
    with pytest.raises(StoreError):
        each_timeline.engine.schedule_all({f"job{n}": {"interval": "PT1H"} for n in range(1501)})
    assert (each_timeline.engine.schedules().items, each_timeline.engine.instances().items) == ([], [])


def test_children_are_started_and_answered_in_batches(each_timeline):
    engine, statements = each_timeline.engine, []
    engine.define("Child", {"empty": {}})
    engine.schedule_all({f"job{n}": {"interval": "PT1H", "process": "Child"} for n in range(150)})
    sa.event.listen(engine.core.database.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))
    each_timeline.settle()
    assert len(statements) < 75
    assert [schedule.runs for schedule in engine.schedules(limit=200).items] == [1] * 150


@pytest.mark.parametrize("backend", ["postgres", "mysql"])
def test_senders_and_waiters_on_several_mailboxes_meet_no_deadlock(db):
    names, deadlocks = ["A", "B", "C"], []

    def watched():
        engine = Engine(db)
        sa.event.listen(
            engine.core.database.engine, "handle_error", lambda it: deadlocks.append(str(it.original_exception))
        )
        return engine

    with watched() as one, watched() as other:
        for name, following in zip(names, [*names[1:], names[0]], strict=True):
            forward = {"send": f"{following}.pass", "data": {"n": "{{ n }}"}}
            receives = [{"receive": it, "match": {"n": "{{ n }}"}} for it in ("go", "pass")]
            one.define(name, {"inputs": {"n": "integer"}, "sequence": [receives[0], forward, receives[1]]})
        with one.running("one"), other.running("other"), ThreadPoolExecutor(4) as pool:
            work = [(name, n) for n in range(25) for name in names]
            starts = pool.map(lambda it: one.start(it[0], {"n": it[1]}), work)
            [*pool.map(lambda it: other.messages.send(it[0], "go", {"n": it[1]}), work), *starts]
            eventually(lambda: not one.instances().items, 60)
        assert len(one.instances(status="completed").items) == len(work)
    assert [error for error in deadlocks if "deadlock" in error.lower()] == []
