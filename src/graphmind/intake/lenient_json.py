"""Reading JSON as programs really write it."""

import json
import re
from typing import Any

from graphmind.runs.payloads import jsontext

_SNAKE = re.compile("_([a-z])")


def loads(text: str | bytes) -> Any:
    """Returns the value, also with `NaN`, a number of any size, half an emoji or a stray byte in it.

    Raises ValueError or RecursionError for anything else that is not JSON.
    """
    try:
        return jsontext.decode(text)
    except ValueError:
        # Several times slower.
        decoded = text if isinstance(text, str) else text.decode(json.detect_encoding(text), errors="replace")
        return DECODER.decode(decoded)


def with_camel_case(fields: dict[str, Any]) -> dict[str, Any]:
    """Returns an object with its keys in camel case, and without those that are null."""
    return {camel_case(name): value for name, value in fields.items() if value is not None}


def camel_case(name: str) -> str:
    return _SNAKE.sub(lambda match: match[1].upper(), name)


def _integer(digits: str) -> int | str:
    try:
        return int(digits)
    except ValueError:  # Python refuses thousands of digits, which take quadratic time.
        return digits


DECODER = json.JSONDecoder(parse_int=_integer)
