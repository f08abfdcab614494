"""/metrics, for Prometheus. No label holds a name but a pool's, so the series stay few."""

from collections.abc import Iterator
from math import inf

from flask import Flask, Response
from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from kickoff.console.security import current_actor, current_engine, requires
from kickoff.model.errors import StoreError
from kickoff.runtime.node.node import Node

_COUNTS = {
    "schedules": ("kickoff_schedules", "Schedules."),
    "running": ("kickoff_running", "Instances that are running."),
    "overdue": ("kickoff_overdue", "Instances that are due and that no node has taken."),
    "failing": ("kickoff_failing", "Schedules whose latest run faulted."),
    "paused": ("kickoff_paused", "Schedules that are paused."),
    "blocked": ("kickoff_blocked", "Chains that cannot go on until they are resumed."),
    "nodes": ("kickoff_nodes", "Live nodes."),
    "cap": ("kickoff_count_cap", "The number at which the counts of schedules and instances stop."),
}
_OF_A_POOL = {
    "running": "Calls that have a place in the pool.",
    "waiting": "Calls that wait for one.",
    "paused": "Whether the pool is paused.",
}


class _Installation(Collector):
    def collect(self) -> Iterator[Metric]:
        try:
            counts = dict(current_engine().insight.counts())
            pools = [] if (actor := current_actor()) and actor.groups else current_engine().pools.list()
        except StoreError:
            counts, pools = {}, []
        yield GaugeMetricFamily("kickoff_database_up", "Whether the database answers.", bool(counts))
        for field, (name, meaning) in _COUNTS.items() if counts else ():
            yield GaugeMetricFamily(name, meaning, counts[field])
        for field, meaning in _OF_A_POOL.items() if pools else ():
            family = GaugeMetricFamily(f"kickoff_pool_{field}", meaning, labels=["pool"])
            for pool in pools:
                family.add_metric([pool.name], getattr(pool, field))
            yield family


class _ThisNode(Collector):
    def __init__(self, node: Node) -> None:
        self._node = node

    def collect(self) -> Iterator[Metric]:
        metrics = self._node.metrics
        yield GaugeMetricFamily("kickoff_node_ready", "Whether this node is scheduling.", self._node.trouble is None)
        runs = CounterMetricFamily(
            "kickoff_runs", "Instances ended on this node, and slots skipped.", labels=["outcome"]
        )
        for outcome, count in metrics.runs.items():
            runs.add_metric([outcome], count)
        yield runs
        buckets = [("+Inf" if bound == inf else str(bound), count) for bound, count in metrics.lateness_buckets()]
        meaning = "From a slot to the start of its run on this node."
        yield HistogramMetricFamily("kickoff_lateness_seconds", meaning, buckets, metrics.lateness_sum)


def register(app: Flask, node: Node | None) -> None:
    registry = CollectorRegistry()  # of its own, so that a host application's metrics stay apart
    ProcessCollector(registry=registry)
    registry.register(_Installation())
    of_groups = CollectorRegistry()
    of_groups.register(_Installation())
    if node is not None:
        registry.register(_ThisNode(node))

    @app.get("/metrics")
    @requires("viewer")
    def metrics() -> Response:
        actor = current_actor()
        text = generate_latest(
            of_groups if actor and actor.groups else registry
        )  # a node's figures count everyone's runs
        return Response(text, content_type="text/plain; version=0.0.4; charset=utf-8")
