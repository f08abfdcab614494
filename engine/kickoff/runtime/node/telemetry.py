"""Whether a node traces. One that does not imports nothing of OpenTelemetry."""

import logging
import os
import sys
from collections.abc import Iterable
from pkgutil import resolve_name
from typing import Protocol

from kickoff.model.clock import Instant
from kickoff.runtime.node.claimed import ClaimedInstance
from kickoff.runtime.node.commit import Commit
from kickoff.runtime.workers.attempt import Attempt

log = logging.getLogger("kickoff")


class Tracer(Protocol):
    def take(self, claimed: ClaimedInstance) -> None: ...

    def of_attempt(self, claimed: ClaimedInstance, ended: Attempt, now: Instant) -> None: ...

    def of_commit(self, commit: Commit, batch: Iterable[ClaimedInstance]) -> None: ...

    def flush(self) -> None: ...


def tracer_for(node: str) -> Tracer | None:
    if not _is_wanted():
        return None
    try:
        tracer: Tracer = resolve_name("kickoff.runtime.node.spans:Spans")(node)
    except ImportError as error:
        # The variables may be meant for other programs on the machine, so the node still runs.
        log.warning("No spans are sent: install Kickoff with its extra `otel` (%s)", error)
        return None
    return tracer


def _is_wanted() -> bool:
    setting = os.environ.get
    if setting("OTEL_SDK_DISABLED", "").lower() == "true":
        return False
    if sdk := sys.modules.get("opentelemetry.sdk.trace"):
        provider = sys.modules["opentelemetry.trace"].get_tracer_provider()
        if isinstance(provider, sdk.TracerProvider):
            return True
    endpoint = setting("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") or setting("OTEL_EXPORTER_OTLP_ENDPOINT")
    if "otlp" not in (setting("OTEL_TRACES_EXPORTER") or ("otlp" if endpoint else "")):
        return False
    protocol = (
        setting("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or setting("OTEL_EXPORTER_OTLP_PROTOCOL") or "http/protobuf"
    )
    if protocol != "http/protobuf":
        log.warning("No spans are sent: Kickoff speaks the OTLP protocol http/protobuf, not %s", protocol)
    return protocol == "http/protobuf"
