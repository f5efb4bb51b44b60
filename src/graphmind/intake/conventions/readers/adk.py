"""What Google's Agent Development Kit adds to the GenAI conventions."""

from typing import Any

from graphmind.intake.conventions.fields import SpanFields, take
from graphmind.intake.conventions.readers import genai
from graphmind.intake.span import Attributes, Span

_PREFIX = "gcp.vertex.agent."


def read(span: Span) -> SpanFields | None:
    attributes = span.attributes
    if attributes.get("gen_ai.tool.name") == "(merged tools)":
        # No tool ran: the span only gathers the results of parallel calls, each of which has its own.
        attributes.clear()
        return SpanFields("custom", span.name, internal=True)
    if f"{_PREFIX}llm_request" not in attributes or not (fields := genai.read(span)):
        return None
    request, response = _take(attributes, "llm_request"), _take(attributes, "llm_response")
    if fields.kind == "tool":
        request, response = _take(attributes, "tool_call_args"), _take(attributes, "tool_response")
    fields.input, fields.output = request, response
    return fields


def _take(attributes: Attributes, key: str) -> Any:
    """Removes and returns a payload. With content capture off, ADK writes an empty object in its place."""
    return take(attributes, _PREFIX + key) or None
