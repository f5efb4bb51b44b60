"""Where two payloads differ, apart from what differs between any two runs: call ids and times."""

import re
from itertools import groupby, zip_longest
from typing import Any

from graphmind.runs import jsontext

_VOLATILE_KEY = re.compile(
    r"(?:(?:tool)?(?:call|use)|run|parentrun|request|response|message|trace|span|checkpoint|task|thread|session|conversation)id"
    r"|timestamp|ts|created|(?:created|completed|started|finished|updated)at|(?:start|end)time|(?:latency|duration|elapsed)ms"
    r"|systemfingerprint|responsemetadata|providermetadata|checkpointns|traceparent|progresstoken"
)
# An `id` beside one of these belongs to a message or a call. Elsewhere it is the user's data.
_MESSAGE_KEYS = frozenset(
    ["role", "function", "arguments", "args", "tool_calls", "additional_kwargs", "choices", "finish_reason"]
)
_MESSAGE_TYPE = re.compile(r"tool|function|message|reasoning|^(?:ai|human|system)$")
_VOLATILE_TEXT = re.compile(
    r"\b(?:call|toolu|tooluse|chatcmpl|msg|resp|fc|rs|lc_run|pyd_ai)[-_]+(?=[\w-]{0,40}?[\dA-Z])[\w-]+"
    r"|\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
)


def steady(value: Any, depth: int = 0) -> Any:
    """The value without its ids and times, and with JSON inside strings opened up."""
    if depth < jsontext.MAX_DEPTH // 2:
        value = jsontext.parsed(value)
    if isinstance(value, str):
        return _VOLATILE_TEXT.sub("…", value)
    if isinstance(value, dict):
        own_id = "id" in value and (not _MESSAGE_KEYS.isdisjoint(value) or _MESSAGE_TYPE.search(str(value.get("type"))))
        return {
            key: steady(item, depth + 1)
            for key, item in sorted(value.items())
            if not (own_id if key == "id" else _VOLATILE_KEY.fullmatch(key.replace("_", "").lower()))
        }
    if isinstance(value, list):
        # Results of parallel calls are listed as they finish.
        groups = groupby((steady(item, depth + 1) for item in value), _is_tool_result)
        return [
            item for results, items in groups for item in (sorted(items, key=jsontext.encode) if results else items)
        ]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _is_tool_result(item: Any) -> bool:
    if not isinstance(item, dict):
        return False
    kinds = ("tool", "tool_call_response", "tool_result", "tool-result", "function_call_output")
    return item.get("role") == "tool" or item.get("type") in kinds or "toolResult" in item


def first_difference(a: Any, b: Any, path: str = "$") -> tuple[str, Any, Any] | None:
    """The path of the first difference between two steady values, and what each has there."""
    if isinstance(a, dict) and isinstance(b, dict):
        for key in a | b:
            inner = f"{path}.{key}" if key.isidentifier() else f"{path}[{jsontext.text(key)}]"
            if key not in a or key not in b:
                return inner, a.get(key), b.get(key)
            if found := first_difference(a[key], b[key], inner):
                return found
        return None
    if isinstance(a, list) and isinstance(b, list):
        for index, (left, right) in enumerate(zip_longest(a, b)):
            if index >= min(len(a), len(b)):
                return f"{path}[{index}]", left, right
            if found := first_difference(left, right, f"{path}[{index}]"):
                return found
        return None
    return None if a == b and isinstance(a, bool) == isinstance(b, bool) else (path, a, b)
