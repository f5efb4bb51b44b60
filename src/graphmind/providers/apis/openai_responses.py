"""OpenAI's Responses API."""

from collections.abc import Iterator
from typing import Any

from graphmind.providers.api import (
    ChatApi,
    ModelAnswer,
    Words,
    append_text,
    arguments_text,
    joined,
    known,
)
from graphmind.providers.messages import Json, Reasoning, Text, ToolCall
from graphmind.providers.sse import Event
from graphmind.providers.usage import UsageKeys

_ENDS = ("response.completed", "response.incomplete", "response.failed")
_INCOMPLETE_REASONS = {"length": "max_output_tokens", "filter": "content_filter"}
# For each type of item whose text comes in pieces: the name of its events, and the field that they add to.
_STREAMED_FIELDS = {
    "function_call": ("function_call_arguments", "arguments"),
    "custom_tool_call": ("custom_tool_call_input", "input"),
    "mcp_call": ("mcp_call_arguments", "arguments"),
    "code_interpreter_call": ("code_interpreter_call_code", "code"),
}
_ITEM_DELTAS = {f"response.{name}.delta": (type, field) for type, (name, field) in _STREAMED_FIELDS.items()}
# For each event that adds to a part of an item: the item's list of parts, the part's type, and its field.
_PART_DELTAS = {
    "response.output_text.delta": ("content", "output_text", "text"),
    "response.refusal.delta": ("content", "refusal", "refusal"),
    "response.reasoning_text.delta": ("content", "reasoning_text", "text"),
    "response.reasoning_summary_text.delta": ("summary", "summary_text", "text"),
}


class OpenAiResponses(ChatApi):
    words = Words(
        instructions="instructions",
        length_limits="max_output_tokens",
        text_types="input_text output_text summary_text reasoning_text refusal",
        signatures="encrypted_content",
        call_ids="call_id",
        id_prefixes="resp_ rs_ msg_ at_",
    )
    counts = UsageKeys(
        cache_read="input_tokens_details.cached_tokens",
        cache_write="input_tokens_details.cache_write_tokens",
        reasoning="output_tokens_details.reasoning_tokens",
        audio_input="input_tokens_details.audio_tokens",
        image_input="input_tokens_details.image_tokens",
        image_output="output_tokens_details.image_tokens",
    )
    history = "input"
    previous = "previous_response_id"
    event_name = "type"

    def __init__(self) -> None:
        super().__init__("responses", "openai", r"/responses/?$", field="model|prompt|previous_response_id")

    def plain_item(self, item: Json) -> Json | None:
        is_reasoning = item.get("type") == "reasoning" and "role" not in item
        return {"role": "assistant", "content": [item]} if is_reasoning else None

    def finish_reason(self, fields: Json) -> str | None:
        match fields:
            case {"incomplete_details": {"reason": str(reason)}}:
                return reason
        return None

    def billed_tools(self, response: Json) -> dict[str, int] | None:
        if not (self.is_response(response) and isinstance(items := response.get("output"), list)):
            return None
        calls = [item for item in items if isinstance(item, dict) and item.get("status", "completed") == "completed"]
        return {
            "web_searches": sum(map(_is_billed_search, calls)),
            "file_searches": sum(call.get("type") == "file_search_call" for call in calls),
        }

    def response_parts(self, response: Json) -> list[Any] | None:
        inner = _response_in(response) or response
        if inner.get("object") != "response" and not self.finish_reason(inner):
            return None
        return [inner, {"finish_reason": self.finish_reason(inner)}]

    def is_sure(self, value: Json) -> bool:
        return self.is_response(_response_in(value) or value)

    def is_pending(self, response: Json) -> bool:
        return response.get("status") in ("queued", "in_progress") and bool(response.get("background"))

    def is_response(self, value: Json) -> bool:
        return value.get("object") == "response"

    def build(self, answer: ModelAnswer, request: Json) -> Json:
        response = {
            "id": answer.id or f"resp_{answer.serial}",
            "object": "response",
            "created_at": 1,
            "model": answer.model,
            "status": "incomplete" if answer.stopped_by else "completed",
            "error": None,
            "incomplete_details": answer.stopped_by and {"reason": _INCOMPLETE_REASONS[answer.stopped_by]},
            "output": list(_items(answer)),
            "parallel_tool_calls": request.get("parallel_tool_calls", True),
            "tool_choice": request.get("tool_choice", "auto"),
            "tools": [],
        }
        if usage := answer.usage:
            response["usage"] = {
                "input_tokens": usage.input_tokens,
                "input_tokens_details": {
                    "cached_tokens": usage.cache_read_tokens or 0,
                    "cache_write_tokens": usage.cache_write_tokens or 0,
                },
                "output_tokens": usage.output_tokens,
                "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens or 0},
                "total_tokens": usage.total,
            }
        return response

    def split(self, response: Json, request: Json) -> list[Event]:
        not_yet_known = dict.fromkeys(("usage", "incomplete_details", "error"))
        begun: Json = response | not_yet_known | {"status": "in_progress", "output": []}
        events: list[tuple[str, Json]] = [("created", {"response": begun}), ("in_progress", {"response": begun})]
        for index, item in enumerate(response["output"]):
            events += [(type, {"output_index": index} | fields) for type, fields in _events_of(item)]
        status = response.get("status")
        events.append((status if status in ("incomplete", "failed") else "completed", {"response": response}))
        return [
            {"type": f"response.{type}", "sequence_number": at} | fields for at, (type, fields) in enumerate(events)
        ]

    def assemble(self, events: list[Json]) -> Json:
        response: Json = {"object": "response"}
        items: dict[int, Json] = {}
        for event in events:
            type, index = str(event.get("type")), event.get("output_index", 0)
            if isinstance(event.get("response"), dict):
                response |= event["response"]
            elif type in ("response.output_item.added", "response.output_item.done"):
                items[index] = joined(event["item"])
            elif type in _ITEM_DELTAS:
                item_type, field = _ITEM_DELTAS[type]
                append_text(items.setdefault(index, {"type": item_type}), field, event["delta"])
            elif type in _PART_DELTAS:
                _add_to_part(items.setdefault(index, {"type": "message", "role": "assistant"}), event)
        return response | {"output": response.get("output") or [joined(items[at]) for at in sorted(items)]}

    def has_token(self, event: Json) -> bool:
        return bool(event.get("delta")) or event.get("type") == "response.output_item.done"

    def ends_answer(self, event: Json) -> bool:
        return event.get("type") in _ENDS


def _is_billed_search(item: Json) -> bool:
    """Opening a page, and finding text in it, are free."""
    kind = action.get("type", "search") if isinstance(action := item.get("action"), dict) else "search"
    return item.get("type") == "web_search_call" and kind == "search"


def _response_in(event: Json) -> Json | None:
    match event:
        case {"type": str(type), "response": dict(response)} if type.startswith("response."):
            return response
    return None


def _add_to_part(item: Json, event: Json) -> None:
    key, type, field = _PART_DELTAS[event["type"]]
    parts = item[key] = item.get(key) or []
    if event.get(f"{key}_index", 0) >= len(parts):
        parts.append({"type": type})
    append_text(parts[min(event.get(f"{key}_index", 0), len(parts) - 1)], field, event["delta"])


def _items(answer: ModelAnswer) -> Iterator[Json]:
    for place, part in enumerate(answer.parts):
        serial = f"{answer.serial}{place}"
        if isinstance(part, Text):
            content = [{"type": "output_text", "text": part.text, "annotations": []}]
            yield {
                "type": "message",
                "id": f"msg_{serial}",
                "role": "assistant",
                "status": "completed",
                "content": content,
            }
        elif isinstance(part, ToolCall):
            yield {
                "type": "function_call",
                "id": part.rest.get("id") or f"fc_{serial}",
                "call_id": answer.call_id(part, place),
                "name": part.name,
                "arguments": arguments_text(part),
                "status": "completed",
            }
        elif isinstance(part, Reasoning) and part.rest.get("id"):
            # The provider takes back only reasoning that it can tell by its id.
            summary = [{"type": "summary_text", "text": part.text}] if part.text else []
            yield {
                "type": "reasoning",
                "id": part.rest["id"],
                "summary": summary,
                "encrypted_content": part.signature or None,
            }


def _events_of(item: Json) -> Iterator[tuple[str, Json]]:
    """Yields the type and the fields of each event of one item of the output."""
    of_item = {"item_id": item.get("id")}
    begun = item | ({"status": "in_progress"} if item.get("status") else {})
    name, field = _STREAMED_FIELDS.get(item["type"], ("", ""))
    if item["type"] in ("message", "reasoning"):
        yield "output_item.added", {"item": begun | {key: [] for key in ("summary", "content") if item.get(key)}}
        for index, part in enumerate(item.get("summary") or []):
            of_part = of_item | {"summary_index": index}
            yield "reasoning_summary_part.added", of_part | {"part": part | {"text": ""}}
            yield "reasoning_summary_text.delta", of_part | {"delta": part["text"]}
            yield "reasoning_summary_text.done", of_part | {"text": part["text"]}
            yield "reasoning_summary_part.done", of_part | {"part": part}
        for index, part in enumerate(item.get("content") or []):
            yield from ((type, of_item | {"content_index": index} | fields) for type, fields in _events_of_part(part))
    elif isinstance(text := item.get(field), str):
        yield "output_item.added", {"item": begun | {field: ""}}
        yield f"{name}.delta", of_item | {"delta": text}
        yield f"{name}.done", of_item | known({"name": item.get("name"), field: text})
    else:
        yield "output_item.added", {"item": item}
    yield "output_item.done", {"item": item}


def _events_of_part(part: Json) -> Iterator[tuple[str, Json]]:
    field, annotations = "refusal" if part["type"] == "refusal" else "text", part.get("annotations") or []
    yield "content_part.added", {"part": part | {field: ""} | ({"annotations": []} if annotations else {})}
    yield f"{part['type']}.delta", {"delta": part[field], "logprobs": []}
    for index, annotation in enumerate(annotations):
        yield "output_text.annotation.added", {"annotation_index": index, "annotation": annotation}
    yield f"{part['type']}.done", {field: part[field], "logprobs": []}
    yield "content_part.done", {"part": part}
