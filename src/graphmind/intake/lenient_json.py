"""Reading JSON as programs really write it."""

import json
from typing import Any

from graphmind.runs.payloads import jsontext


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


def _integer(digits: str) -> int | str:
    try:
        return int(digits)
    except ValueError:  # Python refuses thousands of digits, which take quadratic time.
        return digits


DECODER = json.JSONDecoder(parse_int=_integer)
