"""The OpenTelemetry GenAI conventions, old and new: pydantic-ai, Strands, Vercel AI SDK 7, providers' own SDKs."""

import re
from typing import Any

from graphmind.intake.conventions.fields import (
    Convention,
    Rank,
    SpanFields,
    either,
    number,
    take,
    take_amount,
    take_list,
    take_text,
)
from graphmind.intake.span import Attributes, OtelSpan, SpanEvent, run_id
from graphmind.providers.responses import terms_in, with_terms
from graphmind.providers.summary import is_length_limit
from graphmind.providers.usage import UsageKeys
from graphmind.runs.model import SECOND, Kind, Score
from graphmind.runs.pricing.sellers import seller_at
from graphmind.text.jsontext import parsed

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
    "cache_write_1h": "cache_creation.ephemeral_1h_input_tokens details.ephemeral_1h_input_tokens",
    "image_input": "image.input_tokens details.image_prompt_tokens",
    "image_output": "image.output_tokens details.image_candidates_tokens",
    "video_input": "details.video_prompt_tokens",
    "cached_audio": "audio.cache_read.input_tokens details.cache_audio_read_tokens",
    "cached_image": "image.cache_read.input_tokens details.image_cache_tokens",
    "web_searches": "server_tool_use.web_search_requests details.web_search_requests",
}
USAGE = UsageKeys("gen_ai.usage.", **_COUNTS)
# pydantic-ai keeps an agent's sum apart from the counts of its calls.
_AGGREGATED_USAGE = UsageKeys("gen_ai.aggregated_usage.", **_COUNTS)
_OPENLLMETRY_COUNTS = ("total_tokens", "reasoning_tokens")
_COST = """gen_ai.usage.cost gen_ai.usage.total_cost gen_ai.usage.cost_usd gen_ai.cost.total_cost llm.cost.total
    operation.cost""".split()
# What was given outranks what was asked for.
_TIERS_ASKED = "gen_ai.request.service_tier", "openai.request.service_tier", "gen_ai.openai.request.service_tier"
_TIERS_GIVEN = (*(key.replace("request", "response") for key in _TIERS_ASKED), "gen_ai.usage.service_tier")
_SETTINGS = "llm.invocation_parameters", "langfuse.observation.model.parameters"
_ABOUT_TERMS = frozenset([*_TIERS_ASKED, *_TIERS_GIVEN, *_SETTINGS, "gen_ai.request.speed", "gen_ai.usage.speed"])
_FINISH_REASON = ("gen_ai.response.finish_reasons", "gen_ai.response.finish_reason", "gen_ai.response.stop_reason")
_FIRST_TOKEN = ("gen_ai.response.time_to_first_chunk", "gen_ai.server.time_to_first_token")
_FIRST_TOKEN_EVENTS = frozenset(["First Token Stream Event", "new_token", "llm.content.completion.chunk"])
_NUMBERED = re.compile(r" \d+$")
_MESSAGE_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message")
_NOT_CONTENT = ("event.name", "gen_ai.system", "gen_ai.provider.name", "gen_ai.message.index")
EVALUATION = "gen_ai.evaluation.result"


def read(span: OtelSpan) -> SpanFields | None:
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


def model_name(span: OtelSpan) -> str:
    """Returns the model that was asked for: a failed call has no other, and the answer's changes with each release."""
    return str(span.attributes.get("gen_ai.request.model") or span.attributes.get("gen_ai.response.model") or span.name)


def complete(span: OtelSpan, fields: SpanFields) -> None:
    """Fills in what is still missing, whichever convention read the span, since they all borrow these attributes."""
    if fields.kind == "llm":
        _read_model_call(span, fields)
    elif fields.kind == "agent":
        _read_subtotal(span.attributes, fields)
    read_content(span, fields)


def _kind_without_operation(span: OtelSpan) -> Kind | None:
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


def _read_model_call(span: OtelSpan, fields: SpanFields) -> None:
    attributes = span.attributes
    fields.model = fields.model or take_text(attributes, "gen_ai.response.model", "gen_ai.request.model")
    fields.provider = fields.provider or take_text(attributes, "gen_ai.provider.name", "gen_ai.system")
    fields.response_id = take_text(attributes, "gen_ai.response.id") or fields.response_id
    if fields.usage is None:
        for count in _OPENLLMETRY_COUNTS:
            if f"llm.usage.{count}" in attributes:
                attributes.setdefault(f"gen_ai.usage.{count}", attributes.pop(f"llm.usage.{count}"))
        fields.usage = USAGE.take(attributes, model=fields.model)
    fields.usage = with_terms(fields.usage, _terms(attributes, fields))
    if address := attributes.get("server.address") or attributes.get("gen_ai.openai.api_base"):
        port = f":{attributes['server.port']}" if "server.port" in attributes and ":" not in str(address) else ""
        fields.provider = seller_at(f"{address}{port}", fields.provider, fields.model)
    fields.cost_usd = either(fields.cost_usd, _take_cost(attributes))
    fields.finish_reason = _take_finish_reason(span) or fields.finish_reason
    fields.time_to_first_token = either(fields.time_to_first_token, _take_time_to_first_token(span))


def _terms(attributes: Attributes, fields: SpanFields) -> dict[str, str]:
    """Returns the service tier and the speed of a call."""
    terms = terms_in(fields.input)
    if _ABOUT_TERMS.isdisjoint(attributes):
        return terms | (fields.terms or {})
    for settings in map(attributes.get, _SETTINGS):
        # Settings may list every tool, which is slow to parse.
        if not isinstance(settings, str) or any(word in settings for word in ("tier", "Tier", "speed")):
            terms |= terms_in(parsed(settings))
    for tiers, speed in (_TIERS_ASKED, "gen_ai.request.speed"), (_TIERS_GIVEN, "gen_ai.usage.speed"):
        tier = next(filter(None, map(attributes.get, tiers)), None)
        terms |= terms_in({"service_tier": tier, "speed": attributes.get(speed)})
    return terms | (fields.terms or {})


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


def _take_finish_reason(span: OtelSpan) -> str:
    attributes = span.attributes
    match take(attributes, *_FINISH_REASON):
        case [str(first), *others]:
            # There is one for each of several answers.
            return next(filter(is_length_limit, map(str, others)), first)
        case str(reason):
            return reason
    flattened = attributes.get("gen_ai.completion.0.finish_reason")
    return take_text(attributes, "anthropic.message.stop_reason") or str(flattened or "")


def _take_time_to_first_token(span: OtelSpan) -> int | None:
    if (seconds := take_amount(span.attributes, *_FIRST_TOKEN)) is not None:
        return round(seconds * SECOND)
    times = [event.time for event in span.events if event.name in _FIRST_TOKEN_EVENTS and event.time >= span.started]
    return min(times) - span.started if times else None


def read_content(span: OtelSpan, fields: SpanFields) -> None:
    """Fills in the input and the output where they are still missing."""
    if fields.input is not None and fields.output is not None:
        return
    attributes = span.attributes
    input, output = _take_messages(attributes)
    if fields.kind == "tool":
        input = either(take(attributes, "gen_ai.tool.call.arguments", "tool_arguments"), input)
        output = either(take(attributes, "gen_ai.tool.call.result", "tool_response"), output)
    elif fields.kind == "retriever":
        input = either(take(attributes, "gen_ai.retrieval.query.text"), input)
        output = either(take(attributes, "gen_ai.retrieval.documents"), output)
    elif fields.kind == "agent":
        output = either(take(attributes, "final_result"), output)
        if isinstance(history := parsed(attributes.get("pydantic_ai.all_messages")), list):
            input = [*(input or []), *_up_to_last_prompt(history)] if isinstance(input, list | None) else input
    if input is None or output is None:
        in_events = _take_event_content(span, fields.kind)
        input, output = either(input, in_events[0]), either(output, in_events[1])
    fields.input, fields.output = either(fields.input, input), either(fields.output, output)


def event_messages(name: str, fields: Attributes) -> tuple[list[Any], list[Any]]:
    """Returns the input and output messages in a span event or a log record."""
    fields = {key: value for key, value in fields.items() if key not in _NOT_CONTENT}
    if role := _MESSAGE_EVENT.fullmatch(name):
        return [{"role": role[1]} | _opened(fields)], []
    if name == "gen_ai.choice":
        message = parsed(fields.pop("message", None))
        return [], [{"role": "assistant"} | (message if isinstance(message, dict) else {"content": message}) | fields]
    input, output = _take_messages(fields) if name.startswith("gen_ai.") else (None, None)
    return _listed(input), _listed(output)


def _take_messages(attributes: Attributes) -> tuple[Any, Any]:
    input = either(take(attributes, "gen_ai.input.messages", "gen_ai.prompt"), take_list(attributes, "gen_ai.prompt"))
    output = either(
        take(attributes, "gen_ai.output.messages", "gen_ai.completion"), take_list(attributes, "gen_ai.completion")
    )
    if isinstance(input, list | None) and (instructions := take(attributes, "gen_ai.system_instructions")):
        system = {"role": "system", "parts" if isinstance(instructions, list) else "content": instructions}
        # OpenLIT gives the instructions among the messages as well.
        input = input if input and system in input[:1] else [system, *(input or [])]
    return input, output


def _take_event_content(span: OtelSpan, kind: Kind) -> tuple[Any, Any]:
    inputs: list[Any] = []
    outputs: list[Any] = []
    # The first format of pydantic-ai keeps its events in an attribute.
    match parsed(span.attributes.get("events")):
        case [{"event.name": str()}, *_] as listed:
            del span.attributes["events"]
            span.events = [SpanEvent(str(e.get("event.name")), e) for e in listed if isinstance(e, dict)] + span.events
    others = []
    for event in span.events:
        asked, answered = event_messages(event.name, event.attributes)
        inputs += asked
        outputs += answered
        if not (asked or answered):
            others.append(event)
    span.events = others
    if kind == "tool":
        return _tool_payload(inputs), _tool_payload(outputs)
    return inputs or None, outputs or None


def _tool_payload(messages: list[Any]) -> Any:
    """Returns a tool's arguments or result, out of the message that carried them."""
    match messages:
        case [{"parts": [{"arguments": payload}]}] | [{"parts": [{"response": payload}]}] | [{"content": payload}]:
            return parsed(payload)
    return messages or None


def _up_to_last_prompt(history: list[Any]) -> list[Any]:
    """Returns an agent's conversation without the steps that it took itself, which are not its input."""
    for index in reversed(range(len(history))):
        match history[index]:
            case {"role": "user", "parts": [*_, {"type": kind}]} if kind != "tool_call_response":
                return history[: index + 1]
    return history[:1]


def _opened(fields: Attributes) -> Attributes:
    return fields | {"content": parsed(fields["content"])} if "content" in fields else fields


def _listed(messages: Any) -> list[Any]:
    return messages if isinstance(messages, list) else [] if messages is None else [messages]


def score(attributes: Attributes, *, trace_id: str, span_id: str, time: int) -> Score | None:
    """Returns the verdict in an evaluation event, or None if it gives none or does not say what it judges."""
    name, label, comment = (
        str(attributes.get(f"gen_ai.evaluation.{key}") or "") for key in ("name", "score.label", "explanation")
    )
    value = number(attributes.get("gen_ai.evaluation.score.value"))
    response_id = str(attributes.get("gen_ai.response.id") or "")
    if not (name and (label or value is not None) and (trace_id or response_id)):
        return None
    return Score(
        run_id=run_id(trace_id) if trace_id else "",
        name=name,
        value=value,
        at=time,
        label=label,
        comment=comment,
        execution_id=span_id if trace_id else "",
        response_id=response_id,
    )


CONVENTION = Convention("genai", Rank.STANDARD, read)
