"""Gemini's generateContent."""

import re
from collections.abc import Iterator
from typing import Any

from graphmind.proxy.model.apis.api import (
    Answer,
    ChatApi,
    Event,
    Json,
    Pieces,
    append_text,
    arguments_object,
    joined,
    known,
)
from graphmind.runs.messages import Reasoning, Text, ToolCall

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
_FINISH_REASONS = {None: "STOP", "length": "MAX_TOKENS", "filter": "SAFETY"}
# A step in a path such as `$.stops[0]['post code']`.
_PATH_STEP = re.compile(r"""\.([^.\[]+)|\[['"](.*?)['"]\]|\[(\d{1,9})\]""")


class GenerateContent(ChatApi):
    history = "contents"

    def error(self, status: int, message: str) -> Json:
        return {"error": {"code": status, "message": message, "status": _STATUSES.get(status, "INTERNAL")}}

    def is_response(self, value: Json) -> bool:
        return "candidates" in value or "promptFeedback" in value

    def build(self, answer: Answer, request: Json) -> Json:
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
            counts = {
                "promptTokenCount": usage.input_tokens,
                "cachedContentTokenCount": usage.cache_read_tokens,
                "candidatesTokenCount": max(0, usage.output_tokens - (usage.reasoning_tokens or 0)),
                "thoughtsTokenCount": usage.reasoning_tokens,
                "totalTokenCount": usage.total,
            }
            response["usageMetadata"] = known(counts)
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


def _parts(answer: Answer) -> Iterator[Json]:
    for part in answer.parts:
        signature = part.rest.get("thoughtSignature") or part.rest.get("thought_signature")
        if isinstance(part, Text):
            yield known({"text": part.text, "thoughtSignature": signature})
        elif isinstance(part, ToolCall):
            call = known({"id": part.id or None, "name": part.name, "args": arguments_object(part)})
            yield known({"functionCall": call, "thoughtSignature": signature})
        elif isinstance(part, Reasoning) and part.text:
            yield known({"text": part.text, "thought": True, "thoughtSignature": part.signature or None})
