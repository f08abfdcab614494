"""How a node under load shapes its transactions."""

import pytest

from kickoff.runtime.node.workload import Workload
from tests.support.cluster import Cluster
from tests.support.databases import sql
from tests.support.tasks import TASK


@pytest.fixture
def cluster(db):
    with Cluster(db) as cluster:
        yield cluster


@pytest.mark.parametrize("backend", ["postgres", "mysql"])
def test_batches_that_are_opened_during_a_save_run_once_although_replies_are_lost(cluster, db, calls, monkeypatch):
    def note_and_open(workload, leave):
        overlapped.append(leave)
        peer.wire.loses_next_reply = len(overlapped) == 2
        open_during_a_save(workload, leave)

    overlapped, open_during_a_save = [], Workload.open_claims_during_a_save
    monkeypatch.setattr(Workload, "open_claims_during_a_save", note_and_open)
    kinds = [{}] * 9 + [{"allowConcurrent": True}]  # which is saved before its call
    cluster.engine.schedule_all({f"job{n}": {"interval": "PT1H", "task": TASK, **kinds[n % 10]} for n in range(1500)})
    peer = cluster.join("node", workers=256)
    cluster.live(3)

    assert len(overlapped) > 2
    assert len(calls) == len({context.name for context in calls.contexts}) == 1500
    assert sql(db, "SELECT outcome, count(*) FROM kickoff_history GROUP BY outcome") == [("completed", 1500)]


def hold_a_batch(cluster, db, calls):
    """A node that has claimed a large batch and has yet to open it, and the names in that batch."""
    cluster.engine.schedule_all({f"job{n}": {"interval": "PT1H", "task": TASK} for n in range(600)})
    cluster.turn(peer := cluster.join("node", workers=256))
    names = [name for (name,) in sql(db, "SELECT name FROM kickoff_instances WHERE owner <> 0 ORDER BY id")]
    assert (len(names), len(calls)) == (256, 0)
    return peer, names


@pytest.mark.parametrize("backend", ["postgres", "mysql"])
@pytest.mark.parametrize("action", ["abort", "stop"])
def test_a_batch_that_was_held_up_makes_no_call_that_was_ended_meanwhile(cluster, db, calls, action):
    peer, names = hold_a_batch(cluster, db, calls)
    peer.wire.is_down = True
    cluster.live(1.5)
    getattr(cluster.engine, action)(names[0])
    cluster.engine.edit(names[1], description="still to run")
    peer.wire.is_down = False
    cluster.live(3)

    assert calls.slots(names[0]) == []
    assert len(calls) == len({context.name for context in calls.contexts}) == 599
    assert sql(db, "SELECT count(*) FROM kickoff_instances WHERE owner <> 0") == [(0,)]


@pytest.mark.parametrize("backend", ["postgres", "mysql"])
def test_a_node_that_was_taken_for_dead_does_not_open_its_batch(cluster, db, calls):
    peer, _ = hold_a_batch(cluster, db, calls)
    peer.wire.is_down = True
    cluster.join("other")
    cluster.live(15)
    assert len(calls) == 600
    peer.wire.is_down = False
    cluster.live(3)

    assert len(calls) == 600


@pytest.mark.parametrize("backend", ["postgres", "mysql"])
def test_an_error_in_work_that_is_done_meanwhile_leaves_the_connection_in_step(cluster):
    def run_out_of_memory():
        raise MemoryError

    database = cluster.engine.core.database
    with database.writing() as tx:
        tx.sql("SELECT 1")
        tx.defer("SELECT 2")
        database.meanwhile(tx, run_out_of_memory)

    for number in range(3, 6):
        assert database.write(lambda tx, number=number: tx.sql("SELECT ?", number).scalar()) == number
