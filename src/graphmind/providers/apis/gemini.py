"""Gemini's generateContent."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, ClassVar

from graphmind.providers.api import (
    ChatApi,
    ModelAnswer,
    Pieces,
    Words,
    append_text,
    arguments_object,
    joined,
    known,
)
from graphmind.providers.messages import Json, Reasoning, Text, ToolCall, remaining, unwrap, unwrapped
from graphmind.providers.sse import Chunks, Event
from graphmind.providers.usage import Usage, token_count
from graphmind.text import jsontext

_STATUSES = {
    400: "INVALID_ARGUMENT",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    499: "CANCELLED",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}
_COUNTS = [f"{name}tokencount" for name in "prompt candidates cachedcontent thoughts tooluseprompt total".split()]
_COUNTS += [f"{name}tokensdetails" for name in "prompt candidates cache tooluseprompt".split()]
# A page of a document is billed as an image.
_MODALITIES = {"AUDIO": "audio", "IMAGE": "image", "DOCUMENT": "image", "VIDEO": "video"}
_FINISH_REASONS = {None: "STOP", "length": "MAX_TOKENS", "filter": "SAFETY"}
# A step in a path such as `$.stops[0]['post code']`.
_PATH_STEP = re.compile(r"""\.([^.\[]+)|\[['"](.*?)['"]\]|\[(\d{1,9})\]""")


class GeminiGenerateContent(ChatApi):
    """The API writes camelCase, and its Python client snake_case."""

    words = Words(
        message_lists="contents candidates",
        instructions="system_instruction systemInstruction",
        finish_reasons="finishReason",
        signatures="thoughtSignature thought_signature",
        result_parts="functionResponse function_response",
        media_parts="inline_data inlineData file_data fileData",
        response_ids="responseId response_id",
        models="modelVersion model_version",
        usages="usageMetadata",
        service_tiers="serviceTier service_tier trafficType traffic_type",
    )
    roles: ClassVar = {"model": "assistant"}
    history = "contents"

    def __init__(self) -> None:
        path = r"/(?!v1internal:)(?P<model>[^/]+):(?:g|(?P<stream>stream)G)enerateContent$"
        super().__init__("generateContent", "google", path)

    def plain_part(self, part: Json) -> Json | None:
        fields = dict(part)
        if unwrap(fields, "functionCall", "function_call"):
            return fields | {"type": "tool_call"}
        if unwrap(fields, "functionResponse", "function_response"):
            # It has no flag: a response that is only an `error` is a failure.
            response = fields.get("response")
            has_failed = isinstance(response, dict) and list(remaining(response)) == ["error"]
            return fields | {"type": "tool_error" if has_failed else "tool_result"}
        return fields | {"type": "reasoning"} if fields.pop("thought", None) is True else None

    def plain_item(self, item: Json) -> Json | None:
        match item:
            # A candidate has no parts when its thinking used up the output.
            case {"content": {"parts": _} | {"role": "model"}} if "role" not in item:
                return unwrapped(item, "content")
        return None

    def read_usage(self, reported: Json, counts: dict[str, int]) -> Usage | None:
        return gemini_usage(reported, _COUNTS)

    def billed_tools(self, response: Json) -> dict[str, int] | None:
        match response:
            case {
                "candidates": [
                    {"groundingMetadata": {"webSearchQueries": list(queries)}}
                    | {"grounding_metadata": {"web_search_queries": list(queries)}},
                    *_,
                ]
            }:
                # Gemini 3 bills each distinct query, and earlier models each prompt that led to any.
                count = len(set(map(str, filter(None, queries))))
                model = str(response.get("modelVersion") or response.get("model_version"))
                return {"web_searches": min(count, 1) if re.search(r"gemini-[12]\b", model) else count}
        return None

    def response_parts(self, response: Json) -> list[Any] | None:
        match response:
            case {"candidates": [first, *_]}:
                return [response, first]
            case {"promptFeedback": {"blockReason": str(reason)}} | {"prompt_feedback": {"block_reason": str(reason)}}:
                return [response, {"finish_reason": reason}]
        return None

    def is_sure(self, value: Json) -> bool:
        return "candidates" in value or "usageMetadata" in value

    def read_stream(self, chunks: Chunks, content_type: str, is_asked_for: bool) -> list[tuple[int, Event]] | None:
        if (events := super().read_stream(chunks, content_type, is_asked_for)) is not None or not is_asked_for:
            return events
        # Without `alt=sse`, it streams one JSON array.
        items = jsontext.parsed(b"".join(chunk for _, chunk in chunks).decode(errors="replace").lstrip())
        return [(chunks[0][0], item) for item in items if isinstance(item, dict)] if isinstance(items, list) else None

    def write_stream(self, events: list[Event], query: str) -> tuple[str, bytes]:
        if "alt=sse" in query:
            return super().write_stream(events, query)
        return "application/json", jsontext.encode([event for event in events if isinstance(event, dict)])

    def error(self, status: int, message: str) -> Json:
        return google_error(status, message)

    def is_response(self, value: Json) -> bool:
        return "candidates" in value or "promptFeedback" in value

    def build(self, answer: ModelAnswer, request: Json) -> Json:
        candidate = {
            "index": 0,
            "content": {"role": "model", "parts": list(_parts(answer)) or [{"text": ""}]},
            "finishReason": _FINISH_REASONS[answer.stopped_by],
        }
        response: Json = {
            "candidates": [candidate],
            "modelVersion": answer.model,
            "responseId": answer.id or answer.serial,
        }
        if usage := answer.usage:
            keys = "promptTokenCount cachedContentTokenCount candidatesTokenCount thoughtsTokenCount totalTokenCount"
            response["usageMetadata"] = gemini_counts(usage, keys.split())
        return response

    def split(self, response: Json, request: Json) -> list[Event]:
        return [response]

    def assemble(self, events: list[Json]) -> Json:
        response: Json = {}
        candidates: dict[int, Json] = {}
        for event in events:
            response |= event
            for candidate in event.get("candidates") or []:
                whole = candidates.setdefault(candidate.get("index") or 0, {"content": {"role": "model", "parts": []}})
                whole |= {key: value for key, value in candidate.items() if key != "content"}
                for part in _parts_of(candidate):
                    _add(whole["content"]["parts"], part)
        # A prompt that was blocked has none.
        return response | known({"candidates": [joined(candidates[index]) for index in sorted(candidates)] or None})

    def has_token(self, event: Json) -> bool:
        return any(map(_parts_of, event.get("candidates") or []))

    def ends_answer(self, event: Json) -> bool:
        is_blocked = "blockReason" in (event.get("promptFeedback") or {})
        return is_blocked or any(candidate.get("finishReason") for candidate in event.get("candidates") or [])


def google_error(status: int, message: str) -> Json:
    return {"error": {"code": status, "message": message, "status": _STATUSES.get(status, "INTERNAL")}}


def gemini_counts(usage: Usage, keys: list[str]) -> Json:
    """Returns a usage object with these keys for the input, the cache, the answer, the thoughts and the total."""
    answer = max(0, usage.output_tokens - (usage.reasoning_tokens or 0))
    counts = usage.input_tokens, usage.cache_read_tokens, answer, usage.reasoning_tokens, usage.total
    return known(dict(zip(keys, counts, strict=True)))


def gemini_usage(reported: Json, names: list[str]) -> Usage | None:
    """`names` are bare lower-case letters: those of six counts, and then of four lists of counts by modality."""
    fields = {name.replace("_", "").lower(): value for name, value in reported.items()}
    input, output, cached, thoughts, from_tools, total = (token_count(fields.get(name)) or 0 for name in names[:6])
    if not (input or output or total):
        return None
    # These two are counted beside the input and the output, unless the total says otherwise.
    are_apart = total != input + output
    given, made, kept, fetched = (_by_modality(fields.get(name)) for name in names[6:])
    given += fetched
    return Usage(
        input_tokens=input + (from_tools if are_apart else 0) if input or output else total,
        output_tokens=output + thoughts if are_apart else output,
        cache_read_tokens=cached or None,
        reasoning_tokens=thoughts or None,
        audio_input_tokens=given["audio"] or None,
        audio_output_tokens=made["audio"] or None,
    ).billed(
        image_input=given["image"],
        image_output=made["image"],
        video_input=given["video"],
        video_output=made["video"],
        cached_audio=kept["audio"],
        cached_image=kept["image"],
        cached_video=kept["video"],
    )


def _by_modality(listed: object) -> Counter[str]:
    counts: Counter[str] = Counter()
    for part in listed if isinstance(listed, list) else ():
        if isinstance(part, dict) and (modality := _MODALITIES.get(str(part.get("modality")).upper())):
            count = part.get("tokenCount") or part.get("token_count") or part.get("tokens")
            counts[modality] += token_count(count) or 0
    return counts


def _parts_of(candidate: Json) -> list[Json]:
    return (candidate.get("content") or {}).get("parts") or []


def _add(parts: list[Json], part: Json) -> None:
    last = parts[-1] if parts else {}
    # A signature closes the text that it is for.
    if (
        "text" in part
        and "text" in last
        and last.get("thought") == part.get("thought")
        and "thoughtSignature" not in last
    ):
        append_text(last, "text", part["text"])
        last |= {key: value for key, value in part.items() if key != "text"}
    elif "functionCall" in part:
        if not last.get("functionCall", {}).pop("willContinue", False):
            parts.append(last := {"functionCall": {}})
        _add_to_call(last["functionCall"], part["functionCall"])
        last |= {key: value for key, value in part.items() if key != "functionCall"}
    else:
        parts.append(dict(part))


def _add_to_call(call: Json, piece: Json) -> None:
    """Vertex AI can stream a call's arguments, each value in pieces that name its path."""
    call |= {key: joined(value) for key, value in piece.items() if key != "partialArgs"}
    for argument in piece.get("partialArgs") or []:
        found = _PATH_STEP.findall(argument["jsonPath"])
        steps = [int(index) if index else name or quoted for name, quoted, index in found]
        holder, key = _place(call, ["args", *steps])
        if "stringValue" not in argument:
            holder[key] = argument.get("numberValue", argument.get("boolValue"))
        elif isinstance(holder[key], Pieces):
            holder[key].append(argument["stringValue"])
        else:
            holder[key] = Pieces([argument["stringValue"]])


def _place(holder: Any, path: list[str | int]) -> tuple[Any, Any]:
    """Returns the object or list at the end of a path, and the key in it. What is missing on the way is made."""
    for step, following in zip(path, [*path[1:], None], strict=True):
        if isinstance(step, str):
            holder.setdefault(step, None)
        elif step == len(holder):
            holder.append(None)
        if following is not None:
            holder[step] = holder[step] or ({} if isinstance(following, str) else [])
            holder = holder[step]
    return holder, path[-1]


def _parts(answer: ModelAnswer) -> Iterator[Json]:
    for part in answer.parts:
        signature = part.rest.get("thoughtSignature") or part.rest.get("thought_signature")
        if isinstance(part, Text):
            yield known({"text": part.text, "thoughtSignature": signature})
        elif isinstance(part, ToolCall):
            call = known({"id": part.id or None, "name": part.name, "args": arguments_object(part)})
            yield known({"functionCall": call, "thoughtSignature": signature})
        elif isinstance(part, Reasoning) and part.text:
            yield known({"text": part.text, "thought": True, "thoughtSignature": part.signature or None})
