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
