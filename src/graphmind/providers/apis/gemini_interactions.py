"""Gemini's Interactions API, whose conversation is a list of steps."""

from collections.abc import Iterator
from typing import Any

from graphmind.providers.api import ChatApi, ModelAnswer, Words, append_text, arguments_object, joined, known
from graphmind.providers.apis.gemini import gemini_counts, gemini_usage, google_error
from graphmind.providers.messages import Json, Reasoning, Text, ToolCall
from graphmind.providers.sse import Event
from graphmind.providers.usage import Usage, token_count
from graphmind.text import jsontext

_ROLES = {"user_input": "user", "model_output": "assistant", "system_input": "system"}
_COUNTS = [f"total{name}tokens" for name in ("input", "output", "cached", "thought", "tooluse", "")]
_COUNTS += [f"{name}tokensbymodality" for name in ("input", "output", "cached", "tooluse")]
_UNDER_WAY = ("queued", "in_progress")


class GeminiInteractions(ChatApi):
    words = Words(other_lists="steps", reasoning_types="thought")
    history = "input"
    previous = "previous_interaction_id"
    event_name = "event_type"

    def __init__(self) -> None:
        super().__init__("interactions", "google", r"/v1\w*/(?:projects/.+/)?interactions$", field="model|agent")

    def plain_item(self, item: Json) -> Json | None:
        match item:
            case {"type": "thought"}:
                return {"role": "assistant", "content": [item]}
            case {"type": str(type), **others} if type in _ROLES:
                return {"content": None} | others | {"role": _ROLES[type]}
        return None

    def read_usage(self, reported: Json, counts: dict[str, int]) -> Usage | None:
        return gemini_usage(reported, _COUNTS) if reported.keys() & {"total_input_tokens", "totalInputTokens"} else None

    def billed_tools(self, response: Json) -> dict[str, int] | None:
        match response:
            case {"usage": {"grounding_tool_count": list(tools)}}:
                searches = (each for each in tools if isinstance(each, dict) and each.get("type") == "google_search")
                return {"web_searches": token_count(next(searches, {}).get("count")) or 0}
        return None

    def response_parts(self, response: Json) -> list[Any] | None:
        match response:
            case {"event_type": str(), "interaction": dict(inner)}:
                return self.response_parts(inner | {"steps": []})
            case {"steps": list(), "status": str(status)}:
                return [response, {"finish_reason": "length" if status == "incomplete" else ""}]
        return None

    def error(self, status: int, message: str) -> Json:
        return google_error(status, message)

    def error_in(self, event: Json) -> Any:
        match event:
            case {"status": "failed"} if "event_type" not in event:
                errors = [*(event.get("errors") or ()), *(step.get("error") for step in event.get("steps") or ())]
                return next(filter(None, errors), "The interaction failed.")
        return None

    def is_response(self, value: Json) -> bool:
        return "status" in value and ("steps" in value or "id" in value)

    def is_pending(self, response: Json) -> bool:
        return response.get("status") in _UNDER_WAY

    def build(self, answer: ModelAnswer, request: Json) -> Json:
        status = "incomplete" if answer.stopped_by else "requires_action" if answer.calls_tools else "completed"
        response: Json = {"id": answer.id or answer.serial, "model": answer.model, "status": status}
        if usage := answer.usage:
            keys = "total_input_tokens total_cached_tokens total_output_tokens total_thought_tokens total_tokens"
            response["usage"] = gemini_counts(usage, keys.split())
        return response | {"steps": list(_steps(answer))}

    def split(self, response: Json, request: Json) -> list[Event]:
        ended = {key: value for key, value in response.items() if key != "steps"}
        begun = {key: value for key, value in ended.items() if key != "usage"} | {"status": "in_progress"}
        events: list[Event] = [{"event_type": "interaction.created", "interaction": begun}]
        for index, step in enumerate(response.get("steps") or []):
            start, deltas = _start_and_deltas(step)
            events.append({"event_type": "step.start", "index": index, "step": start})
            events += [{"event_type": "step.delta", "index": index, "delta": delta} for delta in deltas]
            events.append({"event_type": "step.stop", "index": index})
        return [*events, {"event_type": "interaction.completed", "interaction": ended}, "event: done\ndata: [DONE]"]

    def assemble(self, events: list[Json]) -> Json:
        response: Json = {}
        steps: dict[int, Json] = {}
        for event in events:
            match event:
                case {"interaction": dict(fields)}:
                    response |= known(fields)
                case {"event_type": "interaction.status_update", "status": status}:
                    response |= known({"status": status, "usage": event.get("usage")})
                case {"event_type": "step.start", "index": int(index), "step": dict(step)}:
                    steps[index] = joined(step)
                case {"event_type": "step.delta", "index": int(index), "delta": dict(delta)}:
                    _add(steps.setdefault(index, {"type": "model_output"}), delta)
        whole = [joined(steps[index]) for index in sorted(steps)]
        for step in whole:
            if text := step.pop("partial_arguments", ""):
                step["arguments"] = jsontext.parsed(text)
        return response | {"steps": response.get("steps") or whole}

    def has_token(self, event: Json) -> bool:
        return event.get("event_type") in ("step.start", "step.delta")

    def ends_answer(self, event: Json) -> bool:
        is_update = event.get("event_type") == "interaction.status_update"
        return event.get("event_type") == "interaction.completed" or (is_update and not self.is_pending(event))


def _steps(answer: ModelAnswer) -> Iterator[Json]:
    for place, part in enumerate(answer.parts):
        if isinstance(part, Text):
            yield {"type": "model_output", "content": [{"type": "text", "text": part.text}]}
        elif isinstance(part, ToolCall):
            id = answer.call_id(part, place)
            yield {"type": "function_call", "id": id, "name": part.name, "arguments": arguments_object(part)}
        elif isinstance(part, Reasoning) and part.signature:
            summary = [{"type": "text", "text": part.text}] if part.text else None
            yield known({"type": "thought", "signature": part.signature, "summary": summary})


def _start_and_deltas(step: Json) -> tuple[Json, list[Json]]:
    match step:
        case {"type": "model_output", "content": list(content), **others}:
            return {"type": "model_output", **others}, [delta for each in content for delta in _deltas(each)]
        case {"type": "function_call", "arguments": arguments}:
            return step | {"arguments": {}}, [{"type": "arguments_delta", "arguments": jsontext.text(arguments)}]
        case {"type": "thought", "signature": signature}:
            summaries = [{"type": "thought_summary", "content": each} for each in step.get("summary") or []]
            return {"type": "thought"}, [*summaries, {"type": "thought_signature", "signature": signature}]
    return step, []


def _deltas(content: Json) -> list[Json]:
    match content:
        case {"type": str(type), "annotations": [_, *_] as annotations, **others}:
            return [{"type": type, **others}, {"type": f"{type}_annotation_delta", "annotations": annotations}]
    return [content]


def _add(step: Json, delta: Json) -> None:
    match delta:
        case {"type": "arguments_delta", "arguments": str(piece)}:
            append_text(step, "partial_arguments", piece)
        case {"type": "thought_summary", "content": dict(content)}:
            _add_content(step.setdefault("summary", []), content)
        case {"type": "text_annotation_delta" | "image_annotation_delta"} if step.get("content"):
            step["content"][-1].setdefault("annotations", []).extend(delta.get("annotations") or ())
        case {"type": "text" | "image" | "audio" | "video" | "document"}:
            _add_content(step.setdefault("content", []), delta)
        case _:
            step |= {key: value for key, value in delta.items() if key != "type"}


def _add_content(contents: list[Json], piece: Json) -> None:
    if contents and contents[-1].get("type") == piece.get("type") == "text":
        append_text(contents[-1], "text", piece["text"])
    else:
        contents.append(joined(piece))
