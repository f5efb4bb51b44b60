"""Telling a message, a tool call or a result by its shape alone, inside any payload."""

from typing import Any

from graphmind.providers.apis import words
from graphmind.providers.messages import Json
from graphmind.providers.parts import CALL_TYPE, RESULT_TYPE

ID_PREFIXES = words("id_prefixes")
_RESULT_PARTS = words("result_parts")
_CONTENT_KEYS = frozenset(["content", "parts", "summary", "tools"])
_RESPONSE_KEYS = frozenset(["tool_calls", "additional_kwargs", "choices", "token_usage", "model_name"])
_MESSAGE_TYPES = ("message", "reasoning", "thinking", "ai", "human", "system", "tool")


def is_message(holder: Json) -> bool:
    has_role = "role" in holder or holder.get("type") in _MESSAGE_TYPES
    is_response = holder.get("object") == "response" or not _RESPONSE_KEYS.isdisjoint(holder)
    return is_response or (has_role and not _CONTENT_KEYS.isdisjoint(holder))


def is_call(holder: Json) -> bool:
    """Whether the object has a tool call's own fields. It may be inside a part that only wraps it."""
    if isinstance(holder.get("function"), dict) or ("name" in holder and ("arguments" in holder or "args" in holder)):
        return True
    if not isinstance(type := holder.get("type"), str):
        return "toolUseId" in holder and "input" in holder
    # An API may have a type for each of its own tools, such as `shell_call`.
    return CALL_TYPE.fullmatch(type) is not None or (type.endswith("_call") and "call_id" in holder)


def is_result(holder: Json) -> bool:
    """Whether the object has a tool result's own fields. It may be inside a part that only wraps it."""
    return (
        "tool_call_id" in holder
        or ("name" in holder and "response" in holder)
        or ("content" in holder and (holder.get("role") == "tool" or "toolUseId" in holder))
        or _is_result_type(holder.get("type"))
    )


def is_result_item(item: Any) -> bool:
    """Whether an item of a list of messages or parts is a tool's result, wrapped or not."""
    return isinstance(item, dict) and (
        "tool" in (item.get("role"), item.get("type"))
        or _is_result_type(item.get("type"))
        or any(map(item.get, _RESULT_PARTS))
        or is_result_item(item.get("kwargs") or item.get("data"))
    )


def _is_result_type(type: object) -> bool:
    return isinstance(type, str) and (type.endswith("_call_output") or RESULT_TYPE.fullmatch(type) is not None)
