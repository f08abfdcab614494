"""Alerts go to the group that they concern, and cover processes, jobs and nodes."""

import json

import pytest

from kickoff import task
from kickoff.model.errors import NotFound
from kickoff.runtime.node.membership import LEASE
from tests.support.cluster import Cluster
from tests.support.tasks import TASK, fail


def charge(order: int) -> None:
    raise ValueError(f"order {order} has no card")


def told(web):
    return sorted((request.path, (it := json.loads(request.body))["event"], it["schedule"]) for request in web.requests)


def test_each_group_is_told_of_its_own_schedules_processes_and_jobs(each_timeline, calls, web, smtp, monkeypatch):
    engine, mailbox = each_timeline.engine, smtp()
    monkeypatch.setenv(
        "KICKOFF_ALERT", f"{web.url}/all?a=b, billing={web.url}/billing, crm%20team=mailto:crm@example.com"
    )
    for name, group in {"invoices": "billing", "leads": "crm team", "crawl": "other"}.items():
        calls.on(name, fail)
        engine.schedule(name, task=TASK, group=group)
    engine.define("Refund", {"group": "billing", "throw": "broken"})
    engine.define("Own", {"group": "billing", "alert": f"{web.url}/own", "throw": "broken"})
    engine.define("Careful", {"invoke": {"process": "Own"}, "faultHandlers": {"catchAll": "empty"}})
    engine.start("Refund")
    engine.start("Careful")
    engine.start("Own", name="monthly")
    engine.enqueue(task(charge).using(group="billing"), 1)
    each_timeline.settle()

    assert told(web) == [
        ("/all?a=b", "failing", "crawl"),
        ("/billing", "failing", "invoices"),
        ("/billing", "faulted", "Refund"),
        ("/billing", "faulted", f"{__name__}:charge"),
        ("/own", "failing", "monthly"),
    ]
    assert [(mail.recipients, mail["Subject"]) for mail in mailbox] == [
        (["crm@example.com"], "[Kickoff] leads is failing")
    ]


def test_jobs_that_fail_together_make_one_alert(timeline, web, monkeypatch):
    monkeypatch.setenv("KICKOFF_ALERT", web.url)
    counts = []
    for pause in ("PT10M", "PT10M", "PT10M"):
        timeline.engine.enqueue_many(charge, range(5))
        timeline.advance(pause)
        counts.append(len(web.requests))
    assert counts == [1, 1, 2]


@pytest.fixture
def after_a_death(db, calls, web, monkeypatch):
    monkeypatch.setenv("KICKOFF_ALERT", web.url)
    with Cluster(db) as cluster:
        calls.on("import", lambda context: context.attempt == 1 and cluster.hold(context))
        east = cluster.join("east")
        cluster.engine.schedule("import", task=TASK)
        cluster.settle()
        cluster.join("west")
        cluster.kill(east)
        cluster.live(LEASE + 5)
        yield cluster


def test_a_dead_node_needs_attention_until_it_is_back(after_a_death, web):
    insight = after_a_death.engine.insight
    assert [(it.name, it.state, [*it.ran.values()]) for it in insight.nodes()] == [
        ("east", "dead", ["import"]),
        ("west", "live", []),
    ]
    assert [(it.kind, it.name) for it in insight.attention()] == [("deadNode", "east")]
    after_a_death.join("east")
    after_a_death.live(2)
    assert ([it.state for it in insight.nodes()], insight.attention()) == (["live", "live"], [])
    assert told(web) == [("/", "nodeDied", "node east"), ("/", "recovered", "node east")]


def test_a_dead_node_can_be_dismissed(after_a_death):
    insight = after_a_death.engine.insight
    insight.dismiss_node("east")
    assert insight.attention() == []
    with pytest.raises(NotFound, match="there is no dead node 'west'"):
        insight.dismiss_node("west")


def test_a_node_that_is_restarted_at_once_is_not_dead(sqlite_db):
    with Cluster(sqlite_db) as cluster:
        east, _ = cluster.join("east"), cluster.join("west")
        cluster.live(5)
        cluster.kill(east)
        cluster.live(4)
        cluster.join("east")
        cluster.live(LEASE + 5)
        assert [(it.name, it.state) for it in cluster.engine.insight.nodes()] == [("east", "live"), ("west", "live")]
