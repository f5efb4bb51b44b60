"""OpenInference: LangChain and LangGraph, LlamaIndex, openai-agents and others."""

from typing import Any

from graphmind.intake.conventions.reading import Reading, UsageKeys, take, take_list, take_text
from graphmind.intake.span import Attributes, Span
from graphmind.runs.jsontext import parsed
from graphmind.runs.model import Kind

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
    ("llm.token_count.prompt",),
    ("llm.token_count.completion",),
    ("llm.token_count.prompt_details.cache_read",),
    ("llm.token_count.prompt_details.cache_write",),
    ("llm.token_count.completion_details.reasoning",),
)
_TOTAL_ALONE = UsageKeys(("llm.token_count.total",), (), (), (), ())


def read(span: Span) -> Reading | None:
    attributes = span.attributes
    if not (declared := take_text(attributes, "openinference.span.kind")):
        return None
    kind = _KINDS.get(declared.upper(), "custom")
    reading = Reading(kind, take_text(attributes, *_NAMES.get(kind, ())) or span.name)
    if kind == "llm":
        reading.model = take_text(attributes, "llm.model_name", "embedding.model_name")
        reading.provider = take_text(attributes, "llm.provider", "llm.system")
        reading.usage = _USAGE.take(attributes) or _TOTAL_ALONE.take(attributes)
        reading.input = take_list(attributes, "llm.input_messages", _WRAPPERS)
        reading.output = take_list(attributes, "llm.output_messages", _WRAPPERS)
    elif kind == "retriever":
        reading.output = take_list(attributes, "retrieval.documents", _WRAPPERS)
    # Where there are messages, the provider's raw request and response stay among the attributes.
    if reading.input is None:
        reading.input = _take_value(attributes, "input")
    if reading.output is None:
        reading.output = _take_value(attributes, "output")
    if kind == "llm":
        reading.response_id = _response_id(parsed(attributes.get("output.value", reading.output)))
    return reading


def _take_value(attributes: Attributes, side: str) -> Any:
    attributes.pop(f"{side}.mime_type", None)
    return take(attributes, f"{side}.value")


def _response_id(response: Any) -> str:
    match response:
        case {"id": str(id)} | {"llm_output": {"id": str(id)}}:
            return id
    return ""
