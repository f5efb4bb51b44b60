"""Ollama's own chat API, which streams lines of JSON."""

from collections.abc import Iterator
from typing import Any

from graphmind.providers.api import ChatApi, ModelAnswer, Words, append_text, arguments_object, joined, known
from graphmind.providers.messages import Json, Reasoning, ToolCall
from graphmind.providers.sse import Chunks, Event, data_of
from graphmind.providers.usage import UsageKeys
from graphmind.text import jsontext


class OllamaChat(ChatApi):
    words = Words(finish_reasons="done_reason", reasoning="thinking", tool_names="tool_name")
    counts = UsageKeys(input="prompt_eval_count", output="eval_count")
    streams_by_default = True

    def __init__(self) -> None:
        super().__init__("ollama", "ollama", r"/api/chat$")

    def response_parts(self, response: Json) -> list[Any] | None:
        # Its counts stand beside the message.
        return [response, {"usage": response}] if "eval_count" in response else None

    def error(self, status: int, message: str) -> Json:
        return {"error": message}

    def is_response(self, value: Json) -> bool:
        return "done" in value and "message" in value

    def build(self, answer: ModelAnswer, request: Json) -> Json:
        calls = [
            known({"id": part.id or None, "function": {"name": part.name, "arguments": arguments_object(part)}})
            for part in answer.parts
            if isinstance(part, ToolCall)
        ]
        thinking = "".join(part.text for part in answer.parts if isinstance(part, Reasoning))
        message = {
            "role": "assistant",
            "content": answer.text,
            "thinking": thinking or None,
            "tool_calls": calls or None,
        }
        response = {
            "model": answer.model,
            "created_at": "1970-01-01T00:00:01Z",
            "message": known(message),
            "done": True,
            "done_reason": "length" if answer.stopped_by == "length" else "stop",
        }
        usage = answer.usage
        return response | (
            {"prompt_eval_count": usage.input_tokens, "eval_count": usage.output_tokens} if usage else {}
        )

    def split(self, response: Json, request: Json) -> list[Event]:
        said = {key: response[key] for key in ("model", "created_at", "message") if key in response}
        return [said | {"done": False}, response | {"message": {"role": "assistant", "content": ""}}]

    def assemble(self, events: list[Json]) -> Json:
        response: Json = {}
        message: Json = {"role": "assistant", "content": ""}
        logprobs: list[Json] = []
        for event in events:
            response |= event
            logprobs += event.get("logprobs") or ()
            for key, value in known(event.get("message") or {}).items():
                if isinstance(value, list):
                    message.setdefault(key, []).extend(value)
                elif key != "role":
                    append_text(message, key, value)
        return response | known({"message": joined(message), "logprobs": logprobs or None})

    def has_token(self, event: Json) -> bool:
        return any(value for key, value in (event.get("message") or {}).items() if key != "role")

    def ends_answer(self, event: Json) -> bool:
        return event.get("done") is True

    def read_stream(self, chunks: Chunks, content_type: str, is_asked_for: bool) -> list[tuple[int, Event]] | None:
        events = list(_lines(chunks)) if is_asked_for and "event-stream" not in content_type else []
        # Many applications have a route with this path, and answer there in a way of their own.
        is_ollamas = any("done" in event for _, event in events) or (is_asked_for and "ndjson" in content_type)
        return events if is_ollamas else None

    def write_stream(self, events: list[Event], query: str) -> tuple[str, bytes]:
        return "application/x-ndjson", b"".join(jsontext.encode(event) + b"\n" for event in events)


def _lines(chunks: Chunks) -> Iterator[tuple[int, Event]]:
    begun: list[bytes] = []
    for time, chunk in [*chunks, (chunks[-1][0] if chunks else 0, b"\n")]:
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            if isinstance(event := data_of(b"".join([*begun, end]).decode(errors="replace")), dict):
                yield time, event
            begun = []
        begun.append(rest)
