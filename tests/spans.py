"""Building OTLP requests for tests. Times are in milliseconds after a fixed moment."""

import hashlib
import json

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

START = 1_790_000_000_000_000_000


def run_id(trace="trace"):
    return f"run_{_id(trace, 16).hex()}"


def span_id(name):
    return _id(name, 8).hex()


def span(id, parent=None, start=0, end=None, *, trace="trace", name=None, error=None, status=None, attributes=None):
    """`error` is the message of a raised ValueError, or (type, message); `status` is a bare error status's text."""
    made = Span(
        trace_id=_id(trace, 16),
        span_id=_id(id, 8),
        parent_span_id=b"" if parent is None else _id(parent, 8),
        name=name or id,
        start_time_unix_nano=START + int(start * 1e6),
        end_time_unix_nano=START + int((start + 1 if end is None else end) * 1e6),
    )
    set_attributes(made, attributes or {})
    if error is not None or status is not None:
        made.status.code, made.status.message = 2, status or ""
    if error is not None:
        kind, message = ("ValueError", error) if isinstance(error, str) else error
        set_attributes(made.events.add(name="exception"), {"exception.type": kind, "exception.message": message})
    return made


def agent(id, parent=None, start=0, end=1000, *, name="support", output=None, **options):
    attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name, "final_result": output}
    return span(id, parent, start, end, attributes=attributes, **options)


def tool(id, parent="root", start=1, end=None, *, name="search", input=None, output=None, **options):
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": name,
        "gen_ai.tool.call.arguments": input,
        "gen_ai.tool.call.result": output,
    }
    return span(id, parent, start, end, attributes=attributes | options.pop("attributes", {}), **options)


def llm(id, parent="root", start=1, end=None, *, model="gpt-4o-mini", tokens=(100, 10), response=None, **options):
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": model,
        "gen_ai.response.id": response,
        "gen_ai.usage.input_tokens": tokens and tokens[0],
        "gen_ai.usage.output_tokens": tokens and tokens[1],
        "gen_ai.input.messages": options.pop("input", None),
        "gen_ai.output.messages": options.pop("output", None),
    }
    return span(id, parent, start, end, attributes=attributes | options.pop("attributes", {}), **options)


def request(*spans, app="support-agent", scope="tests"):
    made = ExportTraceServiceRequest()
    resource = made.resource_spans.add()
    set_attributes(resource.resource, {"service.name": app})
    resource.scope_spans.add(scope={"name": scope}, spans=spans)
    return made.SerializeToString()


def set_attributes(holder, attributes):
    for key, value in attributes.items():
        if isinstance(value, int):
            holder.attributes.add(key=key).value.int_value = value
        elif value is not None:
            holder.attributes.add(key=key).value.string_value = value if isinstance(value, str) else json.dumps(value)


def _id(name, size):
    return hashlib.sha256(name.encode()).digest()[:size]
