"""Reading the content of a message as parts."""

import re
from typing import Any

from graphmind.providers.apis import having, words
from graphmind.providers.media import read_media
from graphmind.providers.messages import (
    Data,
    Json,
    Media,
    Part,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
    remaining,
    take,
    take_text,
    unwrap,
)
from graphmind.text.jsontext import parsed

CALL_TYPE = re.compile(r"(?:\w{1,40}[-_])?(?:tool|function)[-_](?:call|use)")
RESULT_TYPE = re.compile(r"(?:\w{1,40}[-_])?(?:tool|function)[-_](?:result|return|error|call[-_](?:response|output))")
_TYPE_KEYS = ("type", "part_kind", "block_type")
_TEXT_TYPES = ("", *words("text_types", "text"))
_REASONING_TYPES = words("reasoning_types", "reasoning")
# Some APIs give a call an `id` of its own as well, so that one comes last.
CALL_ID_KEYS = ("tool_call_id", *words("call_ids", "id"))
_NAME_KEYS = ("name", *words("tool_names"))
_SIGNATURE_KEYS = ("signature", *words("signatures"))


def read_parts(content: Any) -> list[Part]:
    if content is None or content == "":
        return []
    return list(filter(None, map(read_part, content if isinstance(content, list) else [content])))


def read_part(item: Any) -> Part | None:
    """Returns None for a mark that says nothing."""
    if isinstance(item, str):
        return Text(item)
    if not isinstance(item, dict):
        return Data(item)
    rewritten = (dialect.plain_part(item) for dialect in having("plain_part"))
    fields = next((each for each in rewritten if each is not None), None)
    if fields == {}:
        return None
    fields = fields or dict(item)
    type = take_text(fields, *_TYPE_KEYS)
    if CALL_TYPE.fullmatch(type):
        return read_call(fields)
    if RESULT_TYPE.fullmatch(type):
        return read_result(fields, failed=type.endswith("error"))
    if type in _REASONING_TYPES:
        return _read_reasoning(fields)
    if type in _TEXT_TYPES:
        # Without a type, `content` could be a field of anything.
        for key in ("text", "content", "refusal") if type else ("text",):
            if isinstance(fields.get(key), str):
                return Text(fields.pop(key), rest=remaining(fields))
    return read_media(type, fields) or Data(item)


def read_call(call: Json) -> ToolCall:
    fields = dict(call)
    fields.pop("type", None)
    unwrap(fields, "function", "custom")
    arguments = parsed(take(fields, "arguments", "args", "input", "server_tool_call"))
    name, id = take_text(fields, *_NAME_KEYS), take_text(fields, *CALL_ID_KEYS)
    return ToolCall(arguments, name=name, id=id, rest=remaining(fields))


def read_result(fields: Json, failed: bool = False) -> ToolResult:
    """Returns the result that the fields describe, taking them."""
    value = take(fields, "response", "result", "output", "content", "error", "server_tool_call_response")
    match value:
        case {"type": "text" | "json" | "content" | "error-text" | "error-json" as type, "value": inner}:
            failed, value = failed or type.startswith("error"), inner
    if fields.get("status") in ("success", "error"):
        failed |= fields.pop("status") == "error"
    failed |= take(fields, "is_error", "isError") is True
    value, media = _without_blocks(value)
    name, id = take_text(fields, *_NAME_KEYS), take_text(fields, *CALL_ID_KEYS)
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


def _read_reasoning(fields: Json) -> Reasoning:
    text = take_text(fields, "text", "thinking", "reasoning", "content")
    for key in ("content", "summary"):
        if not text and isinstance(fields.get(key), list):
            parts = read_parts(fields[key])
            if all(isinstance(part, Text) for part in parts):
                del fields[key]
                text = "\n".join(part.text for part in parts if isinstance(part, Text))
    signature = take_text(fields, *_SIGNATURE_KEYS)
    return Reasoning(text, signature=signature, rest=remaining(fields))
