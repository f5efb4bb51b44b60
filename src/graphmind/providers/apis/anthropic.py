"""Anthropic's Messages API."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

from msgspec.structs import replace

from graphmind.providers.api import (
    ChatApi,
    ModelAnswer,
    Words,
    append_text,
    arguments_object,
    joined,
    known,
)
from graphmind.providers.messages import Json, Reasoning, Text, ToolCall
from graphmind.providers.sse import Event
from graphmind.providers.usage import NO_USAGE, Iteration, Usage, UsageKeys, flattened, inclusive
from graphmind.text import jsontext
from graphmind.text.patterns import deferred

_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}
_COUNTS = UsageKeys(
    input="input_tokens",
    output="output_tokens",
    cache_read="cache_read_input_tokens",
    cache_write="cache_creation_input_tokens",
    reasoning="output_tokens_details.thinking_tokens",
    cache_write_1h="cache_creation.ephemeral_1h_input_tokens",
    web_searches="server_tool_use.web_search_requests",
)
_OWN_COUNTS = ("cache_read_input_tokens", "cache_creation_input_tokens", "iterations")
# The iterations that are no part of the answer itself, and that the call's own counts leave out.
_BESIDE_THE_ANSWER = ("compaction", "advisor_message")
_MODEL_NAME = deferred(r"[\w./:@-]{1,100}")
_STOP_REASONS = {"length": "max_tokens", "filter": "refusal"}
# The fields of a message that a stream gives at its end.
_ENDING = ("stop_reason", "stop_sequence", "stop_details", "container")


class AnthropicMessages(ChatApi):
    words = Words(
        instructions="system",
        service_tiers="service_tier",
        finish_reasons="stop_reason",
        length_limits="max_tokens model_context_window_exceeded",
        marks="cache_control stop_sequence",
        reasoning_types="thinking redacted_thinking",
        call_ids="tool_use_id",
        media_wrappers="source",
        id_prefixes="msg_",
    )
    counts = _COUNTS
    adds_up_usage = True
    event_name = "type"

    def __init__(self) -> None:
        # OpenAI's Assistants have messages too.
        super().__init__("messages", "anthropic", r"^(?!.*/threads/).*/messages/?$")

    def plain_part(self, part: Json) -> Json | None:
        match part:
            # A streamed call keeps its empty opening, and has its arguments beside that.
            case {"partial_json": arguments, **others} if arguments and not part.get("input"):
                return others | {"input": arguments}
            # One of Anthropic's own tools failed.
            case {"content": {"type": str(type), "error_code": _}} if type.endswith("_tool_result_error"):
                return part | {"is_error": True}
        return None

    def read_usage(self, reported: Json, counts: dict[str, int]) -> Usage | None:
        # It alone gives no total, and leaves the cache out of the input.
        if "input_tokens" not in reported or "total_tokens" in reported or reported.keys().isdisjoint(_OWN_COUNTS):
            return None
        usage = inclusive(counts, cache_apart=True) or NO_USAGE
        if isinstance(steps := reported.get("iterations"), list):
            return _with_iterations(usage, [step for step in steps if isinstance(step, dict)])
        return usage

    def response_parts(self, response: Json) -> list[Any] | None:
        match response:
            case {"type": "message_start", "message": dict(begun)}:
                return [begun]
            case {"type": "message" | "message_delta", "usage": dict()}:
                return [response, response.get("delta")]
        return None

    def is_sure(self, value: Json) -> bool:
        return self.response_parts(value) is not None

    def error(self, status: int, message: str) -> Json:
        return {"type": "error", "error": {"type": _ERROR_TYPES.get(status, "api_error"), "message": message}}

    def is_response(self, value: Json) -> bool:
        return value.get("type") == "message" and "usage" in value

    def build(self, answer: ModelAnswer, request: Json) -> Json:
        usage = answer.usage or NO_USAGE
        read, written = usage.cache_read_tokens or 0, usage.cache_write_tokens or 0
        reason = "tool_use" if answer.calls_tools else "end_turn"
        return {
            "id": answer.id or f"msg_{answer.serial}",
            "type": "message",
            "role": "assistant",
            "model": answer.model,
            "content": list(_blocks(answer)),
            "stop_reason": _STOP_REASONS[answer.stopped_by] if answer.stopped_by else reason,
            "stop_sequence": None,
            "usage": {
                "input_tokens": max(0, usage.input_tokens - read - written),
                "output_tokens": usage.output_tokens,
                "cache_read_input_tokens": read,
                "cache_creation_input_tokens": written,
            },
        }

    def split(self, response: Json, request: Json) -> list[Event]:
        ending = {key: response[key] for key in _ENDING if key in response}
        begun: Json = (
            response | dict.fromkeys(ending) | {"content": [], "usage": response["usage"] | {"output_tokens": 0}}
        )
        events: list[Event] = [{"type": "message_start", "message": begun}]
        for index, block in enumerate(response["content"]):
            opening, deltas = _opening_and_deltas(block)
            events.append({"type": "content_block_start", "index": index, "content_block": opening})
            events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
            events.append({"type": "content_block_stop", "index": index})
        return [
            *events,
            {"type": "message_delta", "delta": ending, "usage": response["usage"]},
            {"type": "message_stop"},
        ]

    def assemble(self, events: list[Json]) -> Json:
        message: Json = {"type": "message", "role": "assistant"}
        blocks: dict[int, Json] = {}
        for event in events:
            match event:
                case {"type": "message_start", "message": dict(begun)}:
                    message |= begun
                    blocks = dict(enumerate(joined(begun.get("content") or [])))
                case {"type": "content_block_start", "index": int(index), "content_block": dict(block)}:
                    blocks[index] = joined(block)
                    if block.get("type") == "fallback":
                        message["model"] = block["to"]["model"]  # Another model has taken over.
                case {"type": "content_block_delta", "index": int(index), "delta": dict(delta)}:
                    _add(blocks.setdefault(index, {}), delta)
                case {"type": "content_block_stop", "index": int(index), "incomplete": True}:
                    blocks.pop(index, None)  # It is no part of the answer, and a tool that it names is not run.
                case {"type": "message_delta", "delta": dict(delta)}:
                    beside = {key: value for key, value in known(event).items() if key not in ("type", "delta")}
                    usage = (message.get("usage") or {}) | known(event.get("usage") or {})
                    message |= {key: value for key, value in delta.items() if value is not None or key not in message}
                    message |= beside | {"usage": usage}
        content = [joined(blocks[index]) for index in sorted(blocks)]
        for block in content:
            if text := block.pop("partial_json", "").strip():
                block["input"] = jsontext.parsed(text)
        return message | {"content": content}

    def has_token(self, event: Json) -> bool:
        return event.get("type") == "content_block_delta"

    def ends_answer(self, event: Json) -> bool:
        return event.get("type") in ("message_delta", "message_stop")


def _with_iterations(usage: Usage, steps: list[Json]) -> Usage:
    """Returns the sum of all requests that were made for one call."""
    own: list[Iteration] = []
    others: list[Iteration] = []
    for step in steps:
        if counts := _COUNTS.take(flattened(step), cache_apart=True):
            model = model if isinstance(model := step.get("model"), str) and _MODEL_NAME.fullmatch(model) else ""
            iteration = Iteration(counts, model, is_advice=step.get("type") == "advisor_message")
            (others if step.get("type") in _BESIDE_THE_ANSWER else own).append(iteration)
    if sum(each.usage.total for each in own) < usage.total:
        own = [Iteration(usage)]
    if len(iterations := (*own, *others)) < 2:
        return usage
    whole = reduce(Usage.plus, (each.usage for each in iterations), NO_USAGE)
    whole = replace(whole, reasoning_tokens=usage.reasoning_tokens)
    return whole.billed(iterations=iterations, web_searches=usage.billing.web_searches if usage.billing else 0)


def _add(block: Json, delta: Json) -> None:
    fields = {key: value for key, value in delta.items() if key != "type"}
    if "citation" in fields:
        block["citations"] = block.get("citations") or []
        block["citations"].append(fields["citation"])
    elif delta.get("type") in ("signature_delta", "compaction_delta"):
        block |= fields  # These come whole.
    else:
        for key, value in fields.items():
            if isinstance(value, str):
                append_text(block, key, value)


def _blocks(answer: ModelAnswer) -> Iterator[Json]:
    for place, part in enumerate(answer.parts):
        if isinstance(part, Text):
            yield {"type": "text", "text": part.text}
        elif isinstance(part, ToolCall):
            id = answer.call_id(part, place)
            yield {"type": "tool_use", "id": id, "name": part.name, "input": arguments_object(part)}
        elif isinstance(part, Reasoning) and part.signature:
            # The provider refuses thinking that comes back without its signature.
            yield {"type": "thinking", "thinking": part.text, "signature": part.signature}


def _opening_and_deltas(block: Json) -> tuple[Json, list[Json]]:
    match block:
        case {"type": "text", "text": text, "citations": list(citations)}:
            cited = [{"type": "citations_delta", "citation": citation} for citation in citations]
            return block | {"text": "", "citations": []}, [*cited, {"type": "text_delta", "text": text}]
        case {"type": "text", "text": text}:
            return block | {"text": ""}, [{"type": "text_delta", "text": text}]
        case {"type": "thinking", "thinking": text, "signature": signature}:
            deltas = [{"type": "thinking_delta", "thinking": text}, {"type": "signature_delta", "signature": signature}]
            return block | {"thinking": "", "signature": ""}, deltas
        case {"input": dict(arguments)}:
            return block | {"input": {}}, [{"type": "input_json_delta", "partial_json": jsontext.text(arguments)}]
    return block, []
