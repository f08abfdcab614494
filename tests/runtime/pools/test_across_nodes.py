"""Several hand-turned nodes."""

import pytest

from kickoff.runtime.node.membership import LEASE
from tests.support.cluster import Cluster
from tests.support.tasks import TASK


@pytest.fixture
def cluster(db, calls):
    with Cluster(db) as cluster:
        calls.behaviours.default_factory = lambda: cluster.hold
        yield cluster


def running(cluster):
    return [len(peer.jobs()) for peer in cluster.peers]


def start(cluster, count, **fields):
    cluster.engine.schedule_all({f"job-{n}": {"task": TASK, "pool": "vendor", **fields} for n in range(count)})


def test_a_dead_nodes_places_come_back_with_its_work(cluster, calls):
    first, second = cluster.join("a", workers=2), cluster.join("b")
    cluster.engine.pool("vendor", concurrency=3)
    start(cluster, 6)
    cluster.settle()
    assert running(cluster) == [2, 1]
    cut_off = {job.context.name for job in first.jobs()}
    cluster.kill(first)
    cluster.join("c")
    cluster.live(LEASE / 2)
    assert running(cluster) == [1, 0]
    cluster.live(LEASE)
    assert sum(running(cluster)) == 3
    assert {context.name for context in calls.contexts if context.attempt == 2} == cut_off
    for _ in range(6):
        for peer in (second, cluster.peers[-1]):
            cluster.finish(peer)
            cluster.settle()
            assert sum(running(cluster)) <= 3
    assert [item.outcome for item in cluster.engine.history().items] == ["completed"] * 6


def test_only_the_call_that_ran_is_blamed_for_crashes(cluster, calls):
    cluster.engine.pool("vendor", concurrency=1)
    call = {"invoke": {"task": TASK, "pool": "vendor"}}
    cluster.engine.define("Two", {"flow": [{"scope": [call], "faultHandlers": {"catchAll": ["empty"]}}] * 2})
    id = cluster.engine.start("Two").id
    for kills in range(4):
        peer = cluster.join(f"node-{kills}")
        cluster.live(2 * LEASE, until=peer.jobs)
        if kills < 3:
            cluster.kill(peer)
    cluster.finish(peer)
    cluster.settle()
    assert [context.attempt for context in calls.contexts] == [1, 2, 3, 1]
    assert cluster.engine.instance(id).status == "completed"


def test_a_place_is_left_for_the_node_that_has_the_first_in_line(cluster, calls):
    first, second = cluster.join("a"), cluster.join("b")
    cluster.engine.pool("vendor", concurrency=1)
    start(cluster, 1)
    cluster.settle(second)
    cluster.engine.define("Both", {"flow": [{"invoke": {"task": TASK}}, {"invoke": {"task": TASK, "pool": "vendor"}}]})
    cluster.engine.start("Both")
    cluster.settle(first)
    cluster.leap(1)
    cluster.engine.schedule("later", task=TASK, pool="vendor")
    cluster.finish(second)
    cluster.settle(second)
    cluster.settle(first)
    assert running(cluster) == [2, 0]


def test_a_lost_reply_to_a_commit_neither_leaks_nor_doubles_a_place(cluster, calls):
    peer = cluster.join("a")
    cluster.engine.pool("vendor", concurrency=1, rate=100)
    start(cluster, 4)
    for _ in range(12):
        peer.wire.loses_next_reply = True
        cluster.settle()
        cluster.settle()
        assert running(cluster) in ([0], [1])
        cluster.finish(peer)
    assert sorted(context.name for context in calls.contexts) == [f"job-{n}" for n in range(4)]
    assert cluster.engine.pools.get("vendor").running == 0


def test_a_permit_that_is_not_used_at_once_expires(cluster, calls):
    peer = cluster.join("a")
    cluster.engine.pool("vendor", rate=2, per="PT10S")
    cluster.engine.pools.pause("vendor")
    start(cluster, 4)
    cluster.settle()
    cluster.engine.pools.resume("vendor")
    peer.wire.loses_next_reply = True
    cluster.settle()
    assert len(calls) == 0
    cluster.leap(60)
    cluster.settle()
    assert len(calls) == 2
