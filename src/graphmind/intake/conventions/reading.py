"""What a convention makes of a span, and the means of taking attributes from it."""

import re
from typing import Any

from msgspec import Struct

from graphmind.intake.span import Attributes
from graphmind.runs.jsontext import parsed
from graphmind.runs.model import Kind, Usage

_MOST_TOKENS = 10**12
_MOST_PARTS = 20


class Reading(Struct, gc=False):
    kind: Kind
    name: str
    input: Any = None
    output: Any = None
    model: str = ""
    provider: str = ""
    response_id: str = ""
    usage: Usage | None = None


def take(attributes: Attributes, *keys: str) -> Any:
    """Removes the first of the attributes that is there, and opens it if it holds JSON."""
    for key in keys:
        if key in attributes:
            return parsed(attributes.pop(key))
    return None


def take_text(attributes: Attributes, *keys: str) -> str:
    for key in keys:
        if isinstance(attributes.get(key), str | int) and (text := str(attributes.pop(key))):
            return text
    return ""


class UsageKeys(Struct, frozen=True):
    """For each count, the attributes that may hold it."""

    input: tuple[str, ...]
    output: tuple[str, ...]
    cache_read: tuple[str, ...]
    cache_write: tuple[str, ...]
    reasoning: tuple[str, ...]

    def take(self, attributes: Attributes) -> Usage | None:
        input, output = _take_count(attributes, self.input), _take_count(attributes, self.output)
        if input is None and output is None:
            return None
        details = (_take_count(attributes, keys) for keys in (self.cache_read, self.cache_write, self.reasoning))
        return Usage(input or 0, output or 0, *details)


def _take_count(attributes: Attributes, keys: tuple[str, ...]) -> int | None:
    count = None
    for key in keys:
        value = attributes.get(key)
        if isinstance(value, str) and re.fullmatch("[0-9]{1,12}", value):
            value = int(value)
        if isinstance(value, int | float) and 0 <= value < _MOST_TOKENS:
            del attributes[key]
            count = int(value) if count is None else count
    return count


def take_list(attributes: Attributes, prefix: str, wrappers: frozenset[str] = frozenset()) -> list[Any] | None:
    """Rebuilds a list that was flattened to `prefix.0.role` and so on, leaving out levels that only wrap."""
    prefix += "."
    tree: dict[str, Any] = {}
    for key in [key for key in attributes if key.startswith(prefix)]:
        *path, last = [part for part in key[len(prefix) :].split(".", _MOST_PARTS) if part not in wrappers] or [""]
        if not (path or [last])[0].isdecimal():
            continue
        level = tree
        for part in path:
            if isinstance(level, dict):
                level = level.setdefault(part, {})
        if isinstance(level, dict) and last not in level:
            level[last] = attributes.pop(key)
    return list(_with_lists(tree)) if tree else None


def _with_lists(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if value and all(key.isdecimal() for key in value):
        return [_with_lists(value[key]) for key in sorted(value, key=lambda key: (len(key), key))]
    return {key: _with_lists(item) for key, item in value.items()}
