"""Amazon Bedrock's Converse API, and the binary event stream in which it streams."""

import struct
import zlib
from collections.abc import Iterator
from typing import Any

from graphmind.providers.api import ChatApi, ModelAnswer, Words, append_text, arguments_object, joined, known
from graphmind.providers.messages import Json, Reasoning, Text, ToolCall, unwrapped
from graphmind.providers.sse import Chunks, Event
from graphmind.providers.usage import NO_USAGE, Usage, UsageKeys, inclusive, token_count
from graphmind.text import jsontext

_EVENT_STREAM = "application/vnd.amazon.eventstream"
_STOP_REASONS = {"length": "max_tokens", "filter": "content_filtered"}
# A frame begins with its own length and that of its headers, and their checksum. It ends with a checksum too.
_PRELUDE, _CHECKSUM = struct.Struct("!III"), 4
_TEXT_HEADER, _LONGEST_HEADER = 7, 2**15 - 1


class BedrockConverse(ChatApi):
    words = Words(
        finish_reasons="stopReason",
        call_ids="toolUseId",
        result_parts="toolResult",
        media_parts="image document video audio",
        media_wrappers="s3Location",
        # InvokeModel has the header.
        service_tiers="serviceTier x-amzn-bedrock-service-tier",
    )
    # Through InvokeModel, Amazon's own models write `TokenCount`.
    counts = UsageKeys(
        input="inputTokens",
        output="outputTokens",
        total="totalTokens",
        cache_read="cacheReadInputTokens cacheReadInputTokenCount",
        cache_write="cacheWriteInputTokens cacheWriteInputTokenCount",
    )

    def __init__(self) -> None:
        super().__init__("converse", "aws", r"/model/(?P<model>.+)/converse(?P<stream>-stream)?$")

    def read_usage(self, reported: Json, counts: dict[str, int]) -> Usage | None:
        for written in details if isinstance(details := reported.get("cacheDetails"), list) else ():
            if isinstance(written, dict) and written.get("ttl") == "1h":
                return inclusive(counts | {"cache_write_1h": token_count(written.get("inputTokens")) or 0})
        return None

    def plain_part(self, part: Json) -> Json | None:
        match part:
            case {"toolUse": dict()}:
                return unwrapped(part, "toolUse") | {"type": "tool_call"}
            case {"toolResult": dict()}:
                return unwrapped(part, "toolResult") | {"type": "tool_result"}
            case {"reasoningContent": dict()}:
                return unwrapped(unwrapped(part, "reasoningContent"), "reasoningText") | {"type": "reasoning"}
            case {"guardContent": {"text": {"text": str()} as block}}:
                return {**block, "type": "text"}
            case {"citationsContent": {"content": [{"text": str(text)}]}}:
                return unwrapped(part, "citationsContent") | {"type": "text", "text": text, "content": None}
        # This only says how much of a prompt to cache, and moves from one call to the next.
        return {} if part.keys() == {"cachePoint"} else None

    def error(self, status: int, message: str) -> Json:
        return {"message": message}

    def error_in(self, event: Json) -> Any:
        failed = ((name, body) for name, body in event.items() if name.endswith("Exception"))
        return next(
            ({"type": name, "message": body.get("message", body.get("Message"))} for name, body in failed), None
        )

    def is_response(self, value: Json) -> bool:
        return "stopReason" in value or "output" in value

    def build(self, answer: ModelAnswer, request: Json) -> Json:
        usage = answer.usage or NO_USAGE
        cached = known(
            {"cacheReadInputTokens": usage.cache_read_tokens, "cacheWriteInputTokens": usage.cache_write_tokens}
        )
        uncached = max(0, usage.input_tokens - sum(cached.values()))
        reason = "tool_use" if answer.calls_tools else "end_turn"
        return {
            "output": {"message": {"role": "assistant", "content": list(_blocks(answer))}},
            "stopReason": _STOP_REASONS[answer.stopped_by] if answer.stopped_by else reason,
            "usage": {"inputTokens": uncached, "outputTokens": usage.output_tokens, "totalTokens": usage.total}
            | cached,
            "metrics": {"latencyMs": 0},
        }

    def split(self, response: Json, request: Json) -> list[Event]:
        events: list[Event] = [{"messageStart": {"role": "assistant"}}]
        for index, block in enumerate(response["output"]["message"]["content"]):
            place = {"contentBlockIndex": index}
            start, deltas = _start_and_deltas(block)
            if start:
                events.append({"contentBlockStart": place | {"start": start}})
            events += [{"contentBlockDelta": place | {"delta": delta}} for delta in deltas]
            events.append({"contentBlockStop": place})
        ending = {key: response.get(key) for key in ("stopReason", "additionalModelResponseFields")}
        metadata = {key: value for key, value in response.items() if key != "output" and key not in ending}
        return [*events, {"messageStop": known(ending)}, {"metadata": metadata}]

    def assemble(self, events: list[Json]) -> Json:
        response: Json = {}
        blocks: dict[int, Json] = {}
        for event in events:
            match event:
                case {"contentBlockStart": {"contentBlockIndex": int(index), "start": dict(start)}}:
                    blocks[index] = joined(start)
                case {"contentBlockDelta": {"contentBlockIndex": int(index), "delta": dict(delta)}}:
                    _add(blocks.setdefault(index, {}), delta)
                case {"messageStop": dict(fields)} | {"metadata": dict(fields)}:
                    response |= fields
        content = [_finished(joined(blocks[index])) for index in sorted(blocks)]
        return {"output": {"message": {"role": "assistant", "content": content}}} | response

    def has_token(self, event: Json) -> bool:
        return "contentBlockDelta" in event

    def ends_answer(self, event: Json) -> bool:
        return "messageStop" in event

    def read_stream(self, chunks: Chunks, content_type: str, is_asked_for: bool) -> list[tuple[int, Event]] | None:
        return list(_frames(chunks)) if _EVENT_STREAM in content_type else None

    def write_stream(self, events: list[Event], query: str) -> tuple[str, bytes]:
        objects = (event for event in events if isinstance(event, dict))
        return _EVENT_STREAM, b"".join(_frame(name, body) for event in objects for name, body in event.items())


def _blocks(answer: ModelAnswer) -> Iterator[Json]:
    for place, part in enumerate(answer.parts):
        if isinstance(part, Text):
            yield {"text": part.text}
        elif isinstance(part, ToolCall):
            yield {
                "toolUse": {
                    "toolUseId": answer.call_id(part, place),
                    "name": part.name,
                    "input": arguments_object(part),
                }
            }
        elif isinstance(part, Reasoning) and part.signature:
            yield {"reasoningContent": {"reasoningText": {"text": part.text, "signature": part.signature}}}


def _start_and_deltas(block: Json) -> tuple[Json | None, list[Json]]:
    match block:
        case {"toolUse": {"input": arguments, **call}}:
            return {"toolUse": call}, [{"toolUse": {"input": jsontext.text(arguments)}}]
        case {"reasoningContent": {"reasoningText": dict(reasoning)}}:
            return None, [{"reasoningContent": {key: value}} for key, value in reasoning.items()]
        case {"citationsContent": {"content": list(texts), "citations": list(citations)}}:
            return None, [*texts, *({"citation": each} for each in citations)]
        case {"toolResult": {"content": content, **result}}:
            return {"toolResult": result}, [{"toolResult": content}]
        case {"image": {"format": format, **image}}:
            return {"image": {"format": format}}, [{"image": image}]
    return None, [block]


def _add(block: Json, delta: Json) -> None:
    for key, value in delta.items():
        if key == "citation":
            block.setdefault("citations", []).append(value)
        elif key == "toolResult":
            block.setdefault(key, {}).setdefault("content", []).extend(value)
        elif isinstance(value, dict):
            _add(block.setdefault(key, {}), value)
        elif isinstance(value, str):
            append_text(block, key, value)
        else:
            block[key] = value


def _finished(block: Json) -> Json:
    match block:
        case {"toolUse": dict(call)}:
            call["input"] = jsontext.parsed(call.get("input") or {})
        case {"reasoningContent": dict(reasoning)} if "redactedContent" not in reasoning:
            block["reasoningContent"] = {"reasoningText": reasoning}
        case {"citations": citations}:
            return {"citationsContent": {"content": [{"text": block.get("text", "")}], "citations": citations}}
    return block


def _frames(chunks: Chunks) -> Iterator[tuple[int, Event]]:
    """Yields each whole frame as `{its name: its body}`, with the time at which it was whole."""
    unread = bytearray()
    for time, chunk in chunks:
        unread += chunk
        while len(unread) >= _PRELUDE.size and len(unread) >= (prelude := _PRELUDE.unpack_from(unread))[0]:
            length, start = prelude[0], _PRELUDE.size + prelude[1]
            if length < start + _CHECKSUM:
                raise ValueError("it is no event stream")
            headers = dict(_headers(bytes(unread[_PRELUDE.size : start])))
            payload = unread[start : length - _CHECKSUM]
            del unread[:length]
            # An error that the API does not list is told in the headers.
            if headers.get(":message-type") == "error":
                yield time, {"error": {key: headers.get(f":error-{key}", "") for key in ("code", "message")}}
            else:
                body = jsontext.decode(payload or b"{}")
                body.pop("p", None)  # Padding of random length.
                yield time, {headers.get(":event-type") or headers[":exception-type"]: body}


def _headers(data: bytes) -> Iterator[tuple[str, str]]:
    # Bedrock sends only text headers: the name after its length, the type, and the value after its length.
    while data:
        name, data = data[1 : 1 + data[0]], data[1 + data[0] :]
        if data[0] != _TEXT_HEADER:
            return
        end = 3 + int.from_bytes(data[1:3])
        yield name.decode(), data[3:end].decode()
        data = data[end:]


def _frame(name: str, body: Any) -> bytes:
    kind = "exception" if name.endswith("Exception") else "event"
    named = {f":{kind}-type": name, ":content-type": "application/json", ":message-type": kind}
    payload = jsontext.encode(body)
    if name == "error":
        named, payload = {f":error-{key}": text for key, text in body.items()} | {":message-type": name}, b""
    headers = b"".join(
        bytes([len(key)]) + key.encode() + bytes([_TEXT_HEADER]) + len(value).to_bytes(2) + value
        for key, value in ((key, text.encode()[:_LONGEST_HEADER]) for key, text in named.items())
    )
    lengths = struct.pack("!II", _PRELUDE.size + len(headers) + len(payload) + _CHECKSUM, len(headers))
    frame = lengths + zlib.crc32(lengths).to_bytes(_CHECKSUM) + headers + payload
    return frame + zlib.crc32(frame).to_bytes(_CHECKSUM)
