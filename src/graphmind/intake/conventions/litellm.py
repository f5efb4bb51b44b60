"""LiteLLM's `otel` callback: a span for each call, or its attributes written over the caller's span."""

import re
from typing import Any

from msgspec.structs import replace

from graphmind.intake.conventions.fields import Convention, Rank, SpanFields, amount, take_amount, take_list
from graphmind.intake.conventions.genai import model_name, read_content
from graphmind.intake.span import Attributes, OtelSpan, SpanEvent
from graphmind.providers.responses import provider_usage
from graphmind.text.jsontext import parsed
from graphmind.text.literals import python_literal

_HINT = (
    "LiteLLM wrote each of its calls over this span, so calls may be missing. "
    "Set USE_OTEL_LITELLM_REQUEST_SPAN=true to keep them all."
)
_OWN_SPANS = ("litellm_request", "raw_gen_ai_request", "Received Proxy Server Request")
_OF_CALL = re.compile(
    r"gen_ai\.(?!agent|conversation|workflow|tool\.(?:name|call))|litellm\.|llm\.(?:request|is_streaming)|hidden_params"
    r"|metadata\.|server\."
)
_OF_REQUEST = ("gen_ai.request.model", "gen_ai.system", "gen_ai.input.messages", "gen_ai.system_instructions")
_OF_ERROR = re.compile(r"error\.|http\.response\.status_code")
_RAW_FIELD = re.compile(r"llm\.(\w+)\.(\w+)")
_RAW_PROMPT = ("system", "system_instruction", "instructions", "messages", "contents", "input", "prompt")


def read(span: OtelSpan) -> SpanFields | None:
    if span.name == "raw_gen_ai_request" or (span.scope == "litellm" and _has_only_raw_fields(span.attributes)):
        return _read_raw_request(span)
    if not _describes_call(span.attributes):
        return None
    attributes = span.attributes
    attributes.pop("gen_ai.operation.name", None)
    # Its `gen_ai.usage` attributes lack the cached tokens.
    usage = provider_usage(python_literal(attributes.pop("metadata.usage_object", None)))
    fields = SpanFields("llm", model_name(span), usage=usage, cost_usd=_take_cost(attributes))
    _read_messages(span, fields)
    # Dozens of a gateway's fields are always there, and mostly empty.
    for key in [key for key, value in attributes.items() if value == "" and key.startswith("metadata.")]:
        del attributes[key]
    return fields


def _take_calls(span: OtelSpan) -> list[OtelSpan]:
    """Removes what LiteLLM wrote over a caller's span, and returns it as spans: the failures and the last answer."""
    attributes = span.attributes
    if not _describes_call(attributes) or _is_own(span) or span.finished is None:
        return []
    left = {key: attributes.pop(key) for key in list(attributes) if _OF_CALL.match(key)}
    inside = replace(span, parent_id=span.id, remote_parent=False, status="unset", status_message="", events=[])
    calls = [
        replace(
            inside,
            id=f"{span.id}/failure-{place}",
            name="litellm_request",
            started=event.time or span.started,
            finished=event.time or span.started,
            attributes={"gen_ai.operation.name": "chat"},
            events=[event],
        )
        for place, event in enumerate(_take_failures(span), 1)
    ]
    if calls and (span.status != "ok" or left.get("metadata.usage_object") == "{}"):
        # The last call failed, so the request belongs to it, and any response to an earlier call.
        calls[-1].attributes |= {key: left.pop(key) for key in _OF_REQUEST if key in left}
        left["gen_ai.request.model"] = left.get("gen_ai.response.model")
    # LiteLLM sets the status after each call, and OK is final. Only an exception shows that the caller failed.
    if span.status == "ok" or calls:
        span.status, span.status_message = "unset", ""
    if left["gen_ai.request.model"]:
        calls.append(replace(inside, id=f"{span.id}/last-answer", attributes=left))
    return calls


def _take_failures(span: OtelSpan) -> list[SpanEvent]:
    failures = [event for event in span.events if str(event.attributes.get("exception.type")).startswith("litellm.")]
    if len(failures) > 1 and _is_same_exception_further_up(*failures[-2:]):
        failures.pop()  # Nothing caught it, so the caller's span recorded it too.
    if failures:
        span.events = [event for event in span.events if not any(event is failure for failure in failures)]
        for key in [key for key in span.attributes if _OF_ERROR.match(key)]:
            del span.attributes[key]
    return failures


def _is_same_exception_further_up(first: SpanEvent, second: SpanEvent) -> bool:
    same_message = first.attributes.get("exception.message") == second.attributes.get("exception.message")
    return same_message and first.attributes.get("exception.stacktrace") != second.attributes.get(
        "exception.stacktrace"
    )


def _describes_call(attributes: Attributes) -> bool:
    return (
        ("litellm.call_id" in attributes or "hidden_params" in attributes)
        and "gen_ai.request.model" in attributes
        and "mcp.method.name" not in attributes
    )


def _is_own(span: OtelSpan) -> bool:
    named_for_call = span.name.endswith(f" {span.attributes['gen_ai.request.model']}")
    return span.scope.startswith("litellm") or span.name in _OWN_SPANS or named_for_call


def _take_cost(attributes: Attributes) -> float | None:
    cost = take_amount(attributes, "gen_ai.cost.total_cost", "litellm.cost.total", "gen_ai.usage.cost")
    if cost is None and isinstance(hidden := parsed(attributes.get("hidden_params")), dict):
        cost = amount(hidden.get("response_cost"))
    # It also writes 0 for a model whose price it does not know.
    return 0.0 if attributes.get("litellm.cache_hit") is True else cost or None


def _read_messages(span: OtelSpan, fields: SpanFields) -> None:
    """Reads the messages, and adds the tool calls that LiteLLM gives apart from them."""
    apart = take_list(span.attributes, "gen_ai.completion") if "gen_ai.output.messages" in span.attributes else None
    read_content(span, fields)
    match fields.output:
        # Calls that an earlier answer left on an overwritten span do not belong to this one.
        case [{"parts": [*_] as parts, "finish_reason": "tool_calls"}] if apart and not _has_tool_call(parts):
            called = [each.get("function_call") for each in apart if isinstance(each, dict)]
            parts += [{"type": "tool_call"} | call for call in called if isinstance(call, dict)]
    if "embedding" in str(span.attributes.get("llm.request.type")):
        fields.output = None  # An embedding has no answer, so an earlier call left this one.
        span.attributes.pop("gen_ai.response.finish_reasons", None)


def _has_tool_call(parts: list[Any]) -> bool:
    return any(isinstance(part, dict) and part.get("type") == "tool_call" for part in parts)


def _has_only_raw_fields(attributes: Attributes) -> bool:
    return bool(attributes) and all(map(_RAW_FIELD.fullmatch, attributes))


def _read_raw_request(span: OtelSpan) -> SpanFields:
    """Reads the provider's request and response, whose fields are mixed, each as `llm.<provider>.<field>`."""
    fields = SpanFields("llm", span.name)
    raw = {}
    for key in list(span.attributes):
        if named := _RAW_FIELD.fullmatch(key):
            value = span.attributes.pop(key)
            data = python_literal(value) if str(value).startswith(("[", "{")) else None
            fields.provider, raw[named[2]] = named[1], data if isinstance(data, list | dict) else value
    fields.input = {key: raw.pop(key) for key in _RAW_PROMPT if key in raw} or None
    fields.add_response(raw)
    fields.response_id = ""  # LiteLLM's own span for this call may give it another.
    fields.model = fields.model or str(raw.get("model") or "")
    fields.name = fields.model or span.name
    fields.output = {key: raw.pop(key) for key in ("role", "content", "choices", "candidates") if key in raw} or None
    span.attributes |= {f"llm.{fields.provider}.{key}": value for key, value in raw.items()}
    return fields


CONVENTION = Convention("litellm", Rank.PLATFORM, read, take_calls=_take_calls, overwritten_hint=_HINT)
