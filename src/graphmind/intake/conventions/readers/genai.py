"""The OpenTelemetry GenAI conventions, old and new: pydantic-ai, Strands, Vercel AI SDK 7, providers' own SDKs."""

import re

from graphmind.intake.conventions.content import read_content
from graphmind.intake.conventions.fields import SpanFields, either, take, take_amount, take_text
from graphmind.intake.span import Attributes, Span
from graphmind.runs.messages import is_length_limit
from graphmind.runs.model import SECOND, Kind
from graphmind.runs.pricing.usage import UsageKeys

_KINDS: dict[str, Kind] = {
    "chat": "llm",
    "completion": "llm",
    "embedding": "llm",
    "embeddings": "llm",
    "generate_content": "llm",
    "text_completion": "llm",
    "invoke_agent": "agent",
    "execute_tool": "tool",
    "retrieval": "retriever",
    "rerank": "retriever",
}
_NAMES: dict[Kind, tuple[str, ...]] = {
    "agent": ("gen_ai.agent.name", "agent_name"),
    "tool": ("gen_ai.tool.name",),
    "retriever": ("gen_ai.data_source.id",),
}
_COUNTS = {
    "input": "input_tokens prompt_tokens",
    "output": "output_tokens completion_tokens",
    "total": "total_tokens",
    "cache_read": """cache_read.input_tokens cache_read_input_tokens details.cache_read_tokens input_tokens.cached
        cached_input_tokens cached_tokens cache_read_tokens""",
    "cache_write": """cache_creation.input_tokens cache_creation_input_tokens cache_write.input_tokens
        cache_write_input_tokens details.cache_write_tokens input_tokens.cache_write cache_write_tokens""",
    "reasoning": """reasoning.output_tokens reasoning_tokens details.reasoning_tokens details.thoughts_tokens
        output_tokens.reasoning""",
    "audio_input": "audio.input_tokens audio_input_tokens input_audio_tokens details.input_audio_tokens",
    "audio_output": "audio.output_tokens audio_output_tokens output_audio_tokens details.output_audio_tokens",
}
USAGE = UsageKeys("gen_ai.usage.", **_COUNTS)
# pydantic-ai keeps an agent's sum apart from the counts of its calls.
_AGGREGATED_USAGE = UsageKeys("gen_ai.aggregated_usage.", **_COUNTS)
_OPENLLMETRY_COUNTS = ("total_tokens", "reasoning_tokens")
_COST = """gen_ai.usage.cost gen_ai.usage.total_cost gen_ai.usage.cost_usd gen_ai.cost.total_cost llm.cost.total
    operation.cost""".split()
_FINISH_REASON = ("gen_ai.response.finish_reasons", "gen_ai.response.finish_reason", "gen_ai.response.stop_reason")
_FIRST_TOKEN = ("gen_ai.response.time_to_first_chunk", "gen_ai.server.time_to_first_token")
_FIRST_TOKEN_EVENTS = frozenset(["First Token Stream Event", "new_token", "llm.content.completion.chunk"])
_NUMBERED = re.compile(r" \d+$")


def read(span: Span) -> SpanFields | None:
    attributes = span.attributes
    operation = take_text(attributes, "gen_ai.operation.name")
    kind = _KINDS.get(operation, "chain") if operation else _kind_without_operation(span)
    if kind is None:
        return None
    if kind == "llm":
        return SpanFields(kind, model_name(span))
    if operation == "create_agent":
        # It only sets the agent up. AutoGen notes each new agent in an empty trace, which is no run.
        is_note = attributes.get("gen_ai.system") == "autogen" and not span.parent_id and span.status != "error"
        return SpanFields("custom", span.name, internal=is_note)
    keys = ("gen_ai.workflow.name",) if operation == "invoke_workflow" else _NAMES.get(kind, ())
    # Steps are numbered in their span's name, and are one node all the same.
    fields = SpanFields(
        kind, take_text(attributes, *keys) or _NUMBERED.sub("", span.name.removeprefix(f"{operation} "))
    )
    if operation == "invoke_workflow":
        _read_subtotal(attributes, fields)
    return fields


def model_name(span: Span) -> str:
    """Returns the model that was asked for: a failed call has no other, and the answer's changes with each release."""
    return str(span.attributes.get("gen_ai.request.model") or span.attributes.get("gen_ai.response.model") or span.name)


def complete(span: Span, fields: SpanFields) -> None:
    """Fills in what is still missing, whichever convention read the span, since they all borrow these attributes."""
    if fields.kind == "llm":
        _read_model_call(span, fields)
    elif fields.kind == "agent":
        _read_subtotal(span.attributes, fields)
    read_content(span, fields)


def _kind_without_operation(span: Span) -> Kind | None:
    attributes = span.attributes
    if "gen_ai.tool.name" in attributes:
        return "tool"
    if "gen_ai.agent.tools" in attributes or ("gen_ai.agent.name" in attributes and not span.parent_id):
        return "agent"  # Though it may name a model, and repeat the run's tokens.
    if (
        "gen_ai.request.model" in attributes
        or "gen_ai.response.model" in attributes
        or "llm.request.type" in attributes
    ):
        return "llm"
    return "agent" if "agent_name" in attributes else None


def _read_model_call(span: Span, fields: SpanFields) -> None:
    attributes = span.attributes
    fields.model = fields.model or take_text(attributes, "gen_ai.response.model", "gen_ai.request.model")
    fields.provider = fields.provider or take_text(attributes, "gen_ai.provider.name", "gen_ai.system")
    fields.response_id = take_text(attributes, "gen_ai.response.id") or fields.response_id
    if fields.usage is None:
        for count in _OPENLLMETRY_COUNTS:
            if f"llm.usage.{count}" in attributes:
                attributes.setdefault(f"gen_ai.usage.{count}", attributes.pop(f"llm.usage.{count}"))
        fields.usage = USAGE.take(attributes, model=fields.model)
    fields.cost_usd = either(fields.cost_usd, _take_cost(attributes))
    fields.finish_reason = _take_finish_reason(span) or fields.finish_reason
    fields.time_to_first_token = either(fields.time_to_first_token, _take_time_to_first_token(span))


def _read_subtotal(attributes: Attributes, fields: SpanFields) -> None:
    # From a copy: the sum seldom counts, and should then still be seen among the attributes.
    copied = dict(attributes)
    fields.usage = fields.usage or USAGE.take(copied) or _AGGREGATED_USAGE.take(copied)
    fields.cost_usd = either(fields.cost_usd, _take_cost(copied))
    if fields.usage:
        fields.model = fields.model or take_text(copied, "gen_ai.response.model", "gen_ai.request.model")


def _take_cost(attributes: Attributes) -> float | None:
    total = take_amount(attributes, *_COST)
    if total is None and (input := take_amount(attributes, "gen_ai.usage.input_cost")) is not None:
        return input + (take_amount(attributes, "gen_ai.usage.output_cost") or 0)
    return total


def _take_finish_reason(span: Span) -> str:
    attributes = span.attributes
    match take(attributes, *_FINISH_REASON):
        case [str(first), *others]:
            # There is one for each of several answers.
            return next(filter(is_length_limit, map(str, others)), first)
        case str(reason):
            return reason
    flattened = attributes.get("gen_ai.completion.0.finish_reason")
    return take_text(attributes, "anthropic.message.stop_reason") or str(flattened or "")


def _take_time_to_first_token(span: Span) -> int | None:
    if (seconds := take_amount(span.attributes, *_FIRST_TOKEN)) is not None:
        return round(seconds * SECOND)
    times = [event.time for event in span.events if event.name in _FIRST_TOKEN_EVENTS and event.time >= span.started]
    return min(times) - span.started if times else None
