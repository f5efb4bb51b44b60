"""The Langfuse SDKs' observations."""

import re
from typing import Any

from graphmind.intake.conventions import genai
from graphmind.intake.conventions.fields import Convention, Rank, SpanFields, amount, take, take_text, time_until
from graphmind.intake.span import OtelSpan
from graphmind.providers.responses import provider_usage
from graphmind.providers.usage import Usage, token_count
from graphmind.runs.model import Kind

_KINDS: dict[str, Kind] = {
    "agent": "agent",
    "chain": "chain",
    "embedding": "llm",
    "generation": "llm",
    "retriever": "retriever",
    "tool": "tool",
}
_TYPE, _MODEL = "langfuse.observation.type", "langfuse.observation.model.name"
# Counts by service tier, and of cache writes by lifetime, repeat the others.
_REPEATED = re.compile("priority|^cache_creation_ephemeral")
_MARKS = frozenset([_TYPE, _MODEL, "langfuse.observation.input", "langfuse.observation.output"])


def read(span: OtelSpan) -> SpanFields | None:
    attributes = span.attributes
    if _MARKS.isdisjoint(attributes):
        return None
    # Langfuse takes any span that names a model for a generation.
    declared = take_text(attributes, _TYPE).lower() or ("generation" if _MODEL in attributes else "span")
    fields = SpanFields(_KINDS[declared], span.name) if declared in _KINDS else genai.read(span)
    fields = fields or SpanFields("custom", span.name)
    fields.input = take(attributes, "langfuse.observation.input", "langfuse.trace.input")
    fields.output = take(attributes, "langfuse.observation.output", "langfuse.trace.output")
    if attributes.get("langfuse.observation.level") == "ERROR":
        span.status = "error"
        span.status_message = take_text(attributes, "langfuse.observation.status_message") or span.status_message
    # A trace that is given its id starts under a parent that never existed.
    if attributes.get("langfuse.internal.as_root"):
        span.remote_parent = True
    if fields.kind in ("llm", "agent"):
        fields.model = take_text(attributes, _MODEL)
        fields.usage = _usage(take(attributes, "langfuse.observation.usage_details"))
        fields.cost_usd = _cost(take(attributes, "langfuse.observation.cost_details"))
    if fields.kind == "llm":
        began = take(attributes, "langfuse.observation.completion_start_time")
        fields.time_to_first_token = time_until(began, since=span.started)
        fields.add_response(fields.output)
    return fields


def _usage(details: Any) -> Usage | None:
    """Returns the tokens in usage details: a provider's own object, or Langfuse's counts, which do not overlap."""
    if not isinstance(details, dict):
        return None
    if "input" not in details and "output" not in details:
        return provider_usage(details) or provider_usage({"total_tokens": details.get("total")})
    counts = {key: token_count(value) or 0 for key, value in details.items() if not _REPEATED.search(key)}

    def part(*words: str, side: str = "") -> int:
        return sum(count for key, count in counts.items() if side in key and any(word in key for word in words))

    input, output = counts.get("input", 0), counts.get("output", 0)
    # If the total is the input plus the output, the user's own code has included the parts in those two.
    if counts.get("total") != input + output or part("cache") > input:
        input, output = part("input", "cache"), part("output", "reasoning", "thoughts")
    return Usage(
        input_tokens=input,
        output_tokens=output,
        cache_read_tokens=part("cache_read", "cached") or token_count(details.get("input_priority_cache_read")) or None,
        cache_write_tokens=part("cache_creation", "cache_write", "ephemeral") or None,
        reasoning_tokens=part("reasoning", "thoughts") or None,
        audio_input_tokens=part("audio", side="input") or None,
        audio_output_tokens=part("audio", side="output") or None,
    ).billed(
        cache_write_1h=max((token_count(count) or 0 for key, count in details.items() if "_1h" in key), default=0),
        image_input=part("image", side="input"),
        image_output=part("image", side="output"),
        service_tier=next((tier for tier in ("flex", "priority") if f"input_{tier}" in details), ""),
    )


def _cost(details: Any) -> float | None:
    if not isinstance(details, dict):
        return None
    parts = [cost for cost in map(amount, details.values()) if cost is not None]
    return amount(details["total"]) if "total" in details else sum(parts) if parts else None


CONVENTION = Convention("langfuse", Rank.PLATFORM, read)
