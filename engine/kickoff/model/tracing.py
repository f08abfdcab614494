"""W3C trace context, as it is passed from a caller to an instance, and from a step to what it calls.

A span's id follows from what the span stands for, so that every node and worker arrives at the same one.
"""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from hashlib import blake2b
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opentelemetry.context import Context

_TRACEPARENT = re.compile(r"00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")
_sent: ContextVar[str | None] = ContextVar("traceparent", default=None)


@contextmanager
def called_with(traceparent: str | None) -> Iterator[None]:
    """For front ends. A malformed one is ignored, as the standard asks."""
    token = _sent.set(traceparent if traceparent and _TRACEPARENT.fullmatch(traceparent) else None)
    try:
        yield
    finally:
        _sent.reset(token)


def of_caller() -> str | None:
    """The span in which a program is, if it uses OpenTelemetry; or else the one that a front end was sent."""
    if (trace := sys.modules.get("opentelemetry.trace")) and (
        span := trace.get_current_span().get_span_context()
    ).is_valid:
        return f"00-{span.trace_id:032x}-{span.span_id:016x}-{span.trace_flags:02x}"
    return _sent.get()


def below(parent: str, *place: object) -> str:
    """The span in the same trace that stands for `place`."""
    _, trace_id, _, flags = parent.split("-")
    return f"00-{trace_id}-{digest(8, parent, *place)}-{flags}"


def digest(size: int, *parts: object) -> str:
    return blake2b(repr(parts).encode(), digest_size=size).hexdigest()


def as_context(traceparent: str | None) -> "Context":
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    return TraceContextTextMapPropagator().extract({"traceparent": traceparent or ""})


def continue_from(traceparent: str) -> None:
    """Have the spans that users' code makes in this context of variables lie below that one."""
    from opentelemetry import context

    context.attach(as_context(traceparent))
