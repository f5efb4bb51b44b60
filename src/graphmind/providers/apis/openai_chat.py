"""OpenAI's Chat Completions, which most gateways and local servers speak too."""

from typing import Any, ClassVar

from graphmind.providers.api import (
    ChatApi,
    ModelAnswer,
    Words,
    append_text,
    arguments_text,
    joined,
    known,
)
from graphmind.providers.messages import Json, ToolCall
from graphmind.providers.sse import Event
from graphmind.providers.usage import MOST_DOLLARS, UsageKeys, token_count

AZURE_DEPLOYMENT = r"(?:/deployments/(?P<model>[^/]+))?"
# `list` is for embeddings.
_OBJECTS = ("chat.completion", "chat.completion.chunk", "text_completion", "list")
_DONE = "data: [DONE]"
_FINISH_REASONS = {"length": "length", "filter": "content_filter"}
# Some servers repeat these in every chunk.
_SENT_WHOLE = ("role", "id", "type", "format")


class ChatCompletions(ChatApi):
    words = Words(
        message_lists="choices",
        contents="refusal",
        call_lists="tool_calls function_call",
        reasoning="reasoning_content reasoning",
        finish_reasons="finish_reason",
        length_limits="length",
        marks="annotations index logprobs",
        media_wrappers="image_url input_audio file",
        service_tiers="service_tier",
        id_prefixes="chatcmpl-",
    )
    roles: ClassVar = {"developer": "system", "function": "tool"}
    # DeepSeek and the gateways add names of their own. The Realtime API has `input_token_details`.
    counts = UsageKeys(
        input="prompt_tokens",
        output="completion_tokens",
        cache_read="""prompt_tokens_details.cached_tokens input_token_details.cached_tokens prompt_cache_hit_tokens
            cached_tokens""",
        cache_write="prompt_tokens_details.cache_creation_tokens prompt_tokens_details.cache_write_tokens",
        reasoning="completion_tokens_details.reasoning_tokens reasoning_tokens",
        audio_input="input_token_details.audio_tokens prompt_tokens_details.audio_tokens",
        audio_output="output_token_details.audio_tokens completion_tokens_details.audio_tokens",
        cache_write_1h="prompt_tokens_details.cache_creation_token_details.ephemeral_1h_input_tokens",
        image_input="input_token_details.image_tokens prompt_tokens_details.image_tokens",
        image_output="completion_tokens_details.image_tokens",
        video_input="prompt_tokens_details.video_tokens",
        cached_audio="input_token_details.cached_tokens_details.audio_tokens",
        cached_image="input_token_details.cached_tokens_details.image_tokens",
        web_searches="num_search_queries prompt_tokens_details.web_search_requests",
    )

    def __init__(self) -> None:
        super().__init__("chat", "openai", rf"{AZURE_DEPLOYMENT}/chat/completions/?$", field="")

    def plain_item(self, item: Json) -> Json | None:
        match item:
            # A choice of the older Completions API.
            case {"text": str(text), "finish_reason": reason, **others} if not item.keys() & {"role", "message"}:
                return others | {"role": "assistant", "content": text, "finish_reason": reason}
        return None

    def stated_cost(self, reported: Json) -> float | None:
        # Most gateways write `cost`, Perplexity `cost.total_cost`, and DeepInfra `estimated_cost`.
        stated = reported.get("cost", reported.get("estimated_cost"))
        if (cost := _dollars(stated.get("total_cost") if isinstance(stated, dict) else stated)) is not None:
            match reported:
                # With the user's own key, OpenRouter's `cost` is only its fee.
                case {"is_byok": True, "cost_details": {"upstream_inference_cost": upstream}}:
                    return _dollars(cost + (_dollars(upstream) or 0))
            return cost
        ticks = token_count(reported.get("cost_in_usd_ticks"))  # xAI
        return None if ticks is None else ticks / 1e10

    def response_parts(self, response: Json) -> list[Any] | None:
        match response:
            case {"choices": [first, *_]}:
                # Groq ends a stream with its usage there.
                return [response, first, response.get("x_groq")]
        return None

    def is_sure(self, value: Json) -> bool:
        return value.get("object") in _OBJECTS or ("choices" in value and "usage" in value)

    def error_in(self, event: Json) -> Any:
        match event:
            case {"choices": [{"error": error}, *_]}:
                return error
        return None

    def is_response(self, value: Json) -> bool:
        return "choices" in value

    def build(self, answer: ModelAnswer, request: Json) -> Json:
        calls = [
            {
                "id": answer.call_id(part, place),
                "type": "function",
                "function": {"name": part.name, "arguments": arguments_text(part)},
            }
            for place, part in enumerate(answer.parts)
            if isinstance(part, ToolCall)
        ]
        message: Json = {"role": "assistant", "content": answer.text or (None if calls else "")}
        reason = _FINISH_REASONS[answer.stopped_by] if answer.stopped_by else "tool_calls" if calls else "stop"
        response = {
            "id": answer.id or f"chatcmpl-{answer.serial}",
            "object": "chat.completion",
            "created": 1,
            "model": answer.model,
            "choices": [
                {"index": 0, "message": message | known({"tool_calls": calls or None}), "finish_reason": reason}
            ],
        }
        if usage := answer.usage:
            response["usage"] = {
                "prompt_tokens": usage.input_tokens,
                "completion_tokens": usage.output_tokens,
                "total_tokens": usage.total,
                "prompt_tokens_details": {
                    "cached_tokens": usage.cache_read_tokens or 0,
                    "cache_write_tokens": usage.cache_write_tokens or 0,
                },
                "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens or 0},
            }
        return response

    def split(self, response: Json, request: Json) -> list[Event]:
        chunk = {key: value for key, value in response.items() if key != "usage"} | {"object": "chat.completion.chunk"}
        events: list[Event] = []
        for index, choice in enumerate(response["choices"]):
            message = dict(choice["message"])
            calls = [
                {"tool_calls": [call | {"index": at}]} for at, call in enumerate(message.pop("tool_calls", 0) or [])
            ]
            for delta in message, *calls:
                events.append(chunk | {"choices": [{"index": index, "delta": delta, "finish_reason": None}]})
            last = {key: value for key, value in choice.items() if key != "message"} | {"index": index, "delta": {}}
            events.append(chunk | {"choices": [last]})
        if response.get("usage") and (request.get("stream_options") or {}).get("include_usage"):
            events.append(chunk | {"choices": [], "usage": response["usage"]})
        return [*events, _DONE]

    def assemble(self, events: list[Json]) -> Json:
        response: Json = {}
        choices: dict[int, Json] = {}
        for event in events:
            response |= {key: value for key, value in event.items() if value and key != "obfuscation"}
            for choice in event.get("choices") or []:
                index = choice.get("index") or 0
                whole = choices.setdefault(index, {"index": index, "message": {"role": "assistant", "content": None}})
                _add_choice(whole, choice)
        for whole in choices.values():
            for call in whole["message"].get("tool_calls") or []:
                call.pop("index", None)
        return response | {"object": "chat.completion", "choices": [joined(choices[at]) for at in sorted(choices)]}

    def has_token(self, event: Json) -> bool:
        deltas = (choice.get("delta") or {} for choice in event.get("choices") or [])
        return any(value for delta in deltas for key, value in delta.items() if key != "role")

    def ends_answer(self, event: Json) -> bool:
        return any(choice.get("finish_reason") for choice in event.get("choices") or [])


def _dollars(value: Any) -> float | None:
    return float(value) if type(value) in (int, float) and 0 <= value <= MOST_DOLLARS else None


class _Items(list[Any]):
    """A list in an answer, such as its tool calls. A piece with an `index` adds to the item that has that index."""

    def __init__(self) -> None:
        self._by_index: dict[int, Json] = {}

    def add(self, piece: Any) -> None:
        if not (isinstance(piece, dict) and "index" in piece):
            self.append(joined(piece))
            return
        item = self._by_index.get(piece["index"])
        # Some servers number every call 0, and tell them apart by their ids.
        if item is None or (piece.get("id") and item.get("id", piece["id"]) != piece["id"]):
            item = self._by_index[piece["index"]] = {}
            self.append(item)
        _add(item, piece)


def _add_choice(whole: Json, choice: Json) -> None:
    for key, value in known(choice).items():
        if key == "delta":
            _add(whole["message"], value)
        elif key == "message":
            # Beside a delta, it only repeats the answer so far.
            _add(whole["message"], {} if "delta" in choice else value)
        elif key == "logprobs":
            _add(whole.setdefault(key, {}), value)
        elif value not in ("", {}):
            # Such as the finish reason, or the verdict of Azure's content filter.
            whole[key] = value


def _add(whole: Json, delta: Json) -> None:
    for key, value in known(delta).items():
        if isinstance(value, dict):
            _add(whole.setdefault(key, {}), value)
        elif isinstance(value, list):
            if not isinstance(whole.get(key), _Items):
                whole[key] = _Items()
            for piece in value:
                whole[key].add(piece)
        elif not isinstance(value, str):
            whole[key] = value
        elif key in _SENT_WHOLE:
            whole |= {key: value} if value else {}
        elif isinstance(whole.get(key), _Items):
            # Mistral's content begins as a list of blocks, and goes on as text.
            _add_text_block(whole[key], value)
        elif key != "name" or whole.get(key, [])[:1] != [value]:  # A name may come in pieces, or each time whole.
            append_text(whole, key, value)


def _add_text_block(blocks: list[Json], text: str) -> None:
    if not blocks or blocks[-1].get("type") != "text":
        blocks.append({"type": "text"})
    append_text(blocks[-1], "text", text)
