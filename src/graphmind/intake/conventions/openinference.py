"""OpenInference: LangChain and LangGraph, LlamaIndex, openai-agents, smolagents, CrewAI and others."""

import re
from typing import Any

from graphmind.failures.tracebacks import TRIPWIRE
from graphmind.intake.conventions.fields import (
    Convention,
    Rank,
    SpanFields,
    take,
    take_amount,
    take_list,
    take_text,
    unquoted,
)
from graphmind.intake.span import Attributes, OtelSpan
from graphmind.providers.messages import ToolResult
from graphmind.providers.reader import read_prompt
from graphmind.providers.usage import UsageKeys
from graphmind.runs import logged
from graphmind.runs.model import Execution, Kind
from graphmind.text.jsontext import parsed

_KINDS: dict[str, Kind] = {
    "AGENT": "agent",
    "CHAIN": "chain",
    "EMBEDDING": "llm",
    "LLM": "llm",
    "PROMPT": "prompt",
    "RERANKER": "retriever",
    "RETRIEVER": "retriever",
    "TOOL": "tool",
}
_NAMES: dict[Kind, tuple[str, ...]] = {"tool": ("tool.name",), "agent": ("agent.name",)}
_WRAPPERS = frozenset(["message", "message_content", "tool_call", "document"])
_USAGE = UsageKeys(
    "llm.token_count.",
    input="prompt",
    output="completion",
    total="total",
    cache_read="prompt_details.cache_read",
    cache_write="prompt_details.cache_write",
    reasoning="completion_details.reasoning",
    audio_input="prompt_details.audio",
    audio_output="completion_details.audio",
    image_input="prompt_details.image",
    image_output="completion_details.image",
)
# LlamaIndex reports every method of a model's class as a model call, also those that send nothing.
_NO_CALL = re.compile(r"\w+\._?a?(?:prepare|validate|get_tool_calls|get_prompt|get_messages|parse)\w*")
_LLAMAINDEX_STREAMS = ("stream_chat", "stream_complete")
# smolagents numbers its steps, which are one node all the same.
_NUMBERED_STEP = re.compile(r"Step \d+")
_FAILED_RESULT = re.compile(r'"is_error": ?true|"status": ?"error"')
_TRIPWIRE = re.compile(r"Guardrail tripwire triggered: \{'guardrail': '([^']*)'.*")
_AUTOMATIC_CALLS = (
    "The library called tools and the model several times, and reported only the last call's tokens. "
    "To record every call, run the agent with `graphmind record`."
)
_EMBEDDED_TEXT = re.compile(r"embedding\.embeddings\.(\d{1,9})\.embedding\.text")


def read(span: OtelSpan) -> SpanFields | None:
    attributes = span.attributes
    if not (declared := take_text(attributes, "openinference.span.kind").upper()):
        return None
    kind = _KINDS.get(declared, "custom")
    if kind == "llm" and _NO_CALL.fullmatch(span.name):
        kind = "chain"
    name = take_text(attributes, *_NAMES.get(kind, ())) or span.name
    fields = SpanFields(kind, "Step" if kind == "chain" and _NUMBERED_STEP.fullmatch(name) else name)
    fields.is_guardrail = declared == "GUARDRAIL"
    if kind == "llm":
        _read_model_call(attributes, fields, embeds=declared == "EMBEDDING")
        fields.ends_early = span.name.endswith(_LLAMAINDEX_STREAMS)
    elif kind == "retriever":
        fields.output = take_list(attributes, "retrieval.documents", _WRAPPERS)
    elif kind in ("agent", "chain"):
        copied = dict(attributes)
        fields.usage, fields.cost_usd = _USAGE.take(copied), _take_cost(copied)
        fields.model = take_text(copied, "llm.model_name") if fields.usage else ""
    # Where there are messages, the provider's raw request and response stay among the attributes.
    if fields.input is None:
        fields.input = _take_value(attributes, "input")
    if fields.output is None:
        fields.output = _take_value(attributes, "output")
    if kind == "llm":
        fields.add_response(response := parsed(attributes.get("output.value", fields.output)))
        _mark_failed_results(fields.input, attributes.get("input.value"))
        _add_automatic_calls(fields, response)
    elif span.scope.endswith(".openai_agents"):
        _read_openai_agents(span, fields)
    elif span.scope.endswith(".dspy"):
        _unwrap_dspy(fields)
    return fields


def _mark_failed_results(messages: Any, request: Any) -> None:
    """The flattened messages leave out that a tool failed, which the provider's own request says."""
    if isinstance(messages, list) and isinstance(request, str) and _FAILED_RESULT.search(request):
        parts = (part for message in read_prompt(request) for part in message.parts)
        failed = [part.id for part in parts if isinstance(part, ToolResult) and part.is_error]
        for message in messages:
            if isinstance(message, dict) and message.get("tool_call_id") in failed:
                message["is_error"] = True


def _add_automatic_calls(fields: SpanFields, response: Any) -> None:
    """google-genai may call tools and ask again within one span. Its response then has the last request's messages."""
    match response:
        case {"automatic_function_calling_history": [_, _, *_] as history}:
            given = fields.input if isinstance(fields.input, list) else []
            fields.input = [each for each in given if isinstance(each, dict) and each.get("role") == "system"] + history
            fields.hint = _AUTOMATIC_CALLS


def _read_openai_agents(span: OtelSpan, fields: SpanFields) -> None:
    if _TRIPWIRE.fullmatch(span.status_message):
        span.attributes["error.type"] = TRIPWIRE
    if fields.kind == "tool" and (agent := span.name.removeprefix("handoff to ")) != span.name:
        # The name under which the model is offered the handoff.
        fields.name = "transfer_to_" + re.sub(r"[^a-z0-9]", "_", agent.lower())


def _guardrail_carriers(execution: Execution) -> list[Execution]:
    """Returns what brings a tripwire's error to its guardrail. The Agents SDK gives it only to the span around that."""
    if execution.is_guardrail:
        return [logged.alias(execution, f"{execution.parent_id}/guardrail/{execution.name}")]
    if not (execution.error and (tripped := _TRIPWIRE.fullmatch(execution.error.message))):
        return []
    guardrail, time = f"{execution.id}/guardrail/{tripped[1]}", execution.started
    carrier = logged.exception_carrier(execution.run_id, guardrail, time=time, error=execution.error)
    carrier.status = "error"
    return [carrier]


def _unwrap_dspy(fields: SpanFields) -> None:
    """DSPy reports the Python method that ran a tool or a module, with the real arguments inside its own."""
    if fields.kind == "tool":
        fields.name = fields.name.removesuffix(".__call__").removesuffix(".acall")
        fields.output = unquoted(fields.output) if str(fields.output).startswith('"') else fields.output
    match fields.input:
        case {"kwargs": dict(arguments)} | {"input_args": dict(arguments)} if len(fields.input) == 1:
            fields.input = arguments


def _read_model_call(attributes: Attributes, fields: SpanFields, *, embeds: bool) -> None:
    fields.model = take_text(attributes, "llm.model_name", "embedding.model_name")
    fields.provider = take_text(attributes, "llm.provider", "llm.system")
    fields.usage = _USAGE.take(attributes, model=fields.model)
    fields.cost_usd = _take_cost(attributes)
    fields.finish_reason = take_text(attributes, "llm.finish_reason")
    fields.input = _take_texts(attributes) if embeds else take_list(attributes, "llm.input_messages", _WRAPPERS)
    fields.output = take_list(attributes, "llm.output_messages", _WRAPPERS)


def _take_cost(attributes: Attributes) -> float | None:
    if (total := take_amount(attributes, "llm.cost.total")) is not None:
        return total
    if "llm.cost.prompt" not in attributes:
        return None
    input, output = take_amount(attributes, "llm.cost.prompt"), take_amount(attributes, "llm.cost.completion")
    return None if input is None else input + (output or 0)


def _take_texts(attributes: Attributes) -> list[Any] | None:
    places = {int(found[1]): key for key in attributes if (found := _EMBEDDED_TEXT.fullmatch(key))}
    return [attributes.pop(places[place]) for place in sorted(places)] or None


def _take_value(attributes: Attributes, side: str) -> Any:
    attributes.pop(f"{side}.mime_type", None)
    return take(attributes, f"{side}.value")


CONVENTION = Convention("openinference", Rank.INSTRUMENTATION, read, carriers=_guardrail_carriers)
