"""Reading the content of a message as parts."""

import re
from typing import Any

from graphmind.runs.messages.fields import Fields, remaining, take, take_text, unwrap
from graphmind.runs.messages.media import read_media
from graphmind.runs.messages.model import Data, Media, Part, Reasoning, Text, ToolCall, ToolResult
from graphmind.text.jsontext import parsed

CALL_TYPE = re.compile(r"(?:\w{1,40}[-_])?(?:tool|function)[-_](?:call|use)")
RESULT_TYPE = re.compile(r"(?:\w{1,40}[-_])?(?:tool|function)[-_](?:result|return|error|call[-_](?:response|output))")
_TYPE_KEYS = ("type", "part_kind", "block_type")
_TEXT_TYPES = ("", "text", "input_text", "output_text", "summary_text", "reasoning_text", "refusal")
_REASONING_TYPES = ("reasoning", "thinking", "redacted_thinking")
# The Responses API gives a call an `id` of its own as well, so that one comes last.
_CALL_ID_KEYS = ("tool_call_id", "toolCallId", "toolUseId", "tool_use_id", "call_id", "id")
_NAME_KEYS = ("name", "toolName", "tool_name")


def read_parts(content: Any) -> list[Part]:
    if content is None or content == "":
        return []
    return [read_part(item) for item in (content if isinstance(content, list) else [content]) if not _is_mark(item)]


def _is_mark(item: Any) -> bool:
    """Whether it only tells Bedrock how much of a prompt to cache. It moves from one call to the next."""
    return isinstance(item, dict) and item.keys() == {"cachePoint"}


def read_part(item: Any) -> Part:
    if isinstance(item, str):
        return Text(item)
    if not isinstance(item, dict):
        return Data(item)
    match item:
        # Bedrock's text for a guardrail to check, and its text with citations.
        case {"guardContent": {"text": {"text": str(text)} as block}}:
            return Text(text, rest=remaining(block | {"text": None}))
        case {"citationsContent": {"content": [{"text": str(text)}]} as block}:
            return Text(text, rest=remaining(block | {"content": None}))
    fields = dict(item)
    type = take_text(fields, *_TYPE_KEYS)
    if unwrap(fields, "toolUse", "functionCall", "function_call") or CALL_TYPE.fullmatch(type):
        return read_call(fields)
    if unwrap(fields, "functionResponse", "function_response"):
        # Gemini has no flag: a response that is only an `error` is a failure.
        response = fields.get("response")
        return read_result(fields, failed=isinstance(response, dict) and list(remaining(response)) == ["error"])
    if unwrap(fields, "toolResult") or RESULT_TYPE.fullmatch(type):
        return read_result(fields, failed=type.endswith("error"))
    if unwrap(fields, "reasoningContent") or type in _REASONING_TYPES or fields.get("thought") is True:
        return _read_reasoning(fields)
    if type in _TEXT_TYPES:
        # Without a type, `content` could be a field of anything.
        for key in ("text", "content", "refusal") if type else ("text",):
            if isinstance(fields.get(key), str):
                return Text(fields.pop(key), rest=remaining(fields))
    return read_media(type, fields) or Data(item)


def read_call(call: Fields) -> ToolCall:
    fields = dict(call)
    fields.pop("type", None)
    unwrap(fields, "function", "custom")
    arguments = take(fields, "arguments", "args", "input", "server_tool_call")
    # A streamed Anthropic call keeps its empty opening, and has its arguments beside that.
    arguments = parsed(arguments or take(fields, "partial_json") or arguments)
    name, id = take_text(fields, *_NAME_KEYS), take_text(fields, *_CALL_ID_KEYS)
    return ToolCall(arguments, name=name, id=id, rest=remaining(fields))


def read_result(fields: Fields, failed: bool = False) -> ToolResult:
    """Returns the result that the fields describe, taking them."""
    value = take(fields, "response", "result", "output", "content", "error", "server_tool_call_response")
    match value:
        case {"type": "text" | "json" | "content" | "error-text" | "error-json" as type, "value": inner}:
            failed, value = failed or type.startswith("error"), inner
        # One of Anthropic's own tools failed.
        case {"type": str(type), "error_code": _} if type.endswith("_tool_result_error"):
            failed = True
    if fields.get("status") in ("success", "error"):
        failed |= fields.pop("status") == "error"
    failed |= take(fields, "is_error", "isError") is True
    value, media = _without_blocks(value)
    name, id = take_text(fields, *_NAME_KEYS), take_text(fields, *_CALL_ID_KEYS)
    return ToolResult(parsed(value), name=name, id=id, is_error=failed, media=media, rest=remaining(fields))


def _without_blocks(value: Any) -> tuple[Any, list[Media]]:
    """Returns a result that is a list of content blocks as its text and its media, and any other as it is."""
    match value:
        case [{"json": inner} as block] if len(block) == 1:
            return inner, []
        case [_, *_] if all(map(_may_be_block, value)):
            parts = read_parts(value)
            texts = [part.text for part in parts if isinstance(part, Text) and not part.rest]
            media = [part for part in parts if isinstance(part, Media)]
            if len(texts) + len(media) == len(parts):
                return "\n".join(texts), media
    return value, []


def _may_be_block(item: Any) -> bool:
    return isinstance(item, dict) and ("type" in item or len(item) == 1)


def _read_reasoning(fields: Fields) -> Reasoning:
    unwrap(fields, "reasoningText")
    fields.pop("thought", None)
    text = take_text(fields, "text", "thinking", "reasoning", "content")
    for key in ("content", "summary"):
        if not text and isinstance(fields.get(key), list):
            parts = read_parts(fields[key])
            if all(isinstance(part, Text) for part in parts):
                del fields[key]
                text = "\n".join(part.text for part in parts if isinstance(part, Text))
    signature = take_text(fields, "signature", "encrypted_content", "thoughtSignature", "thought_signature")
    return Reasoning(text, signature=signature, rest=remaining(fields))
