"""The Vercel AI SDK's own `ai.*` attributes, up to version 6."""

from typing import Any

from graphmind.intake.conventions.fields import Convention, Rank, SpanFields, amount, take, take_amount, take_text
from graphmind.intake.span import Attributes, OtelSpan
from graphmind.providers.responses import terms_in
from graphmind.providers.usage import UsageKeys
from graphmind.runs.model import MILLISECOND
from graphmind.text.jsontext import parsed

_USAGE = UsageKeys(
    "ai.usage.",
    input="inputTokens promptTokens tokens",
    output="outputTokens completionTokens",
    total="totalTokens",
    cache_read="inputTokenDetails.cacheReadTokens cachedInputTokens",
    cache_write="inputTokenDetails.cacheWriteTokens",
    reasoning="outputTokenDetails.reasoningTokens reasoningTokens",
)


def read(span: OtelSpan) -> SpanFields | None:
    attributes = span.attributes
    if not (operation := take_text(attributes, "ai.operationId")):
        return None
    if operation == "ai.toolCall":
        return SpanFields(
            "tool",
            take_text(attributes, "ai.toolCall.name") or span.name,
            take(attributes, "ai.toolCall.args", "ai.toolCall.input"),
            take(attributes, "ai.toolCall.result", "ai.toolCall.output"),
        )
    input = take(attributes, "ai.prompt.messages", "ai.prompt", "ai.values", "ai.value")
    if not operation.rpartition(".")[2].startswith("do"):
        name = take_text(attributes, "ai.telemetry.functionId") or operation
        output = take(attributes, "ai.response.object", "ai.response.text", "ai.result.text")
        model = str(attributes.get("ai.model.id") or "")
        return SpanFields("agent", name, input, output, model=model, usage=_USAGE.take(dict(attributes)))
    waited = take_amount(attributes, "ai.response.msToFirstChunk")
    asked = take_text(attributes, "ai.model.id")
    fields = SpanFields(
        "llm",
        asked or span.name,
        input,
        _take_answer(attributes),
        model=take_text(attributes, "ai.response.model") or asked,
        provider=take_text(attributes, "ai.model.provider"),
        response_id=take_text(attributes, "ai.response.id"),
        usage=_USAGE.take(attributes),
        finish_reason=take_text(attributes, "ai.response.finishReason"),
        time_to_first_token=None if waited is None else round(waited * MILLISECOND),
    )
    # Under each provider's name are its own usage object, its service tier, or a gateway's cost.
    by_provider = parsed(attributes.get("ai.response.providerMetadata"))
    for name, metadata in by_provider.items() if isinstance(by_provider, dict) else ():
        if isinstance(metadata, dict):
            fields.add_response(metadata)
            fields.terms = terms_in(metadata) or fields.terms
            if name == "gateway":
                fields.cost_usd = amount(metadata.get("cost"))
    return fields


def _take_answer(attributes: Attributes) -> list[Any] | None:
    parts = {
        "content": take_text(attributes, "ai.response.text", "ai.response.object", "ai.result.text"),
        "tool_calls": take(attributes, "ai.response.toolCalls", "ai.result.toolCalls"),
    }
    message = {key: part for key, part in parts.items() if part}
    return [{"role": "assistant"} | message] if message else None


CONVENTION = Convention("vercel", Rank.INSTRUMENTATION, read)
