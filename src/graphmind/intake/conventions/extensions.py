"""Libraries that follow the GenAI conventions, and add a little to them or depart a little from them."""

from typing import Any

from graphmind.intake.conventions import genai
from graphmind.intake.conventions.fields import Convention, Rank, SpanFields, take, take_text, time_until
from graphmind.intake.span import Attributes, OtelSpan
from graphmind.runs import logged
from graphmind.runs.model import Execution, Kind
from graphmind.text.jsontext import parsed

_ADK = "gcp.vertex.agent."
_MCP_TARGETS: dict[str, tuple[Kind, str]] = {
    "tools/call": ("tool", "gen_ai.tool.name"),
    "resources/read": ("resource", "mcp.resource.uri"),
    "prompts/get": ("prompt", "gen_ai.prompt.name"),
}
# For these OpenLIT passes on the provider's own input count, which leaves the cache out.
_OPENLIT_CACHE_APART = ("openlit.instrumentation.anthropic", "openlit.instrumentation.bedrock")


def _read_adk(span: OtelSpan) -> SpanFields | None:
    """Google's Agent Development Kit."""
    attributes = span.attributes
    if attributes.get("gen_ai.tool.name") == "(merged tools)":
        # No tool ran: the span only gathers the results of parallel calls, each of which has its own.
        attributes.clear()
        return SpanFields("custom", span.name, internal=True)
    if f"{_ADK}llm_request" not in attributes or not (fields := genai.read(span)):
        return None
    request, response = _take_adk_payload(attributes, "llm_request"), _take_adk_payload(attributes, "llm_response")
    if fields.kind == "tool":
        request, response = (
            _take_adk_payload(attributes, "tool_call_args"),
            _take_adk_payload(attributes, "tool_response"),
        )
    fields.input, fields.output = request, response
    return fields


def _take_adk_payload(attributes: Attributes, key: str) -> Any:
    """Removes and returns a payload. With content capture off, ADK writes an empty object in its place."""
    return take(attributes, _ADK + key) or None


def _read_mastra(span: OtelSpan) -> SpanFields | None:
    attributes = span.attributes
    if not (declared := take_text(attributes, "mastra.span.type")):
        return None
    if declared == "model_chunk":
        # A piece of the answer, which its step has whole.
        attributes.clear()
        return SpanFields("custom", span.name, internal=True)
    fields = _read_mcp(span) or genai.read(span) or SpanFields("chain", span.name)
    if declared in ("model_generation", "model_step") and fields.kind == "chain":
        fields.name = declared  # The span's own name is the model's, or the step's number.
    fields.input = take(attributes, f"mastra.{declared}.input")
    fields.output = take(attributes, f"mastra.{declared}.output")
    if fields.kind == "llm":
        fields.time_to_first_token = time_until(take(attributes, "mastra.completion_start_time"), since=span.started)
    if attributes.get("error.type") == "unknown":
        del attributes["error.type"]
    return fields


def _mastra_answer_carriers(execution: Execution) -> list[Execution]:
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


def _read_mcp(span: OtelSpan) -> SpanFields | None:
    """OpenTelemetry's conventions for MCP clients and servers. Nodes are named as the MCP proxy names them."""
    attributes = span.attributes
    if not isinstance(method := attributes.get("mcp.method.name"), str):
        return None
    attributes.pop("gen_ai.operation.name", None)
    if method == "sampling/createMessage":
        return SpanFields("llm", "sampling")
    if method not in _MCP_TARGETS:
        return SpanFields("custom", method, take(attributes, "input.value"), take(attributes, "output.value"))
    kind, key = _MCP_TARGETS[method]
    # The span's name is the method and then its target.
    name = take_text(attributes, key) or span.name.partition(f"{method} ")[2] or method
    input = take(attributes, "gen_ai.tool.call.arguments", "input.value")
    fields = SpanFields(kind, name, input, output=take(attributes, "gen_ai.tool.call.result", "output.value"))
    match fields.output:
        case {"content": [{"text": str(text)}, *_]} if attributes.get("error.type") == "tool_error":
            span.status_message = span.status_message or text
    return fields


def _read_openlit(span: OtelSpan) -> SpanFields | None:
    attributes = span.attributes
    if not span.scope.startswith("openlit"):
        return None
    # It writes 0 for a model that its price list lacks.
    if attributes.get("gen_ai.usage.cost") == 0:
        del attributes["gen_ai.usage.cost"]
    if "function.kwargs" in attributes:
        # A function with `@openlit.trace`. Its arguments are written as Python prints them.
        texts = {name: take_text(attributes, f"function.{name}") for name in ("args", "kwargs")}
        input = {name: text for name, text in texts.items() if text not in ("", "()", "{}")}
        return SpanFields("custom", span.name, input, take(attributes, "gen_ai.output.messages"))
    operation, _, model = span.name.partition(" ")
    if operation == "chat" and span.status == "error":
        # A failed call may have no attributes at all.
        attributes.setdefault("gen_ai.request.model", model)
    fields = genai.read(span)
    if fields and fields.kind == "llm" and span.scope.startswith(_OPENLIT_CACHE_APART):
        fields.usage = genai.USAGE.take(attributes, cache_apart=True)
    return fields


def _read_logfire(span: OtelSpan) -> SpanFields | None:
    """The spans and logs that a program writes with Logfire."""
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


ADK = Convention("adk", Rank.EXTENSION, _read_adk)
LOGFIRE = Convention("logfire", Rank.TRACER, _read_logfire)
MASTRA = Convention("mastra", Rank.EXTENSION, _read_mastra, carriers=_mastra_answer_carriers)
MCP = Convention("mcp", Rank.EXTENSION, _read_mcp)
OPENLIT = Convention("openlit", Rank.EXTENSION, _read_openlit)
