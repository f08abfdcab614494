"""Whether this process traces. One that does not imports nothing of OpenTelemetry."""

import logging
import os
import sys
from pkgutil import resolve_name
from typing import Any

log = logging.getLogger("kickoff")


def spans_if_wanted(node: str = "") -> Any:
    """The `Spans` of a node, or of a process that aborts. Only a node warns of a setting that it cannot follow."""
    level = logging.WARNING if node else logging.DEBUG
    if not _is_wanted(level):
        return None
    try:
        return resolve_name("kickoff.runtime.node.spans:Spans")(node)
    except ImportError as error:
        # The variables may be meant for other programs on the machine, so the node still runs.
        log.log(level, "No spans are sent: install Kickoff with its extra `otel` (%s)", error)
        return None


def _is_wanted(level: int) -> bool:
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
        log.log(level, "No spans are sent: Kickoff speaks the OTLP protocol http/protobuf, not %s", protocol)
    return protocol == "http/protobuf"
