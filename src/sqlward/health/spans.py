"""OpenTelemetry spans, written after the fact and only once a program has loaded the SDK."""

import logging
import os
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlward.health.audit import Entry
    from sqlward.health.fingerprints import Fingerprint

SDK_MODULE = "opentelemetry.sdk.trace"
_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")

Timing = tuple["Fingerprint", float, float, str | None]  # a statement, its start and end (monotonic), and its error

log = logging.getLogger("sqlward")


def export_if_asked() -> Callable[[], object] | None:
    """Send spans over OTLP where the standard variables name an endpoint. Gives what sends the last of them."""
    if not any(map(os.environ.get, _ENDPOINTS)) or os.environ.get("OTEL_TRACES_EXPORTER") == "none":
        return None
    try:
        from opentelemetry import trace
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        log.warning("An OTLP endpoint is set, but spans need the extra: pip install 'sqlward[otel]'.")
        return None
    if isinstance(trace.get_tracer_provider(), TracerProvider):  # the program has set up its own
        return None
    os.environ.setdefault("OTEL_SERVICE_NAME", "sqlward")
    provider = TracerProvider(shutdown_on_exit=False)  # a forked worker runs no exit handlers
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    return provider.shutdown


def write_spans(entry: Entry, timings: Sequence[Timing]) -> None:
    """One for the call, under whatever span is current, and one below it for each statement."""
    from opentelemetry import trace

    tracer = trace.get_tracer("sqlward")
    epoch = time.time() - time.monotonic()

    def end(span: trace.Span, seconds: float, code: str | None) -> None:
        if code:
            span.set_attribute("error.type", str(code))
            span.set_status(trace.StatusCode.ERROR)
        span.end(int(seconds * 1e9))

    tool = entry.tool or "unknown"
    about: dict[str, str | int] = {"mcp.method.name": "tools/call", "gen_ai.tool.name": tool}
    about |= {"enduser.id": entry.caller.name, "db.response.returned_rows": entry.rows}
    started = int((entry.ended - entry.seconds) * 1e9)
    call = tracer.start_span(f"tools/call {tool}", None, trace.SpanKind.SERVER, about, start_time=started)
    for fingerprint, began, ended, code in timings:
        about = {"db.namespace": fingerprint.database, "db.collection.name": fingerprint.table}
        about |= {"db.query.text": fingerprint.text, "sqlward.fingerprint": fingerprint.id}
        context, started = trace.set_span_in_context(call), int((epoch + began) * 1e9)
        span = tracer.start_span(f"SELECT {fingerprint.target}", context, trace.SpanKind.CLIENT, about, None, started)
        end(span, epoch + ended, code)
    end(call, entry.ended, entry.code)
