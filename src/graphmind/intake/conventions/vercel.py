"""The Vercel AI SDK's own `ai.*` attributes, up to version 6."""

from typing import Any

from graphmind.intake.conventions.reading import Reading, UsageKeys, take, take_text
from graphmind.intake.span import Attributes, Span

_USAGE = UsageKeys(
    ("ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens"),
    ("ai.usage.outputTokens", "ai.usage.completionTokens"),
    ("ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens"),
    ("ai.usage.inputTokenDetails.cacheWriteTokens",),
    ("ai.usage.outputTokenDetails.reasoningTokens", "ai.usage.reasoningTokens"),
)


def read(span: Span) -> Reading | None:
    attributes = span.attributes
    if not (operation := take_text(attributes, "ai.operationId")):
        return None
    if operation == "ai.toolCall":
        return Reading(
            "tool",
            take_text(attributes, "ai.toolCall.name") or span.name,
            take(attributes, "ai.toolCall.args", "ai.toolCall.input"),
            take(attributes, "ai.toolCall.result", "ai.toolCall.output"),
        )
    input = take(attributes, "ai.prompt.messages", "ai.prompt", "ai.values", "ai.value")
    if not operation.rpartition(".")[2].startswith("do"):
        name = take_text(attributes, "ai.telemetry.functionId") or operation
        return Reading(
            "agent", name, input, take(attributes, "ai.response.object", "ai.response.text", "ai.result.text")
        )
    asked = take_text(attributes, "ai.model.id")
    return Reading(
        "llm",
        asked or span.name,
        input,
        _take_answer(attributes),
        model=take_text(attributes, "ai.response.model") or asked,
        provider=take_text(attributes, "ai.model.provider"),
        response_id=take_text(attributes, "ai.response.id"),
        usage=_USAGE.take(attributes),
    )


def _take_answer(attributes: Attributes) -> list[Any] | None:
    parts = {
        "content": take_text(attributes, "ai.response.text", "ai.response.object", "ai.result.text"),
        "tool_calls": take(attributes, "ai.response.toolCalls", "ai.result.toolCalls"),
    }
    message = {key: part for key, part in parts.items() if part}
    return [{"role": "assistant"} | message] if message else None
