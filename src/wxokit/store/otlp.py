"""Events as OpenTelemetry spans, after the GenAI conventions for `execute_tool`.

Those are still in development, and Python's constants for them are deprecated, so the names are spelled out here.
"""

import os
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExportResult
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, Status, StatusCode, TraceFlags
from pydantic_core import to_json

from wxokit import __version__
from wxokit.runtime.destinations import Event

from .urls import StoreError

CONTENT_VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_SCOPE = InstrumentationScope("wxokit", __version__)
_SPANS_A_REQUEST = 512


class Exporter:
    """The spans keep the events' own ids and times, so no tracer makes them. The `OTEL_*` variables set it up."""

    def __init__(self) -> None:
        self._exporter = OTLPSpanExporter()
        self._resource = Resource.create()
        self._with_content = os.environ.get(CONTENT_VARIABLE, "").lower() in ("true", "span_only", "span_and_event")

    def __call__(self, events: Sequence[Event]) -> None:
        spans = [self._span(event) for event in events if event["status"] != "started"]
        for start in range(0, len(spans), _SPANS_A_REQUEST):
            if self._exporter.export(spans[start : start + _SPANS_A_REQUEST]) is not SpanExportResult.SUCCESS:
                raise StoreError("The OTLP endpoint did not take the spans. Check OTEL_EXPORTER_OTLP_ENDPOINT.")

    def _span(self, event: Event) -> ReadableSpan:
        end = round(datetime.fromisoformat(event["ts"]).timestamp() * 1e6) * 1_000
        name, attributes = self._describe(event)
        error = event["error"]
        attributes |= {f"wxokit.{field}": event[field] for field in ("kind", "status", "case_id", "domain")}
        attributes["wxokit.repaired"] = [repair["path"] for repair in event["repairs"]] or None
        attributes["error.type"] = error and error["type"]
        return ReadableSpan(
            name,
            context=_context(event["trace_id"], event["span_id"]),
            parent=_context(event["trace_id"], event["parent_id"]) if event["parent_id"] else None,
            resource=self._resource,
            attributes={key: value for key, value in attributes.items() if value is not None},
            status=Status(StatusCode.ERROR, error["message"]) if error else Status(),
            start_time=end - round((event["duration_ms"] or 0) * 1e6),
            end_time=end,
            instrumentation_scope=_SCOPE,
        )

    def _describe(self, event: Event) -> tuple[str, dict[str, Any]]:
        arguments, result, data = (
            to_json(event[field]).decode() if self._with_content and event.get(field) is not None else None
            for field in ("input", "output", "data")
        )
        if event["kind"] == "audit":
            return f"audit {event['event']}", {"wxokit.data": data}
        if event["kind"] == "step":
            return f"step {event['tool']}", {"wxokit.input": arguments, "wxokit.output": result}
        return f"execute_tool {event['tool']}", {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": event["tool"],
            "gen_ai.tool.call.id": event["span_id"],
            "gen_ai.tool.type": "function" if event["kind"] == "python" else "extension",
            "gen_ai.tool.call.arguments": arguments,
            "gen_ai.tool.call.result": result,
        }


def _context(trace_id: str, span_id: str) -> SpanContext:
    return SpanContext(int(trace_id, 16), int(span_id, 16), is_remote=False, trace_flags=TraceFlags(TraceFlags.SAMPLED))
