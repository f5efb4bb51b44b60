"""What Mastra's OpenTelemetry exporter adds to the GenAI conventions."""

from graphmind.intake.conventions.fields import SpanFields, take, take_text, time_until
from graphmind.intake.conventions.readers import genai, mcp
from graphmind.intake.span import Span
from graphmind.runs import logged
from graphmind.runs.model import Execution

SPAN_TYPE = "mastra.span.type"


def read(span: Span) -> SpanFields | None:
    attributes = span.attributes
    if not (declared := take_text(attributes, SPAN_TYPE)):
        return None
    if declared == "model_chunk":
        # A piece of the answer, which its step has whole.
        attributes.clear()
        return SpanFields("custom", span.name, internal=True)
    fields = mcp.read(span) or genai.read(span) or SpanFields("chain", span.name)
    if declared in ("model_generation", "model_step") and fields.kind == "chain":
        fields.name = declared  # The span's own name is the model's, or the step's number.
    fields.input = take(attributes, f"mastra.{declared}.input")
    fields.output = take(attributes, f"mastra.{declared}.output")
    if fields.kind == "llm":
        fields.time_to_first_token = time_until(take(attributes, "mastra.completion_start_time"), since=span.started)
    if attributes.get("error.type") == "unknown":
        del attributes["error.type"]
    return fields


def answer_carriers(execution: Execution) -> list[Execution]:
    """Returns what brings a model's answer to its call. Mastra gives the answer only on the step around the call."""
    if execution.kind == "llm" and execution.status == "ok":
        return [logged.alias(execution, f"{execution.parent_id}/answer")]
    if execution.name != "model_step" or not isinstance(output := execution.output, dict):
        return []
    parts = [{"type": "text", "content": output["text"]}] if output.get("text") else []
    calls = output.get("toolCalls")
    parts += [
        {"type": "tool_call", "id": call.get("toolCallId"), "name": call.get("toolName"), "arguments": call.get("args")}
        for call in (calls if isinstance(calls, list) else [])
        if isinstance(call, dict)
    ]
    answer = execution.started, {"role": "assistant", "parts": parts}
    return [logged.carrier(execution.run_id, f"{execution.id}/answer", [], [answer])] if parts else []
