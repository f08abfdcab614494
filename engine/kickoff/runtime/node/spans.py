"""OpenTelemetry spans for instances and their steps. This module is imported only when tracing is on.

An instance may outlive many nodes, so no span is held open. Each is made once its end is known.
"""

import os
import threading
from collections.abc import Iterable
from functools import cache

from opentelemetry import trace
from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import Decision

from kickoff.interpreter.activity import STEP_NAME
from kickoff.interpreter.stored import StoredInstance
from kickoff.interpreter.trail import finished_steps
from kickoff.model import tracing
from kickoff.model.clock import Instant, to_iso
from kickoff.model.errors import Fault
from kickoff.model.identity import Identity, Lineage
from kickoff.model.redaction import safe_text
from kickoff.model.secrets import masked
from kickoff.model.values import Fields, readable, shorten
from kickoff.runtime.node.claimed import ClaimedInstance
from kickoff.runtime.node.commit import Commit
from kickoff.runtime.workers.attempt import Attempt
from kickoff.store.instances import Instance

_FLUSH_MILLISECONDS = 5000


class _GivenIds(IdGenerator, threading.local):
    traceparent = ""

    def generate_trace_id(self) -> int:
        return int(self.traceparent.split("-")[1], 16)

    def generate_span_id(self) -> int:
        return int(self.traceparent.split("-")[2], 16)


_ids = _GivenIds()


class Spans:
    def __init__(self, node: str) -> None:
        """They go where the program's own spans go, or else by OTLP."""
        own = trace.get_tracer_provider()
        settings = frozenset(it for it in os.environ.items() if it[0].startswith("OTEL_"))
        self._provider = own if isinstance(own, TracerProvider) else _exporting_provider(settings)
        self._tracer = self._provider.get_tracer("kickoff")
        self._tracer.id_generator = _ids  # type: ignore[attr-defined]
        self._node = node

    def flush(self) -> None:
        self._provider.force_flush(_FLUSH_MILLISECONDS)

    def take(self, claimed: ClaimedInstance) -> None:
        """Tell an instance which span stands for it."""
        self._place(claimed.identity, claimed.state.lineage)

    def _place(self, identity: Identity, lineage: Lineage) -> None:
        place = (lineage.root, lineage.slot, identity.id)
        trace_id = lineage.trace.split("-")[1] if lineage.trace else tracing.digest(16, *place)
        sampling = self._provider.sampler.should_sample(
            tracing.as_context(lineage.trace), int(trace_id, 16), identity.name
        )
        is_sampled = sampling.decision is Decision.RECORD_AND_SAMPLE
        identity.trace = f"00-{trace_id}-{tracing.digest(8, *place)}-{is_sampled:02x}"

    def of_attempt(self, claimed: ClaimedInstance, ended: Attempt, now: Instant) -> None:
        frame, span = claimed.state.frames.get(ended.call.step), ended.context.traceparent
        if span and frame and ended.call.kind != "workflow":  # that is the code between a workflow's steps
            facts = {"activity": ended.call.kind, "attempt": ended.context.attempt}
            name, secrets = (frame.variables or {}).get(STEP_NAME) or frame.activity.label, [*ended.secrets]
            error = ended.fault and masked(str(ended.fault), secrets)
            self._emit(claimed, name, span, claimed.identity.trace, (ended.began or now, now), error, facts)

    def of_commit(self, commit: Commit, batch: Iterable[ClaimedInstance]) -> None:
        """For the instances that have ended, and the steps that no worker performs."""
        ended = {(record.chain, record.generation): record for record in commit.records if record.outcome != "skipped"}
        for claimed in batch:
            if not (claimed.is_sound and (own := claimed.identity.trace)):
                continue
            record, written, state = ended.get(claimed.row.key), commit.written.get(claimed), claimed.state
            stored = state.trail if record else state.trail[: written.entries if written else 0]
            for number, step in enumerate(finished_steps(claimed.process, stored), state.steps):
                entry = step.trail[-1]
                # A schedule's wait for its slot lies before its run.
                if not (entry.get("node") or (claimed.process.is_schedule and "attempt" not in entry)):
                    times = (entry.get("began") or step.ended_at, step.ended_at)
                    self._emit(claimed, step.name, tracing.below(own, number), own, times, entry.get("error"), {})
            if record:
                error = state.fault and str(Fault.load(state.fault))
                times, facts = (claimed.identity.began, record.ended_at), {"outcome": record.outcome}
                self._emit(claimed, claimed.identity.name, own, state.lineage.trace, times, error, facts)

    def of_abort(self, row: Instance, now: Instant) -> None:
        lineage, began = StoredInstance(readable(row.state)).lineage, row.began_at or row.claimed_at or now
        identity = Identity(*row.key, row.name or lineage.name or row.process, began, lineage.slot)
        self._place(identity, lineage)
        facts = {"process": row.process, "outcome": "aborted"}
        self._start(identity, lineage, identity.name, str(identity.trace), lineage.trace, began, facts).end(now * 1000)

    def _emit(
        self,
        claimed: ClaimedInstance,
        name: str,
        traceparent: str,
        parent: str | None,
        times: tuple[Instant, Instant],
        error: object,
        facts: Fields,
    ) -> None:
        facts = {"process": claimed.process.name, **facts}
        span = self._start(claimed.identity, claimed.state.lineage, name, traceparent, parent, times[0], facts)
        if error:
            told = claimed.for_others(masked(str(error), claimed.state.secrets))
            span.set_status(trace.StatusCode.ERROR, shorten(safe_text(told), 500))
        span.end(times[1] * 1000)

    def _start(
        self, identity: Identity, lineage: Lineage, name: str, own: str, parent: str | None, at: Instant, facts: Fields
    ) -> trace.Span:
        known = {"instance": identity.id, "slot": identity.slot and to_iso(identity.slot), "group": lineage.group}
        attributes = {f"kickoff.{key}": it for key, it in {**known, **facts, "node": self._node}.items() if it}
        _ids.traceparent = own
        return self._tracer.start_span(name, tracing.as_context(parent), attributes=attributes, start_time=at * 1000)


@cache
def _exporting_provider(settings: object) -> TracerProvider:
    """One serves all nodes and aborts while the `settings` stay the same."""
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

    is_named = os.environ.get("OTEL_SERVICE_NAME") or SERVICE_NAME in os.environ.get("OTEL_RESOURCE_ATTRIBUTES", "")
    provider = TracerProvider(resource=Resource.create({} if is_named else {SERVICE_NAME: "kickoff"}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider
