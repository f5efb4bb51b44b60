"""OpenInference: LangChain and LangGraph, LlamaIndex, openai-agents, smolagents, CrewAI and others."""

import re
from typing import Any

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
from graphmind.intake.span import Attributes, Span
from graphmind.providers.usage import UsageKeys
from graphmind.runs.model import Kind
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
)
# LlamaIndex reports every method of a model's class as a model call, also those that send nothing.
_NO_CALL = re.compile(r"\w+\._?a?(?:prepare|validate|get_tool_calls|get_prompt|get_messages|parse)\w*")
_LLAMAINDEX_STREAMS = ("stream_chat", "stream_complete")
# smolagents numbers its steps, which are one node all the same.
_NUMBERED_STEP = re.compile(r"Step \d+")
_EMBEDDED_TEXT = re.compile(r"embedding\.embeddings\.(\d{1,9})\.embedding\.text")


def read(span: Span) -> SpanFields | None:
    attributes = span.attributes
    if not (declared := take_text(attributes, "openinference.span.kind").upper()):
        return None
    kind = _KINDS.get(declared, "custom")
    if kind == "llm" and _NO_CALL.fullmatch(span.name):
        kind = "chain"
    name = take_text(attributes, *_NAMES.get(kind, ())) or span.name
    fields = SpanFields(kind, "Step" if kind == "chain" and _NUMBERED_STEP.fullmatch(name) else name)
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
        fields.add_response(parsed(attributes.get("output.value", fields.output)))
    elif span.scope.endswith(".dspy"):
        _unwrap_dspy(fields)
    return fields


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


CONVENTION = Convention("openinference", Rank.INSTRUMENTATION, read)
