"""Nodes that die, freeze and lose their database, on the injected clock."""

from itertools import count

import pytest

from kickoff.console import create_app
from kickoff.model.clock import SECOND, from_iso
from kickoff.runtime.node.membership import LEASE
from kickoff.store import history
from tests.support import databases, ledger
from tests.support.cluster import NINE, Cluster
from tests.support.history import next_slot, story
from tests.support.tasks import TASK


@pytest.fixture
def cluster(db):
    with Cluster(db) as cluster:
        yield cluster


@pytest.fixture
def start_job(cluster, calls):
    """Starts an hourly job on a first node, beside an idle second one."""

    def start(**fields):
        calls.on("job", cluster.hold)
        cluster.engine.schedule("job", start_date=NINE, interval="PT1H", task=TASK, **fields)
        a, b = cluster.join("a"), cluster.join("b")
        cluster.settle()
        assert (len(a.jobs()), len(b.jobs())) == (1, 0)
        return a, b

    return start


def finish(cluster, peer):
    cluster.finish(peer)
    cluster.settle(peer)


@pytest.mark.parametrize("seconds_in", [0, 3])
def test_a_killed_nodes_work_resumes_elsewhere_within_15_seconds(cluster, calls, start_job, seconds_in):
    """At first only the claim is stored. A run that lasts gets a checkpoint."""
    a, b = start_job()
    cluster.live(seconds_in)
    cluster.kill(a)
    assert LEASE <= cluster.live(60, until=b.jobs) <= 15
    finish(cluster, b)

    first, second = calls.contexts
    assert (first.idempotency_key, first.slot, 2) == (second.idempotency_key, second.slot, second.attempt)
    [run] = cluster.engine.history("job").items
    assert (run.outcome, run.node, run.attempts) == ("completed", "b", 2)
    assert next_slot(cluster.engine, "job") == "01-04 10:00:00"


@pytest.mark.parametrize("other_has_finished", [False, True])
def test_a_frozen_node_that_wakes_is_refused(cluster, calls, start_job, other_has_finished):
    a, b = start_job()
    a.is_frozen = True
    cluster.live(15, until=b.jobs)
    if other_has_finished:
        finish(cluster, b)
    a.is_frozen = False
    finish(cluster, a)
    finish(cluster, b)

    [run] = cluster.engine.history("job").items
    assert (run.node, run.output, cluster.engine.get_schedule("job").runs) == ("b", 2, 1)
    assert next_slot(cluster.engine, "job") == "01-04 10:00:00"
    assert len({context.idempotency_key for context in calls.contexts}) == 1

    cluster.engine.run("job")
    cluster.settle(a)
    assert a.jobs(), "it has joined again"


def test_a_healthy_node_keeps_a_long_job_whatever_the_others_clocks_say(cluster, calls, start_job):
    a, b = start_job()
    b.clock.set("2027-01-04T09:50Z")
    cluster.live(5 * LEASE)
    finish(cluster, a)
    assert (story(cluster.engine, "job"), len(calls)) == (["09:00:00 completed"], 1)


def test_a_database_outage_reruns_nothing(cluster, calls, start_job):
    a, b = start_job()
    console = create_app(a.engine, node=a.node, pages=False).test_client()
    cluster.live(3)
    a.wire.is_down = b.wire.is_down = True
    cluster.finish(a)
    for _ in range(8):
        cluster.leap(13.5)
        cluster.live(1.5)
    assert "cannot use the database" in a.node.trouble
    assert console.get("/readyz").status_code == 503

    b.wire.is_down = False
    cluster.live(LEASE - 2)
    a.wire.is_down = False
    cluster.live(1.5)
    assert (story(cluster.engine, "job"), len(calls)) == (["09:00:00 completed"], 1)
    assert console.get("/readyz").status_code == 200
    cluster.leap(3600)
    cluster.settle()
    assert calls.slots() == ["09:00:00", "10:00:00"]


def test_a_connection_may_be_cut_at_any_step(db, calls):
    """One node claims, commits, and takes over from a dead one."""
    with Cluster(db) as cluster, databases.connect(db) as outsider:
        engine, survivor = cluster.engine, cluster.join("survivor")
        engine.schedule("job", start_date=NINE, interval="PT1M", task=TASK)
        chain = int(engine.get_schedule("job").instance.split(".")[0])
        for step in count():
            # A process id that is too high to exist marks a node of this machine as dead at once.
            outsider.exec_driver_sql(
                "INSERT INTO kickoff_nodes (id, label, machine, pid, turn, started_at, seen_at)"
                f" VALUES ({step + 1}, 'dead', '{survivor.node.loop.membership._machine}', 99999999, 0, 0, 0)"
            )
            outsider.exec_driver_sql(f"UPDATE kickoff_instances SET owner = {step + 1}")
            survivor.wire.cut_in = step
            cluster.live(10, until=lambda step=step: engine.get_schedule("job").runs > step)
            was_cut, survivor.wire.cut_in = survivor.wire.cut_in is None, None
            cluster.settle()

            stretches = ledger.stretches(outsider, chain)
            assert [stretch.outcome for stretch in stretches] == ["completed"] * (step + 1) + ["pending"]
            assert ledger.gaps_and_overlaps(stretches, from_iso(NINE), 60 * SECOND) == []
            assert len(calls) == step + 1
            if not was_cut:
                break
            cluster.leap((stretches[-1].first - cluster.clock.now()) / SECOND)
    assert step > 10


def test_on_crash_fault_records_an_unknown_outcome_instead_of_running_again(cluster, calls, start_job):
    a, b = start_job(on_crash="fault", retries=3)
    cluster.kill(a)
    cluster.live(15)

    [run] = cluster.engine.history("job").items
    assert (run.outcome, len(calls)) == ("faulted", 1)
    assert "outcome unknown" in run.reason
    cluster.leap(3600)
    cluster.settle()
    finish(cluster, b)
    assert story(cluster.engine, "job") == ["09:00:00 faulted", "10:00:00 completed"]


def test_work_that_is_cut_off_twice_runs_alone_and_a_third_crash_faults_it(cluster, calls):
    for name in ("killer", "bystander"):
        calls.on(name, cluster.hold)
        cluster.engine.schedule(name, start_date=NINE, interval="PT1H", task=TASK)
    company = []
    for _ in range(3):
        peer = cluster.join("node")
        while "killer" not in (running := sorted(job.context.name for job in peer.jobs())):
            cluster.finish(peer)
            cluster.live(1.5)
        company.append(running)
        cluster.kill(peer)
    peer = cluster.join("node")
    for _ in range(12):
        cluster.live(1.5)
        cluster.finish(peer)

    assert company == [["bystander", "killer"], ["bystander", "killer"], ["killer"]]
    assert story(cluster.engine, "bystander") == ["09:00:00 completed"]
    [run] = cluster.engine.history("killer").items
    assert (run.reason, run.attempts) == ("crashed: its node died 3 times while running it", 3)
    assert next_slot(cluster.engine, "killer") == "01-04 10:00:00"


def test_an_instance_that_the_database_refuses_holds_up_no_other(cluster, calls, monkeypatch):
    cluster.engine.schedule_all({name: {"interval": "PT1H", "task": TASK} for name in ("bad", "good")})
    bad, append = int(cluster.engine.get_schedule("bad").instance.split(".")[0]), history.append

    def append_too_large(tx, records):
        append(tx, [record._replace(slots=2**70) if record.chain == bad else record for record in records])

    monkeypatch.setattr(history, "append", append_too_large)
    peer = cluster.join("node")
    cluster.settle()

    assert (story(cluster.engine, "good"), len(calls), peer.node.trouble) == (["09:00:00 completed"], 2, None)
    assert cluster.engine.get_schedule("bad").reason.startswith("its state cannot be stored")
    monkeypatch.undo()
    cluster.engine.resume("bad")
    cluster.settle()
    assert story(cluster.engine, "bad") == ["09:00:00 completed"]


def test_a_pinned_run_waits_for_its_own_node(cluster, calls, start_job):
    a, b = start_job(pinned_servers=["a"])
    cluster.kill(a)
    cluster.live(18)
    assert not b.jobs()
    again = cluster.join("a")
    cluster.settle()
    finish(cluster, again)
    assert story(cluster.engine, "job") == ["09:00:00 completed"]


def test_a_node_tallies_each_run_once(cluster, calls):
    cluster.engine.schedule("job", start_date="2027-01-04T08:59:50Z", interval="PT4S", task=TASK)
    peer = cluster.join("node")
    cluster.turn(peer)
    peer.wire.loses_next_reply = True
    cluster.live(1.5)
    cluster.settle()

    tally = peer.node.metrics
    assert (tally.runs, tally.lateness_sum) == ({"completed": 1, "faulted": 0, "aborted": 0, "skipped": 2}, 10)
    assert [bound for bound, runs in tally.lateness_buckets() if runs == 1] == [15, 60, 300, 3600, float("inf")]


def test_a_drain_that_begins_during_a_commit_hands_back_what_that_commit_kept(cluster, calls):
    calls.on("job", cluster.hold)
    cluster.engine.schedule("job", interval="PT1H", allow_concurrent=True, task=TASK)
    peer = cluster.join("node")
    while not any(claimed.row.run_of for claimed in peer.node.loop.workload.unsaved):
        cluster.turn(peer)
    peer.wire.loses_next_reply = True
    cluster.turn(peer)
    peer.node.begin_draining()
    cluster.settle()
    assert (peer.node.loop.holds_nothing, len(calls)) == (True, 0)


@pytest.mark.parametrize("change", [{"description": "new"}, {"interval": "PT50M"}])
def test_an_abort_accounts_for_the_slots_of_a_run_that_was_edited(cluster, start_job, change):
    start_job()
    cluster.leap(9000)
    cluster.engine.edit("job", **change)
    cluster.engine.abort("job")
    assert story(cluster.engine, "job") == ["10:00:00-11:00:00 skipped 2 ended", "09:00:00 aborted"]
