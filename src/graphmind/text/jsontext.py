"""Values to JSON and back."""

import json
from typing import Any

import msgspec

from graphmind.text import unicode
from graphmind.text.json_stream import LENIENT

MAX_DEPTH = 100
# `dict | list` would be built anew for each value that is tested.
_CONTAINERS = (dict, list)

_encode = msgspec.json.Encoder().encode
_encode_sorted = msgspec.json.Encoder(order="sorted").encode
# For what Graphmind wrote itself.
decode = msgspec.json.Decoder().decode


def loads(data: str | bytes) -> Any:
    """Reads another program's JSON, which may hold `NaN`, a number of any size or a broken character.

    Raises ValueError or RecursionError for anything else that is not JSON.
    """
    try:
        return decode(data)
    except ValueError:
        # Several times slower.
        return LENIENT.decode(unicode.repair_escapes(data if isinstance(data, str) else unicode.decode(data)))


def encode(value: object) -> bytes:
    try:
        return _encode(value)
    except UnicodeEncodeError:
        return _encode(_repaired(value))


def encode_sorted(value: object) -> bytes:
    """Equal objects give equal bytes, whatever the order of their keys."""
    try:
        return _encode_sorted(value)
    except UnicodeEncodeError:
        return _encode_sorted(_repaired(value))


def _repaired(value: object) -> Any:
    return json.loads(unicode.repair(json.dumps(value, ensure_ascii=False, default=msgspec.to_builtins)))


def text(value: object) -> str:
    return encode(value).decode()


def as_text(value: object) -> str:
    """Returns a string as it is, and anything else as JSON."""
    return value if isinstance(value, str) else text(value)


def parsed(value: Any) -> Any:
    """Returns the object or array that a string holds as JSON, and anything else as it is."""
    if isinstance(value, str) and value[:1] in ("{", "["):
        try:
            structure = decode(value)
        except (ValueError, RecursionError):
            return value
        if len(value) <= 2 * MAX_DEPTH or not too_deep(structure):
            return structure
    return value


def too_deep(value: object) -> bool:
    level = [value] if isinstance(value, _CONTAINERS) else []
    for _ in range(MAX_DEPTH):
        if not level:
            break
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if type(child) is not str and isinstance(child, _CONTAINERS)
        ]
    return bool(level)
