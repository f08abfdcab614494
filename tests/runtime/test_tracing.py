import signal
import subprocess
import sys

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider

from kickoff import Engine, step, workflow
from kickoff.console import create_app
from kickoff.model import tracing
from kickoff.testing import Timeline
from tests.support.api import with_token
from tests.support.server import Server
from tests.support.tasks import TASK
from tests.support.web import WebServer

TRACE, CALLER = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


def double(number: int) -> int:
    return 2 * number


@pytest.fixture
def collector(monkeypatch):
    """An OTLP endpoint."""
    with WebServer() as server:
        server.respond = lambda request: (200, {}, b"")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.url)
        yield server


@pytest.fixture
def traced(collector, sqlite_db, calls):
    with Timeline("2027-01-04T08:55:00Z", db=sqlite_db, patience=30) as timeline:
        yield timeline


def arrived(timeline, collector):
    timeline.node.loop.workload.tracer.flush()
    return received(collector)


def received(collector):
    """Each span with its path from the outermost one that was sent."""
    batches = [ExportTraceServiceRequest.FromString(request.body) for request in collector.requests]
    spans = [span for it in batches for each in it.resource_spans for scope in each.scope_spans for span in scope.spans]
    by_id = {span.span_id: span for span in spans}
    assert len(by_id) == len(spans)

    def path(span):
        return f"{path(by_id[span.parent_span_id])}/{span.name}" if span.parent_span_id in by_id else span.name

    return sorted(((path(span), span) for span in spans), key=lambda it: (it[0], it[1].start_time_unix_nano))


def test_a_trace_goes_from_the_caller_through_steps_and_children_to_an_http_call(traced, collector, web, monkeypatch):
    monkeypatch.setenv("BANK_KEY", "s3cr3t-of-the-bank")
    statuses = iter([500, 200])
    web.respond = lambda request: (next(statuses), {}, b"")
    call = {"url": f"{web.url}/?key=${{env:BANK_KEY}}", "retries": 1}
    traced.engine.define("Pay", {"name": "charge", "invoke": call})
    steps = [{"name": "pay", "invoke": {"process": "Pay"}}, {"name": "nap", "wait": {"for": "PT1M"}}]
    traced.engine.define("Order", {"sequence": steps})
    api = with_token(create_app(traced.engine, pages=False), "operator")
    api.post("/api/instances", json={"process": "Order"}, headers={"traceparent": f"00-{TRACE}-{CALLER}-01"})
    traced.advance("PT5M")

    paths, spans = zip(*arrived(traced, collector), strict=True)
    assert paths == ("Order", "Order/Pay", "Order/Pay/charge", "Order/Pay/charge", "Order/nap", "Order/pay")
    assert ({span.trace_id.hex() for span in spans}, spans[0].parent_span_id.hex()) == ({TRACE}, CALLER)
    assert [it.headers["traceparent"] for it in web.requests] == [
        f"00-{TRACE}-{it.span_id.hex()}-01" for it in spans[2:4]
    ]
    assert [span.status.message[:14] for span in spans[2:4]] == ["httpError: 500", ""]
    assert spans[0].end_time_unix_nano - spans[0].start_time_unix_nano == 70 * 10**9
    assert not any(b"s3cr3t" in request.body for request in collector.requests)


def test_a_job_continues_the_span_that_enqueued_it(traced, collector):
    with TracerProvider().get_tracer("shop").start_as_current_span("checkout") as checkout:
        traced.engine.enqueue(double, 2)
    traced.settle()
    (_, job), (path, _) = arrived(traced, collector)
    assert (int.from_bytes(job.parent_span_id), path) == (checkout.context.span_id, f"{job.name}/double")


def test_each_run_of_a_schedule_is_a_trace_in_which_its_task_goes_on(traced, collector, calls):
    seen = []
    calls.on("tick", lambda context: seen.append(tracing.of_caller()))
    traced.engine.schedule("tick", interval="PT1M", count=2, task=TASK)
    traced.advance("PT5M")
    paths, spans = zip(*arrived(traced, collector), strict=True)
    assert paths == ("tick", "tick", "tick/run the activity", "tick/run the activity")
    assert seen == [f"00-{span.trace_id.hex()}-{span.span_id.hex()}-01" for span in spans[2:]]
    assert spans[0].trace_id != spans[1].trace_id


def test_an_aborted_instance_has_a_span_above_its_steps_and_its_child(traced, collector):
    traced.engine.define("Pay", {"sequence": [{"name": "charge", "invoke": {"task": TASK}}, {"receive": "go"}]})
    traced.engine.define("Order", {"invoke": {"process": "Pay"}})
    traced.engine.schedule("idle", start_date="2027-02-01")
    id = traced.engine.start("Order").id
    traced.advance("PT5M")
    for each in (id, "idle"):
        traced.engine.abort(each)
    paths, (order, *_) = zip(*arrived(traced, collector), strict=True)
    assert paths == ("Order", "Order/Pay", "Order/Pay/charge")
    assert order.end_time_unix_nano - order.start_time_unix_nano == 300 * 10**9
    assert {it.key: it.value.string_value for it in order.attributes}["kickoff.outcome"] == "aborted"


def test_a_caller_that_is_not_sampled_gets_no_spans(traced, collector):
    with tracing.called_with(f"00-{TRACE}-{CALLER}-00"):
        traced.engine.enqueue(double, 2)
    traced.settle()
    assert arrived(traced, collector) == []


def test_without_a_setting_nothing_of_opentelemetry_is_imported():
    program = """
import sys
from kickoff.testing import Timeline
with Timeline("2027-01-04T08:55:00Z") as timeline:
    timeline.engine.schedule("once")
    timeline.settle()
    print(len(timeline.engine.history().items), "opentelemetry" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "1 False\n"


@workflow
async def quadruple(number: int) -> int:
    return await step(double, await step(double, number))


@pytest.mark.slow
def test_a_served_workflow_has_a_span_for_each_step_and_sends_them_before_it_exits(collector, sqlite_db, tmp_path):
    with Server(sqlite_db, tmp_path) as server, Engine(sqlite_db) as engine:
        assert engine.enqueue(quadruple, 2).result(timeout=60) == 8
        server.kill(signal.SIGTERM)
    name = f"{__name__}:quadruple"
    assert [path for path, _ in received(collector)] == [name, f"{name}/double", f"{name}/double"]
