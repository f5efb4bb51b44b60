"""The spans and logs that a program writes with Logfire. Its model calls follow the GenAI conventions."""

from graphmind.intake.conventions.fields import SpanFields, take
from graphmind.intake.span import Span
from graphmind.runs.payloads.jsontext import parsed


def read(span: Span) -> SpanFields | None:
    attributes = span.attributes
    if span.scope != "logfire":
        return None
    if span.status == "error" and attributes.get("logfire.span_type") == "log":
        span.status_message = span.status_message or str(attributes.get("logfire.msg", ""))
    # The schema names what the program gave: a function's arguments and result, or a span's own fields.
    match parsed(attributes.get("logfire.json_schema")):
        case {"properties": dict(given)}:
            del attributes["logfire.json_schema"]
            output = take(attributes, "output.value", "return")
            input = take(attributes, "input.value") or {
                key: take(attributes, key) for key in given if key in attributes
            }
            return SpanFields("custom", span.name, input or None, output)
    return None
